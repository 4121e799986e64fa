"""Radio links. A day is in reach only at a modem's rate; the radio models get a second or so.

tests/comms/test_long_runs.py takes their counters past 2**32.
"""

from functools import cached_property

import numpy as np

from tools.benchmarks.links import ECHOES, amplified, square_qam
from tools.soaks.harness import CALM, CLIPPING, GAP, SILENCE, Arrays, Scene, SoakError, decibels

_TRAINING = 10_000
_OUTAGE_SAMPLES = 200


def _noise(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.normal(size=2 * count).view(complex) / 2**0.5


class _Modem(Scene):
    rate, rows, cycles_a_day, unit = 2400, 120 * 2400, 720, "symbols at 2,400 baud"


class Equalize(_Modem):
    """16-QAM through an amplifier and echoes. Each fault is brief, as lock is not regained."""

    graph, outputs = "equalize", ("out.cf32",)
    options = "--received in.cf32 --training sent.npy --samples-per-symbol 2 --out out.cf32"
    measure, ceiling_db = "symbol error ratio", -20.0

    @cached_property
    def _link(self) -> tuple[np.ndarray, np.ndarray]:
        """Symbols and their capture, which join up with themselves without a seam."""
        rng, count = np.random.default_rng(0), 2 * self.rows
        sent, frequencies = rng.choice(square_qam(16), self.rows), np.fft.fftfreq(count, 1 / 2)
        pulse = np.cos(np.pi / 2 * np.clip((np.abs(frequencies) - 0.375) / 0.25, 0, 1))
        shaped = np.fft.ifft(np.tile(np.fft.fft(sent), 2) * pulse)
        paths = np.polyval(ECHOES[::-1], np.exp(-1j * np.pi * frequencies))
        heard = np.fft.ifft(np.fft.fft(amplified(shaped / shaped.std(), 1.5)) * paths)
        turns = np.arange(count) / count
        fading = 2 ** np.sin(2 * np.pi * turns)
        heard = (heard / heard.std() + 0.11 * _noise(rng, count)) * fading
        heard *= np.exp(2j * np.pi * 500 * turns)
        silent, clipped, missing = (
            heard[round(start * count) :][:_OUTAGE_SAMPLES] for start, _ in (SILENCE, CLIPPING, GAP)
        )
        silent[:], missing[:], clipped[:] = 0, np.nan, clipped / np.abs(clipped)
        return sent, heard

    def commands(self, cycles: int) -> list[str]:
        """The training is a file."""
        np.save("sent.npy", self._link[0][:_TRAINING])
        return super().commands(cycles)

    def inputs(self, cycle: int) -> Arrays:
        """Every cycle is the same."""
        return {"in.cf32": self._link[1]}

    def error_db(self, cycle: int, given: Arrays, made: Arrays) -> float:
        """The share of wrong symbols."""
        calm = self.span(CALM)
        return decibels(np.abs(made["out.cf32"][calm] - self._link[0][calm]) > 1e-3)


class SimulateLink(_Modem):
    """It has no input to disturb. Its carrier and its symbols must stay in step."""

    graph, outputs = "simulate-link", ("out.cf32", "sent.cf32")
    measure, ceiling_db = "error of the first cycle's linear fit", -10.0
    _taps: np.ndarray | None = None

    def commands(self, cycles: int) -> list[str]:
        """As many symbols as the cycles have."""
        return [f"{self.graph} --symbols {cycles * self.rows} --out out.cf32 --sent sent.cf32"]

    def rows_of(self, output: str) -> int:
        """The capture has two samples a symbol."""
        return self.rows * (2 if output == "out.cf32" else 1)

    def error_db(self, cycle: int, given: Arrays, made: Arrays) -> float:
        """How well one fixed filter gives the capture from the symbols."""
        at = np.arange(self.rows)[self.span(CALM)][:4096]
        heard = made["out.cf32"][2 * at] * np.exp(-2j * np.pi * 0.002 * (cycle * self.rows + at))
        windows = made["sent.cf32"][at[:, np.newaxis] + np.arange(-8, 9)]
        if self._taps is None:
            self._taps = np.linalg.lstsq(windows, heard)[0]
        return decibels(heard - windows @ self._taps) - decibels(heard)


class Amplifier(Scene):
    """An amplifier with memory, whose target never ends, so that the model never stops learning."""

    graph, outputs = "amplifier", ("out.cf32",)
    options = "--input in.cf32 --target target.cf32 --out out.cf32"
    rate, rows, cycles_a_day = 10_000_000, 250_000, 40
    unit, ceiling_db = "samples, a second at 10 MHz for each day", -25.0

    def _truth(self, cycle: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(cycle)
        sent = np.convolve(_noise(rng, self.rows), np.hanning(7) / 1.5, "same") * self.levels(2)
        heard = np.convolve(amplified(sent, 2.5), [1, 0.1j, -0.05])[: self.rows]
        return sent, heard + 0.003 * _noise(rng, self.rows)

    def inputs(self, cycle: int) -> Arrays:
        """The receiver clips and drops samples, for a moment each."""
        sent, heard = self._truth(cycle)
        clipped = heard[self.span(CLIPPING)][:_OUTAGE_SAMPLES].view(float)
        np.clip(clipped, -1, 1, out=clipped)
        return {"in.cf32": self.with_gap(sent), "target.cf32": self.with_gap(heard)}

    def error_db(self, cycle: int, given: Arrays, made: Arrays) -> float:
        """The normalised mean squared error."""
        if not np.isfinite(made["out.cf32"]).all():
            raise SoakError(f"cycle {cycle} is not finite")
        heard = given["target.cf32"][self.span(CALM)]
        return decibels(made["out.cf32"][self.span(CALM)] - heard) - decibels(heard)


class SelfInterference(Amplifier):
    """The same, with a model that forgets."""

    graph = "self-interference"


SCENES = [Equalize, SimulateLink, Amplifier, SelfInterference]
