"""Chooses the tapes that each kind of picture needs, and how much they hold."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kafflow.errors import UsageError, suggestion
from kafflow.graph import pictures
from kafflow.graph.block import Block, Stream
from kafflow.graph.planning.plan import Stage
from kafflow.graph.recording.bins import Bins
from kafflow.graph.recording.excerpts import Excerpts
from kafflow.graph.recording.readings import Readings
from kafflow.graph.recording.tapes import Spacing, Tap, Tape
from kafflow.graph.running.network import Network
from kafflow.graph.running.schedule import ENDLESS
from kafflow.native.gauges import word_of

SOUND_SECONDS = 20
_AUDIO_RATES = 4000, 192_000
_FRAME_SECONDS = 0.032
_RECENT_ROWS_WITHOUT_RATE = 1 << 16


class _Size(NamedTuple):
    """A tape's slots for a whole run and for the recent past, and the fewest rows in each."""

    whole: int
    recent: int
    rows: int


_SERIES = _Size(1025, 513, 1)
_POWER = _Size(1025, 257, 1)
_TREND = _Size(257, 129, 16)
_SPECTRUM = _Size(129, 33, 512)
_SPECTROGRAM = _Size(513, 129, 256)
_CONSTELLATION = _Size(33, 9, 256)
_WAVEFORM = Spacing(3, 96, 96)


class Lane(NamedTuple):
    """One tape of a picture. `role` says what it is there for."""

    role: str
    label: str
    tape: Tape
    rate: float | None
    parts: int = 1


