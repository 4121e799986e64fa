"""The state that `add` and `subtract` share."""

from collections.abc import Sequence

import numpy as np

from kafflow.graph.block import Ports, State
from kafflow.native import Array, StructList, Window, compiled


class SignedSum(State):
    """The sum of all inputs, each times its sign."""

    inputs: StructList[Window]
    output: Window
    signs: Array

    def __init__(self, ports: Ports, signs: Sequence[int]) -> None:
        self.inputs = StructList(window.real() for window in ports.input.values())
        self.output = ports.output["output"].real()
        self.signs = np.array(signs, self.output.samples.dtype)

    @compiled
    def step(self, count: int) -> None:
        """Add up the windows."""
        sink, size = self.output.samples.flat, self.output.samples.size
        for i in range(size):
            sink[i] = 0
        for index in range(len(self.inputs)):
            source, sign = self.inputs[index].samples.flat, self.signs[index]
            for i in range(size):
                sink[i] += sign * source[i]
