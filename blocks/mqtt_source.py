"""The `mqtt_source` block."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, Field

from kafflow.blocks.parts.broker_settings import BrokerSettings, Text
from kafflow.blocks.parts.rejects import RejectsSettings
from kafflow.errors import from_extra
from kafflow.graph.block import Block, Ports, Source, Stream
from kafflow.settings import Count, OneOrMore
from kafflow.tables.settings import MessageSettings

_LEVEL = r"(?:\+|[^+#/]*)"
_FILTER = re.compile(rf"(?:{_LEVEL}/)*(?:{_LEVEL}|#)")


def _filter(given: str) -> str:
    if not _FILTER.fullmatch(given):
        raise ValueError(f"may have + only as a whole level, and # only as the last, got {given!r}")
    return given


class MQTTSource(Block, MessageSettings, BrokerSettings, RejectsSettings):
    """Reads messages of JSON, CSV or one number from an MQTT 5 broker, until it is stopped.

    Its outputs are those of `table_source`. A message is acknowledged only once it is safe, and the
    broker keeps those that come during an outage. One that cannot be read goes to a rejects file.
    """

    outputs = None
    incidental = (*BrokerSettings.model_fields, "session_s", "retained", "rejects")

    topic: OneOrMore[Annotated[Text, AfterValidator(_filter)]] = Field(
        min_length=1, description="The topics, which may have the wildcards + and #."
    )
    key: str | None = Field("topic", description="The field that tells the series apart.")
    client_id: Text | None = Field(
        None, description="The name of its session; else a random one, which the state keeps."
    )
    session_s: Count = Field(
        7 * 86400, lt=2**32, description="How long the broker is to keep messages for it."
    )
    retained: bool = Field(
        True, description="Read each topic's retained message, which may be old."
    )

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The streams as declared."""
        from kafflow.tables.messages import Layout

        return Layout(self, "topic").streams()

    def start(self, ports: Ports) -> Source:
        """Nothing is opened yet."""
        from_extra("paho.mqtt", "mqtt")
        from kafflow.blocks.parts.subscription import Subscription
        from kafflow.tables.messages import Layout

        return Subscription(ports.name, Layout(self, "topic"), self)
