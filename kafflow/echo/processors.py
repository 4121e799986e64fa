"""The canceller and the suppressor for whole streams, with one of each for every microphone."""

from kafflow.echo.canceller import Canceller
from kafflow.echo.framing import HopProcessor
from kafflow.echo.layout import Layout
from kafflow.echo.levels import Levels
from kafflow.echo.room import LEAD
from kafflow.echo.suppressor import Suppressor
from kafflow.echo.transform import Analysis, Synthesis
from kafflow.errors import UsageError
from kafflow.native import StructList, compiled
from kafflow.native.tiles import power

_MOST_LOUDSPEAKERS, _MOST_MICROPHONES = 2, 32


def check_channels(loudspeakers: int, microphones: int) -> None:
    """Refuse more channels than can be handled."""
    if not 1 <= loudspeakers <= _MOST_LOUDSPEAKERS:
        raise UsageError(f"far must be mono or stereo, but it has {loudspeakers} channels")
    if not 1 <= microphones <= _MOST_MICROPHONES:
        raise UsageError(f"mic must have 1 to {_MOST_MICROPHONES} channels, not {microphones}")


class Cancellation(HopProcessor):
    """Cancels the echo of `reference` in `signal`.

    The suppressor works on the canceller's own spectra, so it adds no latency.
    """

    cancellers: StructList[Canceller]
    suppressors: StructList[Suppressor]
    syntheses: StructList[Synthesis]
    levels: Levels
    suppress: bool

    def __init__(
        self, layout: Layout, loudspeakers: int, microphones: int, kernels: bool, suppress: bool
    ) -> None:
        check_channels(loudspeakers, microphones)
        super().__init__(layout, loudspeakers, microphones)
        channels = range(microphones)
        self.cancellers = StructList(Canceller(layout, loudspeakers, kernels) for _ in channels)
        self.suppressors = StructList(Suppressor(layout) for _ in channels)
        self.syntheses = StructList(Synthesis(layout) for _ in channels)
        self.levels, self.suppress = Levels(layout), suppress

    @compiled
    def process(self, count: int) -> None:
        """Do one hop."""
        far, mic, output = self.reference.tiles, self.signal.tiles, self.output.tiles
        for channel in range(len(mic)):
            canceller, suppressor = self.cancellers[channel], self.suppressors[channel]
            canceller.step(far, mic[channel])
            if self.suppress and canceller.alignment.expects_echo():
                room = canceller.room
                for i in range(len(suppressor.far)):
                    suppressor.far[i] = room.reference_power(i, LEAD - 1)
                    suppressor.doubt[i] = room.kalman.variance[i]
                suppressor.apply(canceller.analysis.spectrum, canceller.output, room.alarm.level)
            self.syntheses[channel].pull(canceller.output, output[channel])
        self.levels.add(far, mic, output)


class Suppression(HopProcessor):
    """Suppresses the echo that any canceller left in `signal`; `reference` is its microphone."""

    heard: StructList[Analysis]
    cancelled: StructList[Analysis]
    suppressors: StructList[Suppressor]
    syntheses: StructList[Synthesis]

    def __init__(self, layout: Layout, microphones: int) -> None:
        check_channels(1, microphones)
        super().__init__(layout, microphones, microphones)
        self.heard = StructList(Analysis(layout) for _ in range(microphones))
        self.cancelled = StructList(Analysis(layout) for _ in range(microphones))
        self.suppressors = StructList(Suppressor(layout) for _ in range(microphones))
        self.syntheses = StructList(Synthesis(layout) for _ in range(microphones))

    @compiled
    def process(self, count: int) -> None:
        """Do one hop."""
        for channel in range(len(self.suppressors)):
            self.heard[channel].push(self.reference.tiles[channel])
            self.cancelled[channel].push(self.signal.tiles[channel])
            heard, cancelled = self.heard[channel].spectrum, self.cancelled[channel].spectrum
            suppressor = self.suppressors[channel]
            # What the canceller took away stands in for the reference, and is already aligned.
            for i in range(len(heard)):
                suppressor.far[i] = power(heard[i] - cancelled[i])
            suppressor.apply(heard, cancelled, 0.0)
            self.syntheses[channel].pull(cancelled, self.output.tiles[channel])
