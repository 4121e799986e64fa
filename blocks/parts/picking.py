"""The state that `select` and `stack` share."""

from collections.abc import Iterable

import numpy as np

from kafflow.graph.block import Ports, State
from kafflow.native import Array, StructList, Window, compiled


class Picker(State):
    """Fills each output channel from one channel of one input."""

    inputs: StructList[Window]
    output: Window
    origins: Array

    def __init__(self, ports: Ports, origins: Iterable[tuple[int, int]]) -> None:
        self.inputs, self.output = StructList(ports.input.values()), ports.output["output"]
        self.origins = np.array(list(origins), np.int64)

    @compiled
    def step(self, count: int) -> None:
        """Copy the channels."""
        sink, origins = self.output.samples, self.origins
        for channel in range(len(origins)):
            source, column = self.inputs[origins[channel, 0]].samples, origins[channel, 1]
            for t in range(count):
                sink[t, channel] = source[t, column]
