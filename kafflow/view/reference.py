"""The reference of blocks, filters and kernels, derived from their classes."""

import inspect
import json
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from kafflow import catalog
from kafflow.errors import UsageError, suggestion
from kafflow.graph.block import Block, Role
from kafflow.settings import Settings, bounds, is_live_setting

FAMILIES = {
    "Blocks": "kafflow.blocks",
    "Filters": "kafflow.filters",
    "Kernels": "kafflow.kernels",
    "Losses": "kafflow.filters.losses",
    "Admission rules": "kafflow.filters.admission",
}

_WORDS = {float: "number", int: "integer", str: "text", bool: "true or false", Path: "path"}
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def parts(package: str) -> dict[str, type[Settings]]:
    """A family's classes by type name, with those of the plugins that can be loaded."""
    names = catalog.all_names(package)
    return {name: part for name in names if (part := catalog.find(package, name))}


def find(name: str) -> type[Settings]:
    """The block, filter or kernel of this type name."""
    for package in FAMILIES.values():
        if name in catalog.all_names(package):
            return catalog.require(package, name)  # type: ignore[no-any-return]
    known = (name for package in FAMILIES.values() for name in catalog.all_names(package))
    raise UsageError(f"there is no block, filter or kernel {name!r}{suggestion(name, known)}")


def purpose(part: type[Settings]) -> str:
    """The part's docstring, without its examples."""
    return (inspect.getdoc(part) or "").partition(">>>")[0].strip()


def _kind(annotation: Any, marks: tuple[Any, ...] = ()) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if Role.PORT in marks:
        return "stream"
    if origin is Annotated:
        return _kind(arguments[0], (*marks, *arguments[1:]))
    if origin is Literal:
        return " or ".join(f"`{choice}`" for choice in arguments)
    if origin in (Union, UnionType):
        return " or ".join(_kind(option, marks) for option in arguments if option is not NoneType)
    if origin in (list, tuple):
        return f"list of {_kind(arguments[0])}"
    if origin is dict:
        return f"mapping to {_kind(arguments[1])}"
    word = _WORDS.get(annotation) or getattr(annotation, "__name__", "any").lower()
    return ", ".join([word, *(f"{_BOUNDS[name]} {at:g}" for name, at in bounds(marks).items())])


def _default(info: FieldInfo) -> str:
    if info.is_required():
        return "required"
    if isinstance(info.default, float):
        return f"`{info.default:g}`"
    unsaid = info.default_factory or info.default is None
    return "" if unsaid else f"`{json.dumps(info.default, default=str).strip(chr(34))}`"


def page(part: type[Settings]) -> str:
    """One part's reference, as Markdown."""
    lines = [f"### `{part.type_name()}`", "", purpose(part), ""]
    if issubclass(part, Block) and len(part.outputs or ()) > 1:
        lines += [f"Outputs: {', '.join(f'`{name}`' for name in part.outputs or ())}.", ""]
    if part.model_fields:
        lines += ["| Setting | Type | Default | Meaning |", "|---|---|---|---|"]
    for name, info in part.model_fields.items():
        kind = _kind(info.annotation, tuple(info.metadata)) + ", live" * is_live_setting(info)
        lines.append(f"| `{name}` | {kind} | {_default(info)} | {info.description or ''} |")
    return "\n".join(lines).rstrip()


def index() -> str:
    """A line for every part."""
    lines = []
    for family, package in FAMILIES.items():
        lines += ["", family]
        for name, part in parts(package).items():
            lines.append(f"  {name:<18} {purpose(part).splitlines()[0]}")
    return "\n".join(lines[1:])


def manual() -> str:
    """The whole reference of kafflow's own parts, as Markdown."""
    sections = ["# Reference", "`kafflow blocks --markdown` writes this page from the source."]
    for family, package in FAMILIES.items():
        own = (catalog.require(package, name) for name in catalog.names(package))
        sections += [f"## {family}", *map(page, own)]
    return "\n\n".join(sections)
