"""The `delay` block."""

import math
from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field

from kafflow.graph.block import Block, Input, Ports, State
from kafflow.native import Array, Remembered, Struct, Window, aligned_zeros, compiled
from kafflow.settings import Count


class Delay(Block):
    """Delays a stream, starting with zeros. Every loop in a graph needs one.

    In a loop it replaces NaN and infinity with the value before, which would otherwise go round
    for ever.
    """

    breaks_loops = True

    input: Input
    samples: Count = Field(1, description="The length of the delay.")

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        return _State(ports, self.samples)


class _State(State):
    lockstep: ClassVar[bool] = False
    row_for_row: ClassVar[bool] = True

    input: Window
    output: Window
    in_loop: bool
    queue: Remembered[Array]
    head: Remembered[int]
    held: Remembered[int]

    def __init__(self, ports: Ports, samples: int) -> None:
        self.input, self.output = ports.input["input"].real(), ports.output["output"].real()
        self.queue = aligned_zeros((samples, self.input.samples.shape[1]), self.input.samples.dtype)
        self.in_loop, self.held = ports.in_loop, samples

    def is_in_transit(self, part: Struct) -> bool:
        return True

    def limits(self) -> Mapping[str, int]:
        return {"head": len(self.queue) - 1, "held": len(self.queue)}

    @compiled
    def step(self, count: int) -> tuple[int, int]:
        source, sink, queue = self.input.samples, self.output.samples, self.queue
        head, held, length = self.head, self.held, len(self.queue)
        taken = made = 0
        while True:
            # In a loop the output must run ahead, as the input depends on it.
            if held > 0 and made < len(sink) and (self.in_loop or taken < count):
                for i in range(queue.shape[1]):
                    sink[made, i] = queue[head, i]
                head, held, made = head + 1 if head + 1 < length else 0, held - 1, made + 1
            elif held == length or taken == count:
                break
            if taken < count:
                free = head + held if head + held < length else head + held - length
                for i in range(queue.shape[1]):
                    keep = not self.in_loop or math.isfinite(source[taken, i])
                    queue[free, i] = source[taken, i] if keep else queue[free - 1, i]
                held, taken = held + 1, taken + 1
        self.head, self.held = head, held
        return taken, made
