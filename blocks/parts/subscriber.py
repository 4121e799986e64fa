"""The connection of an `mqtt_source`: subscribes, and queues what the broker sends."""

import logging
import re
import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from kafflow.blocks.parts.broker import Connection, properties
from kafflow.blocks.parts.delivery_history import Delivery
from kafflow.blocks.parts.inbox import Inbox
from kafflow.blocks.parts.listening import arrived
from kafflow.blocks.parts.rejects import MAX_PAYLOAD_BYTES
from kafflow.blocks.parts.topic_filters import TopicFilters, get_subscription_id

if TYPE_CHECKING:
    from kafflow.blocks.mqtt_source import MQTTSource

_CONFIRMATION_INTERVAL_S = 0.5
_ROW = re.compile(r"(?P<stream>)(?P<number>[0-9]{1,18})")
_SEQUENCE = re.compile(r"(?P<stream>\w{1,32}):(?P<number>[0-9]{1,18})")
_log = logging.getLogger(__name__)


class PacketsReleased(NamedTuple):
    """The broker will not redeliver any packet up to `serial`; with None, any packet at all."""

    serial: int | None


def _parse_row_number(sent: MQTTMessage, sequence: str | None) -> tuple[str, int | None]:
    given = {"seq": sequence} if sequence else dict(getattr(sent.properties, "UserProperty", ()))
    match = _SEQUENCE.fullmatch(given.get("seq", "")) or _ROW.fullmatch(given.get("row", ""))
    return (match["stream"], int(match["number"])) if match else ("", None)


class Subscriber(Connection):
    """Fills `inbox`. `warnings` lists what the broker has lost, or has not granted."""

    def __init__(
        self,
        name: str,
        block: MQTTSource,
        client_id: str,
        filters: TopicFilters,
        serials: Iterator[int],
    ) -> None:
        super().__init__(name, block, client_id)
        self._block, self._filters, self._serials = block, filters, serials
        self.inbox: Inbox[Delivery | PacketsReleased] = Inbox()
        self.had_session = False
        self.warnings: list[str] = []
        self._pending_filters: dict[int | None, list[str]] = {}
        self._acknowledged_serial = self._pinged_serial = 0
        self._pinged_at = 0.0
        self._ping_serials: deque[int] = deque()
        self.client.on_subscribe, self.client.on_message = self._on_subscribe, self._on_message
        self.client.on_ping, self.client.on_ping_response = self._on_ping, self._on_ping_response

    def _warn(self, text: str) -> None:
        _log.warning("%s: %s", self.name, text)
        if text not in self.warnings:
            self.warnings.append(text)

    def on_accepted(self, session_present: bool, terms: Any) -> None:
        """Check what the broker grants, and subscribe."""
        with self.lock:
            self._ping_serials.clear()
            self._acknowledged_serial = self._pinged_serial = 0
        if not session_present:
            self.inbox.put(PacketsReleased(None), 0)
            if self.had_session:
                self._warn("the broker lost its session, with any messages that waited in it")
        self.had_session = True
        requested_s = self._block.session_s
        if (granted_s := getattr(terms, "SessionExpiryInterval", requested_s)) < requested_s:
            self._warn(
                f"the broker keeps the session for {granted_s:,} s, not {requested_s:,} s"
                " (`session_s`); messages are lost in a longer outage"
            )
        has_ids = getattr(terms, "SubscriptionIdentifierAvailable", 1)
        if (overlap := self._filters.overlap) and not has_ids:
            self.on_fault(
                "has no subscription identifiers, so it could deliver a message twice for the"
                f" overlapping filters {overlap[0]!r} and {overlap[1]!r}; make `topic` disjoint"
            )
            return
        # A session with a given name may also hold the filters of an earlier graph.
        self._subscribe(with_ids=bool(has_ids and (overlap or self._block.client_id)))

    def _subscribe(self, with_ids: bool) -> None:
        handling = (
            SubscribeOptions.RETAIN_SEND_IF_NEW_SUB
            if self._block.retained
            else SubscribeOptions.RETAIN_DO_NOT_SEND
        )
        # At QoS 2, paho would acknowledge a message before it hands it over.
        options = SubscribeOptions(qos=1, retainHandling=handling)
        filters = self._filters.filters
        self._pending_filters = {}
        # One SUBSCRIBE packet has one identifier.
        for group in [[each] for each in filters] if with_ids else [filters]:
            terms = {"SubscriptionIdentifier": get_subscription_id(group[0])} if with_ids else {}
            _, packet_id = self.client.subscribe(
                [(each, options) for each in group], properties=properties("SUBSCRIBE", **terms)
            )
            self._pending_filters[packet_id] = group

    def _on_subscribe(
        self, _client: Client, _data: None, packet_id: int, reasons: list[ReasonCode], _terms: Any
    ) -> None:
        for topic, reason in zip(self._pending_filters.pop(packet_id, ()), reasons, strict=False):
            if reason.is_failure:
                self.on_fault(f"refuses the topic {topic!r}: {str(reason).lower()}")
            elif reason.value == 0:
                self._warn(
                    f"the broker granted QoS 0, not QoS 1, for {topic!r}; messages are lost in an"
                    " outage or a crash"
                )
        if not self._pending_filters:
            self.on_ready()

    def _on_message(self, _client: Client, _data: None, sent: MQTTMessage) -> None:
        message = arrived(bytes(sent.payload[: MAX_PAYLOAD_BYTES + 1]), topic=sent.topic)
        # Several identifiers mean that the broker sends one copy for all subscriptions.
        ids: list[int] = getattr(sent.properties, "SubscriptionIdentifier", [])
        delivery = Delivery(
            message,
            sent.mid if sent.qos else 0,
            bool(sent.dup),
            bool(sent.retain),
            ids[0] if len(ids) == 1 else 0,
            *_parse_row_number(sent, self.client.sequence),
            self.breaks,
            next(self._serials),
        )
        self.inbox.put(delivery, len(message.payload) + len(sent.topic))

    def acknowledge(self, deliveries: Sequence[Delivery], newest_serial: int) -> None:
        """Send the PUBACKs. `newest_serial` is that of the last delivery that was no redelivery.

        A packet identifier is valid only on its own connection. On the next, it is redelivered.
        """
        with self.lock:
            current = [each for each in deliveries if each.connection == self.breaks]
            if current:
                self.client.send_pubacks([each.packet_id for each in current])
            if any(each.serial == newest_serial for each in current):
                self._acknowledged_serial = newest_serial

    def request_confirmation(self) -> None:
        """Send a PINGREQ after new PUBACKs. Its response shows that the broker has read them."""
        now = time.monotonic()
        with self.lock:
            is_needed = self.is_up and self._acknowledged_serial > self._pinged_serial
            if is_needed and now - self._pinged_at >= _CONFIRMATION_INTERVAL_S:
                self._pinged_at = now
                self.client.send_ping()

    def _on_ping(self) -> None:
        self._pinged_serial = self._acknowledged_serial
        self._ping_serials.append(self._pinged_serial)

    def _on_ping_response(self) -> None:
        if self._ping_serials and (serial := self._ping_serials.popleft()):
            self.inbox.put(PacketsReleased(serial), 0)
