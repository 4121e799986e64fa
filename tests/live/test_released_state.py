"""State that commit b4376f1 saved for the shipped live graphs. Never regenerate the archives.

Each has a state directory and a `Graph.save` file. The canceller had learnt a synthetic echo of
white noise at 8 kHz, and had then received silence.
"""

import tarfile
from pathlib import Path

import numpy as np
import pytest

from kafflow import storage
from tests.live.graphs import RUN, script
from tests.live.servers import PATIENCE, wait_until

pytestmark = pytest.mark.live

COMMON_PARAMETERS = {
    "far": "pulse:reference",
    "mic": "pulse:heard",
    "rate": 8000,
    "latency_ms": 100,
    "mic_delay_ms": 100,
}
PARAMETERS = {
    "echo-live": COMMON_PARAMETERS | {"out": "pulse:line"},
    "virtual-mic": COMMON_PARAMETERS,
}
ECHO_DELAY_MS = 104


@pytest.fixture(params=PARAMETERS)
def graph_name(request, pulse):
    with tarfile.open(Path(__file__).with_name("released") / f"{request.param}.tar.xz") as archive:
        archive.extractall()
    for name in "reference", "heard":
        pulse.pactl("load-module", "module-remap-source", f"source_name={name} master=room.monitor")
    return request.param


def find_newest_checkpoint():
    return max(Path("state").glob("checkpoint-*.npz"))


def load_echo_path(path):
    arrays = storage.load(path, "graph state")[1]
    (weights,) = (array for key, array in arrays.items() if key.endswith("room.kalman.weights"))
    return weights


def assert_echo_path_is_kept(released, resumed):
    """The inputs are silent, so the weights can only have come from the released file."""
    assert np.linalg.norm(released) > 0.1
    assert np.linalg.norm(resumed - released) < 0.01 * np.linalg.norm(released)


def test_a_released_state_directory_resumes_with_its_echo_path(pulse, graph_name):
    released_path = find_newest_checkpoint()
    released = load_echo_path(released_path)
    options = [
        f"--{key.replace('_', '-')}={value}" for key, value in PARAMETERS[graph_name].items()
    ]
    with pulse.running(*RUN, graph_name, *options, "--state", "state") as process:
        wait_until(
            lambda: find_newest_checkpoint() > released_path or process.poll() is not None,
            "a new checkpoint",
        )
        process.terminate()
        errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 0, errors
    assert find_newest_checkpoint() > released_path
    assert_echo_path_is_kept(released, load_echo_path(find_newest_checkpoint()))


def test_a_released_graph_file_is_restored_with_its_echo_path(pulse, graph_name):
    code = """
graph = kf.Graph.from_yaml(name, **parameters)
graph.restore("graph.npz")
graph.run(lambda frames, total: frames > 2000 and graph.stop())
graph.save("resumed.npz")
print(graph.summary().figures["canceller"]["delay_ms"])
"""
    output = script(pulse, code, name=graph_name, parameters=PARAMETERS[graph_name])
    assert float(output) == ECHO_DELAY_MS
    assert_echo_path_is_kept(load_echo_path("graph.npz"), load_echo_path("resumed.npz"))
