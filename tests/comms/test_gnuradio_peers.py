"""Peers that come, go or misbehave, of which a ZeroMQ socket says nothing."""

import threading
from pathlib import Path

import numpy as np
import pytest
import zmq

import kafflow as kf
from kafflow.net import addresses, gnuradio
from tests.comms.test_gnuradio import free_address
from tests.helpers import read

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def context():
    context, sockets = zmq.Context(), []

    def make(kind):
        sockets.append(context.socket(kind))
        sockets[-1].sndtimeo = sockets[-1].rcvtimeo = 60_000
        return sockets[-1]

    yield make
    context.destroy(0)


def sending(address):
    sink = kf.blocks.GNURadioSink("x", address=address)
    return kf.Graph({"x": kf.blocks.Inlet(), "sink": sink})


def feed_until_heard(graph, receiver):
    while not receiver.poll(10):
        graph.process(np.ones(10))


def test_a_source_that_zeromq_has_given_up_on_does_not_wait_for_ever(context):
    (sender := context(zmq.PUSH)).bind(address := free_address())
    oversized = threading.Thread(target=sender.send, args=[bytes(gnuradio.MOST_MESSAGE_BYTES + 8)])
    oversized.start()
    with pytest.raises(kf.KafflowError, match="a message of over 64 MiB"):
        read(kf.blocks.GNURadioSource(address=address, idle_s=60))
    oversized.join()


def test_a_sink_of_another_pattern_is_named(context):
    context(zmq.PUB).bind(address := free_address())
    with pytest.raises(kf.KafflowError, match="is not a sink of the pattern push_pull"):
        read(kf.blocks.GNURadioSource(address=address, idle_s=60))


@pytest.mark.parametrize(
    ("others", "note"), [([], None), (["stays"], "only part"), (["leaves"], "hung up")]
)
def test_a_sink_tells_if_its_receiver_cannot_have_had_all(context, others, note):
    graph = sending(address := free_address())
    for fate in [*others, "stays"]:
        (receiver := context(zmq.PULL)).connect(address)
        feed_until_heard(graph, receiver)
        if fate == "leaves":
            receiver.close(0)
    graph.finish()
    notes = graph.summary().notes
    assert note in notes[0] if note else notes == []


def test_a_silent_connection_is_probed(context):
    """So a machine that has restarted is noticed. Linux lists a keepalive timer as 02."""
    (sender := context(zmq.PUSH)).bind(address := free_address())
    socket, _ = gnuradio.open_socket(sender, "push_pull", False, address, False)
    sender.send(b"")
    socket.recv()
    port = f":{int(address.rpartition(':')[2]):04X}"
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    timers = [row[5][:2] for row in rows if row[2].endswith(port)]
    gnuradio.close_socket(socket)
    assert timers == ["02"]


@pytest.mark.parametrize(
    ("address", "message"), [("ipc://@notes", "a file of that name"), ("a..b:5555", "no host")]
)
def test_an_address_that_cannot_be_listened_on_is_refused_and_harms_no_file(address, message):
    Path("@notes").write_text("mine")
    with pytest.raises(kf.KafflowError, match=message):
        gnuradio.open_socket(sending, "push_pull", True, addresses.normal(address), True)
    assert Path("@notes").read_text() == "mine"


def test_two_senders_are_not_taken_for_a_restart(context):
    address = free_address()
    for _ in range(2):
        (sender := context(zmq.PUSH)).connect(address)
        sender.send(gnuradio.header(0) + bytes(32))
    source = kf.blocks.GNURadioSource(address=address, listen=True, pass_tags=True, samples=8)
    assert read(source)[1].notes == [
        "source: 2 senders were connected at once, and their samples are interleaved"
    ]
