"""The state of the blocks that write tables."""

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from kafflow.blocks.parts.destination import Destination
from kafflow.blocks.parts.line_destination import LineDestination
from kafflow.errors import UsageError
from kafflow.graph.block import Ports, Report, Role, Sink
from kafflow.graph.edges.outputs import PARTIAL_MARKER, get_scope
from kafflow.graph.planning.files import is_pipe
from kafflow.native import Array
from kafflow.storage.paths import find_unused_sibling
from kafflow.tables.encoders import CSVEncoder, Encoder, JSONEncoder
from kafflow.tables.settings import Format
from kafflow.tables.spool import Spool
from kafflow.tables.titles import Field


def _encoder(path: Path, kind: Format, fields: Sequence[Field]) -> Encoder:
    if kind == "jsonl":
        return JSONEncoder(fields)
    tabs = kind == "csv" and path.suffix.lower() == ".tsv"
    return CSVEncoder(fields, b"\t" if tabs else b",", guarded=kind == "csv")


class TableWriter(Sink):
    """Writes rows as they come, where it can.

    Rows that must be turned round, and those of a Parquet file, wait in temporary files until the
    end. Such an output cannot be added to afterwards.
    """

    def __init__(self, path: Path, kind: Format, fields: Sequence[Field], ports: Ports) -> None:
        self._path, self._fields, self._encoder = path, fields, _encoder(path, kind, fields)
        self._is_parquet = kind == "parquet"
        self._backwards = any(stream.newest_first for stream in ports.inputs.values())
        self._rows = 0
        self._was_opened = False
        if self._is_parquet or self._backwards:
            why = "its rows run newest first" if self._backwards else "it is Parquet"
            self.unresumable = f"{path} cannot be added to, as {why}"

    def open(self, resume_at: int) -> None:
        """Begin afresh, or at a byte of the file."""
        if resume_at and self.unresumable:
            raise UsageError(f"{self.unresumable}; run again from the start")
        # A pipe's reader gets the header once from each graph, even from one that was restored.
        has_header = self._was_opened if is_pipe(self._path, Role.WRITES) else resume_at > 0
        self._was_opened = True
        self._spool = Spool() if self._backwards else None
        if self._is_parquet:
            self._destination = Destination(self._path, resume=False)
            self._open_parquet_rows()
        else:
            self._destination = self._lines = LineDestination(self._path, resume_at > 0)
            self._lines.start(self._encoder.header(), resume_at if has_header else None)

    def _open_parquet_rows(self) -> None:
        """Gather the rows as CSV: beside the output, if a kill would otherwise lose them."""
        self._directory = tempfile.TemporaryDirectory(prefix="kafflow-")
        rows_path = Path(self._directory.name, "rows.csv")
        can_write_beside = os.access(self._path.parent, os.W_OK)
        if can_write_beside and not (
            get_scope().is_reproducible or is_pipe(self._path, Role.WRITES)
        ):
            rows_path = find_unused_sibling(self._path.with_suffix(".csv"), PARTIAL_MARKER)
        self._lines = LineDestination(rows_path.absolute(), resume=False)
        self._lines.start(self._encoder.header(), None)

    def write(self, arrays: Mapping[str, Array]) -> int:
        """Take more rows."""
        self._rows += len(next(iter(arrays.values())))
        if self._spool is None:
            return self._lines.append(self._encoder.lines(arrays))
        self._spool.add(arrays)
        return self._rows

    def flush(self) -> int | None:
        """Return the offset reached, which another program's change to the file may have moved."""
        return None if self._spool else self._lines.append(b"")

    def close(self, failed: bool) -> None:
        """Write what has waited, and finish the file."""
        finished = False
        try:
            for arrays in self._spool.backwards() if self._spool else ():
                self._lines.append(self._encoder.lines(arrays))
            if self._is_parquet:
                self._convert_to_parquet()
            finished = True
        finally:
            self._destination.close(failed or not finished)
        if self._is_parquet:
            self._lines.path.unlink(missing_ok=True)

    def _convert_to_parquet(self) -> None:
        from kafflow.tables.parquet import write_parquet

        with self._directory as directory:
            self._lines.close(failed=False)
            table_path = Path(directory, "table")
            write_parquet(self._lines.path, self._fields, table_path)
            with table_path.open("rb") as table:
                shutil.copyfileobj(table, self._destination.file)

    def report(self) -> Report:
        """The file, and its rows."""
        return Report({"wrote": str(self._path), "rows": self._rows})
