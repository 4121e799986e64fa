"""Turns arrays into lines of CSV or JSON."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Protocol

import numpy as np
from pydantic_core import to_json

from kafflow.native import Array
from kafflow.tables.titles import Field

_FORMULA_STARTS = b"=+-@\t\r"
_STARTS_FORMULA = np.isin(np.arange(256), list(_FORMULA_STARTS))
_SIGNED_NUMBER = re.compile(rb"[-+](\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*|-+")
_JSON_NUMBER = re.compile(rb"-?(0|[1-9]\d{0,14})(\.\d+)?")


def _digits(arrays: Mapping[str, Array], fields: Sequence[Field]) -> bytes:
    """The numbers of some fields, row by row, with a comma after each.

    A JSON writer is the quickest way to the shortest digits that read back exactly.
    """
    real = (arrays[field.port].view(arrays[field.port].real.dtype) for field in fields)
    values = np.stack([rows[:, f.channel] for rows, f in zip(real, fields, strict=True)], 1).ravel()
    if not fields[0].is_brief:
        return to_json(values.tolist())[1:-1] + b","
    # Adding 0 turns -0 into 0.
    return (to_json((values + 0.0).tolist())[1:-1] + b",").replace(b".0,", b",")


def _fill(line: bytes, columns: Sequence[list[bytes]]) -> bytes:
    """The line once for each row, with the row's cells in place of its `%b`s."""
    cells = [b""] * (len(columns[0]) * len(columns))
    for place, column in enumerate(columns):
        cells[place :: len(columns)] = column
    return line * len(columns[0]) % tuple(cells)


class Encoder(Protocol):
    """Writes rows as text. What it writes does not depend on how they are grouped."""

    def header(self) -> bytes:
        """What goes before the first row."""

    def lines(self, arrays: Mapping[str, Array]) -> bytes:
        """A line for each row of the (rows, width) arrays."""


class CSVEncoder:
    """CSV. If `guarded`, an apostrophe keeps a spreadsheet from running text as a formula."""

    def __init__(self, fields: Sequence[Field], delimiter: bytes, guarded: bool = True) -> None:
        self._fields, self._delimiter, self._guarded = fields, delimiter, guarded
        # Some spreadsheets split at semicolons, which would let a formula start within a cell.
        self._special = {delimiter, b";", b'"', b"\n", b"\r"}
        # Neighbouring numbers are printed together, so that none becomes an object of its own.
        runs = groupby(fields, lambda field: field if field.is_text else field.is_brief)
        self._runs = [list(run) for _, run in runs]

    def header(self) -> bytes:
        """The row of titles."""
        titles = (self._cell(field.title.encode()) for field in self._fields)
        return self._delimiter.join(titles) + b"\n"

    def lines(self, arrays: Mapping[str, Array]) -> bytes:
        """A line for each row."""
        if len(self._runs) == 1 and not self._fields[0].is_text:
            return self._numbers(arrays, self._fields)
        columns = [
            self._texts(np.ascontiguousarray(arrays[run[0].port][:, run[0].channel]))
            if run[0].is_text
            else self._numbers(arrays, run).split(b"\n")[:-1]
            for run in self._runs
        ]
        return _fill(self._delimiter.join([b"%b"] * len(columns)) + b"\n", columns)

    def _numbers(self, arrays: Mapping[str, Array], run: Sequence[Field]) -> bytes:
        """Lines of a run of fields."""
        characters = np.frombuffer(bytearray(_digits(arrays, run)), np.uint8)
        ends = np.flatnonzero(characters == ord(",")).reshape(-1, len(run))
        characters[ends] = list(self._delimiter * (len(run) - 1) + b"\n")
        text = characters.tobytes()
        # Readers skip a row with no cell filled, so a NaN that starts a row is written out.
        before = self._delimiter if self._guarded and run[0] is self._fields[0] else b""
        return text.replace(before + b"NaN", before) if b"N" in text else text

    def _cell(self, text: bytes) -> bytes:
        starts_formula = self._guarded and text and text[0] in _FORMULA_STARTS
        if starts_formula and not _SIGNED_NUMBER.fullmatch(text):
            text = b"'" + text
        if any(mark in text for mark in self._special):
            return b'"' + text.replace(b'"', b'""') + b'"'
        return text

    def _texts(self, column: Array) -> list[bytes]:
        cells: list[bytes] = column.tolist()
        text, raw = column.tobytes(), column.view(np.uint8).reshape(len(column), -1)
        doubtful = _STARTS_FORMULA[raw[:, 0]]
        for mark in self._special:
            if mark in text:
                doubtful |= (raw == mark[0]).any(axis=1)
        for row in np.flatnonzero(doubtful).tolist():
            cells[row] = self._cell(cells[row])
        return cells


class JSONEncoder:
    """JSON Lines. A text cell that is a plain decimal number is written as that number."""

    def __init__(self, fields: Sequence[Field]) -> None:
        pairs = (to_json(field.title).replace(b"%", b"%%") + b":%b" for field in fields)
        self._fields, self._line = fields, b"{" + b",".join(pairs) + b"}\n"

    def header(self) -> bytes:
        """Nothing, as each line has the titles."""
        return b""

    def lines(self, arrays: Mapping[str, Array]) -> bytes:
        """An object for each row."""
        return _fill(self._line, [self._cells(arrays, field) for field in self._fields])

    @staticmethod
    def _cells(arrays: Mapping[str, Array], field: Field) -> list[bytes]:
        if not field.is_text:
            digits = _digits(arrays, [field]).replace(b"NaN", b"null")
            if b"I" in digits:
                digits = re.sub(rb"-?Infinity", rb'"\g<0>"', digits)
            return digits.split(b",")[:-1]
        return [
            cell if _JSON_NUMBER.fullmatch(cell) else to_json(cell.decode(errors="replace") or None)
            for cell in arrays[field.port][:, field.channel].tolist()
        ]
