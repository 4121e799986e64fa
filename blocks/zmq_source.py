"""The `zmq_source` block."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import Field

from kafflow.errors import UsageError
from kafflow.graph.block import Block, Ports, Rate, SampleType, Source, Stream
from kafflow.graph.edges.link_settings import INCIDENTAL, Calling, Listening, Mode, Receiving
from kafflow.graph.edges.links import LinkSource, greeting_of, layout_of, origins
from kafflow.net.addresses import Address
from kafflow.net.receiver import Receiver
from kafflow.settings import Count, Index, OneOrMore


class ZMQSource(Block, Receiving, Calling, Listening):
    """Receives from one or more `zmq_sink` blocks. A sender of another stream is refused.

    The rows of several senders are interleaved as they come; `sender` is each row's sender, as
    text, and `index` its place in that sender's stream. `time` is there with `timestamps`.
    """

    outputs = ("output", "time", "sender", "index")
    incidental = INCIDENTAL

    listen: Address | None = Field(None, description="tcp://HOST:PORT, or ipc://PATH.")
    connect_to: Address | None = Field(None, description="In live mode, a sender that listens.")
    mode: Mode = "reliable"
    dtype: SampleType = "float64"
    text_bytes: Annotated[Index, Field(multiple_of=8, le=1 << 16)] = Field(
        0, description="For a stream of text, the size of a cell, in place of dtype."
    )
    width: Count = Field(1, description="The numbers in each row.")
    rate: Rate = None
    names: OneOrMore[str] = Field([], description="The channels' titles.")
    timestamps: bool = Field(False, description="Whether each row comes with a time.")
    dated: bool = Field(False, description="Whether the times, or else the rows, are dates.")

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The stream as declared."""
        if bool(self.connect_to) == bool(self.listen):
            raise UsageError("give either listen or connect_to")
        if self.connect_to and self.mode != "live":
            raise UsageError("a reliable receiver is called by its senders; give listen")
        if len(self.names) not in (0, self.width):
            raise UsageError(f"names has {len(self.names)} titles, but width is {self.width}")
        dtype = np.dtype(f"S{self.text_bytes}" if self.text_bytes else self.dtype)
        dated = self.dated and not self.timestamps
        streams = {"output": Stream(dtype, self.width, self.rate, tuple(self.names), dated)}
        if self.timestamps:
            streams["time"] = Stream(np.dtype(float), 1, self.rate, dated=self.dated)
        return streams | origins(self.rate)

    def start(self, ports: Ports) -> Source:
        """Nothing is opened yet."""
        stream = ports.outputs["output"]
        greeting = greeting_of(stream, ports.outputs.get("time"), live=self.mode == "live")
        endpoint = self.listener(self.listen) if self.listen else self.dialer(self.connect_to or "")
        receiver = Receiver(self.terms(layout_of(stream, self.timestamps), greeting), endpoint)
        return LinkSource(receiver, ["output", "time"][: 1 + self.timestamps])
