"""The `equalizer` block."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.equalizing import Equalizing
from kafflow.blocks.parts.holding import END
from kafflow.blocks.parts.known_symbols import TrainingSettings
from kafflow.blocks.parts.streams import single_precision
from kafflow.comms.design import Design, Method, Trainee
from kafflow.comms.equalizer import Reach
from kafflow.errors import UsageError
from kafflow.graph.block import Block, Input, Ports, State, Stream
from kafflow.graph.pictures import Constellation, Eye, Picture, Spectrum, Trend
from kafflow.native import Array
from kafflow.native.gauges import Gauge
from kafflow.settings import Count, Index, Live, NonNegative

_MOST_SAMPLES_PER_SYMBOL = 16
_FEWEST_MEASURED = 512
_Window = tuple[Annotated[Index, Field(le=512)], Annotated[Index, Field(le=512)]]


class Equalizer(Block, TrainingSettings):
    """Decides symbols with a linear filter, decision feedback and a kernel, learnt together.

    The input has a row for each symbol, starting with the training's first; a row of several
    samples makes it fractionally spaced. It holds back the training, or 16,384 symbols of it, to
    choose its shape and weights; afterwards, the samples that its windows have after a symbol's.

    `decisions` are in the training's own alphabet, and during the training are its symbols.
    `estimates` come before the slicer, which learns where distortion has moved each symbol.
    `baselines` has the decisions of simpler equalizers.
    """

    outputs = ("decisions", "estimates", "baselines")
    padding = END

    input: Input
    method: Method = Field("kernel", description="What is added to the linear part.")
    linear_window: _Window | None = Field(
        None, description="The samples before a symbol's own, and after it. Else they are chosen."
    )
    kernel_window: _Window | None = Field(
        None, description="The same for the kernel. If it is given, the kernel is always used."
    )
    feedback: Annotated[Index, Field(le=128)] | None = Field(
        None, description="How many decisions are fed back. Else it is chosen."
    )
    budget: Count = Field(128, le=1024, description="The most centres that the kernel has.")
    after_training: Literal["decision_directed", "frozen"] = Field(
        "decision_directed", description="Whether it goes on learning from its own decisions."
    )
    step_size: Live[NonNegative] = Field(
        0.02, le=0.2, description="The share of each error that tracking corrects."
    )
    compare: bool = Field(False, description="Add linear RLS and Volterra to the baselines.")

    def input_dtype(self, inputs: Mapping[str, Stream]) -> np.dtype[Any]:
        """Single precision."""
        return single_precision(inputs)

    def _designs(self, given: Stream) -> dict[str, Design]:
        """The equalizer's own, and then the baselines'."""
        own = Design(
            self.method,
            spacing=given.width,
            parts=1 + (given.dtype.kind == "c"),
            linear_window=self.linear_window and Reach(*self.linear_window),
            kernel_window=self.kernel_window and Reach(*self.kernel_window),
            feedback=self.feedback,
            budget=self.budget,
            step_size=self.step_size,
            periodic_bias=True,
        )
        linear = replace(own, method="linear")
        bare = replace(
            linear, linear_window=Reach(0, 0), feedback=0, step_size=0, periodic_bias=False
        )
        rivals = {"linear_rls": linear, "volterra": replace(own, method="volterra")}
        return {"": own, "unequalized": bare} | (rivals if self.compare else {})

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """A symbol for each row."""
        given = inputs["input"]
        self.check_carries(given)
        if given.width > _MOST_SAMPLES_PER_SYMBOL:
            raise UsageError(
                f"a row may have {_MOST_SAMPLES_PER_SYMBOL} samples, but has {given.width}"
            )
        if self.kernel_window and self.method != "kernel":
            raise UsageError(f"`kernel_window` has no use when `method` is {self.method}")
        symbols, names = (
            Stream(self.known[0].values.dtype, 1, given.rate),
            tuple(self._designs(given))[1:],
        )
        baselines = replace(symbols, width=len(names), names=names)
        return {"decisions": symbols, "estimates": symbols, "baselines": baselines}

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        designs = self._designs(ports.inputs["input"])
        if "baselines" not in ports.wanted and not self.compare:
            del designs["unequalized"]
        trainees = {name: Trainee(design, *self.known) for name, design in designs.items()}
        for trainee in trainees.values():
            trainee.equalizer.frozen = self.after_training == "frozen"
        return Equalizing(trainees, *self.known, ports)

    def pictures(self, ports: Ports, state: Equalizing) -> Iterator[Picture]:
        """The symbols before and after, and how the error goes on."""
        # Otherwise they are only made if another block reads them.
        state.wants_estimates = True
        both = {"received": "input", "equalized": "estimates"}
        caption = "Clusters need only be apart: the slicer learns where each lies."
        if ports.inputs["input"].dtype.kind == "c":
            yield Constellation("Constellation", both, caption=caption)
        else:
            yield Eye("Eye", both, caption="Decisions are made at 0, where it should be open.")
            yield Constellation("Symbols", both, caption=caption)
        lock = state.equalizers[0].lock
        sums = (Gauge.of(lock, name) for name in ("errors", "spell", "symbols"))
        caption = (
            "The slicer's error over the symbols' power, after the training and until any loss"
        )
        caption += " of lock."
        yield Trend("Error vector magnitude", {"": Gauge(_recent_db, *sums)}, "dB", caption=caption)
        caption = "At one sample a symbol. A channel that has been undone is flat."
        yield Spectrum("Spectrum of the symbols", both, caption=caption)


def _recent_db(errors: Array, spell: Array, symbols: Array) -> Array:
    """For each reading of a lock, the mean squared error since one far enough before it."""
    numbers, totals = np.arange(len(symbols)), errors + spell
    is_far = np.tril(symbols[:, np.newaxis] - symbols >= _FEWEST_MEASURED)
    earlier = np.where(is_far, numbers, -1).max(axis=1, initial=-1)
    gained, counted = totals - totals[earlier], symbols - symbols[earlier]
    means = np.where((earlier >= 0) & (gained > 0), gained / counted.clip(1), np.nan)
    return np.asarray(10 * np.log10(means))
