"""Steering and reloading under a running callback, on a JACK server that loses nothing."""

import json

import numpy as np
import pytest
import soundfile

import kafflow as kf
from kafflow.net.control.cards import running
from tests.control.graphs import gain
from tests.live.graphs import ROOM, RUN, audio, sink, source, write
from tests.live.servers import PATIENCE, RATE, wait_until

pytestmark = pytest.mark.live


def steer(run, changes):
    """Make each change after some more audio, and then stop the run."""
    wait_until(running, "the control socket")
    with kf.Remote() as remote:
        for change in [*changes, kf.Remote.describe]:
            later = remote.describe()["samples"] + 4000
            wait_until(lambda later=later: remote.describe()["samples"] > later, "more audio")
            change(remote)
    run.terminate()
    assert json.loads(run.communicate(timeout=PATIENCE)[0])["complete"]


def test_a_playing_file_loses_its_blocks_and_gets_one_that_holds_rows_back(jack):
    """A sink pulls the file ahead of the device. The canceller passes a tone on nearly as it is."""
    tone = 0.5 * np.sin(0.9 * np.arange(1, 120 * RATE))
    soundfile.write("tone.wav", tone, RATE, "FLOAT")
    silence = {"type": "signal", "waveform": "constant", "amplitude": 0, "dtype": "float32"}
    aec = {"type": "echo_canceller", "far": "far", "mic": "file"}

    def playing(stream, **blocks):
        ends = {"room": {**ROOM, "input": stream}, "save": sink("room", "recorded.wav")}
        return write({"file": source("tone.wav"), "copy": sink(stream, "copy.wav")} | blocks | ends)

    changes = [
        lambda remote: playing("file") and remote.reload(),
        lambda remote: playing("aec", far=silence, aec=aec) and remote.reload(),
        lambda remote: remote.reset("aec"),
        lambda remote: playing("aec", far=silence, aec=aec | {"kernel": False}) and remote.reload(),
    ]
    graph = playing("b", a=gain("file", 2), b=gain("a", 0.5))
    with jack.room("wire"), jack.running(*RUN, graph) as run:
        steer(run, changes)
    for found in np.trim_zeros(audio("recorded.wav")), audio("copy.wav"):
        assert len(found) > 4 * 4000
        np.testing.assert_allclose(found, tone[: len(found)], atol=0.05)


def test_a_live_graph_is_steered_and_reloaded_with_no_frame_lost_or_doubled(jack):
    """The room counts, and the graph gives its numbers back, however it is changed."""
    model = {"type": "kaf", "input": "taps", "target": "room", "filter": {"type": "nlms"}}
    blocks = {
        "room": {**ROOM, "input": "down"},
        "up": gain("room", 1),
        "down": gain("up", 1),
        "taps": {"type": "delay_embedding", "input": "room", "length": 4},
        "model": model,
        "save": sink("down", "first.wav"),
    }
    longer = blocks | {"room": {**ROOM, "input": "more"}, "more": gain("down", 1)}
    changes = [
        lambda remote: remote.set({"up.factor": 4, "down.factor": 0.25, "model.step_size": 0.1}),
        lambda remote: remote.freeze(),
        lambda remote: remote.save_filter("model", "learnt.kf"),
        lambda remote: write(longer | {"save": sink("more", "second.wav")}) and remote.reload(),
        lambda remote: remote.save_filter("model", "kept.kf"),
        lambda remote: write(blocks | {"save": sink("down", "second.wav")}) and remote.reload(),
        lambda remote: remote.reset("model"),
        lambda remote: remote.save_filter("model", "new.kf"),
    ]
    with jack.room("count"), jack.running(*RUN, write(blocks), "--buffer", 128) as run:
        steer(run, changes)
    learnt, kept, new = (kf.load(f"{name}.kf") for name in ("learnt", "kept", "new"))
    assert learnt.weights.any()
    assert np.array_equal(learnt.weights, kept.weights)
    assert (kept.step_size, new.weights.any()) == (0.1, False)
    recorded = np.trim_zeros(np.r_[audio("first.wav"), audio("second.wav")])
    assert audio("second.wav").any()
    assert len(set(np.diff(recorded))) == 1
    heard = np.trim_zeros(np.load("heard.npy"))
    assert len(heard) > 8 * 4000
    assert (np.diff(heard) == 1).all()
