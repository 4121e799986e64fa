"""CRC-32 of parts of a file."""

import zlib
from pathlib import Path

_CHUNK_BYTES = 1 << 20


def compute_checksum(path: Path, start: int, end: int, checksum: int = 0) -> int:
    """Return `checksum` extended by the bytes of `path` from offset `start` to `end`."""
    with path.open("rb", buffering=0) as file:
        file.seek(start)
        while start < end and (chunk := file.read(min(end - start, _CHUNK_BYTES))):
            checksum = zlib.crc32(chunk, checksum)
            start += len(chunk)
    return checksum
