"""A connection to an MQTT broker, which paho's thread makes again whenever it breaks."""

import logging
import re
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import PUBACK, Client, ConnectFlags
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from kafflow.blocks.parts.broker_settings import BrokerSettings
from kafflow.blocks.parts.client_ids import lock_client_id
from kafflow.errors import LinkError

_KEEPALIVE_SECONDS = 30
_ANSWER_SECONDS = 30
_MOST_RETRY_SECONDS = 4
# Two clients with one id disconnect each other as soon as each has reconnected. Some brokers,
# such as mosquitto 2.0, give no reason, so this pattern is the only sign of it.
_TAKEOVER_CONNECTION_S, _TAKEOVER_COUNT = 6, 5
_QOS_BITS = 0b110
_PASSING = ("Server unavailable", "Server busy", "Quota exceeded", "Connection rate exceeded")
_FINAL = (
    "Not authorized",
    "Packet too large",
    "Retain not supported",
    "QoS not supported",
    "Topic name invalid",
)
# The property block that `mqtt_sink` writes: its length, and the user properties `row` and `seq`.
_SINK_PROPERTIES = re.compile(rb"[\0-\x7f]&\0\x03row\0.[0-9]+&\0\x03seq\0.(\w+:[0-9]+)", re.DOTALL)
_log = logging.getLogger(__name__)


def properties(packet: str, **values: object) -> Properties:
    """The MQTT 5 properties of a kind of packet."""
    result = Properties(getattr(PacketTypes, packet))  # type: ignore[no-untyped-call]
    for name, value in values.items():
        setattr(result, name, value)
    return result


class _Client(Client):
    """paho's thread dies of any exception, as from a topic that is not UTF-8, and tells nobody."""

    on_death: Callable[[str], None]
    on_ping: Callable[[], None] | None = None
    on_ping_response: Callable[[], None] | None = None
    sequence: str | None = None

    def _handle_publish(self) -> MQTTErrorCode:
        """Move a sink's `seq` into `sequence`. paho decodes user properties slowly."""
        packet, has_packet_id = self._in_packet["packet"], self._in_packet["command"] & _QOS_BITS
        start = 2 + int.from_bytes(packet[:2]) + (2 if has_packet_id else 0)
        end = start + 1 + int.from_bytes(packet[start : start + 1])
        match = _SINK_PROPERTIES.fullmatch(bytes(packet[start:end]))
        self.sequence = match[1].decode() if match else None
        if match:
            self._in_packet["packet"] = packet[:start] + b"\0" + packet[end:]
        return super()._handle_publish()

    def send_ping(self) -> None:
        """Send a PINGREQ, for which paho has no public method."""
        self._send_pingreq()

    def send_pubacks(self, packet_ids: Sequence[int]) -> None:
        """Acknowledge QoS 1 messages in one write. `ack` costs two system calls for each."""
        packets = b"".join(bytes([PUBACK, 2]) + each.to_bytes(2) for each in packet_ids)
        self._packet_queue(PUBACK, packets, mid=0, qos=1)

    def _send_pingreq(self) -> MQTTErrorCode:
        if self.on_ping:
            self.on_ping()
        return super()._send_pingreq()

    def _handle_pingresp(self) -> MQTTErrorCode:
        if self.on_ping_response:
            self.on_ping_response()
        return super()._handle_pingresp()

    def loop_forever(self, *arguments: Any, **options: Any) -> MQTTErrorCode:
        try:
            return super().loop_forever(*arguments, **options)
        except Exception as error:
            self.on_death(f"sent something that is not MQTT 5: {error!r:.200}")
            return MQTTErrorCode.MQTT_ERR_PROTOCOL


