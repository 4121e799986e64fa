"""Identifies binary file formats by their signatures, and decompresses files."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO

from kafflow.errors import DataError

SIGNATURE_BYTES = 10

_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh\d1AY&SY",
    "lzma": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "zip": rb"PK\x03\x04",
    "xls": rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "parquet": rb"PAR1\x15",
}
COMPRESSIONS = ("gzip", "bz2", "lzma", "zstd", "zip")
_ERROR_CLASSES = {"lzma": "LZMAError", "zstd": "ZstdError"}
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def match_signature(prefix: bytes) -> str | None:
    """Return the name of the binary format of a file that starts with `prefix`."""
    return next((name for name, magic in _SIGNATURES.items() if re.match(magic, prefix)), None)


def identify_container(path: Path) -> str | None:
    """Return "xlsx" for any workbook, "parquet", one of `COMPRESSIONS`, or None for text."""
    with path.open("rb") as file:
        container = match_signature(file.read(SIGNATURE_BYTES))
    if container == "zip":
        with _report_damage(), zipfile.ZipFile(path) as archive:
            if not _WORKBOOK_MEMBERS.isdisjoint(archive.namelist()):
                if member := archive.testzip():
                    raise DataError(f"it is damaged: the checksum of {member} does not match")
                return "xlsx"
    return "xlsx" if container == "xls" else container


def decompress_file(path: Path, compression: str, target: Path) -> None:
    """Write the content of `path` to `target`, and verify its checksum."""
    with _open_compressed(path, compression) as source, target.open("wb") as output:
        shutil.copyfileobj(source, output)


@contextmanager
def _open_compressed(path: Path, compression: str) -> Iterator[IO[bytes]]:
    if compression != "zip":
        # Python can be built without any of these modules.
        try:
            module = import_module(f"compression.{compression}")
        except ImportError:
            raise DataError(f"this Python has no {compression} module; decompress it") from None
        error_class = getattr(module, _ERROR_CLASSES.get(compression, ""), EOFError)
        with _report_damage(error_class), module.open(path) as file:
            yield file
        return
    with _report_damage(), zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$", name)]
        if len(names) != 1:
            raise DataError(
                f"expected one file in the ZIP archive, got {len(names)}:"
                f" {', '.join(names)[:200]}; extract the table"
            )
        with archive.open(names[0]) as file:
            yield file


@contextmanager
def _report_damage(error_class: type[Exception] = EOFError) -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError, zlib.error, zipfile.BadZipFile, error_class) as error:
        raise DataError(f"it cannot be unpacked: {error}") from None
