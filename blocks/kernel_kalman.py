"""The `kernel_kalman` block."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from kafflow.blocks.array_source import ArrayFile
from kafflow.blocks.parts.streams import real_as
from kafflow.errors import UsageError
from kafflow.filters.batch import kernel_kalman
from kafflow.filters.batch.state_space import Estimate
from kafflow.filters.parts.comparison import dictionary_of
from kafflow.filters.parts.dictionary import Dictionary
from kafflow.graph.block import Block, Input, InputPath, Ports, State, Stream
from kafflow.graph.pictures import Picture, Waveform
from kafflow.native import Array, Window, aligned_zeros, compiled, inlined
from kafflow.native.rows import all_finite, dot


class KernelKalman(Block, kernel_kalman.KernelKalman):
    """Denoises a series with a kernel Kalman filter, learnt from a file before the run.

    `filtered` estimates each row from that row and all before it, and `prediction` from those
    before it. Both fill rows that have NaN.
    """

    outputs = ("filtered", "prediction")
    to_speed_up = "lower its components or its budget, or the rate"

    input: Input
    training: InputPath = Field(description="A .npy file of a series like the input.")

    @cached_property
    def dynamics(self) -> kernel_kalman.Dynamics:
        """What the training series teaches."""
        return self.fit(np.concatenate([piece["output"] for piece in self._file().read()]))

    def _file(self) -> ArrayFile:
        file = ArrayFile(self.training)
        if not file.rows:
            raise UsageError(f"{self.training} has no rows")
        return file

    def input_dtype(self, inputs: Mapping[str, Stream]) -> np.dtype[Any]:
        """A covariance needs float64."""
        return real_as(inputs, float)

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """Both outputs are like the input."""
        if (width := self._file().width) != inputs["input"].width:
            raise UsageError(f"its input is {inputs['input'].width} wide, but training is {width}")
        return super().connect(inputs)

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        return _State(self.dynamics, ports)

    def pictures(self, ports: Ports, state: State) -> Iterator[Picture]:
        """The last rows, before and after."""
        yield Waveform("The last rows", {"input": "input", "filtered": "filtered"}, wide=True)


class _State(State):
    input: Window
    filtered: Window
    prediction: Window
    dictionary: Dictionary
    estimate: Estimate
    basis: Array
    read_out: Array
    coordinates: Array

    def __init__(self, dynamics: kernel_kalman.Dynamics, ports: Ports) -> None:
        self.input = ports.input["input"]
        self.filtered, self.prediction = ports.output["filtered"], ports.output["prediction"]
        self.dictionary = dictionary_of(dynamics.kernel, dynamics.centers)
        self.estimate = Estimate(dynamics.system)
        self.basis, self.read_out = dynamics.basis.T.copy(), dynamics.read_out.T.copy()
        self.coordinates = aligned_zeros(len(self.basis))

    @compiled
    def step(self, count: int) -> None:
        for t in range(count):
            self._read(self.prediction.samples[t])
            if all_finite(self.input.samples[t]):
                self.dictionary.compare(self.input.samples[t])
                for k in range(len(self.basis)):
                    self.coordinates[k] = dot(self.basis[k], self.dictionary.row)
                self.estimate.observe(self.coordinates)
            self._read(self.filtered.samples[t])
            self.estimate.advance()

    @inlined
    def _read(self, row: Array) -> None:
        for k in range(len(row)):
            row[k] = dot(self.estimate.mean, self.read_out[k]) + self.read_out[k, -1]
