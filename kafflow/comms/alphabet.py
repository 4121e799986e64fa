"""The symbols that a link can send, and the bits that each stands for."""

import math
from functools import cached_property
from typing import Literal

import numpy as np

from kafflow.errors import DataError
from kafflow.native import Array

Modulation = Literal[
    "ook", "bpsk", "pam4", "pam8", "pam16",
    "qpsk", "psk8", "psk16", "qam16", "qam64", "qam256", "qam1024",
]  # fmt: skip

MOST_POINTS = 1024
_TOLERANCE = 1e-3
_ROWS_AT_A_TIME = 4096


def _levels(count: int) -> Array:
    return np.arange(1.0 - count, count, 2)


def _grid(real: Array, imaginary: Array) -> Array:
    return np.add.outer(real, 1j * imaginary).ravel()


def _gray(ranks: Array) -> Array:
    return np.asarray(ranks ^ (ranks >> 1))


def _is_power_of_two(count: int) -> bool:
    return count & (count - 1) == 0


def _distinct(values: Array, tolerance: float) -> tuple[Array, Array]:
    """The levels among some real numbers, in rising order, and each number's rank in them."""
    ordered = np.unique(values)
    levels = ordered[np.diff(ordered, prepend=-np.inf) > tolerance]
    return levels, np.searchsorted(levels, values, side="right") - 1


def least_distance(points: Array) -> float:
    """How near two different points come."""
    distances = np.abs(points[:, np.newaxis] - points)
    return float(distances[distances > 0].min())


class Alphabet:
    """A constellation. `values` are its symbols, and `points` the same at zero mean and unit power.

    >>> Alphabet.found_in(np.array([3, -1, 1, -3] * 4)).labels
    array([0, 1, 3, 2])
    """

    def __init__(self, values: Array) -> None:
        self.is_complex = bool(np.any(values.imag))
        self.values: Array = values.astype(complex) if self.is_complex else 1.0 * values.real
        self.center, self.scale = self.values.mean().item(), float(self.values.std())
        self.points: Array = (self.values - self.center) / self.scale

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def named(cls, modulation: Modulation) -> Alphabet:
        """PAM on the odd integers, OOK on 0 and 1, and PSK and QAM at unit power."""
        name = {"bpsk": "pam2", "qpsk": "qam4"}.get(modulation, modulation)
        if name == "ook":
            return cls(np.array([0.0, 1.0]))
        family, count = name[:3], int(name[3:])
        if family == "pam":
            return cls(_levels(count))
        if family == "psk":
            return cls(np.exp(2j * np.pi * np.arange(count) / count))
        square = _grid(*[_levels(math.isqrt(count))] * 2)
        return cls(square / square.std())

    @classmethod
    def found_in(cls, symbols: Array, modulation: Modulation | None = None) -> Alphabet:
        """The values that occur, or else the named alphabet that they belong to."""
        if modulation:
            return cls.named(modulation)._scaled_to(symbols, modulation)
        symbols = symbols.astype(np.result_type(symbols, float))
        tolerance = _TOLERANCE * float(symbols.std())
        (reals, columns), (imaginaries, rows) = (
            _distinct(part, tolerance) for part in (symbols.real, symbols.imag)
        )
        firsts = np.unique(columns * len(imaginaries) + rows, return_index=True)[1]
        if not 2 <= len(firsts) <= min(MOST_POINTS, len(symbols) // 2) or _is_smooth(
            symbols, symbols[firsts], tolerance
        ):
            raise DataError(
                f"its {len(symbols):,} numbers take {len(np.unique(symbols)):,} different values,"
                " so they are not symbols; give one number a symbol, from an alphabet of 2 to"
                f" {MOST_POINTS:,}"
            )
        found, full = cls(symbols[firsts]), len(reals) * len(imaginaries)
        # A short sequence may lack a few points of a large square constellation by chance.
        by_chance = full * math.exp(-len(symbols) / full) > 1e-4
        square = len(reals) == len(imaginaries) and _is_power_of_two(full) and full <= MOST_POINTS
        if square and by_chance and not found._is_circle:
            return cls(_grid(reals, imaginaries))
        return found

    def _scaled_to(self, symbols: Array, name: str) -> Alphabet:
        for values in self.values, self.points, self.points * 2 / self.spacing:
            if (scaled := Alphabet(values)).holds(symbols):
                return scaled
        raise DataError(f"it holds symbols that are not {name}, at unit power or on odd integers")

    @cached_property
    def spacing(self) -> float:
        """The least distance between two points."""
        return least_distance(self.points)

    @property
    def _is_circle(self) -> bool:
        return bool(np.ptp(np.abs(self.points)) < 10 * _TOLERANCE)

    @cached_property
    def labels(self) -> Array | None:
        """Each symbol's Gray code, for PAM, PSK and rectangular QAM. Others have none."""
        if not _is_power_of_two(len(self)):
            return None
        (reals, columns), (imaginaries, rows) = (
            _distinct(part, _TOLERANCE) for part in (self.points.real, self.points.imag)
        )
        if len(reals) * len(imaginaries) == len(self):
            return np.asarray(_gray(columns) * len(imaginaries) + _gray(rows))
        return _gray(np.angle(self.points).argsort().argsort()) if self._is_circle else None

    def nearest(self, values: Array) -> Array:
        """The index of the symbol nearest to each value."""
        pieces = np.split(values, range(_ROWS_AT_A_TIME, len(values), _ROWS_AT_A_TIME))
        indices = [np.abs(piece[:, np.newaxis] - self.values).argmin(axis=1) for piece in pieces]
        return np.concatenate(indices, dtype=np.int16, casting="unsafe")

    def holds(self, values: Array) -> bool:
        """Whether all the values are symbols of this alphabet."""
        gaps = np.abs(values - self.values[self.nearest(values)])
        return bool(gaps.max() <= 10 * _TOLERANCE * self.scale)


def _is_smooth(symbols: Array, found: Array, tolerance: float) -> bool:
    """Whether closely spaced values have run together into a few levels."""
    return bool(np.abs(symbols - found[Alphabet(found).nearest(symbols)]).max() > 3 * tolerance)
