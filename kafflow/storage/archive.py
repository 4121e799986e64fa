"""The file format of saved filters and graphs: arrays and a JSON header in a NumPy archive."""

import json
import lzma
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kafflow.errors import DataError
from kafflow.storage.atomic import replacing

FORMAT_VERSION = 2
MOST_BYTES = 8 << 30
_UNREADABLE = (
    ValueError,
    KeyError,
    IndexError,
    TypeError,
    AttributeError,
    ArithmeticError,
    EOFError,
    MemoryError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    struct.error,
)


class DamagedError(DataError):
    """A saved file is cut off or corrupt."""


def save(
    path: str | os.PathLike[str],
    kind: str,
    header: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
    compressed: bool = True,
) -> None:
    """Write the file whole, or leave what was there."""
    text = json.dumps({"format": f"kafflow {kind}", "version": FORMAT_VERSION, **header})
    with replacing(path) as file:
        write = np.savez_compressed if compressed else np.savez
        write(file, allow_pickle=False, header=np.array(text), **arrays)


@contextmanager
def reading(
    path: str | os.PathLike[str], kind: str, fault: type[DataError] = DataError
) -> Iterator[None]:
    """Make a DataError, naming the file, of whatever does not fit as its content is used."""
    try:
        yield
    except _UNREADABLE as error:
        raise fault(f"{path} cannot be loaded as a kafflow {kind}: {error}") from None


def load(path: str | os.PathLike[str], kind: str) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """A saved file's header and arrays, all of which have passed their checksums."""
    with Path(path).open("rb") as file, reading(path, kind, DamagedError):
        try:
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
            members = archive.zip.infolist() if archive.zip else []
            if sum(member.file_size for member in members) > MOST_BYTES:
                raise DataError(f"it unpacks to more than {MOST_BYTES >> 30} GiB")
            header, arrays = json.loads(str(archive["header"])), dict(archive)
        except (OSError, SyntaxError, TokenError) as error:
            raise DataError(str(error)) from None
    with reading(path, kind):
        if header["format"] != f"kafflow {kind}":
            raise DataError(f"it holds a {header['format']}")
        if header["version"] > FORMAT_VERSION:
            raise DataError(f"it has format version {header['version']}; upgrade kafflow")
    return header, arrays


def peek_header(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return a saved file's header without reading its arrays; or {}, and `load` tells why."""
    try:
        with Path(path).open("rb") as file:
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
            if archive.zip and archive.zip.getinfo("header.npy").file_size <= MOST_BYTES:
                return dict(json.loads(str(archive["header"])))
    except (OSError, SyntaxError, TokenError, *_UNREADABLE):
        pass
    return {}


@contextmanager
def opened(
    path: str | os.PathLike[str], kind: str
) -> Iterator[tuple[dict[str, Any], Mapping[str, NDArray[Any]]]]:
    """A saved file's header and arrays. Whatever does not fit, in the body too, is a DataError."""
    content = load(path, kind)
    with reading(path, kind):
        yield content
