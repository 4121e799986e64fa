"""Echo cancellation between devices.

On PulseAudio a quiet tone stands for the near-end talker. A stretch counts as clean only if the
tone is still there, so that a dropout cannot pass for cancellation.
"""

import signal
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import soundfile

import kafflow as kf
from tests.helpers import COMMAND, decibels
from tests.live.graphs import ROOM, RUN, audio, cancelling, noise, run, sink
from tests.live.servers import PATIENCE, RATE, wait_until

pytestmark = pytest.mark.live

TALKER = 0.01 * np.sin(2 * np.pi * 500 / RATE * np.arange(PATIENCE * RATE))
OPTIONS = ("--rate", RATE, "--latency-ms", 200, "--no-suppress")


def test_a_duplex_loop_through_a_room_cancels_its_echo_as_the_file_run_does(jack):
    noise("far.wav", 5)
    with jack.room("echo"):
        run(jack, cancelling("far.wav", "mic.wav", "live.wav"), "--buffer", 128)
    late = slice(4 * RATE, 5 * RATE)
    assert decibels(audio("live.wav")[late]) < decibels(audio("mic.wav")[late]) - 20
    kf.Graph.from_yaml("echo", far="far.wav", mic="mic.wav", out="files.wav", suppress=False).run()
    assert np.array_equal(audio("live.wav"), audio("files.wav"))


def test_the_cancellers_hops_reach_the_device_without_a_gap(jack):
    """With a silent reference, what the room says must come back to it, only later."""
    blocks = {
        "far": {"type": "signal", "waveform": "constant", "amplitude": 0},
        "room": {**ROOM, "input": "canceller", "duration_s": 2},
        "canceller": {"type": "echo_canceller", "far": "far", "mic": "room", "suppress": False},
        "clean": sink("canceller", "clean.wav"),
    }
    with jack.room("count"):
        run(jack, blocks, "--buffer", 100)
    played = np.trim_zeros(np.load("heard.npy")) / 2**21
    assert len(played) > RATE
    assert np.array_equal(played, np.trim_zeros(audio("clean.wav")))


@contextmanager
def playing(pulse, device, *channels):
    soundfile.write(f"{device}.wav", np.transpose(channels), RATE, "FLOAT")
    with pulse.running("paplay", f"--device={device}", "--latency-msec=300", f"{device}.wav"):
        yield


def wait_for_the_talker_alone(pulse, device, echo):
    """Record from another program, until a second has the talker and 15 dB less echo."""

    def clean():
        data = Path("heard.raw").read_bytes()
        heard = np.frombuffer(data, np.float32, len(data) // 4)[-RATE:]
        if len(heard) < RATE:
            return False
        powers = 2 * abs(np.fft.rfft(heard) / RATE) ** 2
        talker = powers[490:511].sum()
        return talker > TALKER.var() / 2 and powers.sum() - talker < echo.var() / 10**1.5

    layout = "--format=float32le", "--channels=1", f"--rate={RATE}", "--latency-msec=100"
    with open("heard.raw", "wb") as file:
        recorder = pulse.running("pacat", "--record", f"--device={device}", *layout, stdout=file)
        with recorder:
            wait_until(clean, "the echo to go")


def test_virtual_mic_gives_a_second_program_a_clean_microphone_and_then_removes_it(pulse):
    far = noise("far.wav", PATIENCE)
    room = "source=speaker.monitor sink=room adjust_time=0 latency_msec=200"
    assert pulse.run("pactl", "load-module", "module-loopback", room).returncode == 0
    before = pulse.names("modules")
    assert pulse.run(*COMMAND, "compile", "virtual-mic").returncode == 0
    assert pulse.names("modules") == before
    with pulse.running(*RUN, "virtual-mic", *OPTIONS, "--mic-delay-ms", 200) as process:
        wait_until(lambda: "kafflow" in pulse.names("sources"), "the microphone")
        with playing(pulse, "speaker", far), playing(pulse, "room", TALKER):
            wait_for_the_talker_alone(pulse, "kafflow", echo=far)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 0, errors
    assert "echo reduction" in errors
    assert "Compiling" not in errors
    assert pulse.names("modules") == before


def scene(pulse):
    """Options that make the channels of a new sink, `scene`, the reference and the microphone."""
    layout = f"sink_name=scene rate={RATE} norewinds=1"
    pulse.run("pactl", "load-module", "module-null-sink", layout)
    for name, side in ("reference", "front-left"), ("heard", "front-right"):
        mapping = f"master=scene.monitor master_channel_map={side} channel_map=mono remix=no"
        pulse.run("pactl", "load-module", "module-remap-source", f"source_name={name} {mapping}")
    return "--far", "pulse:reference", "--mic", "pulse:heard", "--out", "pulse:line", *OPTIONS


def test_echo_live_reports_a_reference_that_comes_after_its_echo(pulse):
    far = noise("far.wav", PATIENCE)
    command = *RUN, "echo-live", *scene(pulse), "--mic-delay-ms", 100
    sound = playing(pulse, "scene", far, 0.5 * np.roll(far, -RATE // 4))
    with open("meter.txt", "w") as meter, pulse.running(*command, stderr=meter), sound:
        wait_until(lambda: "before the reference" in Path("meter.txt").read_text(), "the note")


def test_echo_live_makes_up_for_a_reference_that_comes_after_its_echo(pulse):
    far = noise("far.wav", PATIENCE)
    echo = 0.5 * np.roll(far, -RATE // 10)
    command = *RUN, "echo-live", *scene(pulse), "--mic-delay-ms", 300
    with pulse.running(*command), playing(pulse, "scene", far, echo + TALKER):
        wait_for_the_talker_alone(pulse, "line.monitor", echo)
