import json
import signal
from pathlib import Path

import numpy as np
import pytest

import kafflow as kf
from kafflow.net import wire
from kafflow.net.receiver import Receiver
from kafflow.net.sender import Sender
from tests.net.peers import Raw, receiving, sending, until


@pytest.fixture
def short_ways(monkeypatch):
    """The name of each short way, each time that a frame takes it."""
    taken = []

    def noting(method):
        def noted(*arguments):
            if result := method(*arguments):
                taken.append(method.__name__)
            return result

        return noted

    monkeypatch.setattr(Receiver, "follow", noting(Receiver.follow))
    monkeypatch.setattr(Sender, "forward", noting(Sender.forward))
    return taken


def rows_written(path="out.npy"):
    return Path(path).exists() and Path(path).stat().st_size > 128


def caller(**settings):
    link = {"type": "zmq_sink", "input": "x", "mode": "live", **settings}
    return kf.Graph({"x": kf.blocks.Inlet(), "link": link})


def test_a_receiver_that_keeps_up_misses_nothing(running, address):
    receiver = running(receiving(address(), mode="live"))
    rows = np.arange(3000.0)
    summary = kf.Graph(sending(rows, address(), mode="live", pace=20_000, keep_s=300)).run()
    assert summary.figures["link"]["dropped_rows"] == 0
    assert receiver.result().figures["link"]["gaps"] == 0
    assert np.array_equal(np.load("out.npy"), rows)


def test_a_stalled_receiver_holds_nothing_up_and_then_gets_the_newest(spawn, port):
    Path("receive.yaml").write_text(json.dumps({"blocks": receiving(port, mode="live")}))
    receiver = spawn("run", "receive.yaml", "--json")
    sender, count = caller(connect_to=port, window_mib=1 / 128), 0

    def send():
        nonlocal count
        sender.process(np.arange(count, count := count + 64.0))

    until(lambda: send() or rows_written())
    receiver.send_signal(signal.SIGSTOP)
    stalled_at = count
    for _ in range(5000):
        send()
    receiver.send_signal(signal.SIGCONT)
    sender.finish()
    assert receiver.wait(240) == 0
    found = np.load("out.npy")
    assert np.all(np.diff(found) > 0)
    assert np.array_equal(found[-1024:], np.arange(count - 1024, count))
    assert np.count_nonzero(found[:-1024] >= stalled_at) <= 16 * 256
    figures = json.loads(receiver.log.read_text().splitlines()[-1])["figures"]["link"]
    assert figures["gaps"] >= 1
    assert figures["missed_rows"] == count - len(found)
    assert sender.summary().figures["link"]["dropped_rows"] == figures["missed_rows"]


def test_any_number_may_call_a_sender_that_listens(running, address):
    sender = running(sending(np.arange(1e6), [], listen=address(), mode="live", pace=20_000))
    for name in "ab":
        called = receiving(None, f"{name}.npy", connect_to=address(), mode="live")
        receiver = running(called)
        until(lambda: receiver.figure("rows") > 100)  # noqa: B023
        receiver.stop()
        found = np.load(f"{name}.npy")
        assert len(found) > 100
        assert np.all(np.diff(found) > 0)
    assert sender.stop().samples > 0


def test_old_rows_are_dropped(running, address):
    sender = caller(connect_to=address(), keep_s=0.05)
    sender.process(np.arange(100.0))
    until(lambda: (sender.process([]), sender.summary().figures["link"]["dropped_rows"])[1])
    receiver = running(receiving(address(), mode="live"))
    sender.finish()
    assert receiver.result().figures["link"]["missed_rows"] == 99
    assert np.load("out.npy").tolist() == [99]


def test_a_sender_that_nobody_ever_heard_fails(folder, address):
    with pytest.raises(kf.KafflowError, match="not delivered"):
        kf.Graph(sending(np.ones(9), address(), mode="live", timeout_s=0.2)).run()


@pytest.mark.parametrize("fault", ["gap", "repeat", "short", "stranger", "longer"])
def test_a_frame_that_breaks_a_steady_flow_is_noticed(running, address, fault, short_ways):
    receiver, raw, sent = running(receiving(address(), mode="live")), Raw(address()), []
    raw.greet(live=True)

    def send(first, rows=2, cut=0, through=raw):
        body = np.arange(first, first + rows, dtype=float).tobytes()[cut:]
        through.socket.send(raw.frame(wire.DATA, first + rows, rows, body, flags=0))

    def flow(first):
        for start in range(first, first + 20, 2):
            send(start)
            sent.extend([start, start + 1])
            until(lambda: receiver.figure("rows") == len(sent))

    flow(0)
    counted, resumed = {
        "gap": ("gaps", 30),
        "repeat": ("repeated", 20),
        "short": ("malformed", 20),
        "stranger": ("out_of_turn", 20),
        "longer": (None, 23),
    }[fault]
    if fault == "repeat":
        send(18)
    elif fault == "short":
        send(20, cut=8)
    elif fault == "stranger":
        send(20, through=(stranger := Raw(address())))
        stranger.expect(wire.AGAIN)
    elif fault == "longer":
        send(20, rows=3)
        sent += [20, 21, 22]
    flow(resumed)
    figures = receiver.stop().figures["link"]
    faults = {"gaps", "repeated", "malformed", "out_of_turn"}
    assert {name: figures[name] for name in faults if figures.get(name)} == (
        {counted: 1} if counted else {}
    )
    assert np.load("out.npy").tolist() == sent
    assert "follow" in short_ways


@pytest.mark.parametrize("rows", [1, 3000])
def test_frames_come_back_whole_from_a_graph_that_relays_them(running, address, rows, short_ways):
    """The larger frames pass the ends of the trays, and fill more than one buffer."""
    live = {"mode": "live", "keep_s": 300}
    relay = {
        "link": {"type": "zmq_source", "listen": address("there"), "mode": "live"},
        "gain": {"type": "gain", "input": "link", "factor": 2},
        "back": {"type": "zmq_sink", "input": "gain", "connect_to": address("back"), **live},
    }
    relaying, receiver = running(relay), running(receiving(address("back"), mode="live"))
    sender, values = caller(connect_to=address("there"), keep_s=300), np.arange(60.0 * rows)
    for count, piece in enumerate(np.split(values, 60), 1):
        sender.process(piece)
        until(lambda: (sender.process([]), receiver.figure("rows") == count * rows)[1])  # noqa: B023
    sender.finish()
    assert relaying.result().figures["back"] == {"rows": len(values), "dropped_rows": 0}
    assert receiver.result().figures["link"]["gaps"] == 0
    assert np.array_equal(np.load("out.npy"), 2 * values)
    assert set(short_ways) == {"follow", "forward"}
