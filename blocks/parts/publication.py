"""Sends rows to an MQTT broker, and holds each until the broker has answered for it."""

import json
import logging
import secrets
from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from kafflow.blocks.parts.broker import Connection, properties
from kafflow.blocks.parts.client_ids import choose_client_id, generate_client_id
from kafflow.blocks.parts.delivery_history import MAX_TABLE_SIZE
from kafflow.blocks.parts.inbox import Inbox
from kafflow.blocks.parts.publishing_pump import MOST_UNANSWERED, PublishingPump
from kafflow.errors import LinkError
from kafflow.graph.block import Report, Sink
from kafflow.graph.edges.pump import Pump, row_count
from kafflow.graph.planning.plan import Stage
from kafflow.native import Array
from kafflow.tables.encoders import Encoder

if TYPE_CHECKING:
    from kafflow.blocks.mqtt_sink import MQTTSink

_NO_SUBSCRIBERS, _USER_PROPERTY = 0x10, 0x26
_log = logging.getLogger(__name__)


class _Letter(NamedTuple):
    row: int
    topic: str
    payload: str
    # Rows that were held in format version 1 have none.
    sequence: str = ""


class _Numbered(Properties):
    """The user properties `row` and `seq`.

    paho builds and searches its tables anew for each set of properties, which takes longer than
    the rest of publishing.
    """

    _EMPTY = properties("PUBLISH")

    def __init__(self, row: int, sequence: str = "") -> None:
        pairs = [("row", str(row)), ("seq", sequence)] if sequence else [("row", str(row))]
        vars(self).update(vars(self._EMPTY), UserProperty=pairs)

    def pack(self) -> bytes:
        # All are ASCII and together under 128 bytes, so each length fits one byte.
        packed = b"".join(
            bytes([_USER_PROPERTY, 0, len(name), *name.encode(), 0, len(value), *value.encode()])
            for name, value in vars(self)["UserProperty"]
        )
        return bytes([len(packed)]) + packed


def _as_topic(key: bytes) -> str:
    """A key within a topic. Wildcards, and what else a broker would refuse, are spelt as %XX."""
    text = key.decode(errors="replace")
    return "".join(c if c.isprintable() and c not in "+#$%" else quote(c) for c in text)


class _Publisher(Connection):
    def __init__(self, name: str, block: MQTTSink, client_id: str | None) -> None:
        super().__init__(name, block, client_id or generate_client_id())
        self.may_share_id, self._retains = bool(client_id), block.retain
        self.answers: Inbox[tuple[int, ReasonCode]] = Inbox()
        self.window = MOST_UNANSWERED
        # The window is kept here, as paho takes no notice of the one that the broker asks for.
        self.client.max_inflight_messages = 0
        self.client.on_publish = self._on_publish

    def on_accepted(self, session_present: bool, terms: Any) -> None:
        self.window = min(getattr(terms, "ReceiveMaximum", MOST_UNANSWERED), MOST_UNANSWERED)
        if getattr(terms, "MaximumQoS", 1) < 1:
            self.on_fault("accepts only QoS 0, but mqtt_sink needs QoS 1 to confirm delivery")
        elif self._retains and not getattr(terms, "RetainAvailable", 1):
            self.on_fault("does not support retained messages; set `retain` to false")
        else:
            self.on_ready()

    def _on_publish(
        self, _client: Client, _data: None, number: int, reason: ReasonCode, _terms: Any
    ) -> None:
        self.answers.put((number, reason), size=0)


