"""Reads messages, such as lines from a serial port, as the rows of a table.

They are split as a pipe's lines are, and go through the same SQL. But each stands alone, so one
that cannot be read is refused, and the others go on.
"""

import json
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kafflow.errors import DataError, UsageError, suggestion
from kafflow.graph.block import Stream
from kafflow.native import Array
from kafflow.tables import sql
from kafflow.tables.cells import Markers
from kafflow.tables.columns import Columns
from kafflow.tables.dates import spelling_of
from kafflow.tables.grid import Grid
from kafflow.tables.heading import Row
from kafflow.tables.numbers import Numbers
from kafflow.tables.numeric_times import build_unix_seconds_sql
from kafflow.tables.rows import json_cell, split_text
from kafflow.tables.settings import OWN_OUTPUTS, MessageSettings, check_outputs
from kafflow.tables.table import NUMBER, PIPE_CELL_BYTES
from kafflow.tables.timing import Times

RECEIVED = "received"
MOST_MESSAGE_BYTES = 1 << 16
_TEXT = np.dtype(f"S{PIPE_CELL_BYTES}")


class Message(NamedTuple):
    """What was sent, and in its `envelope` the fields that are known from the way it came."""

    payload: bytes
    envelope: Mapping[str, str]


class Rejection(NamedTuple):
    """Why a message gives no row. Of several rows in one message, it holds only that one."""

    reason: str
    message: Message


type RowCheck = Callable[[Mapping[str, Array], int], str | None]


class Layout:
    """The fields that a block takes, and its streams. `envelope` adds to `received`."""

    def __init__(self, settings: MessageSettings, *envelope: str) -> None:
        check_outputs(settings.columns)
        self.settings, envelope = settings, (RECEIVED, *envelope)
        self.carried = _unique(settings.time or RECEIVED, settings.key)
        self.numbers = _unique(*(name for names in settings.columns.values() for name in names))
        self.titles = _unique(*self.carried, *self.numbers)
        self.cells = settings.fields or [name for name in self.titles if name not in envelope]
        if len(settings.delimiter) > 1:
            raise UsageError("`delimiter` must be one character")
        for name in self.titles:
            if name not in (known := [*self.cells, *envelope]):
                raise UsageError(f"`fields` has no {name!r}{suggestion(name, known)}")

    def streams(self) -> dict[str, Stream]:
        """The outputs, which are those of a table."""
        settings, columns = self.settings, self.settings.columns.items()
        time, key = tuple(_unique(settings.time)), tuple(_unique(settings.key))
        own = (
            Stream(NUMBER, names=time, dated=bool(time) and settings.dated),
            Stream(_TEXT, names=key),
            Stream(_TEXT, len(self.carried), names=tuple(self.carried)),
        )
        streams = {port: Stream(NUMBER, len(names), names=tuple(names)) for port, names in columns}
        return streams | dict(zip(OWN_OUTPUTS, own, strict=True))


def _unique(*names: str | None) -> list[str]:
    return list(dict.fromkeys(filter(None, names)))


def _member(record: Any, name: str) -> Any:
    """An object's value for a name in any letter case, or for a path of names and indices."""
    if isinstance(record, list):
        record = {str(index): item for index, item in enumerate(record)}
    if not isinstance(record, dict):
        return ...
    if name in record:
        return record[name]
    folded = {key.casefold(): value for key, value in record.items()}
    outer, dot, inner = name.casefold().partition(".")
    return folded.get(name.casefold(), _member(folded.get(outer), inner) if dot else ...)


def _parse_json(data: bytes) -> dict[str, Any] | list[Any] | None:
    """The object or array that `data` holds, or None."""
    if not data.removeprefix(BOM_UTF8).lstrip().startswith((b"{", b"[")):
        return None
    try:
        return json.loads(data.decode("utf-8-sig"))  # type: ignore[no-any-return]
    except ValueError, RecursionError:
        return None


