import csv
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kafflow as kf
from kafflow.net import surprise, wire
from kafflow.net.wire import Layout
from kafflow.sensing.surprise import HOLDING_WOULD_SEND, ROWS, SENT, SurpriseCoder
from tests.net.peers import Raw, lines, until
from tools import kill_test


def coded(samples, tolerance, rows=ROWS):
    node, hub, values, marks = SurpriseCoder(tolerance), SurpriseCoder(tolerance), [], []
    for start in range(0, len(samples), rows):
        count = len(piece := samples[start : start + rows])
        node.values[:count] = piece
        node.encode(count)
        hub.marks[:], hub.values[:] = node.marks, np.where(node.marks & SENT, node.values, 9)
        hub.decode(count)
        assert hub.values[:count].tobytes() == node.values[:count].tobytes()
        values += hub.values[:count].tolist()
        marks += hub.marks[:count].tolist()
    return np.array(values), np.array(marks)


def waves(count):
    t = np.arange(count)
    return np.sin(0.4 * t + 2 * np.sin(0.013 * t)) ** 3


@given(
    scale=st.sampled_from([1e-300, 1e-6, 1, 1e9, 1e300]),
    share=st.sampled_from([0, 1e-17, 0.05, 3]),
    odd=st.dictionaries(st.integers(0, 699), st.floats(allow_subnormal=False), max_size=6),
    rows=st.integers(1, ROWS),
)
def test_every_value_is_within_the_tolerance_however_it_is_cut(scale, share, odd, rows):
    samples = scale * waves(700)
    samples[list(odd)] = list(odd.values())
    values, marks = coded(samples, scale * share, rows)
    sent = marks & SENT > 0
    assert np.array_equal(values[sent], samples[sent], equal_nan=True)
    assert np.all(np.abs(values[~sent] - samples[~sent]) <= scale * share)
    assert values.tobytes() == coded(samples, scale * share)[0].tobytes()


def shares(samples, tolerance):
    marks = coded(samples, tolerance)[1]
    held, holding = np.nan, 0
    for sample in samples:
        if not abs(sample - held) <= tolerance:
            held, holding = sample, holding + 1
    assert holding == np.count_nonzero(marks & HOLDING_WOULD_SEND)
    return np.mean(marks & SENT), holding / len(samples)


def test_a_laser_needs_few_samples_sent(data):
    assert shares(np.loadtxt(data / "series/santafe.csv", skiprows=1), 10)[0] < 0.32


def test_slow_temperatures_cost_no_more_than_holding(data):
    table = np.genfromtxt(data / "series/ulb1.csv", delimiter=",", names=True)
    motes = [table[table["node"] == node] for node in np.unique(table["node"])]
    for rows in table, *motes:
        sent, holding = shares(rows["temp"], 0.1)
        assert sent <= holding + 0.005


def hub(address):
    return kf.Graph.from_yaml("sensor-hub", listen=address, out="out.csv")


def node(address, samples, name="n", tolerance=0.05, **options):
    np.savetxt(f"{name}.csv", samples, header="x", comments="")
    given = {"input": f"{name}.csv", "column": "x", "name": name, "tolerance": tolerance}
    return kf.Graph.from_yaml("sensor-node", hub=address, **given, **options)


def table():
    with open("out.csv", newline="") as file:
        titles, *rows = csv.reader(file)
    assert titles == ["node", "index", "value", "sent"]
    return np.array([[cell or "nan" for cell in row[1:]] for row in rows], float)


def test_the_hub_has_every_row_when_the_node_ends(running, address):
    samples = waves(5000)
    samples[[0, 900]] = np.nan
    receiver = running(hub(address()))
    figures = node(address(), samples, "=SUM(A1)").run().figures["link"]
    values, marks = coded(samples, 0.05)
    assert np.array_equal(table(), np.c_[np.arange(5000), values, marks & SENT], equal_nan=True)
    assert Path("out.csv").read_text().splitlines()[1] == "'=SUM(A1),0,,1"
    assert figures["sent_percent"] == pytest.approx(100 * np.mean(marks & SENT))
    assert figures["sent_percent"] < figures["baseline_hold_percent"] / 2
    assert receiver.stop().complete


