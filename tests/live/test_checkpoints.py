"""The checkpoints that a live graph writes as it goes."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import kafflow as kf
from kafflow import storage
from kafflow.net.control.cards import running
from tests.live.graphs import ROOM, RUN, audio, has_audio, noise, sink, source, write
from tests.live.servers import PATIENCE, RATE, wait_until
from tests.net.peers import Running, receiving, sending

pytestmark = pytest.mark.live

NLMS = {"type": "nlms", "step_size": 1e-4}
LEARNING = {
    "file": source("played.wav"),
    "taps": {"type": "delay_embedding", "input": "file", "length": 4},
    "turned": {"type": "python", "input": "file", "function": "negative"},
    "model": {"type": "kaf", "input": "taps", "target": "turned", "filter": NLMS},
    "save": sink("model", "predicted.wav"),
}


def write_live(**more):
    path = Path(write(LEARNING | {"room": {**ROOM, "input": "model"}} | more))
    path.write_text(path.read_text().replace('"negative"', "!python numpy:negative "))
    return path


def newest():
    return max(Path("state").glob("checkpoint-*"))


def test_from_a_checkpoint_in_mid_run_it_goes_on_as_if_it_had_never_stopped(jack):
    """The file sets what is learnt and saved, so an unbroken run with no device must agree."""
    noise("played.wav", 120)
    command = [*RUN, write_live(), "--state", "state", "--allow-python"]
    with jack.room("wire"), jack.running(*command) as run:
        wait_until(lambda: running() and has_audio("predicted.wav", 1.5), "some audio")
        with kf.Remote() as remote:
            write_live(level={"type": "gain", "input": "taps", "factor": 1})
            remote.reload()
            remote.set({"level.factor": 3})
            assert remote.checkpoint() == ["state"]
        asked = newest()
        wait_until(lambda: newest() > asked, "a checkpoint that nobody asked for")
        run.terminate()
        run.communicate(timeout=PATIENCE)
    # That leaves what a kill would, which would also stall the server for a long time.
    newest().unlink()
    with jack.room("wire"), jack.running(*command) as run:
        wait_until(running, "the second run")
        with kf.Remote() as remote:
            wait_until(lambda: remote.describe()["samples"] > 4000, "more audio")
        run.terminate()
        summary = json.loads(run.communicate(timeout=PATIENCE)[0])
    assert "level: factor was set to 3.0" in summary["notes"]
    turned = LEARNING["turned"] | {"function": np.negative}
    kf.Graph(LEARNING | {"turned": turned, "save": sink("model", "unbroken.wav")}).run()
    found = audio("predicted.wav")
    assert len(found) > summary["samples"] + RATE
    assert np.array_equal(found, audio("unbroken.wav")[: len(found)])


def test_a_graph_that_plays_a_pipe_is_saved_as_it_goes_and_ends_with_the_pipe(jack):
    """The pipe falls silent in mid-piece. What the reader had taken must all come through once."""
    played, piece = noise("played.aiff", 6), 1 << 15
    whole = Path("played.aiff").read_bytes()
    header = len(whole) - played.nbytes
    blocks = {"pipe": source("-"), "room": {**ROOM, "input": "pipe"}}
    blocks |= {"save": sink("pipe", "heard.wav"), "record": sink("room", "room.wav")}
    command = [*RUN, write(blocks), "--state", "state"]
    pipes = {"stdin": subprocess.PIPE, "text": False}
    with jack.room("wire"), jack.running(*command, **pipes) as run:
        run.stdin.write(whole[: header + 4 * (2 * piece + 100)])
        run.stdin.flush()
        wait_until(lambda: running() and has_audio("heard.wav", 1), "some audio")
        with kf.Remote() as remote:
            assert remote.checkpoint() == ["state"]
        asked = newest()
        wait_until(lambda: newest() > asked, "a checkpoint that nobody asked for")
        run.terminate()
        run.wait(PATIENCE)
    outputs = storage.load(newest(), "graph state")[0]["outputs"]
    assert ["record", "room.wav", Path("room.wav").stat().st_size] in [each[:3] for each in outputs]
    # The one before the newest needs more of the journal.
    newest().unlink()
    with jack.room("wire"), jack.running(*command, **pipes) as run:
        errors = run.communicate(
            whole[:header] + whole[header + 4 * (2 * piece + 100) :], PATIENCE
        )[1]
    assert run.returncode == 0, errors
    assert np.array_equal(audio("heard.wav"), played)


def test_a_graph_that_plays_a_link_carries_on_from_a_checkpoint_in_mid_run(jack):
    played, address = noise("played.wav", 3), "ipc://link"
    sender = Running(sending(played, address, rate=RATE, pace=RATE))
    blocks = receiving(address, dtype="float32", rate=RATE) | {"room": {**ROOM, "input": "link"}}
    command = [*RUN, write(blocks), "--state", "state"]
    with jack.room("wire"), jack.running(*command) as run:
        wait_until(lambda: running() and has_audio("out.npy", 0.5), "some audio")
        for _ in range(2):
            with kf.Remote() as remote:
                assert remote.checkpoint() == ["state"]
        run.terminate()
        run.communicate(timeout=PATIENCE)
    newest().unlink()
    with jack.room("wire"):
        done = jack.run(*command)
    assert done.returncode == 0, done.stderr
    assert sender.result().complete
    assert np.array_equal(np.load("out.npy"), played)
