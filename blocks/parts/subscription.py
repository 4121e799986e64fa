"""Takes messages from an MQTT broker, and acknowledges them only once they are safe."""

import itertools
import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from kafflow.blocks.parts.client_ids import choose_client_id, generate_client_id
from kafflow.blocks.parts.delivery_history import Delivery, DeliveryHistory, compute_checksum
from kafflow.blocks.parts.inbox import Inbox
from kafflow.blocks.parts.listening import Listener, replace_unprintable
from kafflow.blocks.parts.subscriber import PacketsReleased, Subscriber
from kafflow.blocks.parts.topic_filters import TopicFilters
from kafflow.errors import LinkError
from kafflow.graph.block import Report
from kafflow.graph.planning.plan import Stage
from kafflow.native import Array
from kafflow.tables.messages import Layout, Message, Rejection

if TYPE_CHECKING:
    from kafflow.blocks.mqtt_source import MQTTSource

# A broker drops what exceeds this window plus its own queue, so a burst needs a large one. The
# margin to 65,535 is for mosquitto, which assigns packet identifiers to queued messages too.
_RECEIVE_MAXIMUM = 60_000
# A session that only this process can resume need not occupy the broker for long.
_UNSAVED_SESSION_S = 60
_MAX_LOGGED_GAPS = 10
_log = logging.getLogger(__name__)


