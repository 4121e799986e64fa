"""Blocks, filters and kernels from other packages.

A package offers one as an entry point, in the group that is named after the family's package:

    [project.entry-points."kafflow.blocks"]
    envelope = "kafflow_envelope:Envelope"

Nothing here is asked until a name is not one of kafflow's own, and only that plugin is imported.
"""

import sys
import traceback
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kafflow.errors import UsageError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_loaded: dict[str, EntryPoint] = {}


@cache
def offered(package: str) -> dict[str, list[EntryPoint]]:
    """The entry points of a family, by type name."""
    from importlib.metadata import entry_points

    found: dict[str, list[EntryPoint]] = {}
    for point in sorted(entry_points(group=package), key=lambda point: (point.name, point.value)):
        found.setdefault(point.name, []).append(point)
    return found


def provider(point: EntryPoint) -> str:
    """The package that offers an entry point, as pip knows it."""
    return point.dist.name if point.dist else point.value


def load(package: str, type_name: str) -> Any:
    """The class that is offered under a name, or a UsageError that says why it cannot be used."""
    point, *rivals = points = offered(package)[type_name]
    if rivals:
        providers = " and ".join(map(provider, points))
        raise UsageError(f"{type_name!r} is offered by {providers}; uninstall all but one")
    origin = f"{type_name!r}, from the package {provider(point)},"
    try:
        part = point.load()
        if belongs := _family(part) == package:
            part.model_rebuild()
    except (Exception, SystemExit) as error:
        raise UsageError(f"{origin} cannot be loaded: {_in_one_line(error)}") from error
    if not belongs:
        family = package.rpartition(".")[2]
        raise UsageError(f"{origin} is {point.value}, which is not a class of kafflow's {family}")
    _loaded[_top(part.__module__)] = point
    return part


def type_name(part: type) -> str:
    """The name under which a class is offered, or else its full name in Python."""
    for name, points in offered(_family(part)).items():
        for point in points:
            module, _, attribute = point.value.replace(" ", "").partition(":")
            if getattr(sys.modules.get(module), attribute, None) is part:
                return name
    return f"{part.__module__}.{part.__qualname__}"


def is_offered(module: str, packages: tuple[str, ...]) -> bool:
    """Whether a module is in a package that offers a part to one of some families."""
    points = (point for each in packages for same in offered(each).values() for point in same)
    return any(_top(point.value) == _top(module) for point in points)


def sources(module: str) -> list[Path]:
    """The Python files of the whole package that an imported module is in."""
    top = sys.modules[_top(module)]
    if not hasattr(top, "__path__"):
        return [Path(str(top.__file__))]
    return [file for folder in top.__path__ for file in sorted(Path(folder).rglob("*.py"))]


def get_loaded_provider(module: str) -> str | None:
    """Return the name of the loaded plugin package that contains a module, or None."""
    point = _loaded.get(_top(module))
    return provider(point) if point else None


def blame(error: Exception) -> str | None:
    """If an unexpected error arose in a plugin's code, a message about that."""
    frames = traceback.extract_tb(error.__traceback__)
    for module, point in _loaded.items():
        files = sources(module)
        own = [frame for frame in frames if Path(frame.filename) in files]
        if own:
            where = f"{own[-1].filename}:{own[-1].lineno}"
            return (
                f"the package {provider(point)} failed at {where}: {type(error).__name__}: {error}"
            )
    return None


def _family(part: object) -> str:
    return str(getattr(part, "package", "")) if isinstance(part, type) else ""


def _top(name: str) -> str:
    return name.replace(":", ".").partition(".")[0].strip()


def _in_one_line(error: BaseException) -> str:
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"
