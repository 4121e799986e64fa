"""Tells what a cell of text holds."""

import re
import unicodedata
from collections.abc import Iterable
from enum import Enum, auto

import numpy as np

from kafflow.tables.dates import is_time_of_day, spelling_of
from kafflow.tables.sql import quoted

_USUAL_MARKERS = (
    *("", "NA", "NAN", "N/A", "N.A.", "<NA>", "NAT", "NULL", "(NULL)", "\\N", "NONE", "NIL"),
    *("-", "--", "---", "----", "–", "—", "?", "."),
    *("MISSING", "NO DATA", "NODATA", "UNAVAILABLE", "UNDEFINED", "UNKNOWN"),
    # Spreadsheet errors, and NaN as Microsoft's C runtime prints it.
    *("#N/A", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
    *("1.#QNAN", "-1.#QNAN", "1.#IND", "-1.#IND"),
)
# Wider than what is read: a number with grouping or a unit must be refused, not taken for a word.
_NUMBER = re.compile(
    r"[-+−]?(?:[$€£]?[.,]?\d[\d.,'’ \xa0\u202f]*(?:e[-+]?\d+)?%?|inf|infinity)", re.I
)
_PLAIN_NUMBER = re.compile(r"[-+]?\d{1,7}(?:\.\d*)?")  # too short to be a packed date
_TIME_NAME = re.compile(
    r"(?:unix|epoch|elapsed|date)?[ _]?"
    r"(?:time[ _]?(?:stamp)?|date|epoch|elapsed|seconds|millis|ts|t)"
    r"(?:[ _]*[(\[/]?(?:[mµun]?s|sec|seconds|min|h|utc)[)\]]?)?"
)
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103


class Kind(Enum):
    """What a cell holds."""

    NOTHING = auto()
    NUMBER = auto()
    TIME = auto()
    WORD = auto()


def is_time_name(title: str) -> bool:
    """Whether a title plainly means time. A capital T alone is more often a temperature."""
    return title != "T" and bool(_TIME_NAME.fullmatch(title.lower()))


def normalize_name(name: str) -> str:
    """Return the form in which column names are compared, without a leading comment mark."""
    return unicodedata.normalize("NFC", name).strip().casefold().lstrip("# ") or name.strip()


def get_float32_forms(value: float) -> set[float]:
    """Return `value`, and what it becomes when stored as float32 and then widened or printed."""
    if not 0 < abs(value) < _FLOAT32_OVERFLOW:
        return {value}
    single = np.float32(value)
    widened = float(single)
    forms = {value, widened, *(float(f"{widened:.{digits}g}") for digits in (9, 15))}
    if abs(value) >= 1:
        forms.add(float(f"{widened:f}"))
    if widened == value or abs(value) > 2**53:
        forms.add(float(str(single)))
    return forms


class Markers:
    """The cells that mean no value: `words` in capitals, and `numbers` however they are spelt."""

    def __init__(self, missing: Iterable[float | str]) -> None:
        self.words = set(_USUAL_MARKERS)
        self.numbers: list[float] = []
        for marker in missing:
            self.words.add(str(marker).strip().upper())
            if re.fullmatch(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?", str(marker).strip(), re.I):
                self.numbers += get_float32_forms(float(str(marker).replace(",", ".")))

    def kind(self, cell: str) -> Kind:
        """What a cell holds, given without the spaces around it."""
        if cell.upper() in self.words:
            return Kind.NOTHING
        if _PLAIN_NUMBER.fullmatch(cell):
            return Kind.NUMBER
        if (spelling_of(cell) or is_time_of_day(cell)) and not cell.isdigit():
            return Kind.TIME
        return Kind.NUMBER if _NUMBER.fullmatch(cell) else Kind.WORD

    def found_in(self, cell: str) -> str:
        """SQL for whether a cell is one of the words."""
        words = ", ".join(map(quoted, sorted(self.words)))
        return f"({cell} IS NULL OR upper(trim({cell})) IN ({words}))"
