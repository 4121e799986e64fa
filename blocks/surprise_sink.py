"""The `surprise_sink` block."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.streams import one_channel, real_as
from kafflow.blocks.parts.views import channel_name
from kafflow.graph.block import Block, Input, Ports, Sink, Stream
from kafflow.graph.edges.link_settings import INCIDENTAL, Calling, Name, Sending
from kafflow.graph.edges.links import LinkSink, layout_of
from kafflow.graph.pictures import Picture, Series
from kafflow.net.addresses import Address
from kafflow.net.backlog import compiled_digest
from kafflow.net.sender import Sender
from kafflow.net.surprise import SurprisePacker
from kafflow.net.wire import Greeting
from kafflow.sensing.surprise import SurpriseCoder
from kafflow.settings import NonNegative


class SurpriseSink(Block, Sending, Calling):
    """Sends one channel to a `surprise_source` over a reliable link, but only where it surprises.

    Both ends run the light `Auto`, and a sample is sent if that misses it by more than `tolerance`.
    Where holding the last value does better, both do that. A missing sample is sent as missing.
    """

    outputs = ()
    incidental = INCIDENTAL

    input: Input
    connect_to: Address = Field(description="The hub's address.")
    tolerance: NonNegative = Field(description="The most that the hub's values may be off.")
    name: Name | None = Field(None, description="This node's name at the hub.")

    @classmethod
    def compile_edge(cls) -> None:
        """The digest and the predictor."""
        compiled_digest()
        SurpriseCoder(0).encode(0)

    def input_dtype(self, inputs: Mapping[str, Stream]) -> np.dtype[Any]:
        """Samples are float64."""
        return real_as(inputs, float)

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """It takes one real channel."""
        one_channel(inputs)
        return {}

    def start(self, ports: Ports) -> Sink:
        """Nothing is opened yet."""
        sender = Sender(
            self.name or ports.name,
            layout_of(ports.inputs["input"], predicted=True),
            Greeting(tolerance=float(self.tolerance)),
            [self.dialer(self.connect_to)],
            self.manner(),
            SurprisePacker,
        )
        return LinkSink(sender)

    def pictures(self, ports: Ports, state: Sink) -> Iterator[Picture]:
        """The readings."""
        yield Series("Readings", {channel_name(ports, "input"): "input"}, wide=True)
