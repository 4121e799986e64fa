"""The echo canceller of one microphone: the order in which the parts work on a frame."""

from kafflow.echo.alignment import Alignment
from kafflow.echo.layout import HISTORY, Layout
from kafflow.echo.microphone import Microphone
from kafflow.echo.offset import Offset
from kafflow.echo.reference import Reference
from kafflow.echo.room import DENSE, RoomFilter
from kafflow.echo.transform import Analysis, total_power
from kafflow.native import Remembered, Struct, StructList, compiled, inlined
from kafflow.native.tiles import ComplexTiles, Tiles, clear

_MUTED = 1e-10
_DIVERGED = 1e24
_LEARN_EVERY = 4  # frames overlap, so those between would tell the loudspeaker's curve little


class Canceller(Struct):
    """Models the echo as loudspeaker curve, delay, room and microphone curve, and subtracts it.

    While it is `frozen`, it keeps that model as it is, whatever the room and the clocks do.
    """

    references: StructList[Reference]
    offset: Offset
    analysis: Analysis
    alignment: Alignment
    room: RoomFilter
    microphone: Microphone
    kernels: bool
    frozen: Remembered[bool]
    frames: Remembered[int]
    played: ComplexTiles
    echo: ComplexTiles
    output: ComplexTiles

    def __init__(self, layout: Layout, loudspeakers: int, kernels: bool) -> None:
        self.references = StructList(Reference(layout) for _ in range(loudspeakers))
        self.offset = Offset()
        self.analysis, self.alignment = Analysis(layout), Alignment(layout)
        self.room, self.microphone = RoomFilter(layout, loudspeakers), Microphone(layout)
        self.played, self.echo, self.output = ComplexTiles.zeros(3, layout.tiles)
        self.kernels = kernels

    @inlined
    def step(self, far: Tiles, mic: Tiles) -> None:
        """Take a hop of each loudspeaker and of the microphone, and set the spectrum `output`."""
        room, heard, references = self.room, self.analysis.spectrum, self.references
        self.offset.remove(mic)
        self.analysis.push(mic)
        self._take_references(far)
        if not self.frozen:
            self.alignment.update(self.played, heard, room)
        newest = self.frames - self.alignment.offset
        for channel in range(len(references)):
            if self.kernels:
                references[channel].distort(newest)
            room.load(channel, references[channel].spectra, newest)
        # A muted microphone says nothing about the room, and must not unteach it.
        if total_power(heard) < _MUTED:
            _copy(heard, self.output)
        else:
            self._estimate_echo()
            if self.frozen:
                room.accept(heard, self.echo)
            else:
                self._learn(newest)
            room.cancel(heard, self.output)
        self.frames += 1

    @inlined
    def _take_references(self, far: Tiles) -> None:
        clear(self.played)
        for channel in range(len(far)):
            self.references[channel].push(far[channel], self.frames)
            spectrum = self.references[channel].spectra[self.frames % HISTORY]
            for i in range(len(spectrum)):
                self.played[i] += spectrum[i]
        # Channels in opposite phase cancel in the sum, and would hide the delay.
        first = self.references[0].spectra[self.frames % HISTORY]
        if len(far) > 1 and total_power(self.played) < 0.1 * total_power(first):
            _copy(first, self.played)

    @inlined
    def _estimate_echo(self) -> None:
        room = self.room
        if self.frozen:
            room.kalman.evaluate()
            room.alarm.level = 0.0
        else:
            room.kalman.predict()
        if not total_power(room.kalman.estimate) < _DIVERGED:
            room.forget()
            room.reopen(self.alignment.path_gain())
        _copy(room.kalman.estimate, self.echo)
        if self.kernels:
            self.microphone.saturate(
                self.analysis.frame, self.echo, room.alarm.level, not self.frozen
            )

    @inlined
    def _learn(self, newest: int) -> None:
        room, heard = self.room, self.analysis.spectrum
        room.compare(heard, self.echo)
        room.alarm.update(heard, room.error, room.near)
        settled = self.alignment.frames_since_move >= DENSE and room.alarm.level == 0
        if self.kernels and settled and self.frames % _LEARN_EVERY == 0:
            for channel in range(len(self.references)):
                self.references[channel].loudspeaker.learn(room, channel, newest)
        room.drift.update(self.echo, room.error, room.precision)
        room.coherence.update(room.kalman.inputs, room.error, room.far, room.near)
        room.correct()
        room.loosen()


@compiled
def _copy(source: ComplexTiles, target: ComplexTiles) -> None:
    for i in range(len(source)):
        target[i] = source[i]
