"""Counts the errors in decided symbols."""

import numpy as np

from kafflow.comms.alphabet import Alphabet
from kafflow.comms.measures import wilson_interval
from kafflow.comms.slicing import Slicer
from kafflow.native import Array, Remembered, Struct, compiled

_SPELL = 128
_FEWEST_SPELLS = 8
# Guessing gets 1 - 1 / M of the symbols wrong. A receiver that errs this share as often is lost.
_NEAR_CHANCE = 0.66
_MOST_EXCESS = 6


class ErrorCount(Struct):
    """Gray-coded bit errors; or symbol errors, for an alphabet that has no Gray code.

    Errors come in bursts, so the confidence interval rests on how they vary between spells of
    symbols. A spell that is little better than guessing shows that lock is `lost`. So does a
    shorter run at the very end, by the `excess` of its wrong symbols (Page's cumulative sum).
    """

    slicer: Slicer
    costs: Array
    most_wrong: float
    symbols: Remembered[int]
    errors: Remembered[int]
    wrong_symbols: Remembered[int]
    spell_errors: Remembered[int]
    spell_wrong: Remembered[int]
    squared_spell_errors: Remembered[float]
    excess: Remembered[float]
    had_bad_spell: Remembered[bool]
    symbols_before_loss: Remembered[int]
    errors_before_loss: Remembered[int]

    def __init__(self, alphabet: Alphabet) -> None:
        labels, size = alphabet.labels, len(alphabet)
        self.measure, self._bits = ("ser", 1) if labels is None else ("ber", size.bit_length() - 1)
        costs = (
            1 - np.eye(size) if labels is None else np.bitwise_count(labels[:, np.newaxis] ^ labels)
        )
        self.slicer, self.costs = Slicer(alphabet), costs.astype(np.uint8)
        self.most_wrong = _NEAR_CHANCE * (1 - 1 / size)

    @compiled
    def add(self, sent: int, real: float, imaginary: float) -> None:
        """Count a symbol that was sent, by its index, and what was made of it."""
        cost = self.costs[sent, self.slicer.index(real, imaginary)]
        self.symbols += 1
        self.errors += cost
        self.spell_errors += cost
        self.wrong_symbols += cost > 0
        self.spell_wrong += cost > 0
        self.excess = max(self.excess + (cost > 0) - self.most_wrong, 0.0)
        if not (self.excess or self.had_bad_spell):
            self.symbols_before_loss, self.errors_before_loss = self.symbols, self.errors
        if self.symbols % _SPELL == 0:
            self.had_bad_spell |= self.spell_wrong > self.most_wrong * _SPELL
            self.squared_spell_errors += self.spell_errors**2
            self.spell_errors = self.spell_wrong = 0

    @property
    def lost(self) -> bool:
        """Whether the decisions have stopped matching what was sent."""
        return self.had_bad_spell or self.excess > _MOST_EXCESS

    @property
    def ratio(self) -> float:
        """Errors for each bit, or for each symbol."""
        return self.errors / (self.symbols * self._bits)

    def interval(self) -> tuple[float, float]:
        """Wilson's interval, for as many independent trials as the bursts leave."""
        spells, errors, burst = self.symbols // _SPELL, self.errors - self.spell_errors, 1.0
        if errors and spells >= _FEWEST_SPELLS:
            burst = max(self.squared_spell_errors / errors - errors / spells, 1.0)
        return wilson_interval(self.errors / burst, self.symbols * self._bits / burst)

    def figures(self) -> dict[str, float | int | str]:
        """What the summary gives."""
        low, high = self.interval()
        figures = {
            self.measure: self.ratio,
            f"{self.measure}_low": low,
            f"{self.measure}_high": high,
        }
        if self.measure == "ber":
            figures |= {"bit_errors": self.errors, "bits": self.symbols * self._bits}
        return {**figures, "symbol_errors": self.wrong_symbols, "symbols": self.symbols}

    def loss(self, first: int) -> str:
        """Where lock was lost, if counting began at symbol `first`."""
        counted, unit = self.symbols_before_loss, "bits" if self.measure == "ber" else "symbols"
        before = f"{self.errors_before_loss:,} errors in {counted * self._bits:,} {unit}"
        return (
            f"lock was lost near symbol {first + counted:,}, where the decisions stop matching the"
            " reference, so there is no error ratio: the signal ended, faded or slipped there, or"
            " the reference is not what was sent"
        ) + (f"; until then there were {before}" if counted else "")
