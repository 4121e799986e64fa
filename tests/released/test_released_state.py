"""Resumes the state that released versions wrote, with tools/write_state_samples.py."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import kafflow as kf
from kafflow.graph.reading.template import shipped
from tests.helpers import kafflow

VERSION_1 = Path(__file__).parent / "1"
NETWORK_GRAPHS = {"sensor-hub", "sensor-node"}
# The samples of these need a sound server, and are in tests/live/released.
LIVE_GRAPHS = {"echo-live", "virtual-mic"}
FILE_GRAPHS = sorted(
    path.name.removesuffix(".tar.xz")
    for path in VERSION_1.iterdir()
    if not path.name.startswith(("killed-", "stopped-"))
)
# Later releases may adapt differently, but the rows just after the stop show what was restored.
COMPARED_ROW_COUNT = 20


def extract_sample(name):
    with tarfile.open(VERSION_1 / f"{name}.tar.xz") as archive:
        archive.extractall()
    return json.loads(Path("manifest.json").read_text())


def read_output(path):
    if path.suffix == ".wav":
        return soundfile.read(path, 12_000)[0]
    return (
        np.load(path) if path.suffix == ".npy" else pd.read_csv(path).select_dtypes("number").values
    )


def read_outputs():
    return {path.name: read_output(Path(path.name)) for path in Path("expected").iterdir()}


def assert_outputs_continue(outputs_before):
    assert outputs_before
    for name, actual in read_outputs().items():
        before = outputs_before[name]
        expected = read_output(Path("expected", name))
        assert actual.shape == expected.shape
        end = len(before) + COMPARED_ROW_COUNT
        np.testing.assert_allclose(actual[:end], expected[:end], rtol=1e-3, atol=1e-3, err_msg=name)


def format_options(parameters):
    return [f"--{key.replace('_', '-')}={value}" for key, value in parameters.items()]


def test_every_released_graph_has_a_sample():
    assert len({*FILE_GRAPHS, *NETWORK_GRAPHS, *LIVE_GRAPHS} & shipped().keys()) == 15


@pytest.mark.parametrize("name", FILE_GRAPHS)
def test_a_state_directory_resumes(folder, name):
    manifest = extract_sample(name)
    outputs_before = read_outputs()
    summary = kf.Graph.from_yaml(manifest["graph"], **manifest["parameters"]).run(state="state")
    assert summary.complete
    assert "carried on from the state in state" in summary.notes
    assert_outputs_continue(outputs_before)


@pytest.mark.parametrize("name", FILE_GRAPHS)
def test_a_saved_graph_resumes(folder, name):
    manifest = extract_sample(name)
    outputs_before = read_outputs()
    graph = kf.Graph.from_yaml(manifest["graph"], **manifest["parameters"])
    graph.restore("graph.state")
    assert graph.summary().samples == manifest["stop_index"]
    assert graph.run().complete
    assert_outputs_continue(outputs_before)


def test_former_defaults_last_through_reloads_and_later_states(folder):
    extract_sample("default-settings")
    outputs_before = read_outputs()
    graph = kf.Graph.from_yaml("graph.yaml", buffer=1)
    assert not graph.run(lambda *_: graph.stop(), state="state").complete
    assert graph.reload() == []
    assert kafflow("run", "graph.yaml", "--state", "state").returncode == 0
    assert_outputs_continue(outputs_before)


def test_a_version_1_state_still_notices_a_changed_input(folder):
    parameters = extract_sample("track")["parameters"]
    Path("log.csv").write_text(Path("log.csv").read_text().replace("\n600,", "\n606,"))
    with pytest.raises(kf.UsageError, match=r"log\.csv has changed"):
        kf.Graph.from_yaml("track", **parameters).run(state="state")


def test_the_journal_of_a_killed_pipe_is_replayed(folder):
    parameters = extract_sample("killed-pipe")["parameters"]
    killed_output = read_output(Path("out.csv"))
    remainder = Path("remainder.csv").read_text()
    result = kafflow("run", "forecast", *format_options(parameters), input=remainder)
    assert result.returncode == 0, result.stderr
    actual = read_output(Path("out.csv"))
    expected = read_output(Path("expected/out.csv"))
    assert len(killed_output) == 900
    # The time and the value of every row; and the forecasts just after the last checkpoint.
    np.testing.assert_array_equal(actual[:, :2], expected[:, :2])
    np.testing.assert_allclose(actual[:620], expected[:620], rtol=1e-3, atol=1e-3)


def assert_hub_has_readings(readings_path, tolerance):
    table = pd.read_csv("out.csv")
    readings = pd.read_csv(readings_path)["u"]
    assert table["index"].tolist() == list(range(len(readings)))
    assert (table["value"] - readings).abs().max() <= tolerance


def test_a_killed_hub_and_node_replay_their_journals(running):
    manifest = extract_sample("killed-network")
    hub = running(kf.Graph.from_yaml("sensor-hub", **manifest["hub"]))
    remainder = Path("remainder.csv").read_text()
    result = kafflow("run", "sensor-node", *format_options(manifest["node"]), input=remainder)
    assert result.returncode == 0, result.stderr
    hub.stop()
    assert_hub_has_readings("readings.csv", manifest["node"]["tolerance"])


@pytest.mark.parametrize("uses_saved_files", [False, True])
def test_a_stopped_hub_and_node_resume(running, uses_saved_files):
    manifest = extract_sample("stopped-network")
    hub_graph = kf.Graph.from_yaml("sensor-hub", **manifest["hub"])
    node_graph = kf.Graph.from_yaml("sensor-node", **manifest["node"])
    if uses_saved_files:
        shutil.rmtree("node-state")
        node_graph.restore("node.state")
        hub_graph.restore("hub.state")
        assert hub_graph.summary().figures["link"]["senders"] == 1
    hub = running(hub_graph, state="hub-state")
    assert node_graph.run(state=None if uses_saved_files else "node-state").complete
    hub.stop()
    assert_hub_has_readings("log.csv", manifest["node"]["tolerance"])
