import threading
from pathlib import Path

import numpy as np
import pytest

import kafflow as kf
from kafflow.net.ledger import Ledger
from tests.net.peers import receiving, sending, until


def relay(at, to, **settings):
    return {
        "in": {"type": "zmq_source", "listen": at, **settings},
        "link": {"type": "zmq_sink", "input": "in", "connect_to": to},
    }


def is_kept_waiting(sender, rows):
    until(lambda: sender.figure("rows") == rows and not sender.figure("unacknowledged_rows"))
    sender.thread.join(0.5)
    return sender.thread.is_alive()


@pytest.mark.parametrize("lost", [0, 1])
def test_a_sender_outlasts_the_relays_that_hold_its_rows(running, address, rng, lost):
    rows, hops = rng.normal(size=5000), [(address("a"), address("b")), (address("b"), address("c"))]
    relays = [running(relay(*hop)) for hop in hops]
    sender = running(sending(rows, address("a")))
    until(lambda: relays[1].figure("rows") == len(rows))
    assert is_kept_waiting(sender, len(rows))
    assert not relays[lost].stop().complete
    relays[lost] = running(relay(*hops[lost]))
    receiver = running(receiving(address("c")))
    assert sender.result().complete
    assert np.array_equal(np.load("out.npy"), rows)
    assert all(each.result().complete for each in [*relays, receiver])


def test_a_relay_that_joins_links_keeps_both_senders(running, address):
    blocks = {name: {"type": "zmq_source", "listen": address(name)} for name in "ab"}
    blocks["in"] = {"type": "add", "inputs": ["a", "b"]}
    middle = running(relay("", address("c")) | blocks)
    senders = [running(sending(np.ones(9), address(name), f"{name}.npy")) for name in "ab"]
    assert all(is_kept_waiting(each, 9) for each in senders)
    receiver = running(receiving(address("c")))
    assert all(each.result().complete for each in [*senders, middle, receiver])
    assert np.array_equal(np.load("out.npy"), np.full(9, 2))


def test_a_relay_of_several_senders_needs_state_and_then_lets_them_go(running, address):
    blocks = relay(address("a"), address("b"), senders="any")
    with pytest.raises(kf.UsageError, match="give --state"):
        kf.Graph(blocks).run()
    middle = running(blocks, state="state")
    assert kf.Graph(sending(np.arange(9.0), address("a"))).run().complete
    middle.stop()
    receiver = running(receiving(address("b")))
    running(blocks, state="state")
    until(lambda: receiver.figure("rows") == 9)
    receiver.stop()
    assert np.array_equal(np.load("out.npy"), np.arange(9))


@pytest.mark.parametrize(("first", "second"), [(None, "b"), ("a", None), ("a", "b")])
def test_a_hub_does_not_replace_what_it_gathered_under_another_state(
    running, address, first, second
):
    blocks = receiving(address(), senders="any")
    hub = running(blocks, state=first)
    kf.Graph(sending(np.arange(9.0), address())).run()
    hub.stop()
    for _ in range(2):
        with pytest.raises(kf.UsageError, match=r"out\.npy is not empty"):
            kf.Graph(blocks).run(state=second)
    assert np.array_equal(np.load("out.npy"), np.arange(9))
    Path("out.npy").rename("earlier.npy")
    running(blocks, state=second)
    assert kf.Graph(sending(np.ones(3), address())).run().complete


def test_a_hub_that_failed_before_its_first_checkpoint_starts_again(running, address, monkeypatch):
    def fail(*_, **__):
        Path("out.npy").write_text("a header")
        raise OSError("the disk is full")

    blocks = receiving(address(), senders="any")
    with monkeypatch.context() as patch:
        patch.setattr("kafflow.storage.save", fail)
        with pytest.raises(OSError, match="full"):
            kf.Graph(blocks).run()
    hub = running(blocks)
    kf.Graph(sending(np.ones(3), address())).run()
    hub.stop()
    assert np.array_equal(np.load("out.npy"), np.ones(3))


def test_a_relay_that_joins_a_link_with_a_file_keeps_the_sender(running, address):
    np.save("own.npy", np.ones(9))
    blocks = {
        "a": {"type": "zmq_source", "listen": address("a")},
        "own": {"type": "array_source", "path": "own.npy"},
        "in": {"type": "add", "inputs": ["a", "own"]},
    }
    middle = running(relay("", address("c")) | blocks)
    sender = running(sending(np.ones(9), address("a")))
    assert is_kept_waiting(sender, 9)
    receiver = running(receiving(address("c")))
    assert all(each.result().complete for each in [sender, middle, receiver])
    assert np.array_equal(np.load("out.npy"), np.full(9, 2))


def test_a_sender_outwaits_a_receiver_that_compiles(running, address, monkeypatch, caplog):
    compile_now, has_compiled = Ledger.compile, threading.Event()
    kf.Graph(sending(np.ones(9), address())).compile()
    hub = running(receiving(address()))
    hub.stop()
    monkeypatch.setattr("kafflow.net.doorman.UNNOTICED_SECONDS", 0)
    monkeypatch.setattr(Ledger, "compile", lambda own: has_compiled.wait(60) and compile_now(own))
    (thread := threading.Thread(target=hub.graph.run, daemon=True)).start()
    until(Path(address().removeprefix("ipc://")).exists)
    sender = running(sending(np.ones(9), address(), timeout_s=3))
    sender.thread.join(4)
    has_compiled.set()
    assert sender.result().complete
    assert "is starting; waiting for it" in caplog.text
    thread.join(60)
    assert np.array_equal(np.load("out.npy"), np.ones(9))
