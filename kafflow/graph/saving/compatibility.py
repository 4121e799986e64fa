"""Compares the settings in a saved state with those of the graph that is to resume it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from kafflow.errors import UsageError
from kafflow.graph.block import STANDARD_STREAM, Block, Role, Sink
from kafflow.graph.planning.files import is_pipe
from kafflow.graph.planning.plan import Stage
from kafflow.graph.saving.former_defaults import get_former_default
from kafflow.settings import Settings, is_live_setting

_MISMATCH = "it is the state of a graph with other blocks or settings"
_STANDARD_PATHS = {Role.READS: Path("/dev/stdin"), Role.WRITES: Path("/dev/stdout")}


class IncompatibleStateError(UsageError):
    """A saved state is intact, but belongs to another graph or to other files."""


class ChangedSetting(NamedTuple):
    """A setting whose value differs. `name` is dotted, as in filter.step_size."""

    name: str
    saved: Any
    current: Any
    is_live: bool = False


@dataclass
class Comparison:
    """The differences that a resumed run accepts.

    Attributes:
        changed: The live settings whose value differs, by block.
        overrides: The values that were set while the graph ran and that still apply, by block.
        paths: The current spelling of each path that differs, by block and saved spelling.
    """

    changed: dict[str, list[ChangedSetting]] = field(default_factory=dict)
    overrides: dict[str, dict[str, Any]] = field(default_factory=dict)
    paths: dict[tuple[str, str], str] = field(default_factory=dict)


def _to_json_types(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str))


def describe_blocks(stages: Mapping[str, Stage]) -> dict[str, Any]:
    """Return each block's settings as a state's header stores them."""
    described = {}
    for name, stage in stages.items():
        if block := stage.member.block:
            settings = block.describe().items()
            described[name] = {key: value for key, value in settings if key not in block.incidental}
    return dict(_to_json_types(described))


def _find_changes(
    part: Settings, saved: Mapping[str, Any], current: Mapping[str, Any], prefix: str = ""
) -> Iterator[ChangedSetting]:
    """Yield the differences between two descriptions of `part`."""
    if saved.get("type") != current["type"]:
        yield ChangedSetting(f"{prefix}type", saved.get("type"), current["type"])
        return
    fields = type(part).model_fields
    for name in saved.keys() - {"type", *fields}:
        yield ChangedSetting(prefix + name, saved[name], None)
    for name, info in fields.items():
        if name not in current:
            continue
        value = getattr(part, name)
        is_live = is_live_setting(info)
        if name not in saved:
            # A later release has added the setting, so the state was made with its default.
            default = get_former_default(part, name)
            if name in part.model_fields_set and value != default:
                yield ChangedSetting(prefix + name, default, current[name], is_live)
        elif isinstance(value, Settings) and isinstance(saved[name], dict):
            yield from _find_changes(value, saved[name], current[name], f"{prefix}{name}.")
        elif _are_parts(value) and len(saved[name]) == len(value):
            for index, descriptions in enumerate(zip(saved[name], current[name], strict=True)):
                yield from _find_changes(value[index], *descriptions, f"{prefix}{name}.{index}.")
        elif saved[name] != current[name]:
            yield ChangedSetting(prefix + name, saved[name], current[name], is_live)


def _are_parts(value: Any) -> bool:
    return isinstance(value, tuple) and bool(value) and isinstance(value[0], Settings)


def _is_equivalent(saved: Path, current: Path, role: Role, is_checksummed: bool) -> bool:
    """Return whether `current` may take the role of `saved`. A checksum is verified later."""
    if saved.suffixes[-1:] != current.suffixes[-1:]:
        return False
    if is_checksummed:
        return not is_pipe(current, role)
    standard_path = _STANDARD_PATHS[role]
    resolved = {
        (standard_path if path == STANDARD_STREAM else path).resolve() for path in (saved, current)
    }
    return len(resolved) == 1


def _match_paths(
    header: Mapping[str, Any], name: str, stage: Stage, block: Block
) -> Iterator[tuple[str, str, str]]:
    """Yield the setting, the saved path and the current path of each file that is equivalent."""
    for role, key in (Role.READS, "inputs"), (Role.WRITES, "outputs"):
        checksummed = {entry[1] for entry in header.get(key, ()) if entry[0] == name}
        saved_files = list(block.settings_in_role(role, header["blocks"][name]))
        current_files = list(block.settings_in_role(role, block.describe()))
        if [each[0] for each in saved_files] != [each[0] for each in current_files]:
            continue
        # Nothing in such an output is resumed: a filter's `save`, or a sink with no rows yet.
        is_unused = role is Role.WRITES and not (
            isinstance(stage.state, Sink) and header["sinks"].get(name)
        )
        matches = [
            (str(location[0]), str(saved), str(current))
            for (location, saved), (_, current) in zip(saved_files, current_files, strict=True)
        ]
        if is_unused or all(
            _is_equivalent(Path(saved), Path(current), role, str(saved) in checksummed)
            for _, saved, current in matches
        ):
            yield from matches


def compare_settings(header: Mapping[str, Any], stages: Mapping[str, Stage]) -> Comparison:
    """Return how `stages` differ from the graph that saved `header`.

    Raises:
        IncompatibleStateError: A difference would make the resumed run wrong.
    """
    current_blocks = describe_blocks(stages)
    if list(header["blocks"]) != list(current_blocks):
        raise IncompatibleStateError(_MISMATCH)
    comparison = Comparison()
    for name, stage in stages.items():
        if not (block := stage.member.block):
            continue
        accepted = set()
        for setting, saved_path, current_path in _match_paths(header, name, stage, block):
            accepted.add(setting)
            comparison.paths[name, saved_path] = current_path
        changes = _find_changes(block, header["blocks"][name], current_blocks[name])
        changed = [change for change in changes if change.name not in accepted]
        for change in changed:
            if not (change.is_live or change.name == "frozen"):
                raise IncompatibleStateError(f"{_MISMATCH} ({describe_change(name, change)})")
        if changed:
            comparison.changed[name] = changed
        # A value that was set lasts until the description's own value changes.
        overrides = dict(header["changes"].get(name, {}))
        for change in changed:
            overrides.pop(change.name, None)
        if overrides:
            comparison.overrides[name] = overrides
    return comparison


def describe_change(block_name: str, change: ChangedSetting) -> str:
    """Return a clause with the setting, its saved value and its current value."""
    return (
        f"{change.name} of block {block_name!r} was {change.saved!r}, and is now {change.current!r}"
    )