class Publication(Sink):
    """A row waits in `_unsent`, and then in `_unanswered`, where paho sends it again if need be."""

    def __init__(self, name: str, block: MQTTSink, encoder: Encoder) -> None:
        self._name, self.block, self._encoder = name, block, encoder
        self._unsent: deque[_Letter] = deque()
        self._unanswered: dict[int, _Letter] = {}
        self._rows = self._delivered = self._unheard = self._connection = 0
        self._is_resumed = False
        self._client_id = block.client_id
        self._start_stream()
        self.publisher = _Publisher(name, block, self._client_id)

    def _start_stream(self) -> None:
        """Within a stream, each topic's messages are numbered from 0, so a subscriber sees gaps."""
        self._stream = secrets.token_hex(6)
        self._message_counts: dict[str, int] = {}

    def _take_sequence(self, topic: str) -> str:
        if topic not in self._message_counts and len(self._message_counts) >= MAX_TABLE_SIZE:
            self._start_stream()
        number = self._message_counts.get(topic, 0)
        self._message_counts[topic] = number + 1
        return f"{self._stream}:{number}"

    def bind_graph(self, stages: Mapping[str, Stage]) -> None:
        """Take a client id that no other block has."""
        self._client_id = choose_client_id(self._name, stages)

    def pump(self) -> type[Pump]:
        """Its own kind."""
        return PublishingPump

    def open(self, resume_at: int) -> None:
        """A run that carries on from another waits for a broker that is away."""
        self._unsent, self._unanswered = deque(self._held()), {}
        self._rows, self.publisher = resume_at, _Publisher(self._name, self.block, self._client_id)
        if self._client_id and not self.publisher.reserve_client_id():
            # A sink has no session to resume, so any id serves.
            client_id = f"{self._client_id}-{secrets.token_hex(4)}"
            _log.warning(
                "%s: another run uses the client id %r; connecting as %r",
                self._name,
                self._client_id,
                client_id,
            )
            self.publisher = _Publisher(self._name, self.block, client_id)
        self.publisher.open(patient=self._is_resumed)

    def _held(self) -> list[_Letter]:
        return [*self._unanswered.values(), *self._unsent]

    @property
    def held(self) -> int:
        """How many rows the broker has not answered for."""
        return len(self._unanswered) + len(self._unsent)

    def write(self, arrays: Mapping[str, Array]) -> int:
        """Make a message of each row."""
        keys = arrays["key"][:, 0].tolist() if "key" in arrays else [b""] * row_count(arrays)
        topics = {key: self.block.topic.replace("{key}", _as_topic(key)) for key in set(keys)}
        for key, payload in zip(keys, self._payloads(arrays), strict=True):
            topic, text = topics[key], payload.decode(errors="replace")
            self._unsent.append(_Letter(self._rows, topic, text, self._take_sequence(topic)))
            self._rows += 1
        return self._rows

    def _payloads(self, arrays: Mapping[str, Array]) -> list[bytes]:
        """Rows are encoded together, unless a cell's own line break hides where one ends."""
        lines, count = self._encoder.lines(arrays).split(b"\n")[:-1], row_count(arrays)
        if len(lines) == count:
            return lines
        each = ({port: rows[t : t + 1] for port, rows in arrays.items()} for t in range(count))
        return [self._encoder.lines(row)[:-1] for row in each]

    def attend(self) -> bool:
        """Take the answers, and send what there is room for. Returns whether any had come."""
        publisher, answers = self.publisher, self.publisher.answers.take()
        for number, reason in answers:
            if reason.is_failure:
                topic, cause = self._unanswered[number].topic, str(reason).lower()
                raise LinkError(f"{publisher.address} refuses a message to {topic!r}: {cause}")
            del self._unanswered[number]
            self._delivered += 1
            self._unheard += reason == _NO_SUBSCRIBERS
        publisher.check()
        # After a break, new rows must not overtake those that paho sends again.
        if not self._unanswered:
            self._connection = publisher.breaks
        while self._unsent and len(self._unanswered) < publisher.window:
            if not publisher.is_up or self._connection != publisher.breaks:
                break
            row, topic, payload, sequence = letter = self._unsent.popleft()
            numbers = _Numbered(row, sequence)
            sent = publisher.client.publish(topic, payload, 1, self.block.retain, numbers)
            self._unanswered[sent.mid] = letter
        return bool(answers)

    def snapshot(self) -> dict[str, Array]:
        """The rows that are held, and the sequence numbers."""
        parts = {"held": self._held(), "sequences": [self._stream, self._message_counts]}
        return {
            name: np.frombuffer(json.dumps(part).encode(), np.uint8) for name, part in parts.items()
        }

    def restore(self, saved: Mapping[str, Array]) -> None:
        """Carry on from a snapshot."""
        self._unsent = deque(_Letter(*each) for each in json.loads(saved["held"].tobytes()))
        if "sequences" in saved:
            self._stream, self._message_counts = json.loads(saved["sequences"].tobytes())
        self._is_resumed = True

    def close(self, failed: bool) -> None:
        """Let go of the broker."""
        self.publisher.close()

    def status(self) -> Report:
        """Whether the broker is there."""
        return Report({"connected": int(self.publisher.is_up)})

    def report(self) -> Report:
        """What the broker took, and what it did not."""
        report = Report({"rows": self._delivered, "connections": self.publisher.connections})
        if self._unheard and not self.block.retain:
            report.notes.append(f"{self._unheard:,} messages had no subscriber")
        if self.held:
            report.notes.append("some rows have not reached the broker, and wait in the state")
        return report