class Connection:
    """Its methods whose names start with `on` run on paho's thread.

    `breaks` numbers the connections. While `lock` is held, the present one may break, but no next
    one begins. `may_share_id` is False if the client id was generated for this run.
    """

    def __init__(self, name: str, settings: BrokerSettings, client_id: str) -> None:
        self.name, self.address = name, settings.broker
        self._settings, self.client_id, self.may_share_id = settings, client_id, False
        self._id_lock = ExitStack()
        self._connected_at: float | None = None
        self._short_connection_count = 0
        self.client = client = _Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            protocol=MQTTProtocolVersion.MQTTv5,
            manual_ack=True,
        )
        client.username_pw_set(settings.username, settings.password())
        if context := settings.tls():
            client.tls_set_context(context)
        client.reconnect_delay_set(1, _MOST_RETRY_SECONDS)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_connect_fail, client.on_death = self._on_connect_fail, self.on_fault
        self.lock, self._answered = threading.Lock(), threading.Event()
        self.is_up, self.breaks, self.connections = False, 0, 0
        self._is_patient = False
        self._fault: str | None = None
        self._outage: str | None = None

    def reserve_client_id(self) -> bool:
        """Lock the client id until `close`. Return False if a run on this machine has it."""
        return lock_client_id(self._settings, self.client_id, self._id_lock)

    def open(self, patient: bool, **terms: object) -> None:
        """Connect. A broker that is away is an error, unless it is `patient`."""
        url = urlsplit(self.address)
        self.client.connect_async(
            url.hostname or "",
            url.port or 0,
            _KEEPALIVE_SECONDS,
            clean_start=False,
            properties=properties("CONNECT", **terms),
        )
        self._is_patient = patient
        self.client.loop_start()
        if not self._answered.wait(_ANSWER_SECONDS):
            self._note_outage("it does not answer")
        self._is_patient = True
        self.check()

    def check(self) -> None:
        """Raise what has gone wrong for good, if anything."""
        if self._fault:
            raise LinkError(f"{self.address} {self._fault}")

    def close(self, **terms: object) -> None:
        """Say goodbye, after whatever is still to be sent."""
        self.client.disconnect(properties=properties("DISCONNECT", **terms))
        # paho's thread forgets itself as it ends, which may be just before `loop_stop` joins it.
        with suppress(AttributeError):
            self.client.loop_stop()
        self.is_up = False
        self._id_lock.close()

    def on_accepted(self, session_present: bool, terms: Any) -> None:
        """The broker has let it in. This must lead to `on_ready` or to `on_fault`."""
        raise NotImplementedError

    def on_ready(self) -> None:
        """Messages can flow."""
        if self._outage:
            _log.warning("%s: %s is back", self.name, self.address)
        self.is_up, self._outage, self.connections = True, None, self.connections + 1
        self._answered.set()

    def on_fault(self, fault: str) -> None:
        """Something has gone wrong that another try would not mend."""
        self._fault = self._fault or fault
        self._answered.set()

    def _note_outage(self, cause: str) -> None:
        if not (self._is_patient or self.connections):
            self.on_fault(f"cannot be reached: {cause}")
        elif not (self._outage or self._fault):
            _log.warning("%s: %s is away (%s); waiting for it", self.name, self.address, cause)
        self._outage = cause
        self._answered.set()

    def _on_connect(
        self, _client: Client, _data: None, flags: ConnectFlags, reason: ReasonCode, terms: Any
    ) -> None:
        if str(reason) in _PASSING:
            self._note_outage(str(reason).lower())
        elif reason.is_failure:
            self.on_fault(f"refuses the connection: {str(reason).lower()}")
        else:
            self._connected_at = time.monotonic()
            self.on_accepted(flags.session_present, terms)

    def _on_connect_fail(self, _client: Client, _data: None) -> None:
        # paho calls this while it handles the error, but does not pass that on.
        error = sys.exception()
        self._short_connection_count = 0
        self._note_outage(str(getattr(error, "strerror", None) or error))

    def _on_disconnect(
        self, _client: Client, _data: None, _flags: object, reason: ReasonCode, _terms: Any
    ) -> None:
        with self.lock:
            self.is_up, self.breaks = False, self.breaks + 1
        if self._detect_takeover(reason):
            self.on_fault(
                f"keeps ending the connection, as another client uses the client id"
                f" {self.client_id!r}; give each its own `client_id` and its own state, not a copy"
            )
            # Another attempt would disconnect the other client again.
            self.client.disconnect()
        elif str(reason) in _FINAL:
            self.on_fault(f"has ended the connection: {str(reason).lower()}")
        elif reason.is_failure:
            self._note_outage("the connection was closed")

    def _detect_takeover(self, reason: ReasonCode) -> bool:
        connected_at, self._connected_at = self._connected_at, None
        if str(reason) == "Session taken over":
            return True
        if connected_at is None or not reason.is_failure:
            return False
        is_short = time.monotonic() - connected_at < _TAKEOVER_CONNECTION_S
        self._short_connection_count = self._short_connection_count + 1 if is_short else 0
        return self.may_share_id and self._short_connection_count >= _TAKEOVER_COUNT
