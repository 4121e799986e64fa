"""Reduces a compiler failure in the user's code to the file, the line and the cause."""

import linecache
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from numba.core import errors

from kafflow import plugins
from kafflow.errors import CompilationError

_TERMINAL_ESCAPE = re.compile(r"\x1b\[[0-9;]*m")
_STRUCT_TYPE = re.compile(r"(?:foreign\.)?(\w+)\.[0-9a-f]{12}")
_MAX_CAUSE_LENGTH = 200


class Failure(NamedTuple):
    """One function that failed to compile. Each of its callers then fails too."""

    function: Callable[..., Any]
    signature: Any
    error: Exception


def explain_failures(failures: Sequence[Failure]) -> CompilationError | None:
    """Describe the innermost failure in the user's code. Returns None if there is none."""
    for function, _, error in failures:
        if not str(function.__module__).startswith("kafflow."):
            return _build_error(function, _find_line(function, error), _summarize(error), error)
    for _, signature, error in failures:
        if method := _find_plain_method(signature, error):
            cause = "compiled code calls it, so it needs the decorator @inlined or @compiled"
            return _build_error(method, method.__code__.co_firstlineno, cause, error)
    return None


def _build_error(
    function: Callable[..., Any], line: int, cause: str, error: Exception
) -> CompilationError:
    path = function.__code__.co_filename
    provider = plugins.get_loaded_provider(function.__module__)
    message = (
        (f"the package {provider} failed: " if provider else "")
        + f"{function.__qualname__} cannot be compiled: {cause}\n"
        + f'  File "{path}", line {line}\n    {linecache.getline(path, line).strip()}'
    )
    explained = CompilationError(message.rstrip())
    explained.details = str(error)
    return explained


def _find_line(function: Callable[..., Any], error: Exception) -> int:
    code = function.__code__
    location = getattr(error, "loc", None)
    if location is not None and location.filename == code.co_filename:
        return int(location.line)
    # The error arose in a callee, and the call site is only in the message.
    lines = re.findall(rf"{re.escape(code.co_filename)} \((\d+)\)", str(error))
    lines = lines or re.findall(r'", line (\d+)', str(error))
    own_lines = {line for _, _, line in code.co_lines()}
    return next((int(line) for line in lines if int(line) in own_lines), code.co_firstlineno)


def _summarize(error: Exception) -> str:
    text = _TERMINAL_ESCAPE.sub("", str(error))
    # Numba has no distinct exception type for a missing allocator.
    if "NRT required" in text or "requires NRT" in text or "passed into the function" in text:
        return "compiled code cannot create or return an array, list or string; allocate beforehand"
    lines = [line.strip(" >") for line in text.splitlines() if line.strip()]
    lines = [line for line in lines if not line.startswith("Failed in ")] or [type(error).__name__]
    cause = lines[0]
    if cause.startswith("No implementation of function") and len(lines) > 1:
        cause = f"compiled code does not support {lines[1]}"
    return _STRUCT_TYPE.sub(r"\1", cause)[:_MAX_CAUSE_LENGTH]


def _find_plain_method(signature: Any, error: Exception) -> Callable[..., Any] | None:
    """Return the undecorated method of a user's struct that compiled code tried to call."""
    match = re.search(r"Unknown attribute '(\w+)' of type (foreign\.[\w.]+)", str(error))
    if match is None or not isinstance(error, errors.TypingError):
        return None
    types = list(signature)
    for each in types:
        if str(each) == match[2]:
            method = getattr(each.owner, match[1], None)
            is_users = not str(getattr(method, "__module__", "kafflow.")).startswith("kafflow.")
            return method if is_users and hasattr(method, "__code__") else None
        types += [*getattr(each, "fields", {}).values(), *filter(None, [getattr(each, "dtype", 0)])]
    return None
