"""The `zmq_sink` block."""

from collections.abc import Mapping

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.streams import one_channel
from kafflow.errors import UsageError
from kafflow.graph.block import Block, Input, Ports, Sink, Stream
from kafflow.graph.edges.link_settings import (
    INCIDENTAL,
    Addresses,
    Calling,
    Listening,
    Mode,
    Name,
    Sending,
)
from kafflow.graph.edges.links import LinkSink, greeting_of, layout_of
from kafflow.net.addresses import Address
from kafflow.net.backlog import compiled_digest
from kafflow.net.sender import Sender
from kafflow.settings import Positive


class ZMQSink(Block, Sending, Listening, Calling):
    """Sends a stream to one or more `zmq_source` blocks in other processes. Each gets all of it.

    A reliable link holds rows until they are acknowledged, and the run ends well only when all are.
    A live link keeps only the newest for a receiver that lags, and may `listen` for any that call.
    """

    outputs = ()
    text_ports = ("input",)
    followers = ("time",)
    padding = np.nan
    incidental = INCIDENTAL

    input: Input
    time: Input | None = Field(None, description="A timestamp for each row, in seconds.")
    connect_to: Addresses = Field([], description="The receivers' addresses.")
    listen: Address | None = Field(None, description="In live mode, an address to be called at.")
    mode: Mode = "reliable"
    name: Name | None = Field(None, description="Its name among the senders; else the block's.")
    keep_s: Positive = Field(1.0, description="In live mode, the age at which a row is dropped.")

    @classmethod
    def compile_edge(cls) -> None:
        """The digest."""
        compiled_digest()

    def input_dtype(self, inputs: Mapping[str, Stream]) -> None:
        """The stream is sent as it is."""

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """It either connects or listens."""
        if bool(self.connect_to) == bool(self.listen):
            raise UsageError("give either connect_to or listen")
        if self.listen and self.mode != "live":
            raise UsageError("a reliable sender must know its receivers; give connect_to")
        if len(set(self.connect_to)) < len(self.connect_to):
            raise UsageError("connect_to names one address twice")
        one_channel(inputs, "time")
        if self.time:
            inputs["time"].real_only()
        return {}

    def start(self, ports: Ports) -> Sink:
        """Nothing is opened yet."""
        stream = ports.inputs["input"]
        greeting = greeting_of(stream, ports.inputs.get("time"), live=self.mode == "live")
        sender = Sender(
            self.name or ports.name,
            layout_of(stream, timestamps=self.time is not None),
            greeting,
            [self.listener(self.listen)] if self.listen else [*map(self.dialer, self.connect_to)],
            self.manner(keep_s=self.keep_s),
        )
        return LinkSink(sender)
