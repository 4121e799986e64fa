"""Atomic writes, and the file format of saved filters and graph state."""

from kafflow.storage.archive import (
    FORMAT_VERSION,
    DamagedError,
    load,
    opened,
    peek_header,
    reading,
    save,
)
from kafflow.storage.atomic import replacing, sync_to_disk

__all__ = [
    "FORMAT_VERSION",
    "DamagedError",
    "load",
    "opened",
    "peek_header",
    "reading",
    "replacing",
    "save",
    "sync_to_disk",
]
