"""Recognizes MQTT messages that arrive twice, and gaps in the numbers of kafflow's own rows."""

import hashlib
import zlib
from collections import OrderedDict
from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from kafflow.native import Array
from kafflow.tables.messages import Message

MAX_TABLE_SIZE = 1 << 16
_WORD = np.dtype("<u8")
_VERSION_1_WORD = np.dtype("<u4")
# A version 1 trace starts with a packet identifier, which is never 0.
_TRACE_PREFIX = bytes(4)
_DELETED = (1 << 64) - 1


class Delivery(NamedTuple):
    """A PUBLISH packet. `packet_id` is 0 at QoS 0, and `serial` counts a run's deliveries from 1.

    `stream` and `number` come from the user properties of an `mqtt_sink`. `stream` is empty if the
    sink numbers its rows across all topics, and `number` is None for other publishers.
    """

    message: Message
    packet_id: int = 0
    is_redelivery: bool = False
    is_retained: bool = False
    subscription_id: int = 0
    stream: str = ""
    number: int | None = None
    connection: int = 0
    serial: int = 0


class _Table(IntEnum):
    """The values are stored in journals, and the names in checkpoints."""

    PACKETS = 0  # packet identifier: checksum, until the broker has processed the PUBACK
    LAST_PAYLOADS = 1  # topic: checksum of its last message
    RETAINED = 2  # topic: checksum of its last retained message
    COPY_COUNTS = 3  # (topic, subscription): the MESSAGE_COUNTS value of its last message
    ROWS = 4  # (topic, stream, number): checksum
    NEXT_NUMBERS = 5  # (topic, stream): the expected number
    MESSAGE_COUNTS = 6  # topic: count of messages accepted with a subscription identifier


_SNAPSHOT_NAMES = {index: index.name.lower() for index in _Table} | {_Table.PACKETS: "marks"}


@lru_cache(maxsize=4096)
def _hash_key(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest())


