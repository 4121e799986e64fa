import pickle
from pathlib import Path

import numpy as np
import pytest
import zmq
from hypothesis import given, settings
from hypothesis import strategies as st

import kafflow as kf
from kafflow.errors import LinkError
from kafflow.net import wire
from kafflow.net.backlog import Backlog
from kafflow.net.endpoints import MOST_MESSAGE_BYTES, Dialer
from kafflow.net.wire import Layout, Mark
from tests.net.peers import Raw, receiving, sending, until


@pytest.fixture
def hub(running, address):
    hub = running(receiving(address(), senders="any"))
    yield hub
    # Whatever it was sent, it still serves a proper sender.
    assert kf.Graph(sending([42.0], address(), name="proper")).run().complete
    assert hub.stop().complete
    assert np.load("out.npy")[-1] == 42


def test_the_bytes_are_as_documented():
    frame = wire.head(wire.DATA, wire.ASK, 7, Mark(12, 9), 2) + Layout("<f4", 3, 8e3).label("né")
    assert frame.hex(" ", -8).split() == [
        "4b41464c01020100",
        "0700000002000000",
        "0a00000000000000",
        "0900000000000000",
        "3c66340000000000",
        "0300000000000300",
        "000000000040bf40",
        "6ec3a90000000000",
    ]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (lambda raw: [pickle.dumps(np.ones(9))], "not in kafflow's wire format"),
        (lambda raw: [raw.frame(wire.END), b"more"], "not in kafflow's wire format"),
        (lambda raw: [b"KAFL\2" + raw.frame(wire.END)[5:]], "wire format 2, where 1 was expected"),
        (lambda raw: [raw.frame(99)], "kind is unknown"),
        (lambda raw: [raw.frame(wire.DATA, 3, 3, bytes(23))], "23 bytes for 3 rows"),
        (lambda raw: [raw.frame(wire.DATA, 1, 1, bytes(8)).replace(b"<f8", b"<i8")], "announced"),
        (lambda raw: [raw.frame(wire.DATA, 1 << 63, 1, bytes(8))], "index is out of range"),
    ],
)
def test_a_malformed_message_is_refused_and_counted(hub, address, message, reason):
    raw = Raw(address())
    raw.greet()
    raw.socket.send_multipart(message(raw))
    assert reason in raw.expect(wire.REFUSE)[1]
    assert (hub.figure("malformed"), hub.figure("rows")) == (1, 0)


def test_repeats_are_dropped_and_a_gap_is_asked_for_again(hub, address):
    raw = Raw(address())
    raw.greet()
    for first in 0, 0, 1, 2, 9:
        raw.data(first, [first, first + 1])
    raw.expect(wire.AGAIN)
    assert (hub.figure("repeated"), hub.figure("out_of_turn")) == (2, 1)
    assert raw.greet()[0].first == 4
    until(lambda: np.load("out.npy").tolist() == [0, 1, 2, 3])


def test_rows_from_a_stranger_are_not_taken(hub, address):
    raw = Raw(address())
    raw.data(0, [1])
    raw.expect(wire.AGAIN)
    assert (hub.figure("out_of_turn"), hub.figure("rows")) == (1, 0)


def test_an_oversized_message_is_refused_and_counted(hub, address):
    raw = Raw(address())
    raw.socket.send(bytes(wire.MOST_FRAME_BYTES + 1))
    assert "2,097,153 bytes" in raw.expect(wire.REFUSE)[1]
    raw.socket.send(bytes(MOST_MESSAGE_BYTES + 1))
    until(lambda: hub.figure("disconnections"))
    assert hub.figure("oversized") == 1


def test_the_size_is_checked_when_sending(address):
    with pytest.raises(LinkError, match="a frame may hold"):
        Dialer(address(), None).send(b"", bytes(wire.MOST_FRAME_BYTES + 1))


def test_the_widest_rows_fit(running, address, rng):
    rows = rng.normal(size=(9, 1 << 17)).view(complex)
    receiver = running(receiving(address(), dtype="complex128", width=1 << 16))
    kf.Graph(sending(rows, address())).run()
    receiver.result()
    assert np.array_equal(np.load("out.npy"), rows)


def test_damaged_frames_never_stop_the_receiver(hub, address, rng):
    raw = Raw(address())
    hello = raw.frame(wire.HELLO, body=b'{"names": ["a"], "origin": 5, "tolerance": 0.5}')
    for _ in range(3000):
        frames = hello, raw.frame(wire.DATA, 2, 2, bytes(16)), raw.frame(wire.END, 2)
        frame = bytearray(frames[rng.integers(3)])
        for place in rng.integers(len(frame), size=rng.integers(3)):
            frame[place] = rng.integers(256)
        raw.socket.send(frame[: rng.choice([len(frame), rng.integers(len(frame))])])
    until(lambda: hub.figure("malformed") > 1000)


def test_a_sender_names_a_peer_that_is_not_kafflow(running, address):
    with zmq.Context.instance().socket(zmq.ROUTER) as other:
        other.bind(address())
        sender = running(sending([1.0], address()))
        other.send_multipart([other.recv_multipart()[0], b"HTTP/1.1 400 Bad Request"])
        with pytest.raises(kf.KafflowError, match="answered, but it is not in kafflow's wire"):
            sender.result()


def test_an_error_downstream_ends_the_run_and_acknowledges_nothing(running, address):
    blocks = receiving(address()) | {"broken": kf.blocks.Python(input="link", function=len)}
    blocks["sink"]["input"] = "broken"
    receiver = running(blocks)
    sender = running(sending(np.ones(9), address(), timeout_s=1))
    with pytest.raises(kf.KafflowError, match="block 'broken'"):
        receiver.result()
    with pytest.raises(kf.KafflowError, match="from row 0 on was not delivered"):
        sender.result()
    assert Path("out.npy").stat().st_size == 128


@settings(max_examples=30)
@given(
    cuts=st.lists(st.integers(0, 40), max_size=9), capacity=st.integers(41, 64), seed=st.randoms()
)
def test_the_digest_depends_on_the_rows_and_not_on_their_cutting(cuts, capacity, seed):
    rows = np.random.default_rng(0).normal(size=(sum(cuts) + 2, 3))

    def digest(rows, cuts, capacity):
        backlog = Backlog([(rows.dtype, 3)], 1, capacity)
        backlog.compile()
        for piece in np.split(rows, np.cumsum(cuts, dtype=int)):
            backlog.append([piece])
            backlog.first = backlog.extend(backlog.first, backlog.last)
        return backlog.first

    assert digest(rows, cuts, capacity) == digest(rows, [], 1000)
    swapped = seed.sample(range(len(rows)), 2)
    other = rows.copy()
    other[swapped] = rows[swapped[::-1]]
    assert digest(other, cuts, capacity) != digest(rows, cuts, capacity)


def test_the_end_of_a_shorter_run_is_not_taken_for_this_ones(running, address):
    with zmq.Context.instance().socket(zmq.ROUTER) as hub:
        hub.bind(address())
        sender = running(sending([1.0], address(), timeout_s=1))

        def answer(to, kind, flags):
            while not (message := hub.recv_multipart())[1] or wire.read_head(message[1]).kind != to:
                pass
            session = wire.read_head(message[1]).session
            hub.send_multipart([message[0], wire.head(kind, flags, session, Mark())])

        answer(wire.HELLO, wire.WELCOME, 0)
        answer(wire.END, wire.ACK, wire.ENDED)
        with pytest.raises(kf.KafflowError, match="not delivered"):
            sender.result()
