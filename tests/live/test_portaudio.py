"""Where PortAudio does less than its header promises."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import COMMAND
from tests.live.graphs import ROOM, RUN, audio, has_audio, noise, run, script, sink, source, write
from tests.live.servers import PATIENCE, RATE, wait_until

pytestmark = pytest.mark.live


@pytest.mark.parametrize("settings", ["pcm.default { type 3 }", "pcm.default {"])
def test_a_portaudio_that_cannot_start_is_explained(silence, settings):
    (silence.home / "alsa.conf").write_text(settings)
    done = silence.run(*COMMAND, "devices")
    assert done.returncode == 1
    assert done.stderr.startswith("no sound device can be reached: Error initializing PortAudio")
    assert "Traceback" not in done.stderr


def test_a_device_that_has_only_a_rate_nearby_is_refused(silence):
    """ALSA's null device has only whole rates."""
    card = {"type": "audio_input", "rate": 1000.9, "duration_s": 0.1}
    done = silence.run(*RUN, write({"card": card, "level": {"type": "meter", "input": "card"}}))
    assert done.returncode == 1
    assert "could not be opened at 1000.9 Hz (its own rate is 1000 Hz)" in done.stderr


@pytest.mark.parametrize("device", ["card", "pulse:speaker"])
def test_the_end_of_a_stream_is_played(pulse, device):
    """`card` is the pulse plugin under another type name, so it stays with PortAudio and ALSA."""
    card = """
pcm_type.card { lib "libasound_module_pcm_pulse.so" open "_snd_pcm_pulse_open" }
pcm.card { type card }
"""
    (pulse.home / "alsa.conf").write_text(pulse.alsa + card)
    last = noise("played.wav", 1.5)[-100:].tobytes()
    out = {"type": "audio_output", "input": "file", "device": device, "latency_ms": 500}
    layout = "--format=float32le", "--channels=1", f"--rate={RATE}", "--latency-msec=50"
    heard = Path("heard.raw")
    recorder = "pacat", "--record", "--device=speaker.monitor", *layout
    with heard.open("wb") as file, pulse.running(*recorder, stdout=file):
        wait_until(lambda: heard.stat().st_size, "the recorder")
        run(pulse, {"file": source("played.wav"), "out": out})
        size = heard.stat().st_size
        wait_until(lambda: heard.stat().st_size > size + 2 * RATE, "what the server still held")
    assert last in heard.read_bytes()


def test_a_duplex_device_records_the_end_of_what_it_played_with_a_long_buffer(jack):
    played = noise("played.wav", 1.024)
    blocks = {
        "file": source("played.wav"),
        "room": {**ROOM, "input": "file", "latency_ms": 1},
        "save": sink("room", "recorded.wav"),
    }
    with jack.room("wire"):
        run(jack, blocks, "--buffer", 4096)
    assert np.array_equal(np.trim_zeros(audio("recorded.wav")), played)


def test_a_late_jack_server_is_noticed_whatever_the_buffer(jack):
    blocks = {
        "room": {"type": "audio_input", "device": "system", "rate": RATE},
        "save": sink("room", "recorded.wav"),
    }
    with jack.running(*RUN, write(blocks), "--buffer", 4096) as process:
        for stall in range(1, 5):
            wait_until(lambda due=0.1 * stall: has_audio("recorded.wav", due), "more audio")
            jack.process.send_signal(signal.SIGSTOP)
            time.sleep(0.1)
            jack.process.send_signal(signal.SIGCONT)
        wait_until(lambda: has_audio("recorded.wav", 1), "more audio")
        process.terminate()
        output = process.communicate(timeout=PATIENCE)[0]
    assert json.loads(output)["figures"]["room"]["dropouts"] >= 2


def test_graphs_on_several_threads_each_get_their_own_device(pulse):
    code = """
from concurrent.futures import ThreadPoolExecutor
graphs = [kf.Graph(each) for each in graphs]
for graph in graphs:
    graph.compile()
with ThreadPoolExecutor(len(graphs)) as pool:
    list(pool.map(kf.Graph.run, graphs))
"""
    names = ["speaker", "line", "room"]
    recorder = {"type": "audio_input", "rate": RATE, "duration_s": 0.5, "latency_ms": 200}
    graphs = [
        {"x": {**recorder, "device": f"pulse:{name}.monitor"}, "save": sink("x", f"{name}.wav")}
        for name in names
    ]
    noise("played.wav", PATIENCE)
    with pulse.running("paplay", "--device=line", "--latency-msec=100", "played.wav"):
        script(pulse, code, graphs=graphs)
    assert [audio(f"{name}.wav").any() for name in names] == [False, True, False]


def test_a_server_that_dies_before_the_start_is_an_error_and_no_crash(jack):
    os.mkfifo("pipe.au")
    blocks = {
        "room": {"type": "audio_input", "device": "system", "rate": RATE},
        "save": sink("room", "pipe.au"),
    }
    with jack.running(*RUN, write(blocks)) as process:
        wait_until(lambda: "PortAudio:in_0" in jack.run("jack_lsp").stdout, "the open stream")
        jack.process.terminate()
        jack.process.wait(PATIENCE)
        Path("pipe.au").read_bytes()
        errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 1, errors
    assert "its device would not start" in errors


def test_a_jack_client_that_exits_ends_the_run(jack):
    blocks = {"room": {**ROOM, "input": "room"}, "save": sink("room", "recorded.wav")}
    with ExitStack() as room:
        room.enter_context(jack.room("count"))
        with jack.running(*RUN, write(blocks)) as process:
            wait_until(lambda: has_audio("recorded.wav", 0.2), "a recording")
            room.close()
            errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 1
    assert "block 'room': its JACK port 'PortAudio:out_0' was removed" in errors
    assert audio("recorded.wav").any()


def test_a_jack_client_whose_name_ends_with_the_chosen_one_is_not_recorded(jack):
    blocks = {"x": {"type": "audio_input", "device": "usb", "rate": RATE}, "y": sink("x", "y.wav")}
    with ExitStack() as clients:
        for name in "other-usb", "usb":
            clients.enter_context(jack.running("jack_metro", "--bpm", 120, "--name", name))
            wait_until(lambda n=name: f"\n{n}:" in jack.run("jack_lsp").stdout, "the client")
        done = jack.run(*RUN, write(blocks))
    assert done.returncode == 1
    assert "'other-usb:120_bpm' instead of the client 'usb'" in done.stderr


def test_a_program_exits_normally_if_jack_stopped_while_no_stream_was_open(jack):
    code = """
import sys, kafflow as kf
kf.Graph({"x": kf.blocks.AudioInput(device="system", rate=16000, duration_s=0.1)}).run()
print("finished", flush=True)
sys.stdin.read()
"""
    with jack.running(sys.executable, "-c", code, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "finished\n"
        jack.process.terminate()
        jack.process.wait(PATIENCE)
        errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 0, errors
