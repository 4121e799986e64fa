"""A disk cache of machine code that cannot go stale.

Numba's cache looks only at a function's own file, so it misses a change in a callee. This one is
keyed on every source file of kafflow. It also keeps one file for each signature, where Numba keeps
an index that two processes can corrupt. A plugin's code is keyed on its `fingerprint` too.
"""

import hashlib
import importlib
import os
import pickle
import re
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

_KEEP_UNUSED_SECONDS = 14 * 24 * 3600
_DIRECTORY_NAME = re.compile(r"[0-9a-f]{20}")
# A function's machine code, or the temporary file of a process that was killed as it wrote one.
_ENTRY_NAME = re.compile(r"\w+\.[\w.<>]+-[0-9a-f]{20}|tmp\w{8}")


@cache
def directory() -> Path:
    """Where this exact version of the sources keeps its machine code."""
    versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    digest = hashlib.sha256(repr(versions).encode())
    # The blocks lie outside the package's folder in a checkout.
    for package in "kafflow", "kafflow.blocks":
        folder = Path(str(importlib.import_module(package).__file__)).parent
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.read_bytes())
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir()
    return Path(root, "kafflow", digest.hexdigest()[:20])


def usable() -> bool:
    """Whether machine code can be kept."""
    return os.access(directory(), os.W_OK)


@cache
def _make_directory() -> None:
    directory().mkdir(parents=True, exist_ok=True, mode=0o700)
    for other in directory().parent.iterdir():
        if other != directory():
            with suppress(OSError):
                _prune_if_unused(other)


def _prune_if_unused(path: Path) -> None:
    """Delete another version's cache. The root may also hold the user's own files."""
    if not _DIRECTORY_NAME.fullmatch(path.name) or path.is_symlink():
        return
    if time.time() - path.stat().st_mtime <= _KEEP_UNUSED_SECONDS:
        return
    entries = list(path.iterdir())
    if all(_ENTRY_NAME.fullmatch(entry.name) and entry.is_file() for entry in entries):
        for entry in entries:
            entry.unlink()
        path.rmdir()


class CodeCache(NullCache):  # type: ignore[misc]
    """The machine code of one function. Where the disk cannot be used, it holds nothing."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._function, self._options = function, options

    def _path(self, signature: Any, context: Any) -> Path | None:
        settings = (numba.config.BOUNDSCHECK, int(numba.config.OPT), self._options)
        key = repr((str(signature), context.codegen().magic_tuple(), settings))
        if not self._name.startswith("kafflow.") or "foreign." in str(signature):
            from kafflow.native.fingerprint import fingerprint, number_symbols_apart

            if (digest := fingerprint(self._function, signature)) is None:
                return None
            number_symbols_apart()
            key += digest
        return directory() / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:20]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled function, or None. This skips Numba's slow loading of its compiler."""
        if (path := self._path(signature, context)) is None:
            return None
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        checksum, payload = stored[:32], stored[32:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        return CompileResult._rebuild(context, *pickle.loads(payload))  # noqa: S301 - our own file

    def save_overload(self, signature: Any, result: Any) -> None:
        """Store the compiled function, atomically."""
        path = self._path(signature, result.target_context)
        if path is None or result.library.has_dynamic_globals:
            return
        payload = serialize.dumps(result._reduce())
        with suppress(OSError):
            _make_directory()
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
                file.write(hashlib.sha256(payload).digest() + payload)
            os.replace(file.name, path)
