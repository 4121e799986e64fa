"""Finds kernels, filters and blocks by their files.

`type: delay_embedding` is the class `DelayEmbedding` in `delay_embedding.py` of its family's
package. So adding a part means adding one file, and only the parts in use are imported. A name
that has no file may be a plugin's.
"""

import importlib
import pkgutil
import reprlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from kafflow import plugins
from kafflow.errors import UsageError, suggestion

FAMILIES = (
    "kafflow.blocks",
    "kafflow.filters",
    "kafflow.kernels",
    "kafflow.filters.losses",
    "kafflow.filters.admission",
)


def names(package: str) -> list[str]:
    """kafflow's own type names in a family. Sub-packages hold shared code, and are left out."""
    return [each.name for each in _modules(package) if not each.ispkg and each.name != "base"]


@cache
def _modules(package: str) -> tuple[pkgutil.ModuleInfo, ...]:
    return tuple(pkgutil.iter_modules(importlib.import_module(package).__path__))


def all_names(package: str) -> list[str]:
    """Those, and then the plugins'."""
    return list(dict.fromkeys([*names(package), *plugins.offered(package)]))


def _letters(name: str) -> str:
    return name.replace("_", "").lower()


def find(package: str, type_name: str) -> Any:
    """The class with this type name, or None."""
    with suppress(UsageError):
        return require(package, type_name)
    return None


def require(package: str, type_name: Any) -> Any:
    """The class with this type name, or a UsageError that says why there is none."""
    if type_name not in names(package):
        if type_name in (known := all_names(package)):
            return plugins.load(package, type_name)
        raise UsageError(f"{reprlib.repr(type_name)} is unknown{suggestion(type_name, known)}")
    module = importlib.import_module(f"{package}.{type_name}")
    return next(
        value
        for name, value in vars(module).items()
        if _letters(name) == _letters(type_name) and isinstance(value, type)
    )


def faults() -> Iterator[str]:
    """Why each plugin that cannot be used cannot."""
    for package in FAMILIES:
        for name, points in plugins.offered(package).items():
            try:
                if name in names(package):
                    providers = " and ".join(map(plugins.provider, points))
                    raise UsageError(f"{name!r}, from {providers}, is hidden by kafflow's own")
                plugins.load(package, name)
            except UsageError as error:
                yield str(error)


def find_class(package: str, class_name: str) -> Any:
    """The class with this Python name, or None."""
    for type_name in names(package):
        if _letters(type_name) == _letters(class_name) and type_name != class_name:
            found = find(package, type_name)
            return found if found.__name__ == class_name else None
    return None