class DeliveryHistory:
    """Bounded tables of integers. Each change goes into a trace for the journal."""

    def __init__(self) -> None:
        self._tables = [OrderedDict[int, int]() for _ in _Table]
        self._changes: list[tuple[int, int, int]] = []
        self._serials: dict[int, int] = {}
        self._unscoped_topics: set[str] = set()

    def _apply(self, index: int, key: int, value: int) -> None:
        table = self._tables[index]
        table.pop(key, None)
        if value != _DELETED:
            table[key] = value
        if len(table) > MAX_TABLE_SIZE:
            table.popitem(last=False)

    def _set(self, index: _Table, key: int, value: int) -> None:
        self._apply(index, key, value)
        self._changes.append((index, key, value))

    def release_packets(self, serial: int | None = None) -> None:
        """Forget the packets up to delivery `serial`, or all, as the broker may reuse their ids.

        Redeliveries precede new messages (MQTT 5, 4.6), so those of earlier runs are released too.
        """
        packets = self._tables[_Table.PACKETS]
        while packets:
            packet_id = next(iter(packets))
            if serial is not None and self._serials.get(packet_id, 0) > serial:
                break
            self._set(_Table.PACKETS, packet_id, _DELETED)

    def check_redelivery(self, delivery: Delivery, checksum: int) -> bool:
        """Record a packet, and return whether it was taken before and only its PUBACK was lost."""
        if not delivery.packet_id:
            return False
        if (
            delivery.is_redelivery
            and self._tables[_Table.PACKETS].get(delivery.packet_id) == checksum
        ):
            return True
        self._set(_Table.PACKETS, delivery.packet_id, checksum)
        self._serials[delivery.packet_id] = delivery.serial
        return False

    def check_duplicate(self, delivery: Delivery, checksum: int) -> bool:
        """Record a message, and return whether another packet has brought it already."""
        topic = delivery.message.envelope["topic"]
        topic_key = _hash_key(topic)
        is_unchanged = self._tables[_Table.LAST_PAYLOADS].get(topic_key) == checksum
        if delivery.stream:
            # A sink sends rows again after a reconnection or a crash.
            row_key = _hash_key(topic, delivery.stream) ^ (delivery.number or 0)
            if self._tables[_Table.ROWS].get(row_key) == checksum:
                return True
            self._set(_Table.ROWS, row_key, checksum)
            # The rows of other topics may have evicted a quiet topic's retained row.
            if delivery.is_retained and is_unchanged and self._is_newest_row(topic, delivery):
                return True
        elif delivery.is_retained:
            # Each new subscription gets the retained message, as after the loss of a session.
            if is_unchanged or self._tables[_Table.RETAINED].get(topic_key) == checksum:
                return True
            self._set(_Table.RETAINED, topic_key, checksum)
        elif delivery.subscription_id and self._check_copy(topic_key, delivery, is_unchanged):
            return True
        if not is_unchanged:
            self._set(_Table.LAST_PAYLOADS, topic_key, checksum)
        return False

    def _is_newest_row(self, topic: str, delivery: Delivery) -> bool:
        expected = self._tables[_Table.NEXT_NUMBERS].get(_hash_key(topic, delivery.stream), 0)
        return delivery.number == expected - 1

    def _check_copy(self, topic_key: int, delivery: Delivery, is_unchanged: bool) -> bool:
        """A broker may send one copy for each matching subscription (MQTT 5, 3.3.4).

        A copy equals the topic's last message, and its subscription has not yet brought that one.
        """
        subscription_key = _hash_key(topic_key, delivery.subscription_id)
        count = self._tables[_Table.MESSAGE_COUNTS].get(topic_key, 0)
        is_copy = is_unchanged and self._tables[_Table.COPY_COUNTS].get(subscription_key, 0) < count
        if not is_copy:
            count += 1
            self._set(_Table.MESSAGE_COUNTS, topic_key, count)
        self._set(_Table.COPY_COUNTS, subscription_key, count)
        return is_copy

    def count_missing_rows(self, delivery: Delivery) -> int:
        """Record a row's number, and return how many numbers were skipped before it."""
        if delivery.number is None:
            return 0
        topic = delivery.message.envelope["topic"]
        if not delivery.stream:
            # Numbers that run across several topics show no gap in any one of them.
            if len(self._unscoped_topics) < 2:
                self._unscoped_topics.add(topic)
            if len(self._unscoped_topics) > 1:
                return 0
        key = _hash_key(topic, delivery.stream)
        expected = self._tables[_Table.NEXT_NUMBERS].get(key, delivery.number)
        if delivery.number >= expected or not delivery.stream:
            self._set(_Table.NEXT_NUMBERS, key, delivery.number + 1)
        return max(delivery.number - expected, 0)

    def take_trace(self) -> bytes:
        """The changes since the last call, for `replay_trace`."""
        changes, self._changes = self._changes, []
        return _TRACE_PREFIX + np.array(changes, _WORD).tobytes() if changes else b""

    def replay_trace(self, trace: bytes) -> None:
        """Apply the changes that an earlier run journalled."""
        if trace.startswith(_TRACE_PREFIX):
            words = np.frombuffer(trace, _WORD, offset=len(_TRACE_PREFIX))
            for index, key, value in words.reshape(-1, 3).tolist():
                self._apply(_Table(index), key, value)
        else:
            for key, value in np.frombuffer(trace, _VERSION_1_WORD).reshape(-1, 2).tolist():
                self._apply(_Table.PACKETS, key, value)

    def snapshot(self) -> dict[str, Array]:
        """Each table's pairs, oldest first."""
        return {
            _SNAPSHOT_NAMES[index]: np.column_stack(
                [np.fromiter(column, _WORD, len(table)) for column in (table, table.values())]
            )
            for index, table in zip(_Table, self._tables, strict=True)
        }

    def restore(self, saved: Mapping[str, Array]) -> None:
        """Load a snapshot. Format version 1 has only the packets."""
        for index, name in _SNAPSHOT_NAMES.items():
            if name in saved:
                pairs: Any = saved[name].astype(_WORD).reshape(-1, 2).tolist()
                self._tables[index] = OrderedDict(pairs)


def compute_checksum(message: Message) -> int:
    """The CRC-32 of a message's topic and payload."""
    return zlib.crc32(message.payload, zlib.crc32(message.envelope["topic"].encode()))
