"""The parameters of a graph: those that it declares, and those that a block's settings become."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from kafflow.errors import UsageError
from kafflow.settings import Settings

PLACEHOLDER = re.compile(r"\$\{([^}]*)\}")
_TYPES = {"path": Path, "str": str, "int": int, "float": float, "bool": bool}

# The value of a parameter that is given, but waits for one of an enclosing graph.
UNKNOWN = object()


def flag(name: str) -> str:
    """A parameter as it is typed on the command line."""
    return f"--{name.replace('_', '-')}"


def split(text: str) -> list[str]:
    """The items of a list with commas between them. Double quotes keep a comma within an item.

    >>> split('a, b,"Temp, °C"')
    ['a', 'b', 'Temp, °C']
    """
    try:
        return [item.strip() for item in next(csv.reader([text], skipinitialspace=True))]
    except csv.Error:
        raise UsageError(f"must be a list with commas between its items, got {text!r}") from None


def as_text(value: Any) -> str:
    """A parameter's value as it would be typed."""
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _items(given: Any) -> list[Any]:
    if isinstance(given, str):
        return split(given)
    return list(given) if isinstance(given, list | tuple | range) else [given]


class Parameter(Settings):
    """An option of a graph. One with no default is required; a `bool` is false by default."""

    type: Literal["path", "str", "int", "float", "bool", "strs", "ints", "floats"] = "str"
    help: str = ""
    default: Any = None

    @property
    def required(self) -> bool:
        """Whether the caller must give a value."""
        return self.type != "bool" and "default" not in self.model_fields_set

    @property
    def is_list(self) -> bool:
        """Whether it takes several values."""
        return self.type not in _TYPES

    @property
    def placeholder(self) -> str:
        """What stands for its value in the help."""
        return f"{self.type[:-1].upper()},..." if self.is_list else self.type.upper()

    def parse(self, given: Any) -> Any:
        """A value as this parameter's type."""
        if given is None:
            return False if self.type == "bool" else None
        adapter: TypeAdapter[Any] = TypeAdapter(_TYPES[self.type.removesuffix("s")])
        try:
            values = [
                # A column's position is a number in Python, and text on the command line.
                item
                if self.type[:3] == "str" and type(item) is int
                else adapter.validate_python(item)
                for item in (_items(given) if self.is_list else [given])
            ]
        except ValidationError:
            raise UsageError(f"must be of type {self.type}, got {given!r}") from None
        return values if self.is_list else values[0]


def _alternatives(annotation: Any) -> Iterator[Any]:
    """The plain types that an annotation allows, None apart."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Union, UnionType):
        for argument in arguments[:1] if origin is Annotated else arguments:
            yield from _alternatives(argument)
    elif annotation is not NoneType:
        yield annotation


class Option(Parameter):
    """A block's setting as a parameter. The block checks its values, and words what is wrong."""

    choices: tuple[Any, ...] = ()
    only_choices: bool = False

    @classmethod
    def of(cls, field: FieldInfo, **default: Any) -> Option:
        """The option for a field. The graph may give it another `default`."""
        if not default and not field.is_required():
            default = {"default": field.get_default(call_default_factory=True)}
        kinds = list(_alternatives(field.annotation))
        lists = [kind for kind in kinds if get_origin(kind) in (list, tuple)]
        kinds = list(_alternatives(get_args(lists[0])[0])) if lists else kinds
        literals = [kind for kind in kinds if get_origin(kind) is Literal]
        name = next((name for name, kind in _TYPES.items() if kinds == [kind]), "str")
        if lists:
            name = f"{name}s" if name in ("int", "float") else "strs"
        return cls.model_validate(
            {
                "type": name,
                "help": (field.description or "").removesuffix("."),
                "choices": [choice for kind in literals for choice in get_args(kind)],
                "only_choices": literals == kinds,
                **default,
            }
        )

    @property
    def required(self) -> bool:
        """Whether neither the block nor the graph gives it a value."""
        return "default" not in self.model_fields_set

    @property
    def placeholder(self) -> str:
        """Its choices, if it has nothing else."""
        return "|".join(map(str, self.choices)) if self.only_choices else super().placeholder

    def parse(self, given: Any) -> Any:
        """Split a list, and turn text into the choice that it spells."""
        spelt = {str(choice): choice for choice in self.choices}

        def chosen(item: Any) -> Any:
            return spelt.get(item, item) if isinstance(item, str) else item

        if given is None or not self.is_list:
            return chosen(given)
        return list(map(chosen, _items(given)))