@pytest.mark.parametrize("error", [1e-15, 1e-3])
def test_the_bound_holds_when_the_hub_rounds_differently(running, address, monkeypatch, error):
    """The hub's arithmetic errs at every frame: in the last bits, or grossly."""
    rng, unpack = np.random.default_rng(0), surprise.SurpriseUnpacker.unpack

    def erring(self, head, body):
        fields = self._coder.model.snapshot()
        for array in fields.values():
            if array.dtype == float:
                array *= 1 + error * rng.normal(size=array.shape)
        self._coder.model.restore(fields)
        return unpack(self, head, body)

    monkeypatch.setattr(surprise.SurpriseUnpacker, "unpack", erring)
    samples, receiver = waves(6000), running(hub(address()))
    figures = node(address(), samples).run().figures["link"]
    index, values, sent = table().T
    assert np.array_equal(index, np.arange(6000))
    assert np.abs(values - samples).max() <= 0.05
    assert figures["sent_percent"] == pytest.approx(100 * sent.mean())
    assert receiver.figure("resynchronized") == figures.get("resynchronized", 0)
    assert figures.get("resynchronized", 0) > 0 or error < 1e-9


def test_values_that_the_node_did_not_vouch_for_are_not_written(running, address):
    receiver, raw = running(hub(address())), Raw(address(), layout=Layout("<f8", predicted=True))
    raw.greet(tolerance=1.0)
    for body in bytes(5), bytes(8) + b"\x05" + bytes(8):
        raw.socket.send(raw.frame(wire.DATA, 2, 2, body))
        raw.expect(wire.REFUSE)
    raw.socket.send(raw.frame(wire.DATA, 2, 2, bytes(17)))
    assert raw.expect(wire.AGAIN)[0].flags == wire.DIVERGED
    assert receiver.stop().figures["link"]["malformed"] == 2
    assert lines("out.csv") == 1


def test_a_hub_adds_to_its_table_until_that_is_moved_away(running, address):
    for name, rows in ("a", 300), ("a", 300), ("b", 600):
        receiver = running(hub(address()))
        node(address(), waves(300), name).run()
        receiver.stop()
        assert len(table()) == rows
    receiver = running(hub(address()))
    with pytest.raises(kf.KafflowError, match="rows from 'a' that differ"):
        node(address(), waves(300), "a", tolerance=0.01).run()
    receiver.stop()
    Path("out.csv").rename("old.csv")
    running(hub(address()))
    node(address(), waves(300), "a", tolerance=0.01).run()
    assert len(table()) == 300


def test_a_live_node_is_missed_when_silent_and_goes_on_when_back(spawn, address):
    hub = spawn("run", "sensor-hub", "--listen", address(), "--out", "out.csv", "--silence-s", 2)
    options = "--input", "-", "--column", 1, "--hub", address(), "--name", "n", "--tolerance", 1

    def live_node(readings):
        process = spawn("run", "sensor-node", *options, stdin=subprocess.PIPE, bufsize=0)
        process.stdin.write(readings)
        return process

    first = live_node(b"x\n20\n")
    until(lambda: lines("out.csv") == 2)
    # No surprise follows, so it is a heartbeat that brings this one.
    first.stdin.write(b"20.5\n")
    until(lambda: lines("out.csv") == 3)
    first.kill()
    until(lambda: "'n' has gone silent, after 2 rows" in hub.log.read_text())
    second = live_node(b"x\n30\n")
    second.stdin.close()
    assert second.wait(240) == 0
    hub.send_signal(signal.SIGTERM)
    assert hub.wait(240) == 0
    assert "'n' is back" in hub.log.read_text()
    assert table().tolist() == [[0, 20, 1], [1, 20, 0], [2, 30, 1]]


@pytest.mark.parametrize("state", [True, False])
def test_kills_and_a_cut_link_lose_nothing(folder, state):
    readings = kill_test.write_readings(folder, 1, 6000, seed=1)
    values, marks = coded(readings["node0"], kill_test.TOLERANCE)
    unbroken = kill_test.Outcome({"node0": np.c_[np.arange(6000), values, marks & SENT]}, 0, 0, [])
    found = kill_test.run(folder, ["node0"], kills=4, pace=1000, state=state, seed=1)
    assert kill_test.faults(found, unbroken, readings) == []
    assert found.hub_kills + found.node_kills == 4
