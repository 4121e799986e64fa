"""Keeps the echo within the room filter's reach."""

from kafflow.echo.delay import UNKNOWN, DelayFinder
from kafflow.echo.layout import HISTORY, TINY, Layout
from kafflow.echo.room import LEAD, RoomFilter
from kafflow.echo.transform import total_power
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.tiles import ComplexTiles

_EARLY, _LATE = 1, 2  # frames by which the peak may stray before the filter moves
_RECENT = 56  # frames over which the path's gain is guessed
_AUDIBLE = 2e-3  # the power of a spectrum at about -50 dB
_CHANCES, _LAG, _LEAD = range(3)  # what `sightings` counts, in the whole run and lately
_OFTEN = 0.2
_PATIENCE = 250  # frames of audible reference within which any echo is found


class Alignment(Struct):
    """Delays the reference by `offset` frames, so that the echo's peak is LEAD taps in.

    `lag` is the echo's delay. Unless that is positive and often seen, the opposite search runs too:
    `lead` is how long before the reference the microphone has the same sound.
    """

    finder: DelayFinder
    opposite: DelayFinder
    powers: Remembered[Array]
    lag: Remembered[int]
    lead: Remembered[int]
    offset: Remembered[int]
    frames_since_move: Remembered[int]
    audible_frames: Remembered[int]
    sightings: Remembered[Array]

    def __init__(self, layout: Layout) -> None:
        self.finder, self.opposite = DelayFinder(layout), DelayFinder(layout)
        self.powers = aligned_zeros((2, HISTORY))
        self.lag = self.lead = UNKNOWN
        self.sightings = aligned_zeros((2, 3))

    def findings(self, recent: bool) -> tuple[int, int]:
        """`lag` and `lead`, each UNKNOWN unless it was seen often: chance gives a few sightings."""
        seen = self.sightings[int(recent)]
        enough = _OFTEN * seen[_CHANCES]
        lag = self.lag if seen[_LAG] >= enough else UNKNOWN
        return lag, self.lead if seen[_LEAD] >= max(enough, seen[_LAG] * (lag > 0)) else UNKNOWN

    @compiled
    def update(self, played: ComplexTiles, heard: ComplexTiles, room: RoomFilter) -> None:
        """Take a frame of each signal, and move the room filter if the delay has changed."""
        now, first = self.finder.frames, self.lag == UNKNOWN
        self.powers[0, now % HISTORY] = total_power(played)
        self.powers[1, now % HISTORY] = total_power(heard)
        self.frames_since_move += 1
        audible, lead = self.powers[0, now % HISTORY] > _AUDIBLE, UNKNOWN
        self.audible_frames += audible
        recent = self.sightings[1]
        if self.lag <= 0 or recent[_LAG] < _OFTEN * recent[_CHANCES]:
            lead = self.opposite.update(heard, played, 0.0)
            if lead != UNKNOWN:
                self.lead = lead
        alarm = 0.0 if first else room.alarm.level
        lag = self.finder.update(played, heard, alarm)
        if audible or lag != UNKNOWN or lead != UNKNOWN:
            for i, seen in enumerate((True, lag != UNKNOWN, lead > 0)):
                self.sightings[0, i] += seen
                recent[i] += seen - recent[i] / _PATIENCE
        if lag == UNKNOWN:
            return
        self.lag, move = lag, 0
        if not -_EARLY <= lag - self.offset - LEAD <= _LATE:
            move = max(lag - LEAD, 0) - self.offset
        if move:
            room.move(move)
            self.offset, self.frames_since_move = self.offset + move, 0
        if move or first:
            room.reopen(self.path_gain())

    @inlined
    def expects_echo(self) -> bool:
        """False once the reference has long played with no trace of it, as with headphones."""
        return self.lag != UNKNOWN or self.audible_frames < _PATIENCE

    @inlined
    def path_gain(self) -> float:
        """The power gain that the path would have if the microphone heard only echo."""
        played, heard = TINY, 0.0
        for number in range(self.finder.frames - _RECENT, self.finder.frames):
            played += self.powers[0, (number - self.lag) % HISTORY]
            heard += self.powers[1, number % HISTORY]
        return min(heard / played, 1e12)
