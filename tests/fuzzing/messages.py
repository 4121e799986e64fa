"""Messages go to the two ends of a link through a list, in place of a socket."""

import struct
from collections import Counter

import numpy as np
from hypothesis import strategies as st

from kafflow.net import gnuradio, wire
from kafflow.net.endpoints import Endpoint
from kafflow.net.ledger import Ledger
from kafflow.net.packing import Packer, Unpacker
from kafflow.net.receiver import Receiver
from kafflow.net.reception import Terms
from kafflow.net.sender import Manner, Sender
from kafflow.net.surprise import SurprisePacker, SurpriseUnpacker
from kafflow.net.wire import Greeting, Layout, Mark
from tests.fuzzing.damage import Target, byte_damage, damaged_bytes, positions, refusals

LINKS = {
    "reliable": (Layout("<f8", timestamps=True), Greeting(names=("x",)), Packer, Unpacker),
    "live": (Layout("<f8"), Greeting(live=True), Packer, Unpacker),
    "surprise": (
        Layout("<f8", predicted=True),
        Greeting(tolerance=0.1),
        SurprisePacker,
        SurpriseUnpacker,
    ),
}
_COUNTS = [0, 1, 2, 50, 128, 129, 2**32 - 1]
# The offset and the type of each number in a frame's head, with values for it.
_FIELDS = [
    *((5, "<B", kind) for kind in range(23)),
    *((6, "<H", flags) for flags in range(8)),
    (8, "<I", 0),
    *((12, "<I", rows) for rows in _COUNTS),
    *((16, "<Q", first) for first in (*_COUNTS, 2**62, 2**64 - 1)),
]
_GREETINGS = {
    "a new run": b'{"origin": 5, "tolerance": 1e308}',
    "another run": b'{"origin": 6, "tolerance": 5e-324}',
    "long names": b'{"names": ["' + b"\\u0001" * 300_000 + b'","' + b"\x7f" * 250_000 + b'"]}',
    "deep": b'{"a":' + b"[" * 10_000,
}
_frame_damage = st.one_of(
    st.tuples(st.just("bytes"), byte_damage),
    st.tuples(st.just("head"), st.lists(st.sampled_from(_FIELDS), min_size=1, max_size=3)),
    st.tuples(st.just("greeting"), st.sampled_from(list(_GREETINGS))),
    st.tuples(st.just("repeat"), st.none()),
)
_conversations = st.tuples(
    st.sampled_from(list(LINKS)), st.dictionaries(st.integers(0, 7), _frame_damage, min_size=1)
)


def _damaged_frames(frame, how, damage):
    if how == "bytes":
        return [damaged_bytes(frame, damage)]
    if how == "head":
        changed = bytearray(frame)
        for offset, kind, value in damage:
            struct.pack_into(kind, changed, offset, value)
        return [bytes(changed)]
    if how == "greeting":
        head = wire.head(wire.HELLO, 0, len(damage), Mark(2**62))
        return [head + frame[wire.HEAD_BYTES : 64] + _GREETINGS[damage], frame]
    return [frame, frame]


class _Wire(Endpoint):
    """One end. The frames that it sends are damaged by their number."""

    def __init__(self, peer, damage):
        self.address, self._peer, self._damage = "ipc://fuzz", peer, damage
        self.frames, self._count = [], 0

    def open(self):
        pass

    def events(self):
        return Counter()

    def receive(self):
        return (self._peer, memoryview(self.frames.pop(0))) if self.frames else None

    def send(self, peer, frame):
        assert len(frame) <= wire.MOST_FRAME_BYTES
        damage, self._count = self._damage.get(self._count), self._count + 1
        self.other.frames += _damaged_frames(frame, *damage) if damage else [frame]
        return True


def converse(link, to_receiver, to_sender):
    """A sender may fail with a message. Whatever it says, the receiver carries on."""
    layout, greeting, packer, unpacker = LINKS[link]
    near, far = _Wire(b"", to_receiver), _Wire(b"peer", to_sender)
    near.other, far.other = far, near
    sender = Sender("a", layout, greeting, [near], Manner(window_bytes=2048), packer)
    receiver = Receiver(Terms(layout, greeting, senders=None), far, unpacker)
    receiver.ledger.tracing = True
    sender.compile()
    sender.open()
    receiver.open()
    for turn in range(8):
        with refusals():
            sender.attend()
            rows = np.sin(np.arange(min(sender.room(), 50)) + turn)[:, np.newaxis]
            sender.write([rows] * len(layout.columns())) if turn < 6 else sender.end()
        assert 0 <= sender.undelivered <= sender.rows
        receiver.attend()
        for delivery in receiver.take():
            assert 0 <= delivery.first < 2**63
        receiver.owe_all()
        receiver.confirm(True)
    return receiver.ledger


class ReceivedFrames(Target):
    def examples(self):
        return _conversations

    def check(self, example):
        link, damage = example
        ledger = converse(link, damage, {})
        recalled = Ledger(LINKS[link][0], LINKS[link][3], adopts=True)
        recalled.recall(ledger.trace())
        assert recalled.snapshot()["accounts"] == ledger.snapshot()["accounts"]


class Replies(Target):
    def examples(self):
        return _conversations

    def check(self, example):
        converse(example[0], {}, example[1])


class GNURadioFrames(Target):
    _TAG = bytes(8) + b"\x02\x00\x01k" + b"\x08\x00\x00\x00\x02\x07\x00\x01\x0b" + bytes(8)
    _TAG += b"\x0a\x08\x00\x00\x00\x02\x01\x00" + bytes(8)
    FRAME = struct.pack("<HBQQ", 0x5FF0, 1, 0, 2) + 2 * _TAG + b"items"

    def examples(self):
        kinds = st.tuples(positions, st.just(1), st.integers(0, 14).map(lambda n: bytes([n])))
        return byte_damage | st.lists(kinds, max_size=4)

    def check(self, example):
        frame = damaged_bytes(self.FRAME, example)
        with refusals():
            assert frame.endswith(gnuradio.unwrap(frame)[2])
