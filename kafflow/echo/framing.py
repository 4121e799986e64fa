"""Between buffers of any length and the whole hops that the echo parts take."""

from collections.abc import Mapping
from typing import Any

from kafflow.echo.layout import Layout
from kafflow.native import Array, Remembered, Struct, Window, compiled, inlined
from kafflow.native.calls import Entry
from kafflow.native.tiles import LANES, Tiles

# Far above any audio, even at the scale of 16-bit integers, and safe to raise to the fourth power.
_LARGEST_SAMPLE = 1e6


class Hop(Struct):
    """One hop of each channel of a stream. `gaps` counts the samples that had to be silenced."""

    tiles: Tiles
    samples: Remembered[Array]
    gaps: Remembered[int]

    def __init__(self, layout: Layout, channels: int) -> None:
        self.tiles = Tiles.zeros(channels, layout.hop // LANES)
        self.samples = self.tiles.numbers()

    @inlined
    def take(self, rows: Array, first: int, count: int, at: int) -> None:
        """Copy `count` rows in, from row `first` to position `at`."""
        samples = self.samples
        for channel in range(len(samples)):
            for i in range(count):
                value = rows[first + i, channel]
                if not abs(value) <= _LARGEST_SAMPLE:
                    value = 0
                    self.gaps += 1
                samples[channel, at + i] = value


class HopProcessor(Struct):
    """Turns a hop of `signal` into one of `output`, with the help of a hop of `reference`."""

    reference: Hop
    signal: Hop
    output: Hop

    def __init__(self, layout: Layout, references: int, channels: int) -> None:
        self.layout = layout
        self.reference = Hop(layout, references)
        self.signal, self.output = Hop(layout, channels), Hop(layout, channels)

    def process(self, count: int) -> Any:
        """Do one hop. `count` is unused: every method behind an `Entry` takes one."""
        raise NotImplementedError


class Framing(Struct):
    """Gives one row of output for each row of input, `layout.latency` rows late.

    If `aligned`, it drops that many rows at the start, so that row n of the output belongs to row n
    of the input.
    """

    process: Entry
    reference: Hop
    signal: Hop
    output: Hop
    reference_rows: Window
    signal_rows: Window
    output_rows: Window
    filled: Remembered[int]
    to_drop: Remembered[int]

    def __init__(
        self, processor: HopProcessor, windows: tuple[Window, Window, Window], aligned: bool
    ) -> None:
        self._layout, self.process = processor.layout, Entry(processor.process)
        self.reference, self.signal = processor.reference, processor.signal
        self.output = processor.output
        self.reference_rows, self.signal_rows, self.output_rows = windows
        self.to_drop = processor.layout.latency if aligned else 0

    def limits(self) -> Mapping[str, int]:
        """Both count rows."""
        return {"filled": self._layout.hop - 1, "to_drop": self._layout.latency}

    @compiled
    def step(self, count: int) -> tuple[int, int]:
        """Take up to `count` rows, as room allows. Returns how many were taken and made."""
        sink, ready = self.output_rows.samples, self.output.samples
        count, hop = min(count, len(sink) + self.to_drop), ready.shape[1]
        taken = made = 0
        while taken < count:
            # A hop's last row goes alone: it starts the work, whose first result is due at once.
            rows = max(min(count - taken, hop - 1 - self.filled), 1)
            self.reference.take(self.reference_rows.samples, taken, rows, self.filled)
            self.signal.take(self.signal_rows.samples, taken, rows, self.filled)
            taken, self.filled = taken + rows, (self.filled + rows) % hop
            if self.filled == 0:
                self.process.call(1)
            dropped = min(self.to_drop, rows)
            self.to_drop -= dropped
            rows -= dropped
            for channel in range(len(ready)):
                for i in range(rows):
                    sink[made + i, channel] = ready[channel, self.filled + 1 - rows + i]
            made += rows
        return taken, made
