"""What the machine code of a plugin's function depends on, beyond kafflow's own sources.

Numba builds the values of global names into the code, and those may come from anywhere: another
package, a file or the environment. So the key holds the values themselves, and the bytecode of all
that can be called. Code that reaches anything else is not cached.
"""

import hashlib
import itertools
import secrets
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from numbers import Number
from types import CodeType, ModuleType
from typing import Any

import numpy as np
from numba.core import types
from numba.core.bytecode import FunctionIdentity

from kafflow import catalog, plugins

# Their versions are in the key already.
_COVERED = ("kafflow", "numba", "numpy", "builtins", "math", "cmath", "operator", "_operator")


class _OpaqueError(Exception):
    pass


def fingerprint(function: Callable[..., Any], arguments: Iterable[Any]) -> str | None:
    """A digest of all that is foreign in a function for some types, or None if none can be had."""
    owners = {owner: None for argument in arguments for owner in _owners(argument)}
    foreign: list[Any] = [each for each in (function, *owners) if not _is_covered(each.__module__)]
    if not all(map(_is_importable_plugin, foreign)):
        return None
    walk = _Walk()
    try:
        parts = [
            walk.function(each) if each is function else walk.methods(each) for each in foreign
        ]
        parts += [_sources(each.__module__) for each in foreign]
    except _OpaqueError, OSError:
        return None
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@cache
def number_symbols_apart() -> None:
    """Have this process's symbols differ from those of any code that another has stored.

    Numba tells two functions of one name apart by a count, which starts afresh in each process.
    After a module is edited and reloaded, the stored code could then answer for the new.
    """
    FunctionIdentity._unique_ids = itertools.count(secrets.randbits(48))


def _is_covered(module: str | None) -> bool:
    return str(module).partition(".")[0] in _COVERED


def _is_importable_plugin(value: Any) -> bool:
    """The stored code names classes and modules, which another process must find again."""
    named = "<locals>" not in value.__qualname__ and value.__module__ in sys.modules
    return named and plugins.is_offered(value.__module__, catalog.FAMILIES)


@cache
def _sources(module: str) -> list[str]:
    return [hashlib.sha256(path.read_bytes()).hexdigest() for path in plugins.sources(module)]


def _owners(kind: Any) -> Iterator[Any]:
    """The classes of the structs within a Numba type, and their bases."""
    if isinstance(kind, types.Array):
        yield from _owners(kind.dtype)
    elif isinstance(kind, types.BaseTuple):
        for item in kind:
            yield from _owners(item)
    elif hasattr(kind, "owner"):
        yield from kind.owner.__mro__
        for field in kind.fields.values():
            yield from _owners(field)


def _is_compiled(value: Any) -> bool:
    return type(value).__module__ == "kafflow.native.compiler"


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
        elif isinstance(constant, str):
            yield constant


class _Walk:
    """Turns functions, and all that they refer to, into plain data."""

    def __init__(self) -> None:
        self._met: dict[Any, int] = {}

    def methods(self, owner: type) -> Any:
        return [
            (name, self._value(each)) for name, each in vars(owner).items() if _is_compiled(each)
        ]

    def function(self, function: Any) -> Any:
        if function in self._met:
            return self._met[function]
        self._met[function] = len(self._met)
        code, cells = function.__code__, function.__closure__ or ()
        names = tuple(dict.fromkeys(_names(code)))
        held = code, function.__defaults__, tuple(cell.cell_contents for cell in cells)
        return self._value(held, names), self._entries(function.__globals__, names)

    def _entries(self, space: dict[str, Any], names: tuple[str, ...]) -> Any:
        return [(name, self._value(space[name], names)) for name in names if name in space]

    def _value(self, value: Any, names: tuple[str, ...] = ()) -> Any:
        if value is None or value is ... or isinstance(value, Number | str | bytes | np.dtype):
            return type(value).__name__, repr(value)
        if isinstance(value, np.ndarray | np.generic):
            return repr(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, tuple):
            return getattr(value, "_fields", ()), [self._value(item, names) for item in value]
        if isinstance(value, CodeType):
            variables = value.co_argcount, value.co_varnames, value.co_freevars, value.co_names
            return value.co_code, variables, self._value(value.co_consts)
        if isinstance(value, ModuleType):
            return self._module(value, names)
        source = value.__wrapped__ if _is_compiled(value) else value
        module, name = getattr(source, "__module__", None), getattr(source, "__name__", "")
        if _is_covered(module) and getattr(sys.modules.get(str(module)), name, None) is value:
            return module, name
        if _is_compiled(value):
            return self.function(source)
        raise _OpaqueError

    def _module(self, module: ModuleType, names: tuple[str, ...]) -> Any:
        if _is_covered(module.__name__) or (module, names) in self._met:
            return module.__name__
        if "__getattr__" in vars(module):
            raise _OpaqueError
        self._met[module, names] = len(self._met)
        return self._entries(vars(module), names)
