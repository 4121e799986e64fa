"""Checked, unchangeable settings: the base of kernels, filters and blocks."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, NoReturn, Self, TypeVar, cast, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic._internal._model_construction import ModelMetaclass
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from kafflow import catalog, plugins
from kafflow.errors import UsageError, correction, suggestion

T = TypeVar("T")
Location = tuple[str | int, ...]


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, got {value}")
    return value


def listed(value: Any) -> Any:
    """A list as it is, and anything else as a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def digits_as_text(value: Any) -> Any:
    """A name that YAML has read as an integer, as text again."""
    return str(value) if type(value) is int else value


OneOrMore = Annotated[list[T], BeforeValidator(listed)]
Number = Annotated[float, BeforeValidator(_not_boolean)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(gt=0, le=1)]
Index = Annotated[int, BeforeValidator(_not_boolean), Field(ge=0, lt=2**62)]
Count = Annotated[int, BeforeValidator(_not_boolean), Field(ge=1, lt=2**62)]
_LIVE = "live"
Live = Annotated[T, _LIVE]
"""Marks a setting that may change while a graph runs. It must not bear on any array's shape."""

_PLAIN_WORDS = {
    "Input should": "must",
    "greater than or equal to": "at least",
    "less than or equal to": "at most",
    "greater than": "above",
    "less than": "below",
    "a valid ": "a ",
    "a integer": "an integer",
    "a dictionary": "a mapping",
    "a tuple": "a list",
}


def within(annotation: Any) -> Iterator[Any]:
    """All the types and marks inside an annotation."""
    for argument in get_args(annotation):
        yield argument
        yield from within(argument)


def is_live_setting(info: FieldInfo) -> bool:
    """Whether a field is marked `Live`."""
    return _LIVE in info.metadata


def bounds(marks: Iterable[Any]) -> dict[str, float]:
    """The tightest of each of `gt`, `ge`, `lt` and `le` among a number's marks."""
    flat = [inner for mark in marks for inner in getattr(mark, "metadata", [mark])]
    found = {}
    for name in "gt", "ge", "lt", "le":
        values = [getattr(mark, name) for mark in flat if hasattr(mark, name)]
        tightest = (max if name.startswith("g") else min)(values, default=None)
        if tightest is not None and tightest != 2**62:
            found[name] = tightest
    return found


def _raise(problems: list[tuple[Location, str]]) -> NoReturn:
    details = [
        InitErrorDetails(
            type=PydanticCustomError("worded", "{text}", {"text": text}), loc=location, input=None
        )
        for location, text in problems
    ]
    raise ValidationError.from_exception_data("settings", details)


def explain(error: ValidationError) -> Iterator[tuple[Location, str]]:
    """Each mistake's place in the settings, and a sentence about it."""
    for detail in error.errors():
        name = ".".join(map(str, detail["loc"]))
        yield detail["loc"], f"{name} {detail['msg'].removeprefix('Value error, ')}".lstrip()


def in_one_line(error: ValidationError) -> str:
    """All the mistakes, where their places do not matter."""
    return "; ".join(message for _, message in explain(error))


def first_setting(part: type[BaseModel]) -> str | None:
    """The one that may be given by position: the class's own first, or else its bases'."""
    own_first = [*part.__annotations__, *part.model_fields]
    return next((name for name in own_first if name in part.model_fields), None)


class _Constructor(ModelMetaclass):
    """Lets Python callers give the first setting by position, and raises kafflow's own error."""

    def __call__[S](cls: type[S], *positional: Any, **named: Any) -> S:
        if len(positional) > 1:
            raise UsageError(f"{cls.__name__}: give all settings but the first by name")
        if positional:
            if (first := first_setting(cast(type[BaseModel], cls))) is None:
                raise UsageError(f"{cls.__name__} has no settings")
            named = dict(**{first: positional[0]}, **named)
        try:
            return cast(S, type.__call__(cls, **named))
        except ValidationError as error:
            raise UsageError(f"{cls.__name__}: {in_one_line(error)}") from None


