"""The `mqtt_sink` block."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from kafflow.blocks.parts.broker_settings import BrokerSettings, Text
from kafflow.blocks.parts.row_sink import RowSink
from kafflow.errors import UsageError, from_extra
from kafflow.graph.block import Input, Ports, Sink, Stream
from kafflow.settings import Positive
from kafflow.tables.encoders import CSVEncoder, JSONEncoder
from kafflow.tables.titles import lay_out


def _written(inputs: Mapping[str, Stream]) -> dict[str, Stream]:
    return {port: stream for port, stream in inputs.items() if port != "key"}


class MQTTSink(RowSink, BrokerSettings):
    """Publishes each row to an MQTT 5 broker, at QoS 1. Columns are named as by `table_sink`.

    The run ends well only when the broker has taken every row, or the state holds the rest.
    """

    text_ports = (*RowSink.text_ports, "key")
    followers = ("key",)
    incidental = (*BrokerSettings.model_fields, "client_id", "timeout_s")

    topic: Text = Field(description="Where rows go. {key} in it stands for each row's key.")
    key: Input | None = Field(None, description="A stream of text, for the topic.")
    payload: Literal["json", "csv"] = Field("json", description="An object, or the bare cells.")
    retain: bool = Field(False, description="Have the broker keep each topic's last message.")
    client_id: Text | None = Field(None, description="Its name at the broker; else a random one.")
    timeout_s: Positive = Field(
        60.0, description="How long to wait for a silent broker, with nothing else to do."
    )

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """Every row must have a topic that can be published to."""
        if "+" in self.topic or "#" in self.topic:
            raise UsageError(f"`topic` cannot have the wildcards + and #, got {self.topic!r}")
        if ("{key}" in self.topic) != ("key" in inputs):
            raise UsageError("give both key and {key} in `topic`, or neither")
        if not self.topic.replace("{key}", ""):
            raise UsageError("`topic` needs more than {key}, as in results/{key}")
        if self.key and not (inputs["key"].is_text and inputs["key"].width == 1):
            raise UsageError(f"key must be one column of text, but it is {inputs['key']}")
        return super().connect(_written(inputs))

    def start(self, ports: Ports) -> Sink:
        """Nothing is opened yet."""
        from_extra("paho.mqtt", "mqtt")
        from kafflow.blocks.parts.publication import Publication

        fields = lay_out(_written(ports.inputs), self.integers)
        encoder = JSONEncoder(fields) if self.payload == "json" else CSVEncoder(fields, b",")
        return Publication(ports.name, self, encoder)
