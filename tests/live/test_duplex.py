"""One device, on a JACK server that loses nothing: so every sample can be checked."""

import os
import re
import signal
from pathlib import Path

import numpy as np
import pytest

import kafflow as kf
from tests.helpers import COMMAND
from tests.live.graphs import ROOM, RUN, audio, has_audio, noise, run, script, sink, source, write
from tests.live.servers import PATIENCE, RATE, wait_until

pytestmark = pytest.mark.live

PLAY_AND_RECORD = {
    "file": source("played.wav"),
    "room": {**ROOM, "input": "file"},
    "save": sink("room", "recorded.wav"),
}


def assert_came_back_whole(played):
    assert np.array_equal(np.trim_zeros(audio("recorded.wav")), played)


def latencies():
    """The latency of each number that came back to the counting room, and 0 during silence."""
    heard = np.trim_zeros(np.load("heard.npy"), "b")
    lags = np.where(heard > 0, np.arange(1, len(heard) + 1) - heard, 0)
    return np.trim_zeros(lags)


@pytest.mark.parametrize("buffer", [128, 100])
def test_a_file_comes_back_through_a_wire_bit_for_bit(jack, buffer):
    played = noise("played.wav", 1)
    with jack.room("wire"):
        summary = run(jack, PLAY_AND_RECORD, "--buffer", buffer)
    assert_came_back_whole(played)
    assert summary["figures"]["room"].keys() == {"load_percent", "peak_load_percent", "dropouts"}


def test_a_live_graph_gives_what_the_file_run_gives_on_the_same_samples(jack):
    noise("played.wav", 1.5)
    learning = {
        "taps": {"type": "delay_embedding", "input": "file", "length": 4},
        "model": {
            "type": "kaf",
            "input": "taps",
            "target": "room",
            "filter": {"type": "nlms"},
        },
        "slow": {"type": "resample", "input": "model.error", "rate": 11025},
    }
    with jack.room("echo"):
        blocks = PLAY_AND_RECORD | learning | {"result": sink("slow", "live.wav")}
        run(jack, blocks, "--report", "live.html")
    assert "<h3>Learning curve</h3>" in Path("live.html").read_text()
    files = {"file": source("played.wav"), "room": source("recorded.wav")}
    kf.Graph(files | learning | {"result": sink("slow", "files.wav")}).run()
    assert audio("live.wav").any()
    assert Path("live.wav").read_bytes() == Path("files.wav").read_bytes()


def test_no_frame_is_lost_while_python_hogs_the_gil(jack):
    """The hog holds the GIL in one C call, and the graph must move on during that call."""
    played = noise("played.wav", 4)
    code = """
import ctypes
graph, moved = kf.Graph(blocks), []
def hog(frames, total):
    if not moved:
        ctypes.PyDLL(None).sleep(2)
        moved.append(graph.summary().samples - frames)
graph.run(hog)
print(*moved)
"""
    with jack.room("wire"):
        moved = int(script(jack, code, blocks=PLAY_AND_RECORD))
    assert moved > RATE / 4
    assert_came_back_whole(played)


def test_a_graph_that_holds_rows_back_plays_without_a_gap(jack):
    blocks = {
        "room": {**ROOM, "input": "again", "duration_s": 1.5},
        "slow": {"type": "resample", "input": "room", "rate": 3000},
        "again": {"type": "resample", "input": "slow", "rate": RATE},
    }
    with jack.room("count"):
        run(jack, blocks, "--buffer", 128)
    assert np.ptp(latencies()[2000:-2000]) < 10