class Settings(BaseModel, metaclass=_Constructor):
    """A part's parameters. Unknown names, wrong types and values out of range are refused.

    A family's base class names its `package`. Where that class is expected, a mapping such as
    `{"type": "gaussian", "width": 2}` selects a member of the family from `catalog`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
    package: ClassVar[str]

    def __setattr__(self, name: str, value: object) -> None:
        raise UsageError(f"{name} cannot be set; make a new {type(self).__name__}")

    @classmethod
    def type_name(cls) -> str:
        """The name that selects this class in YAML."""
        own = cls.__module__.startswith("kafflow.")
        return cls.__module__.rpartition(".")[2] if own else plugins.type_name(cls)

    @model_validator(mode="wrap")
    @classmethod
    def _validate(cls, given: Any, validate: Any) -> Any:
        if "package" in vars(cls) and not isinstance(given, cls):
            return cls._select({"type": given} if isinstance(given, str) else given)
        try:
            return validate(given)
        except ValidationError as error:
            _raise([(detail["loc"], cls._word(detail)) for detail in error.errors()])

    @classmethod
    def _select(cls, given: Any) -> Any:
        if not isinstance(given, Mapping) or "type" not in given:
            known = catalog.all_names(cls.package)
            _raise([((), f"must be a mapping with a type; choose from {', '.join(known)}")])
        try:
            part = cls._find_defined_subclass(given["type"]) or catalog.require(
                cls.package, given["type"]
            )
        except UsageError as error:
            _raise([(("type",), str(error))])
        return part.model_validate({key: value for key, value in given.items() if key != "type"})

    @classmethod
    def _find_defined_subclass(cls, type_name: Any) -> Any:
        """Return the class with this dotted name that the program has defined. Imports nothing."""
        if not isinstance(type_name, str) or "." not in type_name:
            return None
        if type_name in catalog.all_names(cls.package):
            return None
        subclasses = cls.__subclasses__()
        for subclass in subclasses:
            subclasses += subclass.__subclasses__()
        # A notebook keeps earlier definitions of a class, so search from the newest.
        candidates = [
            each for each in subclasses[::-1] if not each.__module__.startswith("kafflow.")
        ]
        # A script's class has another module name once the script is imported.
        for use_script_name in False, True:
            for each in candidates:
                module = "__main__" if use_script_name else each.__module__
                if type_name == f"{module}.{each.__qualname__}":
                    return each
        raise UsageError(
            f"{reprlib.repr(type_name)} is unknown; define or import that class before it is used"
        )

    @classmethod
    def _word(cls, detail: ErrorDetails) -> str:
        match detail["type"]:
            case "worded":
                return detail["msg"]
            case "missing":
                return "is required"
            case "extra_forbidden":
                return f"is not a setting{suggestion(detail['loc'][-1], cls.model_fields)}"
            case "value_error":
                return str(detail["ctx"]["error"])
        text = detail["msg"].partition(", unable")[0].partition(", got")[0]
        for stiff, plain in _PLAIN_WORDS.items():
            text = text.replace(stiff, plain)
        text = f"{text}, got {reprlib.repr(detail['input'])}"
        if detail["type"] == "literal_error":
            text += correction(detail["input"], str(detail["ctx"]["expected"]).split("'")[1::2])
        return text

    def walk(self) -> Iterator[tuple[tuple[str, ...], Any]]:
        """Each setting with its place, and the settings of each that has its own."""
        for name, value in self:
            yield (name,), value
            if isinstance(value, Settings):
                yield from (((name, *place), inner) for place, inner in value.walk())

    def changed(self, changes: Mapping[tuple[str, ...], Any]) -> Self:
        """A new, checked part with other values at some places, such as ("kernel", "width")."""
        outer = {place[0]: value for place, value in changes.items() if len(place) == 1}
        fields = {name: getattr(self, name) for name in type(self).model_fields} | outer
        for name in {place[0] for place in changes if len(place) > 1}:
            if not isinstance(fields.get(name), Settings):
                raise UsageError(f"{type(self).__name__} has no {name} with settings of its own")
            inner = {p[1:]: value for p, value in changes.items() if p[0] == name and len(p) > 1}
            fields[name] = fields[name].changed(inner)
        return type(self)(**fields)

    def describe(self) -> dict[str, Any]:
        """These settings as the plain data that a graph file would hold."""

        def plain(value: Any) -> Any:
            if isinstance(value, Settings):
                return value.describe()
            if isinstance(value, tuple):
                return [plain(item) for item in value]
            if isinstance(value, Path):
                return str(value)
            return getattr(value, "__qualname__", "") if callable(value) else value

        fields = {name: plain(getattr(self, name)) for name in type(self).model_fields}
        return {"type": self.type_name(), **fields}