@dataclass
class Lanes:
    """Makes the lanes of one block's pictures, for the last `recent_s` seconds or the whole run."""

    stage: Stage
    network: Network
    recent_s: float | None

    def __post_init__(self) -> None:
        self._name, ports = self.stage.member.name, self.stage.ports
        self.streams: Mapping[str, Stream] = {**ports.outputs, **ports.inputs}
        self._powers: dict[tuple[str, str | None], Bins] = {}

    def of(self, picture: pictures.Picture) -> Iterator[Lane]:
        """A picture's lanes, but for those whose ports are not connected."""
        match picture:
            case pictures.Series():
                yield from self._series(picture)
            case pictures.Power():
                yield from self._power(picture)
            case pictures.Trend():
                yield from self._trend(picture)
            case pictures.Waveform(lines=ports):
                for label, tap, rate in self._taps(ports):
                    yield Lane("line", label, Excerpts(tap, _WAVEFORM, _WAVEFORM.stride), rate)
            case pictures.Spectrum(lines=ports):
                for label, tap, rate in self._taps(ports):
                    yield self._excerpts(label, tap, rate, _SPECTRUM)
            case pictures.Constellation(ports=ports):
                for label, tap, rate in self._taps(ports):
                    yield self._excerpts(label, tap, rate, _CONSTELLATION)
            case pictures.Eye(ports=ports):
                for label, tap, rate in self._taps(ports):
                    spacing = self._spacing(_CONSTELLATION, rate)
                    tape = Excerpts(tap, spacing, _CONSTELLATION.rows, every_channel=True)
                    yield Lane("line", label, tape, rate)
            case pictures.Spectrogram(ports=ports):
                for label, tap, rate in self._taps(ports):
                    frame = 1 << round(math.log2(np.clip((rate or 0) * _FRAME_SECONDS, 256, 1024)))
                    yield self._excerpts(label, tap, rate, _SPECTROGRAM._replace(rows=frame))
            case pictures.Sound(ports=ports) if self.recent_s is None:
                for label, tap, rate in self._taps(ports):
                    if rate and _AUDIO_RATES[0] <= rate <= _AUDIO_RATES[1]:
                        tape = Excerpts(tap, Spacing(1, ENDLESS, 0), round(SOUND_SECONDS * rate))
                        yield Lane("line", label, tape, rate)

    def _tap(self, port: str | None, text: bool = False) -> Tap | None:
        if port is None:
            return None
        if port not in self.streams:
            if port in (self.stage.member.kind or Block).model_fields:
                return None
            raise UsageError(f"a picture names no port: {port!r}{suggestion(port, self.streams)}")
        stream = self.streams[port]
        if stream.is_text and not text:
            raise UsageError(f"a picture cannot show {port}, which is text")
        if port in self.stage.ports.inputs:
            node, inputs = self.network.readers[self._name]
            ring, position = node.inputs[inputs.index(port)].ring, word_of(node, "position")
        elif (self._name, port) in self.network.rings:
            ring = self.network.rings[self._name, port]
            position = word_of(ring, "written")
        else:
            return None
        return Tap(ring, position, stream.width, stream.dtype) if stream.width else None

    def _taps(self, ports: Mapping[str, str]) -> Iterator[tuple[str, Tap, float | None]]:
        for label, port in ports.items():
            if tap := self._tap(port):
                yield label, tap, self.streams[port].rate

    def _spacing(self, size: _Size, rate: float | None) -> Spacing:
        if self.recent_s is None:
            return Spacing(size.whole, size.rows, ENDLESS)
        if rate is None:
            # Its rows may come once a minute or in millions, so it starts with every one.
            return Spacing(size.recent, size.rows, _RECENT_ROWS_WITHOUT_RATE // size.recent)
        stride = max(math.ceil(min(self.recent_s * rate, 2**40) / size.recent), size.rows)
        return Spacing(size.recent, stride, stride)

    def _excerpts(self, label: str, tap: Tap, rate: float | None, size: _Size) -> Lane:
        return Lane("line", label, Excerpts(tap, self._spacing(size, rate), size.rows), rate)

    def _beside(self, port: str, other: str | None, channel: int = 0) -> Tap | None:
        """The tap of a port that is read row by row with another."""
        tap, stream = self._tap(other), self.streams[port]
        if tap and (tap.dtype != stream.dtype or tap.width <= channel):
            raise UsageError(f"a picture pairs {port} with {other}, but their streams differ")
        return tap

    def _series(self, picture: pictures.Series) -> Iterator[Lane]:
        wanted: list[tuple[str, str, str | None, str | None]] = [
            *(("line", label, port, None) for label, port in picture.lines.items()),
            *(("band", picture.band_label, port, None) for port in picture.band or ()),
            *(("mark", label, port, flag) for label, (port, flag) in picture.marks.items()),
            ("time", "", picture.time, None),
        ]
        key = self._tap(picture.key, text=True)
        for role, label, port, flag in wanted:
            if port is None or not (tap := self._tap(port)):
                continue
            channel, rate = 0 if role == "time" else picture.channel, self.streams[port].rate
            if not 0 <= channel < tap.width:
                raise UsageError(
                    f"a picture wants channel {channel} of {port}, which has none such"
                )
            if (where := self._beside(port, flag, channel)) or not flag:
                last = picture.last_rows
                spacing = Spacing(last | 1, 1, 1) if last else self._spacing(_SERIES, rate)
                columns = range(channel * tap.parts, channel * tap.parts + 1)
                yield Lane(role, label, Bins(tap, spacing, columns, where=where, key=key), rate)

    def _power(self, picture: pictures.Power) -> Iterator[Lane]:
        """Pictures of the same stream share its tape."""
        wanted = [("line", label, ports) for label, ports in picture.lines.items()]
        for role, label, ports in wanted + ([("over", "", picture.over)] if picture.over else []):
            port, other = (ports, None) if isinstance(ports, str) else ports
            if (tap := self._tap(port)) and ((minus := self._beside(port, other)) or not other):
                rate, columns = self.streams[port].rate, min(tap.width, (minus or tap).width)
                spacing, parts = self._spacing(_POWER, rate), tap.parts
                tape = Bins(tap, spacing, range(columns * parts), minus=minus, power_only=True)
                yield Lane(role, label, self._powers.setdefault((port, other), tape), rate, parts)

    def _trend(self, picture: pictures.Trend) -> Iterator[Lane]:
        """Its rows are those of the block's first input, or else of its first output."""
        ports = self.stage.ports
        if tap := self._tap(next(iter(ports.inputs or ports.outputs)), text=True):
            rate = next(iter((ports.inputs or ports.outputs).values())).rate
            for label, gauge in picture.lines.items():
                tape = Readings(gauge, tap.position, self._spacing(_TREND, rate))
                yield Lane("line", label, tape, rate)
