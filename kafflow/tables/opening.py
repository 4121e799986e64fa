"""Opens a file or a pipe as the grid of its format."""

from kafflow.errors import DataError, EmptyError, UsageError
from kafflow.tables.containers import COMPRESSIONS, identify_container
from kafflow.tables.files import JSONFile, ParquetFile
from kafflow.tables.grid import ColumnNames, Grid
from kafflow.tables.lines import comes_as_lines
from kafflow.tables.pipes import open_pipe
from kafflow.tables.rows import starts_like_json
from kafflow.tables.settings import TableSettings, format_of
from kafflow.tables.staging import StagedFile
from kafflow.tables.text_files import TextFile

# Some loggers name tab-separated text .xls, so that suffix proves nothing.
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".ods")


def open_grid(settings: TableSettings, names: ColumnNames) -> Grid:
    """Return the cells of the table at `settings.path`."""
    if comes_as_lines(settings.path):
        return open_pipe(settings, names)
    file = StagedFile(settings.path)
    container = identify_container(file.path)
    if container in COMPRESSIONS:
        file.decompress(container)
        container = identify_container(file.path)
    if file.path.stat().st_size == 0:
        raise EmptyError("it is empty")
    if container == "xlsx":
        return _open_workbook(file, settings, names)
    table_format = settings.format or format_of(settings.path)
    has_workbook_suffix = settings.path.suffix.lower() in _WORKBOOK_SUFFIXES
    if table_format == "xlsx" or (has_workbook_suffix and not table_format):
        raise DataError("it is not a workbook; set `format` if it is text, or save it as CSV")
    if settings.sheet:
        raise UsageError(f"`sheet` is {settings.sheet!r}, but the file is not a workbook")
    if "parquet" in (container, table_format):
        return ParquetFile(file)
    file.normalize_text(settings.encoding)
    if not table_format:
        prefix = next(file.read_blocks(), b"")[:4096].decode("utf-8-sig", "replace")
        table_format = "jsonl" if starts_like_json(prefix) else "csv"
    if table_format == "jsonl":
        return JSONFile(file, settings.skip_rows or 0)
    return TextFile(file, settings, names)


def _open_workbook(file: StagedFile, settings: TableSettings, names: ColumnNames) -> Grid:
    from kafflow.tables.workbooks import convert_sheet

    with file.replace_content() as target:
        sheet = None if settings.sheet is None else str(settings.sheet)
        notes = convert_sheet(file.path, sheet, names.requested, target)
    file.normalize_text("utf-8")
    grid = TextFile(file, settings.model_copy(update={"delimiter": "\t"}), names)
    grid.notes[:0] = notes
    return grid
