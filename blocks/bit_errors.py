"""The `bit_errors` block."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.known_symbols import TrainingSettings, read_symbols
from kafflow.blocks.parts.streams import one_channel
from kafflow.comms.counting import ErrorCount
from kafflow.errors import DataError
from kafflow.graph.block import Block, Input, InputPath, Ports, Report, State, Stream
from kafflow.native import Array, Remembered, StructList, Window, compiled


class BitErrors(Block, TrainingSettings):
    """Passes decisions on, and counts their Gray-coded bit errors after the training.

    The summary has the bit error ratio with its 95 % interval, which allows for errors that come in
    bursts. If the decisions stop matching the reference, the run fails and says where.
    """

    followers = ("baselines",)

    input: Input = Field(description="Decisions or estimates, from the training's first symbol on.")
    baselines: Input | None = Field(None, description="Other decisions, each in a channel.")
    reference: InputPath | None = Field(
        None, description="All the symbols sent, the training first. Without it nothing is counted."
    )

    def input_dtype(self, inputs: Mapping[str, Stream]) -> np.dtype[Any]:
        """Double precision."""
        return np.result_type(float, *(stream.dtype for stream in inputs.values()))

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The same stream."""
        self.check_carries(inputs["input"])
        return {"output": one_channel({"input": inputs["input"]})}

    def _sent(self) -> Array:
        """The reference, as indices into the alphabet."""
        alphabet, training = self.known
        if self.reference is None:
            return training[:0]
        symbols = read_symbols(self.reference)
        if len(symbols) <= len(training):
            raise DataError(
                f"the reference has {len(symbols):,} symbols, and the training {len(training):,},"
                " so none is left to count; give all the symbols sent, or set `training_symbols`"
            )
        if not alphabet.holds(symbols):
            raise DataError(
                "the reference has symbols that the training lacks; give both in the same units,"
                " and set `modulation` if the training does not show the whole alphabet"
            )
        sent = alphabet.nearest(symbols)
        if not np.array_equal(sent[: len(training)], training):
            raise DataError("the reference must start with the training symbols, but does not")
        return sent

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        return _State(self, self._sent(), ports)


class _State(State):
    input: Window
    baselines: Window
    output: Window
    counts: StructList[ErrorCount]
    sent: Array
    first: int
    symbol: Remembered[int]

    def __init__(self, block: BitErrors, sent: Array, ports: Ports) -> None:
        alphabet, training = block.known
        given, others = ports.inputs["input"], ports.inputs.get("baselines")
        self._names = (others.names or tuple(map(str, range(others.width)))) if others else ()
        self.input, self.output = ports.input["input"].real(), ports.output["output"].real()
        self.baselines = ports.input.get("baselines", Window(0, given.dtype)).real()
        self.counts = StructList(ErrorCount(alphabet) for _ in range(1 + len(self._names)))
        self.sent, self.first = sent, len(training)

    def close(self) -> None:
        if (own := self.counts[0]).lost:
            raise DataError(own.loss(self.first))

    def report(self) -> Report:
        own, *others = self.counts
        if not len(self.sent):
            return Report()
        if own.lost or not own.symbols:
            return Report(
                notes=[own.loss(self.first) if own.lost else "no symbol followed the training"]
            )
        report = Report(own.figures())
        for name, count in zip(self._names, others, strict=True):
            report.figures[f"baseline_{name}_{own.measure}"] = count.ratio
        if own.measure != "ber":
            report.notes.append("this alphabet has no Gray code, so symbol errors were counted")
        if self.symbol != len(self.sent):
            report.notes.append(
                f"{self.symbol:,} symbols were decided, and the reference has {len(self.sent):,};"
                " only those in both were counted"
            )
        return report

    @compiled
    def step(self, count: int) -> None:
        source, sink, others = self.input.samples, self.output.samples, self.baselines.samples
        parts = source.shape[1]
        for t in range(count):
            for part in range(parts):
                sink[t, part] = source[t, part]
            if self.first <= self.symbol + t < len(self.sent):
                for lane in range(len(self.counts)):
                    row = others[t, (lane - 1) * parts :] if lane else source[t]
                    self.counts[lane].add(
                        self.sent[self.symbol + t], row[0], row[1] if parts == 2 else 0.0
                    )
        self.symbol += count
