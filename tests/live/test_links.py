"""Links and saved state in a graph with a sound device."""

from pathlib import Path

import numpy as np
import pytest

from tests.live.graphs import ROOM, noise, run, script, source
from tests.live.servers import RATE
from tests.net.peers import Running, receiving

pytestmark = pytest.mark.live


def test_a_recording_crosses_a_link_whole_and_its_state_is_saved(jack, folder):
    played, address = noise("played.wav", 1), "ipc://link"
    receiver = Running(receiving(address, dtype="float32", rate=RATE))
    blocks = {
        "file": source("played.wav"),
        "room": {**ROOM, "input": "file"},
        "link": {"type": "zmq_sink", "input": "room", "connect_to": address},
    }
    with jack.room("wire"):
        run(jack, blocks, "--state", "state")
    assert receiver.result().complete
    assert np.array_equal(np.trim_zeros(np.load("out.npy")), played)
    assert len(list(Path("state").iterdir())) == 2


def test_a_live_graph_carries_on_with_what_it_learnt(jack):
    learning = {"type": "kaf", "input": "noise", "target": "room", "filter": {"type": "nlms"}}
    blocks = {
        "noise": {"type": "signal", "waveform": "noise", "amplitude": 0.1, "rate": RATE},
        "room": {**ROOM, "input": "noise"},
        "model": learning,
        "save": {"type": "array_sink", "input": "model", "path": "out.npy"},
    }
    code = (
        "graph = kf.Graph(blocks)\n"
        "graph.run(lambda done, total: done > 9999 and graph.stop(), state='state')\n"
        "print(graph['model'].runner.samples)"
    )
    with jack.room("wire"):
        first = int(script(jack, code, blocks=blocks))
        recorded = np.load("out.npy")
        second = int(script(jack, code, blocks=blocks))
    assert second > first + 9000
    assert np.array_equal(np.load("out.npy")[: len(recorded)], recorded)
    assert len(np.load("out.npy")) == second
