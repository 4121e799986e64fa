"""The changes that keep a graph's shape. Each is checked whole, and made between two buffers."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kafflow import storage
from kafflow.errors import DataError, UsageError, correction
from kafflow.graph.block import Role
from kafflow.graph.control import memory, tuning
from kafflow.graph.control.ranges import described, in_words
from kafflow.graph.planning.files import files_of, output_fault
from kafflow.graph.planning.plan import Stage, is_live, stage_named
from kafflow.graph.problems import Problems
from kafflow.graph.running.execution import Execution
from kafflow.native.patch import Patch, touch_memory
from kafflow.net.control.messages import blocks_named


def _can_save(stage: Stage) -> bool:
    return hasattr(stage.state, "save_filter")


def _require_filter(path: Path) -> None:
    """Any other file may be a report, or belong to another node or run."""
    try:
        storage.load(path, "filter")
    except DataError:
        raise UsageError(f"{path} is not a saved filter, so it is not replaced") from None


class Steering:
    """See the methods of `Graph`, whose baton the caller holds. To `check` is to change nothing."""

    def __init__(self, execution: Execution, check: bool = False) -> None:
        self._execution, self._stages, self._check = execution, execution.stages, check

    def describe(self) -> dict[str, Any]:
        """What can be changed, and how the run stands."""
        return {
            "revision": self._execution.revision,
            "live": is_live(self._stages),
            "samples": self._execution.samples,
            "blocks": self.controls(),
            "status": {name: asdict(report) for name, report in self._execution.status().items()},
        }

    @property
    def edition(self) -> list[int]:
        """The counts of reloads and of other changes. While they stay, so do the `controls`."""
        return [self._execution.revision, self._execution.changes]

    def controls(self) -> dict[str, Any]:
        """What can be changed in each block."""
        blocks = {}
        for name, stage in self._stages.items():
            settings = tuning.live_settings(stage).items()
            blocks[name] = {
                "type": stage.member.type_name,
                "frozen": next((part.frozen for part in tuning.learners_of(stage)), None),
                "can_reset": memory.can_forget(stage),
                "can_save": _can_save(stage),
                "settings": {key: {"value": value, **described(i)} for key, (value, i) in settings},
            }
        return blocks

    def set(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Change live settings, all or none. Returns the values as taken, by their full names."""
        given: dict[str, dict[str, Any]] = {}
        for name, value in values.items():
            block, setting = self._resolve(name)
            changes = given.setdefault(block, {})
            if setting in changes and changes[setting] != value:
                raise UsageError(
                    f"{block}.{setting}: expected one value, got {changes[setting]!r} and {value!r}"
                )
            changes[setting] = value
        patch, taken = Patch(), dict[str, Any]()
        for block, changes in given.items():
            stage = self._stages[block]
            try:
                checked = dict(tuning.settings_of(tuning.tuned(stage, stage.changes | changes)))
                parsed = {setting: checked[setting].value for setting in changes}
                tuning.require_stability(stage, stage.changes | parsed)
                tuning.retune(patch, stage, stage.changes | parsed)
            except (UsageError, ArithmeticError) as error:
                raise self._refusal(block, changes, error) from None
            taken |= {f"{block}.{setting}": value for setting, value in parsed.items()}
        self._make(patch)
        return taken

    def _resolve(self, name: str) -> tuple[str, str]:
        """The block and the full name of its setting, of which the end is enough."""
        block, dot, given = name.partition(".")
        if not dot:
            raise UsageError(f"name a setting as BLOCK.SETTING, not as {name!r}")
        stage = stage_named(self._stages, block)
        live = tuning.live_settings(stage)
        found = [given] if given in live else [n for n in live if n.endswith(f".{given}")]
        if len(found) == 1:
            return block, found[0]
        if found:
            raise UsageError(f"{name} could be {' or '.join(f'{block}.{n}' for n in found)}")
        if given == "frozen":
            raise UsageError(f"to change {name}, use freeze or thaw")
        offer = f"its live settings are {', '.join(live)}" if live else "it has no live settings"
        every = [n for n, _ in tuning.settings_of(tuning.tuned(stage, {}))]
        if any(f".{n}".endswith(f".{given}") for n in every):
            raise UsageError(f"{name} changes only with a reload of the graph's file; {offer}")
        hint = correction(given.rpartition(".")[2], (n.rpartition(".")[2] for n in live))
        raise UsageError(f"block {block!r} has no setting {given!r}{hint or f'; {offer}'}")

    def _refusal(self, block: str, changes: Mapping[str, Any], error: Exception) -> UsageError:
        live = tuning.live_settings(self._stages[block])
        cause = "the value is too large" if isinstance(error, ArithmeticError) else error
        ranges = (
            f"{block}.{name} stays {live[name].value}, and takes {in_words(live[name].info)}"
            for name in changes
        )
        return UsageError("\n".join([f"block {block!r}: {cause}", *ranges]))

    def freeze(self, blocks: Sequence[str], frozen: bool) -> list[str]:
        """Stop or resume the learning of some blocks' filters, or of all."""
        names = self._chosen(blocks, lambda stage: any(tuning.learners_of(stage)), "frozen")
        patch = Patch()
        for name in names:
            for part in tuning.learners_of(self._stages[name]):
                patch.assign(part, "frozen", frozen)
        self._make(patch)
        return names

    def reset(self, blocks: Sequence[str]) -> list[str]:
        """Have some blocks forget what they have learnt."""
        if not blocks:
            raise UsageError("name the blocks to reset")
        names, patch = self._chosen(blocks, memory.can_forget, "reset"), Patch()
        for name in names:
            memory.forget(patch, self._stages[name])
        self._make(patch)
        return names

    def filter_saver(
        self, block: str, path: str | os.PathLike[str] | None, problems: Problems
    ) -> Callable[[], Path]:
        """Copy a block's filter. The result writes the copy, which the graph need not wait for."""
        stage = stage_named(self._stages, block)
        self._chosen([block], _can_save, "saved as a filter")
        own = files_of(stage.member, Role.WRITES)
        if path is None and not own:
            raise UsageError(f"name a file, as block {block!r} has no `save` of its own")
        target = Path(own[0] if path is None else path).absolute()
        others = [each.member for each in self._stages.values() if each is not stage]
        if fault := output_fault(target, others, problems):
            raise UsageError(f"{target} {fault}")
        copy, patch = tuning.twin(stage, stage.changes), Patch()
        touch_memory(copy)
        memory.carry(patch, copy, stage.state)  # type: ignore[arg-type]
        patch.apply(self._execution.between_buffers)

        def save() -> Path:
            if target.exists() and target.resolve() not in (file.resolve() for file in own):
                _require_filter(target)
            copy.save_filter(target)  # type: ignore[attr-defined]
            return target

        return save

    def _chosen(self, blocks: Sequence[str], can: Callable[[Stage], bool], done: str) -> list[str]:
        able = [name for name, stage in self._stages.items() if can(stage)]
        chosen: list[str] = []
        for name in blocks:
            if not (found := blocks_named(name, able)):
                if not blocks_named(name, self._stages):
                    stage_named(self._stages, name)
                others = f"; these can: {', '.join(able)}" if able else ""
                raise UsageError(f"block {name!r} cannot be {done}{others}")
            chosen += found
        if not able:
            raise UsageError(f"no block of this graph can be {done}")
        return list(dict.fromkeys(chosen)) or able

    def _make(self, patch: Patch) -> None:
        if not self._check:
            patch.apply(self._execution.between_buffers)
            self._execution.changes += 1
            self._execution.secure_change()
