import json
import os
import signal
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kafflow as kf
from kafflow.net import wire
from tests.net.peers import Raw, Running, lines, receiving, sending, until


@settings(max_examples=12)
@given(
    dtype=st.sampled_from(["float32", "float64", "complex64", "complex128"]),
    shape=st.tuples(st.sampled_from([0, 1, 999, 40_000]), st.integers(2, 5)),
    buffers=st.tuples(*[st.sampled_from([1, 64, 4096])] * 2),
    window_mib=st.sampled_from([0.01, 8]),
)
def test_every_bit_arrives(folder, address, rng, dtype, shape, buffers, window_mib):
    size = np.prod(shape) * np.dtype(dtype).itemsize
    rows = np.frombuffer(rng.bytes(size), dtype).reshape(shape)
    receiver = Running(receiving(address(), dtype=dtype, width=shape[1]), buffers[0])
    sender = kf.Graph(sending(rows, address(), window_mib=window_mib), buffer=buffers[1])
    assert sender.run().complete
    # The end is acknowledged only once the file is whole.
    assert np.load("out.npy").tobytes() == rows.tobytes()
    assert receiver.result().complete


def test_a_receiver_that_joins_late_gets_everything(running, port, rng):
    rows = rng.normal(size=500 * 64)
    sender = running(sending(rows, port))
    until(lambda: sender.figure("rows") == len(rows))
    running(receiving(f"tcp://localhost:{port}")).result()
    assert sender.result().complete
    assert np.array_equal(np.load("out.npy"), rows)


def test_two_receivers_each_get_the_whole_stream(running, address, rng):
    rows = rng.normal(size=300_000)
    sender = running(sending(rows, [address("a"), address("b")], window_mib=0.1))
    for receiver in [running(receiving(address(name), f"{name}.npy")) for name in "ab"]:
        receiver.result()
    assert sender.result().complete
    assert np.array_equal(np.load("a.npy"), rows)
    assert np.array_equal(np.load("b.npy"), rows)


def test_many_senders_are_told_apart(running, address, rng):
    columns = {"who": "link.sender", "index": "link.index", "value": "link"}
    receiver = running(
        {
            "link": {"type": "zmq_source", "listen": address(), "senders": 3},
            "sink": {"type": "table_sink", "path": "out.jsonl", "columns": columns},
        }
    )
    sent = {name: rng.normal(size=5000) for name in ("=1+1", "Zürich, 2", "007")}
    for i, (name, rows) in enumerate(sent.items()):
        running(sending(rows, address(), f"{i}.npy", name=name, window_mib=0.01))
    assert receiver.result().figures["link"]["senders"] == 3
    found = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    for name, rows in sent.items():
        own = [(row["index"], row["value"]) for row in found if row["who"] == name]
        assert own == list(enumerate(rows))


def test_text_titles_and_dates_cross(running, address):
    table = "time,mote\n2024-03-01 10:00:00,α\n2024-03-01 10:00:07,b\n"
    Path("in.csv").write_text(table)
    source = {"type": "table_source", "path": "in.csv", "key": "mote", "columns": {}}
    link = {"type": "zmq_sink", "input": "log.key", "time": "log.time", "connect_to": address()}
    sender = kf.Graph({"log": source, "link": link})
    cell = sender._execution.stages["log"].ports.outputs["key"].dtype.itemsize
    declared = {"text_bytes": cell, "timestamps": True, "dated": True, "names": "mote"}
    columns = {"time": "link.time", "mote": "link"}
    receiver = running(
        {
            "link": {"type": "zmq_source", "listen": address(), **declared},
            "sink": {"type": "table_sink", "path": "out.csv", "columns": columns},
        }
    )
    sender.run()
    receiver.result()
    assert Path("out.csv").read_text() == "time,mote\n1709287200.0,α\n1709287207.0,b\n"


def test_the_caller_may_reuse_its_buffer(running, address):
    receiver = running(receiving(address()))
    link = {"type": "zmq_sink", "input": "x", "connect_to": address(), "window_mib": 0.25}
    graph, buffer = kf.Graph({"x": kf.blocks.Inlet(), "link": link}), np.zeros(10_000)
    for i in range(200):
        buffer[:] = i
        graph.process(buffer)
    graph.finish()
    receiver.result()
    assert np.array_equal(np.load("out.npy"), np.arange(200).repeat(10_000))


@pytest.mark.parametrize(
    ("theirs", "ours", "message"),
    [
        ({}, {"dtype": "float32"}, "gives 1 × float64, but the receiver takes 1 × float32"),
        ({}, {"width": 2}, "gives 1 × float64, but the receiver takes 2 × float64"),
        ({"rate": 8000}, {"rate": 100}, "at 8000 Hz, but the receiver takes .* at 100 Hz"),
        ({}, {"timestamps": True}, "takes 1 × float64 with timestamps"),
        ({}, {"mode": "live"}, "the sender is reliable, but the receiver is live"),
    ],
)
def test_a_mismatch_is_a_clear_error(running, address, theirs, ours, message, caplog):
    receiver = running(receiving(address(), **ours))
    with pytest.raises(kf.KafflowError, match=message):
        kf.Graph(sending(np.ones(5), address(), **theirs)).run()
    assert receiver.stop().figures["link"]["refused"] >= 1
    assert "refused 'link': the sender" in caplog.text


