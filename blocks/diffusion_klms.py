"""The `diffusion_klms` block."""

import math
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.score import Score
from kafflow.blocks.parts.streams import one_channel, real_as
from kafflow.blocks.parts.views import learning_curve
from kafflow.errors import UsageError
from kafflow.filters.parts.features import Layer
from kafflow.graph.block import Block, Input, Ports, Report, State, Stream
from kafflow.graph.pictures import Picture, Waveform
from kafflow.native import Array, Remembered, StructList, Window, aligned_zeros, compiled, inlined
from kafflow.native.rows import add_scaled, all_finite, dot
from kafflow.settings import Count, Index, Live, Positive, Share

_FLOAT = np.dtype(float)
_MOST_NEIGHBORS = 64
# A row of `share` has its number from 1, a checksum of the features, and then some weights.
_NUMBER, _CHECKSUM, _WEIGHTS = range(3)


class DiffusionKLMS(Block):
    """Kernel LMS that learns one function together with its neighbours. Only weights are shared.

    All use the same random Fourier features of a Gaussian kernel, so their weights can be averaged.
    Each row of `share` has a part of them. It must reach the neighbours through a `delay` of at
    most `period_rows`. Bouboulis, Chouvardas and Theodoridis, IEEE TSP 66, 2018.
    """

    outputs = ("prediction", "error", "share")
    followers = ("target", *(f"neighbors.{index}" for index in range(_MOST_NEIGHBORS)))
    padding = math.nan
    to_speed_up = "give it fewer features, or lower the rate"

    input: Input
    target: Input
    neighbors: list[Input] = Field(
        [], max_length=_MOST_NEIGHBORS, description="Their delayed `share`; none, to learn alone."
    )
    width: Positive = Field(description="The Gaussian kernel's, in the units of the input.")
    step_size: Live[Share] = Field(0.5, description="The share of each error that is corrected.")
    features: Count = Field(256, le=8192, multiple_of=2, description="How many weights there are.")
    period_rows: Count = Field(
        32, le=8192, description="The rows in which all weights are sent once."
    )
    seed: Index = Field(0, description="It chooses the features.")

    def input_dtype(self, inputs: Mapping[str, Stream]) -> np.dtype[Any]:
        """Row numbers need all of float64's digits."""
        return real_as(inputs, _FLOAT)

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """One target."""
        one_channel(inputs, "target")
        one = Stream(_FLOAT, 1, inputs["input"].rate)
        share = Stream(_FLOAT, _WEIGHTS + math.ceil(self.features / self.period_rows), one.rate)
        return {"prediction": one, "error": one, "share": share}

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        for port, stream in ports.inputs.items():
            if port.startswith("neighbors") and stream.width != ports.outputs["share"].width:
                raise UsageError(
                    f"{port} is not the share of a block with its features and period_rows"
                )
        return _State(self, ports)

    def pictures(self, ports: Ports, state: _State) -> Iterator[Picture]:
        """How it learns, and its last predictions."""
        yield learning_curve(ports, state.score, {"error": "error"})
        yield Waveform("The last rows", {"target": "target", "prediction": "prediction"})


def _fourier_layer(shape: tuple[int, int], width: float, seed: int) -> Layer:
    """The cosine and then the sine of each of the random frequencies, which have this shape."""
    frequencies = aligned_zeros(shape)
    # NumPy keeps this generator's numbers the same in all its releases.
    frequencies[:] = np.random.RandomState(seed % 2**32).normal(size=shape) / width
    phases = np.tile([0, -math.pi / 2], len(frequencies))
    return Layer(frequencies.repeat(2, axis=0), phases, "cosine", 1.0, _FLOAT)


class _State(State):
    input: Window
    target: Window
    neighbors: StructList[Window]
    prediction: Window
    error: Window
    share: Window
    no_baseline: Window
    layer: Layer
    features: Array
    checksum: float
    step_size: float
    trust: float
    score: Score
    weights: Remembered[Array]
    sent: Remembered[Array]
    heard: Remembered[Array]
    rows: Remembered[int]
    unlearnt: Remembered[int]

    def __init__(self, block: DiffusionKLMS, ports: Ports) -> None:
        self.input, self.target, *neighbors = ports.input.values()
        self.prediction, self.error, self.share = ports.output.values()
        self.no_baseline, self.score = Window(1, float), Score(1)
        # A list cannot be empty, so one that learns alone has a neighbour with no rows.
        self.neighbors = StructList(neighbors or [Window(1, float)])
        self.heard = aligned_zeros(len(self.neighbors))
        shape = block.features // 2, ports.inputs["input"].width
        self.layer = _fourier_layer(shape, block.width, block.seed)
        self.features = self.layer.outputs[: block.features]
        terms = *shape, block.width, block.period_rows, block.seed
        self.checksum = float(zlib.crc32(repr(terms).encode()))
        # A sine and a cosine have a power of 1 together, so this normalises the step.
        self.step_size = block.step_size / shape[0]
        # Keeping half of its own weights makes up for the age of the neighbours', in any network.
        self.trust = 0.5 / len(self.neighbors)
        self.sent = aligned_zeros((block.period_rows, ports.outputs["share"].width - _WEIGHTS))
        self.weights = aligned_zeros(self.sent.size)

    def report(self) -> Report:
        report = Report(self.score.figures(1))
        if self.unlearnt:
            report.notes.append(f"{self.unlearnt:,} rows had a missing value, and taught nothing")
        return report

    @compiled
    def step(self, count: int) -> None:
        for t in range(count):
            for k in range(len(self.neighbors)):
                if len(self.neighbors[k].samples):
                    self._combine(k, self.neighbors[k].samples[t])
            prediction = self._predict(self.input.samples[t])
            error = self.target.samples[t, 0] - prediction
            if math.isfinite(error):
                add_scaled(self.weights, self.step_size * error, self.features, len(self.features))
            else:
                error, self.unlearnt = math.nan, self.unlearnt + 1
            self.prediction.samples[t, 0], self.error.samples[t, 0] = prediction, error
            self._send(self.share.samples[t])
        self.score.add(self.target.samples, self.error.samples, self.no_baseline.samples, count)

    @inlined
    def _predict(self, x: Array) -> float:
        # The layer's cosine is finite whatever it is given.
        if not all_finite(x):
            return math.nan
        self.layer.apply(x)
        return dot(self.features, self.weights)

    @inlined
    def _combine(self, k: int, share: Array) -> None:
        """Average the weights as they were when sent, and keep what has been learnt since."""
        # A delay starts with zeros, and a neighbour that has ended gives nothing new.
        if not (all_finite(share) and share[_NUMBER] > self.heard[k]):
            return
        period, length = self.sent.shape
        if share[_CHECKSUM] != self.checksum:
            raise UsageError(
                "a neighbour differs in its inputs, width, features, period_rows or seed"
            )
        if not self.rows - period < share[_NUMBER] <= self.rows:
            raise UsageError("a neighbour's share must come through a delay of 1 to period_rows")
        self.heard[k], part = share[_NUMBER], (int(share[_NUMBER]) - 1) % period
        for i in range(length):
            self.weights[part * length + i] += self.trust * (
                share[_WEIGHTS + i] - self.sent[part, i]
            )

    @inlined
    def _send(self, share: Array) -> None:
        period, length = self.sent.shape
        part, self.rows = self.rows % period, self.rows + 1
        share[_NUMBER], share[_CHECKSUM] = self.rows, self.checksum
        for i in range(length):
            share[_WEIGHTS + i] = self.sent[part, i] = self.weights[part * length + i]
