"""Devices that disappear and defaults that change, on PulseAudio and on PipeWire.

Each signal is a constant. Those that the user chose are positive and all others are negative, so
a single buffer on the wrong path shows in a recording.
"""

from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.live.graphs import RUN, audio, sink, write
from tests.live.servers import PATIENCE, RATE, wait_until

pytestmark = pytest.mark.live

CHOSEN = 0.25
CHOSEN_LATER = 0.5
FORBIDDEN = -0.5
RINGING = 0.1  # resampling a step overshoots by less than this
LAYOUT = "--format=float32le", f"--rate={RATE}"
ALSA_PLUGINS = """
pcm.pulse { type pulse }
pcm.!default pulse
pcm.split { type asym capture.pcm { type pulse device usb } playback.pcm pulse }
pcm.wrapped { type empty slave.pcm split }
"""
CONSTANT = {"type": "signal", "waveform": "constant", "amplitude": CHOSEN, "rate": RATE}
VIRTUAL_MICROPHONE = {"type": "virtual_microphone", "input": "x", "latency_ms": 100}


class Desktop:
    """A server with the microphones `usb`, which is the default, and `laptop`."""

    def __init__(self, server):
        self.server = server
        self._modules = {}
        self._players = {}
        (server.home / "alsa.conf").write_text(ALSA_PLUGINS)
        self.add_microphone("laptop", FORBIDDEN)
        self.add_microphone("usb", CHOSEN)
        server.set_default("source", "usb")
        server.set_default("sink", "speaker")

    def add_sink(self, name):
        layout = f"sink_name={name} format=float32le rate={RATE} channels=1 norewinds=1"
        self._modules[name] = self.server.pactl("load-module", "module-null-sink", layout)
        wait_until(lambda: name in self.server.names("sinks"), f"the sink {name}")

    def add_microphone(self, name, value):
        feed = f"{name}_feed"
        self.add_sink(feed)
        self.play(feed, value)
        layout = f"source_name={name} master={feed}.monitor channels=1"
        self._modules[name] = self.server.pactl("load-module", "module-remap-source", layout)
        wait_until(lambda: name in self.server.names("sources"), f"the source {name}")

    def unplug(self, name):
        self.server.pactl("unload-module", self._modules[name])

    def play(self, device, value):
        path = f"{device}.wav"
        soundfile.write(path, np.full(PATIENCE * RATE, value), RATE)
        command = "paplay", f"--device={device}", "--latency-msec=200", path
        self._players[device] = self.server.enter_context(self.server.running(*command))

    def stop_playing(self, device):
        self._players[device].terminate()
        self._players[device].wait(PATIENCE)

    @contextmanager
    def record(self, device, path="other.raw"):
        """Another program, which records `device` into `path`."""
        options = f"--device={device}", "--channels=1", "--latency-msec=50", *LAYOUT
        with (
            open(path, "wb") as file,
            self.server.running("pacat", "--record", *options, stdout=file) as process,
        ):
            wait_until(lambda: len(read_samples(path)), f"samples from {device}")
            yield process

    def run(self, blocks):
        return self.server.running(*RUN, write(blocks))

    def wait_for_virtual_microphone(self, process):
        owner = f"kafflow:{process.pid}"
        wait_until(lambda: owner in self.server.pactl("list", "sources"), "the microphone")


@pytest.fixture(params=["pulse", "pipewire"])
def desktop(request):
    return Desktop(request.getfixturevalue(request.param))