class Subscription(Listener):
    """The broker queues messages during an outage, in a session that the client id names."""

    acknowledges = True
    inbox: Inbox[Delivery | PacketsReleased]

    def __init__(self, name: str, layout: Layout, block: MQTTSource) -> None:
        super().__init__(name, layout, block.rejects)
        self._block, self._filters = block, TopicFilters(block.topic)
        self._client_id = block.client_id or generate_client_id()
        self._subscriber: Subscriber | None = None
        self._history, self._serials = DeliveryHistory(), itertools.count(1)
        self._unacknowledged: list[Delivery] = []
        self._is_resumed = self._is_kept = False
        self._newest_serial = self._repeat_count = self._qos_0_count = self._retained_count = 0
        self._gap_count = self._missing_count = 0

    def bind_graph(self, stages: Mapping[str, Stage]) -> None:
        """Also take a client id that no other block has."""
        super().bind_graph(stages)
        if not self._subscriber:
            self._client_id = choose_client_id(self.name, stages) or self._client_id

    def open(self, kept: bool) -> None:
        """A run that resumes a state waits for an unreachable broker."""
        self._is_kept, self._unacknowledged = kept or bool(self._block.client_id), []
        subscriber = Subscriber(
            self.name, self._block, self._client_id, self._filters, self._serials
        )
        if not subscriber.reserve_client_id():
            raise LinkError(
                f"another run on this machine uses the client id {self._client_id!r} at"
                f" {subscriber.address}; give each run its own `client_id` and its own state,"
                " not a copy"
            )
        self._subscriber, self.inbox = subscriber, subscriber.inbox
        subscriber.had_session = self._is_resumed
        subscriber.may_share_id = self._is_resumed or bool(self._block.client_id)
        subscriber.open(
            patient=self._is_resumed,
            SessionExpiryInterval=self._block.session_s,
            ReceiveMaximum=_RECEIVE_MAXIMUM,
        )

    def take(self) -> tuple[dict[str, Array], bytes]:
        """The trace holds the changes to the delivery history."""
        if self._subscriber and not self.inbox:
            self._subscriber.check()
        messages: list[Message | Rejection] = []
        for item in self.inbox.take():
            if isinstance(item, PacketsReleased):
                self._history.release_packets(item.serial)
            elif self._record_delivery(item):
                messages.append(self._check_topic(item.message))
        if self._subscriber:
            self._subscriber.request_confirmation()
        return self.parse(messages), self._history.take_trace()

    def _record_delivery(self, delivery: Delivery) -> bool:
        """Return whether the message is new."""
        checksum = compute_checksum(delivery.message)
        if delivery.packet_id:
            self._unacknowledged.append(delivery)
        if self._history.check_redelivery(delivery, checksum):
            self._repeat_count += 1
            return False
        if delivery.packet_id:
            self._newest_serial = delivery.serial
        if self._history.check_duplicate(delivery, checksum):
            self._repeat_count += 1
            return False
        self._retained_count += delivery.is_retained
        self._qos_0_count += not delivery.packet_id
        # The other members of a shared subscription get some of the rows.
        if not self._filters.is_shared and (count := self._history.count_missing_rows(delivery)):
            self._report_gap(delivery, count)
        return True

    def _report_gap(self, delivery: Delivery, missing_count: int) -> None:
        self._gap_count += 1
        self._missing_count += missing_count
        if self._gap_count <= _MAX_LOGGED_GAPS:
            _log.warning(
                "%s: gap in the row numbers of topic %s: %s rows are missing before number %d",
                self.name,
                replace_unprintable(delivery.message.envelope["topic"]),
                f"{missing_count:,}",
                delivery.number,
            )

    def _check_topic(self, message: Message) -> Message | Rejection:
        """A session with a given name keeps the subscriptions of earlier graphs."""
        topic = message.envelope["topic"]
        if not self._block.client_id or self._filters.match_topic(topic):
            return message
        return Rejection(f"its topic {topic[:60]} is one that this client_id took earlier", message)

    def recall(self, trace: bytes) -> None:
        """Replay an earlier run's changes to the delivery history."""
        self._history.replay_trace(trace)

    @property
    def owes(self) -> bool:
        """Whether the broker waits for an acknowledgement."""
        return bool(self._unacknowledged)

    def acknowledge(self) -> None:
        """Let the broker delete the messages that were taken."""
        if self._subscriber and self._unacknowledged:
            self._subscriber.acknowledge(self._unacknowledged, self._newest_serial)
            self._subscriber.request_confirmation()
        self._unacknowledged = []

    def snapshot(self) -> dict[str, Array]:
        """The client id and the delivery history."""
        client_id = np.frombuffer(self._client_id.encode(), np.uint8)
        return super().snapshot() | self._history.snapshot() | {"client_id": client_id}

    def restore(self, saved: Mapping[str, Array]) -> None:
        """Load a snapshot."""
        super().restore(saved)
        self._history.restore(saved)
        self._is_resumed = True
        if not self._block.client_id:
            self._client_id = saved["client_id"].tobytes().decode()

    def close(self) -> None:
        """Disconnect, and leave the session with the broker."""
        self.inbox.close()
        if self._subscriber and self._is_kept:
            self._subscriber.close()
        elif self._subscriber:
            expiry_s = min(self._block.session_s, _UNSAVED_SESSION_S)
            self._subscriber.close(SessionExpiryInterval=expiry_s)

    def status(self) -> Report:
        """Whether the broker is connected."""
        return Report({"connected": int(bool(self._subscriber and self._subscriber.is_up))})

    def report(self) -> Report:
        """What the broker has lost or may lose, as far as that can be known."""
        report, subscriber = super().report(), self._subscriber
        report.figures["repeats"] = self._repeat_count
        report.figures["connections"] = subscriber.connections if subscriber else 0
        report.notes += subscriber.warnings if subscriber else ()
        if self._retained_count:
            report.figures["retained"] = self._retained_count
        if self._missing_count:
            report.figures["missing_rows"] = self._missing_count
            report.notes.append(
                f"{self._missing_count:,} rows are missing, in {self._gap_count:,} gaps of the"
                " publisher's row numbers; if the broker dropped them, raise its queue limit"
                " (max_queued_messages in mosquitto)"
            )
        if self._qos_0_count:
            report.notes.append(
                f"{self._qos_0_count:,} messages came at QoS 0, and such are lost in an outage;"
                " publish at QoS 1"
            )
        return report
