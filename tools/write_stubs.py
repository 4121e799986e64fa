"""Write the constructors of kafflow's parts as stubs, for type checkers and editors.

    python -m tools.write_stubs

They cannot tell these from the source. A part is found by its name at run time, and takes more
than its fields hold: a first setting by position, a list for a tuple, a name for a kernel.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType, NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BeforeValidator
from pydantic_core import PydanticUndefined

import kafflow as kf
from kafflow.settings import Settings, first_setting, listed, within

ROOT = Path(__file__).parents[1]
STUBS = {ROOT / "kafflow/_constructors.pyi": kf, ROOT / "blocks/_constructors.pyi": kf.blocks}
HEAD = """\
# `python -m tools.write_stubs` writes this file from the source.

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

import numpy as np
"""


def accepted(annotation: Any, marks: tuple[Any, ...] = ()) -> str:
    """The type of what validation turns into this annotation."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return accepted(arguments[0], (*marks, *arguments[1:]))
    for mark in marks:
        if isinstance(mark, BeforeValidator):
            if mark.func is listed:
                return f"{(item := accepted(arguments[0]))} | Sequence[{item}]"
            if mark.json_schema_input_type is not PydanticUndefined:
                return accepted(mark.json_schema_input_type)
    if origin in (Union, UnionType):
        return " | ".join(dict.fromkeys(map(accepted, arguments)))
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, arguments))}]"
    if origin in (list, tuple):
        return f"Iterable[{accepted(arguments[0])}]"
    if origin is dict:
        return f"Mapping[{', '.join(map(accepted, arguments))}]"
    if origin is Callable:
        return f"Callable[[{', '.join(map(accepted, arguments[0]))}], {accepted(arguments[1])}]"
    if is_part(annotation):
        return f"{annotation.__name__} | str | Mapping[str, Any]"
    return {NoneType: "None", Path: "str | PathLike[str]"}.get(annotation, annotation.__name__)


def is_part(value: Any) -> bool:
    """Whether it is a class of settings."""
    return isinstance(value, type) and issubclass(value, Settings)


def parameter(part: type[Settings], name: str) -> str:
    """One setting in a signature."""
    info = part.model_fields[name]
    kind = accepted(info.annotation, tuple(info.metadata))
    if name == "dtype" and issubclass(part, kf.Filter):
        kind += " | type | np.dtype[Any]"
    if info.is_required():
        return f"{name}: {kind}"
    is_plain = isinstance(info.default, float | int | str | None)
    return f"{name}: {kind} = {repr(info.default) if is_plain else '...'}"


def declaration(part: type[Settings]) -> Iterator[str]:
    """A subclass that adds only the constructor's signature."""
    first = first_setting(part)
    positional = [parameter(part, first)] if first else []
    named = [parameter(part, name) for name in part.model_fields if name != first]
    yield f"\nclass {part.__name__}(_{part.__name__}):\n    def __init__("
    yield from (f"        {each}," for each in ["self", *positional, *["*"] * bool(named), *named])
    yield "    ) -> None: ..."


def stub(module: ModuleType) -> str:
    """The text for all the parts that a module offers."""
    offered = (getattr(module, name) for name in dir(module))
    parts = [part for part in offered if is_part(part) and "package" not in vars(part)]
    fields = [info.annotation for part in parts for info in part.model_fields.values()]
    families = filter(is_part, (each for field in fields for each in (field, *within(field))))
    imports = {f"from {each.__module__} import {each.__name__}" for each in families}
    imports |= {
        f"from {each.__module__} import {each.__name__} as _{each.__name__}" for each in parts
    }
    lines = [HEAD, *sorted(imports), *(line for part in parts for line in declaration(part))]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for path, module in STUBS.items():
        path.write_text(stub(module))