def read_samples(path):
    """The float32 values of a file that is being written, including any header."""
    data = Path(path).read_bytes() if Path(path).exists() else b""
    return np.frombuffer(data, np.float32, len(data) // 4)


def wait_for_value(path, value, duration_s=0.2):
    """Wait until a file that is being written has gained `duration_s` of that constant."""
    start = len(read_samples(path))

    def has_value():
        return np.isclose(read_samples(path)[start:], value, atol=0.01).sum() >= duration_s * RATE

    wait_until(has_value, f"the value {value} in {path}")


def make_recorder(device):
    return {
        "x": {"type": "audio_input", "device": device, "rate": RATE, "latency_ms": 100},
        "save": sink("x", "recorded.wav"),
    }


def assert_fails_with(process, message):
    errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 1, errors
    assert message in errors


def assert_only_chosen_audio(samples):
    assert samples.max() > CHOSEN - RINGING
    assert samples.min() > -RINGING


@pytest.mark.parametrize(
    ("desktop", "device"),
    [("pulse", "pulse:usb"), ("pulse", "wrapped"), ("pulse", None), ("pipewire", "pulse:default")],
    indirect=["desktop"],
)
def test_an_unplugged_microphone_ends_the_run_and_no_other_is_recorded(desktop, device):
    with desktop.run(make_recorder(device)) as process:
        wait_for_value("recorded.wav", CHOSEN)
        desktop.unplug("usb")
        assert_fails_with(process, "block 'x': its input device 'pulse:usb' was removed")
    assert_only_chosen_audio(audio("recorded.wav"))


@pytest.mark.parametrize(
    ("desktop", "block_type", "device"),
    [("pulse", "audio_duplex", None), ("pipewire", "audio_output", "pulse:head")],
    indirect=["desktop"],
)
def test_unplugged_headphones_end_the_run_and_no_other_sink_plays(desktop, block_type, device):
    server = desktop.server
    desktop.stop_playing("laptop_feed")
    desktop.add_sink("headphones")
    server.set_default("sink", "headphones")
    blocks = {
        "x": {**CONSTANT, "amplitude": FORBIDDEN},
        "out": {"type": block_type, "input": "x", "device": device, "latency_ms": 100},
    }
    with ExitStack() as stack:
        others = set(server.names("sinks")) - {"headphones"}
        for name in *others, "headphones":
            stack.enter_context(desktop.record(f"{name}.monitor", f"{name}.raw"))
        process = stack.enter_context(desktop.run(blocks))
        wait_for_value("headphones.raw", FORBIDDEN)
        desktop.unplug("headphones")
        assert_fails_with(process, "its output device 'pulse:headphones' was removed")
        wait_for_value("speaker.raw", 0)
    assert min(read_samples(f"{name}.raw").min() for name in others) > -RINGING


def test_the_default_source_is_followed_only_to_another_microphone(desktop):
    server = desktop.server
    desktop.add_microphone("headset", CHOSEN_LATER)
    desktop.play("speaker", FORBIDDEN)
    blocks = make_recorder("pulse:default") | {
        "inverted": {"type": "gain", "input": "x", "factor": -1},
        "out": {**VIRTUAL_MICROPHONE, "input": "inverted"},
    }
    with desktop.run(blocks) as process:
        wait_for_value("recorded.wav", CHOSEN)
        for name in "kafflow", "speaker.monitor":
            server.pactl("set-default-source", name)
            wait_for_value("recorded.wav", CHOSEN, duration_s=0.6)
        server.set_default("source", "headset")
        wait_for_value("recorded.wav", CHOSEN_LATER)
        server.set_default("source", "kafflow")
        desktop.unplug("headset")
        assert_fails_with(process, "its input device 'pulse:headset' was removed")
    assert_only_chosen_audio(audio("recorded.wav"))


def test_a_named_source_is_kept_when_the_default_changes_or_a_move_is_requested(desktop):
    server = desktop.server
    # The server remembers this move for the application name, and must not restore it.
    with server.running("pacat", "--record", "--client-name=kafflow", "/dev/null"):
        server.run("pactl", "move-source-output", wait_for_recording_index(server), "laptop")
    with desktop.run(make_recorder("pulse:usb")) as process:
        wait_for_value("recorded.wav", CHOSEN)
        server.set_default("source", "laptop")
        server.run("pactl", "move-source-output", wait_for_recording_index(server), "laptop")
        wait_for_value("recorded.wav", CHOSEN, duration_s=0.6)
        process.terminate()
        assert process.wait(PATIENCE) == 0
    assert_only_chosen_audio(audio("recorded.wav"))


def wait_for_recording_index(server):
    def list_indices():
        entries = server.pactl("list", "source-outputs").split("Source Output #")
        return [text.split()[0] for text in entries if 'application.name = "kafflow"' in text]

    wait_until(list_indices, "the recording")
    return list_indices()[-1]


def test_what_is_playing_follows_the_default_sink_and_never_a_microphone(desktop):
    server = desktop.server
    server.set_default("source", "laptop")
    desktop.add_sink("headphones")
    desktop.play("headphones", CHOSEN_LATER)
    with desktop.run(make_recorder("pulse:playing")) as process:
        wait_for_value("recorded.wav", 0)
        server.set_default("sink", "headphones")
        wait_for_value("recorded.wav", CHOSEN_LATER)
        desktop.stop_playing("headphones")
        # Whichever sink becomes the default, it must not be one that plays a negative constant.
        desktop.stop_playing("laptop_feed")
        desktop.unplug("headphones")

        def is_on_fallback():
            return get_recorded_source(server) == f"{server.pactl('get-default-sink')}.monitor"

        wait_until(is_on_fallback, "the monitor of the next default sink")
        size = len(read_samples("recorded.wav"))
        wait_until(lambda: len(read_samples("recorded.wav")) > size + RATE / 2, "more samples")
        process.terminate()
        assert process.wait(PATIENCE) == 0
    assert_only_chosen_audio(audio("recorded.wav"))


def get_recorded_source(server):
    names = dict(row.split()[:2] for row in server.pactl("list", "short", "sources").splitlines())
    for text in server.pactl("list", "source-outputs").split("Source Output #"):
        if 'application.name = "kafflow"' in text:
            return names.get(text.split("Source: ")[1].split()[0])
    return None


def test_a_call_gets_no_other_audio_when_the_sinks_go_or_kafflow_stops(desktop):
    server = desktop.server
    desktop.play("speaker", FORBIDDEN)
    with desktop.run({"x": CONSTANT, "out": VIRTUAL_MICROPHONE}) as process:
        desktop.wait_for_virtual_microphone(process)
        server.set_default("source", "kafflow")
        with desktop.record("@DEFAULT_SOURCE@") as call:
            wait_for_value("other.raw", CHOSEN)
            server.pactl("unload-module", "module-null-sink")
            wait_for_value("other.raw", CHOSEN, duration_s=0.5)
            desktop.add_microphone("other", FORBIDDEN)
            process.terminate()
            assert process.wait(PATIENCE) == 0
            call.wait(PATIENCE)
    assert_only_chosen_audio(read_samples("other.raw"))
    assert "kafflow" not in server.names("sources")
    assert not list(server.home.glob("kafflow-microphone-*"))


def test_after_a_kill_a_call_gets_no_other_audio_and_the_next_run_starts(desktop):
    blocks = make_recorder("pulse:default") | {"out": VIRTUAL_MICROPHONE}
    with desktop.run(blocks) as killed:
        desktop.wait_for_virtual_microphone(killed)
        desktop.server.set_default("source", "kafflow")
        with desktop.record("kafflow") as call:
            wait_for_value("other.raw", CHOSEN)
            killed.kill()
            killed.wait(PATIENCE)
            with desktop.run(blocks) as restarted:
                desktop.wait_for_virtual_microphone(restarted)
                call.wait(PATIENCE)
                source = get_recorded_source(desktop.server)
    assert source not in (None, "kafflow")
    assert not source.endswith(".monitor")
    assert_only_chosen_audio(read_samples("other.raw"))
    assert not list(desktop.server.home.glob("kafflow-microphone-*"))


def test_an_unloaded_virtual_microphone_ends_the_run(desktop):
    with desktop.run(make_recorder("pulse:usb") | {"out": VIRTUAL_MICROPHONE}) as process:
        wait_for_value("recorded.wav", CHOSEN)
        assert "kafflow" not in desktop.server.pactl("list", "sink-inputs")
        desktop.server.pactl("unload-module", "module-pipe-source")
        assert_fails_with(process, "block 'out': its source 'kafflow' was removed")
    assert_only_chosen_audio(audio("recorded.wav"))


def test_the_recording_of_a_failed_run_does_not_replace_an_earlier_file(pulse):
    desktop = Desktop(pulse)
    Path("recorded.wav").write_bytes(b"earlier")
    with desktop.run(make_recorder("pulse:usb") | {"copy": sink("x", "new.wav")}) as process:
        wait_for_value("new.wav", CHOSEN)
        desktop.unplug("usb")
        assert_fails_with(process, "this run's output is in recorded.partial.wav")
    assert Path("recorded.wav").read_bytes() == b"earlier"
    assert np.array_equal(audio("recorded.partial.wav"), audio("new.wav"))


def test_without_a_microphone_the_loudspeakers_monitor_is_not_taken_for_one(desktop):
    desktop.server.pactl("unload-module", "module-remap-source")
    desktop.server.pactl("unload-module", "module-null-sink")
    desktop.add_sink("only")
    wait_until(lambda: "only" in desktop.server.pactl("get-default-source"), "the fallback")
    with desktop.run(make_recorder("pulse:default")) as process:
        assert_fails_with(process, "there is no microphone")


def test_an_alsa_device_whose_stream_the_server_could_move_is_refused(pulse):
    routed = """
pcm_slave.server { pcm pulse channels 1 }
pcm.routed { type plug slave server ttable.0.0 1 }
"""
    (pulse.home / "alsa.conf").write_text(pulse.alsa + routed)
    with pulse.running(*RUN, write(make_recorder("routed"))) as process:
        assert_fails_with(process, "'routed' combines a sound server with other plugins")


def test_a_virtual_microphone_keeps_three_channels_apart_and_holds_no_old_audio(pulse):
    ramp = np.arange(1, PATIENCE * RATE + 1, dtype=np.float32) / 2**22
    soundfile.write("ramp.wav", np.c_[ramp, -ramp, ramp / 2], RATE, "FLOAT")
    blocks = {
        "x": {"type": "audio_file_source", "path": "ramp.wav"},
        "out": VIRTUAL_MICROPHONE,
        "first": {"type": "select", "input": "x", "channels": [0]},
        "save": sink("first", "played.wav"),
    }
    options = "--device=kafflow", "--channels=4", "--no-remap", "--latency-msec=50", *LAYOUT
    with pulse.running(*RUN, write(blocks)), open("other.raw", "wb") as file:
        wait_until(lambda: len(read_samples("played.wav")) > 1.5 * RATE, "1.5 s with no reader")
        with pulse.running("pacat", "--record", *options, stdout=file):
            wait_until(lambda: len(read_samples("other.raw")) > 4 * RATE, "1 s of frames")
    frames = read_samples("other.raw")[: 4 * RATE].reshape(-1, 4)
    assert frames[0, 0] > ramp[RATE // 2]
    assert np.array_equal(frames, frames[:, :1] * [1, -1, 0.5, 0])
