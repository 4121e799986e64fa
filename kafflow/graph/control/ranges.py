"""The values that a live setting takes, for people and for programs."""

from typing import Any

from pydantic.fields import FieldInfo

from kafflow.settings import bounds, within

_TYPES = {bool: "boolean", int: "integer", float: "number"}
_KINDS = {"boolean": "true or false", "integer": "an integer", "number": "a number"}
SCHEMA_BOUNDS = {
    "gt": "exclusiveMinimum",
    "ge": "minimum",
    "lt": "exclusiveMaximum",
    "le": "maximum",
}
_WORDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


def _type(info: FieldInfo) -> str:
    held = [info.annotation, *within(info.annotation)]
    return next((name for kind, name in _TYPES.items() if kind in held), "other")


def _limits(info: FieldInfo) -> dict[str, float]:
    return bounds([*info.metadata, *within(info.annotation)])


def in_words(info: FieldInfo) -> str:
    """Such as "a number above 0 and below 2"."""
    limits = " and ".join(f"{_WORDS[name]} {limit:g}" for name, limit in _limits(info).items())
    nothing = ", or null" if type(None) in within(info.annotation) else ""
    return f"{_KINDS.get(_type(info), 'a value')} {limits}".strip() + nothing


def described(info: FieldInfo) -> dict[str, Any]:
    """The same in the terms of JSON Schema, and the words as `range`."""
    limits = {SCHEMA_BOUNDS[name]: limit for name, limit in _limits(info).items()}
    words = {"range": in_words(info), "description": info.description or ""}
    return {"type": _type(info), **limits, **words}
