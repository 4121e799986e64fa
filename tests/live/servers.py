"""Private sound servers. Only programs that are given a server's `environment` can reach it."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import platformdirs

RATE = 16000
PATIENCE = 120
SERVER_VARIABLES = ("PULSE_", "PIPEWIRE_", "WIREPLUMBER_")


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


class Server(ExitStack):
    """A home for a server, with no way from it to the machine's own devices or servers."""

    alsa = "pcm.default { type null }"  # without a default, PortAudio 19.6 aborts

    def __init__(self):
        super().__init__()
        # A socket's path must be short, which pytest's folders are not.
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="kf")))
        (self.home / "alsa.conf").write_text(self.alsa)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(SERVER_VARIABLES)}
        self.environment = inherited | {
            "HOME": str(self.home),
            "XDG_CACHE_HOME": platformdirs.user_cache_dir(),
            "XDG_CONFIG_HOME": str(self.home),
            "XDG_RUNTIME_DIR": str(self.home),
            "XDG_STATE_HOME": str(self.home),
            "ALSA_CONFIG_PATH": f"{self.home}/alsa.conf",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={self.home}/none",
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={self.home}/none",
            "JACK_DEFAULT_SERVER": self.home.name,
            "JACK_NO_AUDIO_RESERVATION": "1",
            "JACK_NO_START_SERVER": "1",
            "PULSE_SERVER": f"unix:{self.home}/pulse.socket",
        }

    @contextmanager
    def running(self, *command, **options):
        """A program that is ended with the block, if it has not ended by itself."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        with subprocess.Popen(list(map(str, command)), env=self.environment, **options) as process:
            try:
                yield process
            finally:
                process.terminate()
                try:
                    process.wait(10)
                except subprocess.TimeoutExpired:
                    process.kill()

    def run(self, *command):
        with self.running(*command) as process:
            output, errors = process.communicate(timeout=PATIENCE)
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    def serve(self, *command):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = self.enter_context(self.running(*command, **quiet))


class Jack(Server):
    """It waits for its clients, so it loses no sample however loaded the machine is."""

    def start(self):
        name = self.environment["JACK_DEFAULT_SERVER"] = self._free_name()
        self.serve(*f"jackd -n {name} -r -S -t 2000 -d dummy -r {RATE} -p 128".split())
        wait_until(lambda: self.run("jack_lsp").returncode == 0, "JACK")
        return self

    def _free_name(self):
        """JACK has eight places for servers, and only its own name frees that of a killed one."""
        for number in range(8):
            name = f"kafflow-test-{os.getuid()}-{number}"
            lock = os.open(Path(tempfile.gettempdir(), f"{name}.lock"), os.O_CREAT, 0o600)
            self.callback(os.close, lock)
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return name
        raise AssertionError("eight runs of these tests are going on at once")

    @contextmanager
    def room(self, behaviour):
        """The device `PortAudio`; see room.py."""
        script = Path(__file__).with_name("room.py")
        with self.running(sys.executable, script, behaviour, stdin=subprocess.PIPE) as room:
            assert room.stdout.readline() == "ready\n", room.stderr.read()
            assert self.run("jack_disconnect", "system:capture_1", "PortAudio:in_0").returncode == 0
            yield
            room.communicate(timeout=PATIENCE)


class Pulse(Server):
    """It has the sinks `speaker`, `room` and `line`, and the source `microphone`, in the room."""

    alsa = Server.alsa + "\npcm.pulse { type pulse }"

    def start(self):
        layout = f"format=float32le rate={RATE} channels=1 norewinds=1"
        modules = [
            *(
                f"module-null-sink sink_name={name} {layout}"
                for name in ("speaker", "room", "line")
            ),
            "module-remap-source source_name=microphone master=room.monitor",
            "module-stream-restore",
            f"module-native-protocol-unix socket={self.home}/pulse.socket auth-anonymous=1",
        ]
        options = "-n --daemonize=no --exit-idle-time=-1 --use-pid-file=no --realtime=no"
        self.serve("pulseaudio", *options.split(), *(f"--load={module}" for module in modules))
        wait_until(lambda: self.run("pactl", "info").returncode == 0, "PulseAudio")
        self.run("pactl", "set-default-sink", "speaker")
        self.run("pactl", "set-default-source", "microphone")
        return self

    def names(self, kind):
        listing = self.run("pactl", "list", "short", kind).stdout
        return [line.split("\t")[1] for line in listing.splitlines() if "\t" in line]

    def pactl(self, *arguments):
        done = self.run("pactl", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def set_default(self, kind, name):
        """Make `name` the default "source" or "sink". PipeWire applies that asynchronously."""
        self.pactl(f"set-default-{kind}", name)
        wait_until(lambda: self.pactl(f"get-default-{kind}") == name, f"the default {kind}")


class PipeWire(Pulse):
    """PipeWire with WirePlumber and its PulseAudio server. It has the sink `speaker`."""

    def start(self):
        # WirePlumber must not look for sound cards, cameras or Bluetooth, nor for D-Bus.
        configuration = self.home / "wireplumber.d"
        shutil.copytree("/usr/share/wireplumber", configuration)
        (configuration / "bluetooth.lua.d/90-enable-all.lua").unlink()
        (configuration / "main.lua.d/80-isolate.lua").write_text(
            "alsa_monitor.enable = function() end\n"
            "v4l2_monitor.enable = function() end\n"
            "libcamera_monitor.enable = function() end\n"
            'default_access.properties["enable-flatpak-portal"] = false\n'
        )
        self.environment |= {
            "WIREPLUMBER_CONFIG_DIR": str(configuration),
            "PULSE_SERVER": f"unix:{self.home}/pulse/native",
        }
        self.serve("pipewire")
        wait_until((self.home / "pipewire-0").exists, "PipeWire")
        self.serve("wireplumber")
        self.serve("pipewire-pulse")
        wait_until(lambda: self.run("pactl", "info").returncode == 0, "pipewire-pulse")
        self.pactl("load-module", "module-null-sink", f"sink_name=speaker rate={RATE} channels=1")
        wait_until(lambda: self.pactl("get-default-sink") == "speaker", "WirePlumber")
        return self
