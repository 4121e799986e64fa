"""Several devices, on a PulseAudio server.

A server that is kept waiting loses samples, so these tests look for a good stretch of audio.
"""

import os
import threading
import time

import numpy as np
import pytest

from tests.helpers import COMMAND
from tests.live.graphs import RUN, audio, has_audio, noise, script, sink, source, write
from tests.live.servers import PATIENCE, RATE, wait_until

pytestmark = pytest.mark.live

SAFE = {"latency_ms": 200}
MICROPHONE = {
    "tone": {"type": "signal", "waveform": "constant", "amplitude": 0.25, "rate": RATE},
    "out": {"type": "virtual_microphone", "input": "tone", "name": "Clean (mic)", **SAFE},
}
PASS_ON = {
    "mic": {"type": "audio_input", "device": "pulse:default", "rate": RATE, **SAFE},
    "out": {"type": "virtual_microphone", "input": "mic", **SAFE},
    "save": sink("mic", "recorded.wav"),
}


def holds_a_stretch_of(recorded, played, seconds):
    length = round(seconds * RATE)
    starts = range(0, len(played) - length, RATE // 10)
    return any(played[start : start + length].tobytes() in recorded.tobytes() for start in starts)


def test_audio_passes_unchanged_between_separate_devices(pulse):
    """A file goes out on a follower, comes back on another, and is recorded beside the leader."""
    played = noise("played.wav", 4)
    recorder = {"type": "audio_input", "rate": RATE, "duration_s": 4.5, **SAFE}
    blocks = {
        "leader": {**recorder, "device": "pulse:microphone"},
        "file": source("played.wav"),
        "out": {"type": "audio_output", "input": "file", "device": "pulse:spea", **SAFE},
        "back": {**recorder, "device": "pulse:playing"},
        "both": {"type": "stack", "inputs": ["leader", "back"]},
        "save": sink("both", "recorded.wav"),
    }
    done = pulse.run(*RUN, write(blocks))
    assert done.returncode == 0, done.stderr
    leader, back = audio("recorded.wav").T
    assert len(back) == 4.5 * RATE
    assert not leader.any()
    assert holds_a_stretch_of(back, played, 1)


def test_a_device_with_a_fast_clock_is_followed(pulse):
    """The server's pipe source runs at the pace of whatever writes to it."""
    pipe, done = pulse.home / "pipe", threading.Event()
    layout = f"source_name=fast file={pipe} format=float32le rate={RATE} channels=1"
    pulse.run("pactl", "load-module", "module-pipe-source", layout)

    def feed():
        with open(os.open(pipe, os.O_RDWR), "wb", buffering=0) as device:
            start, frames = time.monotonic(), 0
            while not done.wait(start + frames / RATE / 1.0018 - time.monotonic()):
                device.write(np.sin(0.4 * np.arange(frames, frames + 128)).astype("f4") / 2)
                frames += 128

    code = """
graph, matched = kf.Graph(blocks), []
def watch(frames, total):
    if 1700 < graph.status()["fast"].figures["clock_drift_ppm"] < 1900:
        matched.append(frames)
        if frames > matched[0] + 32000:
            graph.stop()
graph.run(watch)
"""
    recorder = {"type": "audio_input", "rate": RATE, **SAFE}
    blocks = {
        "leader": {**recorder, "device": "pulse:default"},
        "fast": {**recorder, "device": "pulse:fast"},
        "save": sink("fast", "recorded.wav"),
    }
    threading.Thread(target=feed, daemon=True).start()
    try:
        script(pulse, code, blocks=blocks)
    finally:
        done.set()
    # A tone that is 1,800 ppm higher obeys this; the tone as it was written misses it by 2.8e-4.
    tone = audio("recorded.wav")[-RATE:]
    ticks = tone[2:] - 2 * np.cos(0.4 * 1.0018) * tone[1:-1] + tone[:-2]
    assert tone.std() > 0.3
    assert np.quantile(abs(ticks), 0.99) < 1e-4


def test_the_servers_devices_are_listed(pulse):
    assert "pulse:speaker.monitor" in pulse.run(*COMMAND, "devices").stdout


def test_a_virtual_microphone_outlives_only_a_kill_and_is_then_replaced(pulse):
    before, graph = pulse.names("modules"), write(MICROPHONE)
    with pulse.running(*RUN, graph) as first:
        wait_until(lambda: "Clean__mic_" in pulse.names("sources"), "the microphone")
        second = pulse.run(*RUN, graph)
        assert "there is a microphone called 'Clean (mic)' already" in second.stderr
        first.kill()
    with pulse.running(*RUN, graph) as third:
        wait_until(lambda: f":{third.pid}" in pulse.pactl("list", "sources"), "the new source")
        assert "Description: Clean (mic)\n" in pulse.run("pactl", "list", "sources").stdout
        third.terminate()
        assert third.wait(PATIENCE) == 0
    assert pulse.names("modules") == before


def test_when_the_server_dies_the_run_ends_and_keeps_its_output(pulse):
    with pulse.running(*RUN, write(PASS_ON)) as process:
        wait_until(lambda: has_audio("recorded.wav", 0.5), "a recording")
        pulse.process.kill()
        errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 1
    assert "the PulseAudio or PipeWire server has stopped" in errors
    assert len(audio("recorded.wav")) > 0.4 * RATE