def test_a_sender_with_no_receiver_says_so_and_fails(spawn, address):
    Path("send.yaml").write_text(json.dumps({"blocks": sending([1.0], address(), timeout_s=0.5)}))
    sender = spawn("run", "send.yaml")
    assert sender.wait(240) == 1
    assert "has not answered for 0.5 s" in sender.log.read_text()


def test_ctrl_c_ends_an_idle_source(spawn, address):
    Path("receive.yaml").write_text(json.dumps({"blocks": receiving(address())}))
    receiver = spawn("run", "receive.yaml")
    until(Path("out.npy").exists)
    receiver.send_signal(signal.SIGINT)
    assert receiver.wait(60) == 1
    assert "Stopped early" in receiver.log.read_text()


def test_a_second_listener_does_not_steal_the_path(running, address):
    first = running(receiving(address()))
    until(Path("out.npy").exists)
    with pytest.raises(kf.KafflowError, match="already in use"):
        kf.Graph(receiving(address(), "second.npy")).run()
    assert not Path("second.npy").exists()
    assert os.stat(address().removeprefix("ipc://")).st_mode & 0o077 == 0
    kf.Graph(sending(np.ones(5), address())).run()
    assert first.result().samples == 5


def test_a_file_at_the_path_is_not_deleted(folder, address):
    (path := Path(address().removeprefix("ipc://"))).write_text("precious")
    with pytest.raises(kf.KafflowError, match="not a socket"):
        kf.Graph(receiving(address())).run()
    assert path.read_text() == "precious"


def hub(address):
    columns = {"index": "link.index", "value": "link"}
    return {
        "link": {"type": "zmq_source", "listen": address, "senders": "any"},
        "sink": {"type": "table_sink", "path": "out.csv", "columns": columns},
    }


def test_a_rerun_adds_only_what_is_new_and_other_rows_are_refused(running, address):
    receiver, rows = running(hub(address())), np.arange(100.0)
    for length in 60, 60, 100:
        assert kf.Graph(sending(rows[:length], address())).run().complete
    for other in rows[:50], rows[::-1], np.arange(1.0, 200):
        with pytest.raises(kf.KafflowError, match="already has 100 rows from 'link' that differ"):
            kf.Graph(sending(other, address())).run()
    assert receiver.stop().complete
    assert np.array_equal(np.loadtxt("out.csv", delimiter=",", skiprows=1), np.c_[rows, rows])


def test_a_crowd_is_served(running, address):
    receiver = running(hub(address()))
    crowd = [Raw(address(), name=str(number)) for number in range(100)]
    for raw in crowd:
        raw.greet()
    for number, raw in enumerate(crowd):
        raw.data(0, [number])
    for raw in crowd:
        until(lambda: raw.expect(wire.ACK)[0].first == 1)  # noqa: B023
    assert sorted(np.loadtxt("out.csv", delimiter=",", skiprows=1)[:, 1]) == list(range(100))
    assert "and 95 more" in receiver.stop().notes[-1]


def test_memory_does_not_grow_at_either_end(running, address):
    receiver, held = running(receiving(address(), senders="any")), []
    link = {"type": "zmq_sink", "input": "x", "connect_to": address(), "window_mib": 0.1}
    sender = kf.Graph({"x": kf.blocks.Inlet(), "link": link})
    tracemalloc.start()
    for total in range(1000, 4000, 1000):
        for _ in range(1000):
            sender.process(np.ones(100))
        until(lambda: (sender.process([]), receiver.figure("rows") == 100 * total)[1])  # noqa: B023
        # The least of a few readings leaves out the copies that a checkpoint makes.
        held.append(min(time.sleep(0.05) or tracemalloc.get_traced_memory()[0] for _ in range(9)))
    tracemalloc.stop()
    sender.finish()
    assert held[2] - held[1] < 100_000


def test_a_second_sender_cannot_take_a_name_that_is_in_use(running, address):
    running(hub(address()))
    first = running(sending(np.ones(10**5), address(), pace=50))
    until(lambda: lines("out.csv") > 1)
    with pytest.raises(kf.KafflowError, match="another sender is using that name"):
        kf.Graph(sending(np.zeros(9), address(), "other.npy")).run()
    assert not first.stop().complete


@pytest.mark.parametrize("state", [False, True])
@pytest.mark.parametrize("victim", ["send", "receive"])
def test_either_end_may_be_killed(spawn, port, rng, victim, state):
    rows = rng.normal(size=60_000)
    graphs = {"send": sending(rows, port, pace=30_000, window_mib=0.05), "receive": receiving(port)}

    def start(name):
        Path(f"{name}.yaml").write_text(json.dumps({"blocks": graphs[name]}))
        return spawn("run", f"{name}.yaml", *["--state", f"{name}-state"] * state)

    ends = {name: start(name) for name in graphs}
    until(lambda: Path("out.npy").exists() and Path("out.npy").stat().st_size > 160_000)
    ends[victim].kill()
    assert ends[victim].wait() == -signal.SIGKILL
    ends[victim] = start(victim)
    assert [end.wait(240) for end in ends.values()] == [0, 0]
    assert np.array_equal(np.load("out.npy"), rows)