def test_after_a_stall_the_latency_is_what_it_was(jack):
    code = """
seen = 0
def stall(rows):
    global seen
    if seen < 24000 <= seen + len(rows):
        time.sleep(0.2 + 0.15)
    seen += len(rows)
    return rows
blocks = {"room": room, "stall": kf.blocks.Python(input="room", function=stall)}
print(kf.Graph(blocks).run().figures["room"]["dropouts"])
"""
    room = {**ROOM, "input": "stall", "duration_s": 3, "latency_ms": 150}
    with jack.room("count"):
        dropouts = int(script(jack, code, room=room))
    lags = latencies()
    assert dropouts > 0
    assert 0 in lags
    assert lags[-RATE // 2] == lags[RATE]


def test_a_graph_that_is_too_slow_names_the_block_and_the_setting(jack):
    heavy = {"type": "krlst", "kernel": {"type": "gaussian", "width": 0.1}, "budget": 1500}
    blocks = {
        "noise": {"type": "signal", "waveform": "noise", "width": 4, "amplitude": 0.1},
        "room": {"type": "audio_input", "device": "system", "rate": RATE, "duration_s": 0.2},
        "model": {"type": "kaf", "input": "noise", "target": "room", "filter": heavy},
        "sum": {"type": "add", "inputs": ["room", "model"]},
    }
    summary = run(jack, blocks)
    assert summary["figures"]["room"]["dropouts"] > 0
    assert any("too slow, and block 'model'" in n and "budget" in n for n in summary["notes"])


def test_a_slow_sink_drops_and_counts_and_the_audio_does_not_wait(jack):
    played = noise("played.wav", 2)
    os.mkfifo("pipe.au")
    wide = {
        "wide": {"type": "delay_embedding", "input": "room", "length": 256},
        "display": {"type": "audio_file_sink", "input": "wide", "path": "pipe.au"},
    }
    with jack.room("wire"), jack.running(*RUN, write(PLAY_AND_RECORD | wide)) as process:
        with open("pipe.au", "rb") as pipe:
            wait_until(lambda: has_audio("recorded.wav", 2), "the audio, with the pipe unread")
            pipe.read()
        output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, errors
    assert '"dropped_rows"' in output
    assert_came_back_whole(played)


def test_a_slow_python_display_drops_too(jack):
    code = """
def display(rows):
    while graph.summary().samples < 32000:
        time.sleep(0.05)
    return rows
blocks["wide"] = kf.blocks.DelayEmbedding(input="room", length=256)
graph = kf.Graph(blocks | {"display": kf.blocks.Python(input="wide", function=display)})
print(graph.run().figures["display"]["dropped_rows"])
"""
    played = noise("played.wav", 2)
    with jack.room("wire"):
        assert int(script(jack, code, blocks=PLAY_AND_RECORD)) > RATE
    assert_came_back_whole(played)


def test_an_exception_in_the_callback_reaches_the_caller(jack):
    blocks = {
        "room": {"type": "audio_input", "device": "system", "rate": RATE},
        "one": {"type": "signal", "waveform": "constant", "amplitude": 10},
        "taps": {"type": "add", "inputs": ["room", "one"]},
        "model": {"type": "kaf", "input": "taps", "target": "taps", "filter": {"type": "lms"}},
    }
    blocks["model"]["filter"]["step_size"] = 1
    done = jack.run(*RUN, write(blocks))
    assert done.returncode == 1
    assert "block 'model'" in done.stderr
    assert "Traceback" not in done.stderr


def test_when_the_server_dies_the_run_ends_and_keeps_its_output_and_state(jack):
    code = """
import os
graph, killed = kf.Graph(blocks), []
def kill(frames, total):
    if frames > 8000 and not killed:
        killed.append(os.kill(jackd, 15))
try:
    graph.run(kill)
except kf.KafflowError as error:
    print(error)
graph.save("state")
"""
    blocks = {
        "room": {"type": "audio_input", "device": "system", "rate": RATE},
        "save": sink("room", "recorded.wav"),
    }
    Path("recorded.wav").write_text("an earlier recording")
    message = script(jack, code, blocks=blocks, jackd=jack.process.pid)
    # A server that exits in order may remove its ports first.
    assert re.match("block 'room': its (device has not answered|JACK port .* was removed)", message)
    assert len(audio("recorded.wav")) > 8000
    kf.Graph(blocks).restore("state")


def test_a_stopped_run_carries_on_from_its_saved_state(jack):
    code = """
first, second = kf.Graph(blocks), kf.Graph(blocks)
first.run(lambda frames, total: frames > 4000 and first.stop())
first.save("state")
second.restore("state")
second.run()
"""
    blocks = {
        "room": {"type": "audio_input", "device": "system", "rate": RATE, "duration_s": 1.5},
        "file": source("played.wav"),
        "sum": {"type": "add", "inputs": ["room", "file"]},
        "save": sink("sum", "recorded.wav"),
    }
    played = noise("played.wav", 1.5)
    script(jack, code, blocks=blocks)
    assert np.array_equal(audio("recorded.wav"), played)


def test_ctrl_c_is_a_normal_end(jack):
    blocks = {
        "tone": {"type": "signal", "waveform": "constant", "amplitude": 3, "rate": RATE},
        "room": {**ROOM, "input": "tone"},
        "save": sink("room", "recorded.wav"),
    }
    with jack.room("wire"), jack.running(*RUN, write(blocks)) as process:
        wait_until(lambda: has_audio("recorded.wav", 0.5), "a recording")
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, errors
    assert "room: input" in errors
    assert "reached full scale" in output
    assert audio("recorded.wav").max() == 1


def test_devices_are_listed_and_a_wrong_one_is_explained(jack):
    assert "system" in jack.run(*COMMAND, "devices").stdout
    for settings, message in [
        ({"device": "usb"}, "no input device matches 'usb'; choose from"),
        ({"device": "system", "channels": 9}, "has 2 input channels, not 9"),
        ({"device": "system", "rate": 44100}, "its own rate is 16000 Hz"),
    ]:
        blocks = {"room": {"type": "audio_input", **settings}, "save": sink("room", "out.wav")}
        done = jack.run(*RUN, write(blocks))
        assert done.returncode
        assert message in done.stderr
        assert not Path("out.wav").exists()


def test_a_float64_block_in_a_duplex_loop_adds_no_gap(jack):
    """`silence` is float64, so the sum must be converted for the device."""
    np.save("silence.npy", np.zeros(4 * RATE))
    blocks = {
        "room": {**ROOM, "input": "sum", "duration_s": 1},
        "silence": {"type": "array_source", "path": "silence.npy"},
        "sum": {"type": "add", "inputs": ["room", "silence"]},
    }
    assert "float64" in jack.run(*COMMAND, "check", write(blocks), "--diagram").stdout
    with jack.room("count"):
        run(jack, blocks, "--buffer", 128)
    lags = latencies()
    assert len(lags) > 0.9 * RATE
    assert len(set(lags)) == 1
