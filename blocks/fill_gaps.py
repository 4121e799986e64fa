"""The `fill_gaps` block."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.keyed import Keyed, KeyedBlock, Light, Member, is_dated
from kafflow.blocks.parts.verdict import add_verdict
from kafflow.blocks.parts.views import channel_name
from kafflow.errors import UsageError
from kafflow.graph.block import Input, Ports, Report, State, Stream
from kafflow.graph.pictures import Picture, Series
from kafflow.native import Array, Remembered, Window, aligned_zeros, compiled
from kafflow.sensing.filler import Filler
from kafflow.sensing.tally import Tally

MOST_COLUMNS = 128
_MOST_LISTED = 4


class FillGaps(KeyedBlock):
    """Fills each missing value from its column's past and from the rest of its row.

    `marks` is 1 where a value was filled. Gaps before a column's first value stay empty.
    """

    outputs = ("values", "marks")

    input: Input = Field(description="The columns to fill.")
    neighbors: Input | None = Field(
        None, description="More columns to learn from. Those named as in `input` are left out."
    )
    light: Light = True

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """Both outputs are like the input."""
        self.result(inputs)
        width = inputs["input"].width
        if not width or width + len(_others(inputs)) > MOST_COLUMNS:
            found = width + len(_others(inputs))
            raise UsageError(
                f"it takes 1 to {MOST_COLUMNS} columns, not {found}; choose them with `columns`"
                " and `neighbors`"
            )
        return dict.fromkeys(self.outputs, replace(inputs["input"], dated=False))

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        return _State(self, ports)

    def pictures(self, ports: Ports, state: State) -> Iterator[Picture]:
        """Each column, with the values that were filled in."""
        for channel in range(ports.inputs["input"].width):
            yield Series(
                channel_name(ports, "input", channel),
                {"measured": "input"},
                marks={"filled": ("values", "marks")},
                time="time",
                key="key",
                channel=channel,
                only_if_marked=True,
                wide=True,
            )


def _others(inputs: Mapping[str, Stream]) -> list[int]:
    """The channels of `neighbors` that are not in `input` too."""
    if (stream := inputs.get("neighbors")) is None:
        return []
    own = {k for k, name in enumerate(stream.names) if name in inputs["input"].names}
    return [k for k in range(stream.width) if k not in own]


class _State(Keyed):
    def __init__(self, block: FillGaps, ports: Ports) -> None:
        stream = ports.inputs["input"]
        self._names = stream.names or tuple(f"column_{k}" for k in range(stream.width))
        self._tallies, self._gaps = [Tally() for _ in self._names], np.zeros((2, stream.width), int)
        super().__init__(block, ports, lambda now: _Member(now, ports, self._tallies, self._gaps))

    def report(self) -> Report:
        report, (left, filled) = super().report(), self._gaps
        report.figures["filled_cells"] = int(filled.sum())
        if left.any():
            report.notes.append(f"{left.sum():,} cells had no past to go by, and stay empty")
        # The errors are those of the cells that were there, each estimated as if it were not.
        most = np.argsort(-filled, kind="stable")[
            : min(max(np.count_nonzero(filled), 1), _MOST_LISTED)
        ]
        return add_verdict(report, {f"{self._names[k]}_": self._tallies[k] for k in sorted(most)})


class _Member(Member):
    filler: Filler
    neighbors: Window
    others: Array
    cells: Array
    gaps: Remembered[Array]
    values: Window
    marks: Window

    def __init__(self, block: FillGaps, ports: Ports, tallies: list[Tally], gaps: Array) -> None:
        super().__init__(ports.input["input"])
        self.neighbors = ports.input.get("neighbors", self.value)
        self.values, self.marks = ports.output.values()
        self.others, self.gaps = np.array(_others(ports.inputs), int), gaps
        self.cells = aligned_zeros(len(tallies) + len(self.others))
        self.filler = Filler(tallies, len(self.others), dated=is_dated(ports), light=block.light)

    def inherit(self, other: Self) -> None:
        self.filler.inherit(other.filler)

    @compiled
    def take(self, t: int, time: float, steps: float) -> None:
        given, values, cells = self.value.samples[t], self.values.samples[t], self.cells
        for k in range(len(given)):
            cells[k] = given[k]
        for k in range(len(self.others)):
            cells[len(given) + k] = self.neighbors.samples[t, self.others[k]]
        self.filler.step(cells, time, steps, values)
        for k in range(len(given)):
            missing = math.isnan(given[k])
            filled = missing and math.isfinite(values[k])
            values[k] = values[k] if missing else given[k]
            self.marks.samples[t, k] = filled
            self.gaps[int(filled), k] += missing
