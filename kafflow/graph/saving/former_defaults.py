"""Lets a state resume with the defaults of the release that started it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kafflow.graph.planning.wiring import Member
from kafflow.settings import Settings

# By type and setting: the value that gives the behaviour of release 0.1.0, where today's default
# does not. That release may not have had the setting.
_FORMER_DEFAULTS: dict[tuple[str, str], Any] = {
    ("constrained_kapsm", "eviction"): "oldest",
    ("fbklms", "threshold"): 0.1,
    ("fbqklms", "eviction"): "least_useful",
    ("kapa", "eviction"): "least_useful",
    ("kapsm", "eviction"): "oldest",
    ("krls", "eviction"): "least_reached",
    ("norma", "eviction"): "oldest",
    ("swgkapa", "eviction"): "oldest",
    ("table_source", "time_unit"): "none",
}


def get_former_default(part: Settings, name: str) -> Any:
    """Return the value of setting `name` that a state was made with, if it lacks that setting."""
    default = type(part).model_fields[name].get_default(call_default_factory=True)
    return _FORMER_DEFAULTS.get((part.type_name(), name), default)


def _find_former_defaults(part: Settings, saved: Any) -> dict[tuple[str, ...], Any]:
    """Return the settings that `part` leaves unset and that `saved` has at a former default."""
    if not isinstance(saved, Mapping) or saved.get("type") != part.type_name():
        return {}
    values = {}
    for name, value in part:
        if isinstance(value, Settings):
            for location, inner_value in _find_former_defaults(value, saved.get(name)).items():
                values[name, *location] = inner_value
        elif (key := (part.type_name(), name)) in _FORMER_DEFAULTS:
            former = _FORMER_DEFAULTS[key]
            if name not in part.model_fields_set and saved.get(name, former) == former:
                values[name,] = former
    return values


def apply_former_defaults(
    members: Mapping[str, Member], saved_blocks: Mapping[str, Any]
) -> dict[str, Member]:
    """Return the members that need former defaults to match `saved_blocks`, with those applied."""
    return {
        name: replace(member, block=member.block.changed(values))
        for name, member in members.items()
        if member.block and (values := _find_former_defaults(member.block, saved_blocks.get(name)))
    }
