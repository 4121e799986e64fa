"""Aligns a header that has fewer names than the rows have cells."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from kafflow.errors import DataError
from kafflow.tables.cells import Kind, is_time_name, normalize_name
from kafflow.tables.column_kinds import ColumnKinds, filled_width
from kafflow.tables.heading import Heading

# R quotes its row names and no numbers.
_ROW_NAME = re.compile(r'"1"[,; \t]+(?!")')


def align_header(
    heading: Heading, numeric_names: Collection[str], first_line: str, delimiter: str
) -> None:
    """Add empty names before or after the titles, where only one of the two fits the data.

    `numeric_names` are columns that are read as numbers; `first_line` is the first line of data.
    """
    kinds = heading.column_kinds
    titles = heading.titles
    extra_count = kinds.width - len(titles)
    wide_count = sum(filled_width(row) == kinds.width for row in kinds.sample)
    if not titles or extra_count <= 0 or wide_count < max(len(kinds.sample) - 1, 1):
        return
    offsets = [0, extra_count]
    if extra_count == 1 and _ROW_NAME.match(first_line):
        offsets = [1]
    elif delimiter == "," and _may_have_decimal_commas(kinds):
        offsets = []
    offsets = [each for each in offsets if _fits_data(titles, each, kinds, numeric_names)]
    if len(offsets) != 1:
        raise DataError(
            f"its rows have more than {len(titles)} cells ({kinds.width}), but the header"
            f" {delimiter.join(titles)[:60]!r} has {len(titles)} names, and it is not clear which"
            " columns they belong to; add the missing names, or skip the header with `skip_rows`"
            " and give columns by position"
        )
    heading.titles = [""] * offsets[0] + titles + [""] * (extra_count - offsets[0])
    side = "first" if offsets[0] else "last"
    heading.notes.append(f"the header has no names for the {side} {extra_count} of its columns")


def _may_have_decimal_commas(kinds: ColumnKinds) -> bool:
    """`21,5` in a comma-separated row is an integer and then an unsigned integer."""
    columns = list(zip(*kinds.sample, strict=True))[: kinds.width]
    if any(re.fullmatch(r"-?\d*\.\d+", cell) for column in columns for cell in column):
        return False
    is_integer = [all(cell.lstrip("-").isdigit() for cell in each if cell) for each in columns]
    return any(left and right for left, right in pairwise(is_integer))


def _fits_data(
    titles: Sequence[str], offset: int, kinds: ColumnKinds, numeric_names: Collection[str]
) -> bool:
    requested = set(map(normalize_name, numeric_names))
    has_dates = Kind.TIME in kinds.value_columns.values()
    for index, title in enumerate(titles, offset):
        kind = kinds.value_columns.get(index)
        if is_time_name(title):
            if kind is not Kind.TIME and (has_dates or not _is_monotonic(kinds, index)):
                return False
        elif normalize_name(title) in requested and kind is not Kind.NUMBER:
            return False
    return True


def _is_monotonic(kinds: ColumnKinds, index: int) -> bool:
    try:
        values = [float(row[index].replace(",", ".")) for row in kinds.sample if row[index]]
    except ValueError:
        return False
    is_constant = len(values) > 1 and len(set(values)) == 1
    return not is_constant and values in (sorted(values), sorted(values, reverse=True))
