"""What a block can show in a report or a monitor: see `Block.pictures`.

A picture names the block's own ports, inputs or outputs, each under the label that it is to have.
A port that is not connected is left out. Of several channels the first is shown, unless a kind says
otherwise.
"""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field

from kafflow.native import Array
from kafflow.native.gauges import Gauge


@dataclass(frozen=True)
class Picture:
    """The `caption` tells a reader what to look for. A `wide` picture takes a whole row."""

    title: str
    _: KW_ONLY
    caption: str = ""
    wide: bool = False


@dataclass(frozen=True)
class Series(Picture):
    """Values over the run. Every row counts, so no spike or gap is missed; gaps are shaded.

    `band` is a lower and an upper port. Each of the `marks` is a port of values, and a port that is
    not 0 in the rows to mark. `time` gives the axis, and with a `key` only the first key's rows are
    shown. `last_rows` makes it a close-up of the end. Of the pictures `only_if_marked`, a report
    keeps the few with the most marks.
    """

    lines: Mapping[str, str]
    _: KW_ONLY
    band: tuple[str, str] | None = None
    band_label: str = "interval"
    marks: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    time: str | None = None
    key: str | None = None
    channel: int = 0
    last_rows: int | None = None
    only_if_marked: bool = False


@dataclass(frozen=True)
class Waveform(Picture):
    """The last few hundred rows as they are. It costs far less than a `Series`."""

    lines: Mapping[str, str]


@dataclass(frozen=True)
class Power(Picture):
    """Mean power over the run, in decibels, of all channels: a level, or a learning curve.

    A line is a port, or two whose difference is meant. With `over`, the lines are relative to that
    port's power. `levels` gives decibels to draw across it, such as baselines', or NaN for none.
    It is averaged over `smoothing_s`, or else over a small share of the run.
    """

    lines: Mapping[str, str | tuple[str, str]]
    _: KW_ONLY
    over: str | None = None
    levels: Callable[[], Mapping[str, float]] = dict
    smoothing_s: float = 0.0


@dataclass(frozen=True)
class Trend(Picture):
    """Numbers in the block's state, over the run. A gauge's formula gives NaN for no value."""

    lines: Mapping[str, Gauge]
    unit: str = ""


@dataclass(frozen=True)
class Curve(Picture):
    """Something that the block has learnt. `read` gives x, and a y for each label.

    It may be called during a step, so it must only read. A line that is a `guide` is drawn faintly.
    """

    read: Callable[[], tuple[Array, Mapping[str, Array]]]
    x_label: str = ""
    y_label: str = ""
    guide: str | None = None


@dataclass(frozen=True)
class Spectrum(Picture):
    """Power against frequency."""

    lines: Mapping[str, str]


@dataclass(frozen=True)
class Spectrogram(Picture):
    """Power against time and frequency. Each port has its own figure, and all share one scale."""

    ports: Mapping[str, str]


@dataclass(frozen=True)
class Constellation(Picture):
    """A point for each symbol, in a figure for each port. Real symbols lie against time."""

    ports: Mapping[str, str]


@dataclass(frozen=True)
class Eye(Picture):
    """The waveform of real symbols, laid over itself, in a figure for each port.

    A row is one symbol. Its channels are evenly spaced samples, the first at the decision instant.
    """

    ports: Mapping[str, str]


@dataclass(frozen=True)
class Sound(Picture):
    """The start of some audio, to play. Only a report has it."""

    ports: Mapping[str, str]
