"""The `surprise_source` block."""

from collections.abc import Iterator, Mapping

import numpy as np
from pydantic import Field

from kafflow.graph.block import Block, Ports, Rate, Source, Stream
from kafflow.graph.edges.link_settings import INCIDENTAL, Listening, Receiving
from kafflow.graph.edges.links import LinkSource, layout_of, origins
from kafflow.graph.pictures import Picture, Series
from kafflow.net.addresses import Address
from kafflow.net.receiver import Receiver
from kafflow.net.surprise import SurpriseUnpacker
from kafflow.net.wire import Greeting
from kafflow.sensing.surprise import SurpriseCoder


class SurpriseSource(Block, Receiving, Listening):
    """Receives from `surprise_sink` blocks, and predicts the samples that they leave out.

    Every value has been checked by its node to lie within that node's tolerance. `sent` is 1, or 0
    where the value was predicted. `sender` and `index` are as for `zmq_source`.
    """

    outputs = ("output", "sent", "sender", "index")
    incidental = INCIDENTAL

    listen: Address = Field(description="The address: tcp://HOST:PORT, or ipc://PATH.")
    rate: Rate = None

    @classmethod
    def compile_edge(cls) -> None:
        """The predictor."""
        SurpriseCoder(0).decode(0)

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """One channel."""
        stream = Stream(np.dtype(float), 1, self.rate)
        return {"output": stream, "sent": stream} | origins(self.rate)

    def start(self, ports: Ports) -> Source:
        """Nothing is opened yet."""
        terms = self.terms(layout_of(ports.outputs["output"], predicted=True), Greeting())
        receiver = Receiver(terms, self.listener(self.listen), SurpriseUnpacker)
        return LinkSource(receiver, ["output", "sent"])

    def pictures(self, ports: Ports, state: Source) -> Iterator[Picture]:
        """The first node's readings, and which of them it had to send."""
        sent = {"sent": ("output", "sent")}
        yield Series("Readings", {"value": "output"}, marks=sent, key="sender", wide=True)