class MessageReader:
    """Turns messages into arrays. `refuse` is called for each row that is left out."""

    def __init__(self, layout: Layout, refuse: Callable[[Rejection], None]) -> None:
        self._layout, self._settings, self._refuse = layout, layout.settings, refuse
        self._grid, self._markers = Grid(), Markers(layout.settings.missing)
        self._grid.titles, self._grid.live = layout.titles, True
        # Its `decimal` has a default, and so cannot settle what 1,234 means.
        self._grid.number_settings, self._grid.may_group_digits = "`decimal`", False
        self._columns, self._place = Columns(self._grid, self._markers), layout.titles.index

    def read(self, messages: Sequence[Message], check: RowCheck | None = None) -> dict[str, Array]:
        """Each output's rows, or nothing if there are none.

        `check` takes the arrays and a row's index, and returns a reason to reject that row or None.
        """
        rows: list[tuple[Row, Message]] = []
        for message in messages:
            for part, document in self._split_message(message):
                try:
                    if row := self._parse_row(part, document):
                        rows.append((row, part))
                except (ValueError, RecursionError) as error:
                    self._refuse(Rejection(str(error), part))
        pieces = list(self._convert_rows(rows, check)) if rows else []
        return {
            port: np.concatenate([piece[port] for piece in pieces])
            for port in (pieces[0] if pieces else ())
        }

    def _split_message(self, message: Message) -> Iterator[tuple[Message, Any]]:
        """Each row's part of a message, and its JSON object or array if it is one."""
        payload, envelope = message
        if len(payload) > MOST_MESSAGE_BYTES:
            self._refuse(Rejection(f"it has more than {MOST_MESSAGE_BYTES >> 10} KiB", message))
            return
        lines = [line for line in payload.splitlines() if line.strip()]
        if len(lines) > 1 and (
            lines[0].strip() in (b"{", b"[") or _parse_json(payload) is not None
        ):
            lines = [payload]
        for line in lines:
            document = _parse_json(line)
            if not (isinstance(document, list) and self._holds_several_rows(document)):
                yield message if line == payload else Message(line, envelope), document
                continue
            for item in document:
                try:
                    part = Message(json.dumps(item).encode(), envelope)
                except RecursionError:
                    self._refuse(Rejection("its JSON is nested too deeply", message))
                else:
                    yield part, item if isinstance(item, dict | list) else [item]

    def _holds_several_rows(self, array: list[Any]) -> bool:
        """An array of scalars is the cells of one row, unless a row has only one cell."""
        is_nested = any(isinstance(item, dict | list) for item in array)
        return is_nested or not array or len(self._layout.cells) == 1

    def _parse_row(self, part: Message, document: Any) -> Row | None:
        text, layout = part.payload.decode("utf-8-sig"), self._layout
        cells: dict[str, str] | None
        if isinstance(document, dict):
            cells = self._select_fields(document, text)
        elif isinstance(document, list):
            cells = self._name_cells([json_cell(item) for item in document], text)
        elif text.lstrip().startswith("{") or "\n" in text:
            raise DataError(f"the row {text.strip()[:60]} is not a JSON object or array")
        else:
            (row,), _ = split_text([text], self._settings.delimiter, True)
            cells = self._name_cells(row, text)
        if cells is None:
            return None
        row = [cells.get(name, part.envelope.get(name, "")).strip() for name in layout.titles]
        for name, cell in zip(layout.titles, row, strict=True):
            if len(cell.encode()) > PIPE_CELL_BYTES:
                raise DataError(f"its field {name!r} has more than {PIPE_CELL_BYTES} bytes")
        return row

    def _select_fields(self, record: dict[str, Any], text: str) -> dict[str, str]:
        layout = self._layout
        found = {name: _member(record, name) for name in layout.cells}
        cells = {name: json_cell(value) for name, value in found.items() if value is not ...}
        if cells.keys().isdisjoint(layout.numbers):
            raise DataError(f"{text.strip()[:60]} has no field {' or '.join(layout.numbers)}")
        return cells

    def _name_cells(self, row: Sequence[str], text: str) -> dict[str, str] | None:
        """None stands for a header, which a device may print each time that it starts."""
        names = self._layout.cells
        # A line that has lost its start would otherwise put its cells under the wrong names.
        if len(row) != len(names):
            raise DataError(
                f"the row {text.strip()[:60]} has {len(row)} cells, not {len(names)};"
                " if it is sound, set `fields` or `delimiter`"
            )
        is_header = [cell.strip().casefold() for cell in row] == list(map(str.casefold, names))
        return None if is_header else dict(zip(names, row, strict=True))

    def _convert_rows(
        self, rows: Sequence[tuple[Row, Message]], check: RowCheck | None
    ) -> Iterator[dict[str, Array]]:
        """One bad cell fails a whole query, so the rows are bisected until it is isolated."""
        try:
            with sql.explained(None):
                arrays = self._arrays([row for row, _ in rows])
        except (ValueError, OverflowError) as error:
            if len(rows) == 1:
                self._refuse(Rejection(str(error), rows[0][1]))
                return
            for half in rows[: len(rows) // 2], rows[len(rows) // 2 :]:
                yield from self._convert_rows(half, check)
            return
        reasons = [check(arrays, index) for index in range(len(rows))] if check else []
        for reason, (_, part) in zip(reasons, rows, strict=False):
            if reason:
                self._refuse(Rejection(reason, part))
        if not any(reasons):
            yield arrays
        elif not all(reasons):
            is_accepted = [not reason for reason in reasons]
            yield {port: array[is_accepted] for port, array in arrays.items()}

    def _arrays(self, rows: Sequence[Row]) -> dict[str, Array]:
        grid, settings, names = self._grid, self._settings, self._layout.numbers
        grid.sample, grid.rows = rows[:1], grid.relation("latest", rows)
        numbers = Numbers(grid, self._columns, self._markers, (), settings.decimal)
        expressions = [self._time(numbers), *(numbers.expression(self._place(n)) for n in names)]
        pieces = sql.pieces(grid.connection, [(each, NUMBER) for each in expressions], grid.rows)
        table = np.concatenate([np.stack(piece, axis=1) for piece in pieces])
        time, values = table[:, :1], table[:, 1:]
        values[np.isin(values, self._markers.numbers)] = np.nan
        carried = np.array([[cell.encode() for cell in row] for row in rows], _TEXT)
        key = (
            carried[:, [self._place(settings.key)]]
            if settings.key
            else np.zeros((len(rows), 1), _TEXT)
        )
        own = time, key, carried[:, : len(self._layout.carried)]
        columns = settings.columns.items()
        arrays = {port: values[:, list(map(names.index, each))] for port, each in columns}
        return arrays | dict(zip(OWN_OUTPUTS, own, strict=True))

    def _time(self, numbers: Numbers) -> sql.Expression:
        """SQL for times that are spelt like the first row's. Senders differ, so offsets go."""
        if not self._settings.time:
            return sql.NAN
        settings, position = self._settings, self._place(self._settings.time)
        cell = self._grid.sample[0][position]
        spelling = None if settings.time_format else spelling_of(cell)
        # Left to each message, such dates would be read for 19 days a month, and then refused.
        if (
            spelling
            and len(orders := spelling.readings()) > 1
            and settings.date_order not in orders
        ):
            raise DataError(f"the date {cell} needs `date_order`: {' or '.join(orders)}")
        reading = Times(self._grid, self._columns, self._markers, [position]).reading(settings)
        if reading is None:
            value = numbers.expression(position)
            return build_unix_seconds_sql(f"({value})") if settings.dated else value
        if reading.wraps:
            raise DataError(f"the time {cell} has no date; set `time` to {RECEIVED}")
        return f"{reading.expression} - ({reading.offset_s})"
