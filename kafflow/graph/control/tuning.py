"""Gives a running block other values for its live settings.

A block only marks them `Live`. It is started twice more, with the old and with the new values, and
whatever differs between those twins is copied into the state that runs.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic.fields import FieldInfo

from kafflow.errors import UsageError
from kafflow.filters.base import Filter
from kafflow.filters.parts.runner import Runner
from kafflow.graph.block import Block, State
from kafflow.graph.planning.plan import Stage, windows_for
from kafflow.native.patch import LayoutError, Patch, parts_of, side_by_side
from kafflow.settings import Settings, is_live_setting


class Setting(NamedTuple):
    """A value, and how it was declared."""

    value: Any
    info: FieldInfo


def settings_of(part: Settings, prefix: str = "") -> Iterator[tuple[str, Setting]]:
    """Every setting by its dotted name. The value of one that has settings itself is its class."""
    for name, info in type(part).model_fields.items():
        if isinstance(value := getattr(part, name), Settings):
            yield prefix + name, Setting(type(value), info)
            yield from settings_of(value, f"{prefix}{name}.")
        else:
            yield prefix + name, Setting(value, info)


def tuned(stage: Stage, changes: Mapping[str, Any]) -> Block:
    """A stage's block with other values, checked. A filter that it loads is spelt out."""
    block: Block = stage.member.block  # type: ignore[assignment]
    places = {tuple(name.split(".")): value for name, value in changes.items()}
    template = getattr(block, "template", None)
    if isinstance(template, Filter) and {"filter", "load"} <= type(block).model_fields.keys():
        inner = {place[1:]: places.pop(place) for place in list(places) if place[0] == "filter"}
        places |= {("filter",): template.retuned(inner) if inner else template, ("load",): None}
    return block.changed(places) if places else block


def live_settings(stage: Stage) -> dict[str, Setting]:
    """Those that a running block has, with their present values."""
    if not isinstance(stage.state, State):
        return {}
    found = settings_of(tuned(stage, stage.changes))
    return {name: setting for name, setting in found if is_live_setting(setting.info)}


def twin(stage: Stage, changes: Mapping[str, Any]) -> State:
    """A fresh state like a stage's, which is joined to nothing."""
    block, ports = tuned(stage, changes), stage.ports
    block.connect(ports.inputs)
    apart = replace(ports, input=windows_for(ports.inputs), output=windows_for(ports.outputs))
    return block.start(apart)  # type: ignore[return-value]


def learners_of(stage: Stage) -> Iterator[Any]:
    """The parts of a block that can stop learning, which they say with a `frozen` field."""
    parts = parts_of(stage.state) if isinstance(stage.state, State) else ()
    return (part for part in parts if isinstance(getattr(part, "frozen", None), bool))


def require_stability(stage: Stage, changes: Mapping[str, Any]) -> None:
    """Refuse a step with which a filter would diverge on the inputs so far, and end the run."""
    old, new = (getattr(tuned(stage, each), "filter", None) for each in (stage.changes, changes))
    if not (isinstance(old, Filter) and isinstance(new, Filter)):
        return
    for runner in (part for part in learners_of(stage) if isinstance(part, Runner)):
        complaint = new.complaint(runner)
        if complaint and complaint.startswith("step_size") and complaint != old.complaint(runner):
            raise UsageError(complaint)


def retune(patch: Patch, stage: Stage, changes: Mapping[str, Any]) -> None:
    """Prepare to make these the values in which a stage departs from its description."""
    if changes == stage.changes or not isinstance(stage.state, State):
        return
    after = twin(stage, changes)
    try:
        patch.follow(stage.state, twin(stage, stage.changes), after)
    except LayoutError as error:
        raise UsageError(f"that needs another state, as {error}; use a reload") from None
    for part, fresh in side_by_side(stage.state, after):
        held = {name: value for name, value in vars(fresh).items() if isinstance(value, Settings)}
        patch.afterwards(vars(part).update, held)
    patch.afterwards(setattr, stage, "changes", dict(changes))


def reapply(stages: Mapping[str, Stage], changes: Mapping[str, Mapping[str, Any]]) -> None:
    """Give stages that are not running the values that were set in an earlier life."""
    patch = Patch()
    for name, values in changes.items():
        if unknown := values.keys() - live_settings(stages[name]).keys():
            raise UsageError(f"{name}.{min(unknown)} is not a live setting")
        retune(patch, stages[name], values)
    patch.apply()
