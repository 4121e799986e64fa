"""The `synchronizer` block."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.holding import END, Holding, cleaned, gap_notes, is_sample
from kafflow.blocks.parts.known_symbols import TrainingSettings
from kafflow.blocks.parts.streams import one_channel, single_precision
from kafflow.comms import search
from kafflow.comms.acquisition import SPAN, Rehearsal, acquire
from kafflow.comms.loops import Loop, Loops
from kafflow.errors import DataError
from kafflow.graph.block import Block, Input, Ports, Report, State, Stream
from kafflow.graph.interpolation import windowed_sincs
from kafflow.graph.pictures import Picture, Spectrum
from kafflow.native import Array, Remembered, Window, aligned_zeros, compiled
from kafflow.native.rows import copy_values
from kafflow.settings import Live, NonNegative, Number

_SEARCHED_AT_ONCE = 1 << 19
_FRACTIONS = 512
_HALF_SYMBOLS = 6
_LEAST_EXPLAINED = 0.3


class Synchronizer(Block, TrainingSettings):
    """Finds the training in a raw capture, and from there gives a row of samples for each symbol.

    It takes out the delay, offset, gain, polarity or phase, frequency offset and clock offset, and
    follows them as they drift. A row has two samples, the first on the symbol; a capture with one
    sample a symbol gives one, and has no timing to recover. It holds the input back until it has
    found the training and studied up to 4,096 symbols of it; afterwards, 7 symbols.
    """

    padding = END

    input: Input
    samples_per_symbol: Number = Field(
        ge=1, le=64, description="The capture's sample rate over the symbol rate."
    )
    carrier_bandwidth: Live[NonNegative] = Field(
        0.004, le=0.03, description="The carrier loop's noise bandwidth over the symbol rate."
    )
    timing_bandwidth: Live[NonNegative] = Field(
        0.0003, le=0.01, description="The timing loop's noise bandwidth over the symbol rate."
    )

    def input_dtype(self, inputs: Mapping[str, Stream]) -> np.dtype[Any]:
        """Single precision."""
        return single_precision(inputs)

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """A row for each symbol."""
        given = one_channel(inputs)
        self.check_carries(given)
        rate = given.rate and given.rate / self.samples_per_symbol
        return {"output": Stream(given.dtype, 1 + (self.samples_per_symbol > 1), rate)}

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        return _State(self, ports)

    def pictures(self, ports: Ports, state: State) -> Iterator[Picture]:
        """The capture as it came."""
        yield Spectrum("Spectrum of the capture", {"": "input"}, wide=True)


def _interpolator(rate: float) -> Array:
    """A filter for each fraction of a sample. It stops what two samples a symbol would alias."""
    half = math.ceil(_HALF_SYMBOLS * max(rate, 2)) if rate > 1 else 1
    lags = np.arange(1 - half, half + 1) - np.linspace(0, 1, _FRACTIONS + 1)[:, np.newaxis]
    return windowed_sincs(lags, min(2 / rate, 1))


class _State(Holding):
    output: Window
    loops: Loops
    means: Remembered[Array]
    scales: Remembered[Array]
    dropped: Remembered[int]
    delay: Remembered[int]
    likeness: Remembered[float]
    first_phase: Remembered[float]
    padded: Remembered[int]
    gaps: Remembered[int]

    def __init__(self, block: Synchronizer, ports: Ports) -> None:
        alphabet, training = block.known
        self._symbols, self._rate = alphabet.points[training[:SPAN]], block.samples_per_symbol
        self._points = alphabet.points
        self._span = math.ceil(
            max(len(self._symbols), 2 * min(len(training), search.PROBE)) * self._rate
        )
        super().__init__(ports.input["input"], _SEARCHED_AT_ONCE + 2 * self._span)
        self.output, self.wanted = ports.output["output"].real(), 3 * self._span // 2
        self.loops = Loops(
            alphabet, training, self._rate, _interpolator(self._rate), self._dtype.kind == "c"
        )
        self.loops.timing, self.loops.carrier = (
            Loop(block.timing_bandwidth),
            Loop(block.carrier_bandwidth),
        )
        self.means, self.scales = aligned_zeros((2, 2))

    def tail(self) -> int:
        return int(self.loops.phases.shape[1] + self._rate + 2)

    def study(self) -> None:
        samples = cleaned(self.rows()[:, 0])
        match = search.find(samples, self._symbols, self._rate)
        if match and (self.ended or match.delay + self._span <= len(samples)):
            self._lock_on(samples, match)
        elif self.ended:
            self._check_rate(samples)
            raise DataError(
                f"the training sequence is not in the capture's {self.dropped + len(samples):,}"
                f" samples, at {self._rate:g} a symbol; check that the two belong together, that"
                " the capture holds the training's start, and `samples_per_symbol`"
            )
        elif self.wanted < len(self.held):
            self.wanted = min(2 * self.wanted, len(self.held))
        else:
            if not self.dropped and not match:
                self._check_rate(samples)
            self.held[: 2 * self._span] = self.held[_SEARCHED_AT_ONCE:]
            self.filled, self.dropped = 2 * self._span, self.dropped + _SEARCHED_AT_ONCE

    def _check_rate(self, samples: Array) -> None:
        if rate := search.likely_rate(samples, self._symbols, self._rate):
            raise DataError(
                f"`samples_per_symbol` is {self._rate:g}, but the training sequence is in the"
                f" capture at {rate:g} samples a symbol"
            )

    def _lock_on(self, samples: Array, match: search.Match) -> None:
        mean = samples[max(match.delay, 0) :][: round(len(self._symbols) * self._rate)].mean()
        centred = (samples - mean).conj() if match.mirrored else samples - mean
        loops = self.loops
        rehearsal = Rehearsal(centred, match, self._rate, loops.phases, loops.reach)
        acquired = acquire(rehearsal, self._points, loops.training)
        if acquired.explained < _LEAST_EXPLAINED:
            raise DataError(
                f"the training sequence starts at sample {self.dropped + match.delay:,}, but does"
                " not go on to match; `samples_per_symbol` may be slightly wrong, or the signal too"
                " weak"
            )
        loops.start(match.delay, acquired)
        offset = mean + (acquired.offset.conjugate() if match.mirrored else acquired.offset)
        self.means[:] = offset.real, offset.imag
        self.scales[:] = np.array([1, -1 if match.mirrored else 1]) / math.sqrt(acquired.power)
        self.delay, self.likeness = self.dropped + match.delay, match.likeness
        self.first_phase, self.wanted = acquired.phase, 0

    def report(self) -> Report:
        if self.wanted:
            return Report(notes=["the training sequence has not been found yet"])
        loops = self.loops
        report = Report(
            {"delay_samples": self.delay, "correlation": self.likeness}, gap_notes(self.gaps)
        )
        if loops.parts == 1:
            report.figures["polarity"] = "inverted" if self.first_phase else "normal"
        else:
            report.figures["phase_degrees"] = math.degrees(
                math.remainder(self.first_phase, math.tau)
            )
            report.figures["carrier_offset_ppm"] = 1e6 * loops.carrier.rate / math.tau
        if loops.spacing > 1:
            report.figures["clock_offset_ppm"] = 1e6 * loops.timing.rate
        if self.scales[1] < 0:
            report.notes.append(
                "the spectrum was mirrored, as by swapped I and Q, and was put right"
            )
        return report

    @compiled
    def work(self, rows: Array, beside: Array) -> tuple[int, int]:
        loops, sink, outputs = self.loops, self.output.samples, self.loops.outputs
        half, width = loops.phases.shape[1] // 2, sink.shape[1]
        taken = made = 0
        while made < len(sink):
            # The last symbol is the last whose own sample lies within the capture.
            is_over = loops.made % loops.spacing == 0 and self.padded + loops.lead > half + 0.5
            if loops.lead < 1 and not (self.padded and is_over):
                if loops.make():
                    copy_values(sink, made * width, outputs.values, outputs.end - width, width)
                    if (loops.made // loops.spacing - 1) * loops.nominal_period < -self.delay:
                        sink[made] = 0  # The symbol came before the capture's start.
                    made += 1
            elif taken < len(rows):
                self.padded += rows[taken, 0] == END
                real = self._scaled(rows[taken, 0], 0)
                loops.take(real, self._scaled(rows[taken, 1], 1) if loops.parts == 2 else 0.0)
                taken += 1
            else:
                break
        return taken, made

    @compiled
    def _scaled(self, value: float, part: int) -> float:
        if is_sample(value):
            return float((value - self.means[part]) * self.scales[part])
        self.gaps += value != END
        return 0.0
