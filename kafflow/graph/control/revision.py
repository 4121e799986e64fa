"""A reload: prepared while the graph runs on, and then made between two buffers, or not at all."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from kafflow.errors import KafflowError, UsageError
from kafflow.graph.block import Role
from kafflow.graph.control import memory, tuning
from kafflow.graph.control.difference import (
    NEEDS_RESTART,
    Difference,
    Fate,
    changed_settings,
    replan,
)
from kafflow.graph.control.splice import Splice
from kafflow.graph.control.succession import check_successor, take_over
from kafflow.graph.edges.pumps import SinkPump
from kafflow.graph.planning.files import files_of
from kafflow.graph.planning.plan import is_live
from kafflow.graph.problems import Problems
from kafflow.graph.running.execution import Execution
from kafflow.graph.running.network import Network
from kafflow.graph.saving.reruns import StatefulPlanner
from kafflow.native.calls import link_entries
from kafflow.native.patch import Patch, touch_memory

_MOST_HELD_BYTES = 1 << 24
_log = logging.getLogger(__name__)


class Revision:
    """Making one reads, checks and compiles, and changes nothing. `begin` needs the baton."""

    def __init__(
        self,
        execution: Execution,
        blocks: Mapping[str, Any],
        problems: Problems,
        planner: StatefulPlanner,
    ) -> None:
        self._execution, self._problems = execution, problems
        stages = replan(execution.stages, blocks, problems, planner)
        self._difference = Difference(execution.stages, stages)
        self._fates, self.news = self._difference.fates, self._difference.news()
        self._network = Network(stages, execution.network.schedule.buffer)
        pumps = self._network.pumps.items()
        self._pumps = {name: pump for name, pump in pumps if self._fates[name] is not Fate.KEPT}
        self._undoing = ExitStack()
        for name, why in self._obstacles():
            problems.add(("blocks", name), f"{why}; {NEEDS_RESTART}")
        problems.raise_any()
        check_successor(execution, self._network)
        link_entries(self._network.schedule)
        for pump in self._pumps.values():
            pump.compile()
        if execution.is_shared:
            touch_memory(self._network.schedule)
        self._splice = Splice(execution.network, self._network, self._difference)
        if self.is_needed:
            self._splice.handover(Patch())

    @property
    def is_needed(self) -> bool:
        """Whether anything differs, if only in order or spelling, which a checkpoint records."""
        plans = self._difference.old, self._difference.new
        old, new = ([(n, stage.member.settings) for n, stage in plan.items()] for plan in plans)
        return bool(self.news) or old != new

    def _obstacles(self) -> Iterator[tuple[str, str]]:
        yield from self._difference.obstacles()
        for network in self._execution.network, self._network:
            for name, pump in network.pumps.items():
                if pump.is_link and pump.tray and self._fates[name] is not Fate.KEPT:
                    yield name, "it is a link, and is new, changed or gone"
        for name, pump in self._pumps.items():
            files = files_of(self._difference.new[name].member, Role.WRITES)
            for file in files if isinstance(pump, SinkPump) else ():
                if file.resolve() in self._execution.written:
                    yield name, f"it would write over what this run has put in {file}"

    def begin(self, when_made: Callable[[], None]) -> bool:
        """Make the change, and return True; or else leave it for the end of a later turn.

        That is when a new block needs rows that an old one has taken, and that no ring has kept.
        """
        execution, self._when_made = self._execution, when_made
        with ExitStack() as undoing:
            for name, pump in self._pumps.items():
                if isinstance(pump, SinkPump) and execution.is_open:
                    self._open(name, pump)
                    undoing.callback(pump.close, True)
            lacking = None if execution.may_be_in_turn else self._attempt()
            if lacking and is_live(execution.stages):
                raise UsageError(self._lack(lacking))
            if lacking or execution.may_be_in_turn:
                self._splice.hold()
                undoing.callback(self._splice.release)
                self._undoing = undoing.pop_all()
                execution.postponed = self
                return False
            undoing.pop_all()
        self._conclude()
        return True

    def _open(self, name: str, pump: SinkPump) -> None:
        try:
            pump.open()
        except (KafflowError, OSError) as error:
            self._problems.add(("blocks", name), str(error))
            self._problems.raise_any()

    def _lack(self, name: str) -> str:
        return f"block {name!r} would need rows that have passed already; {NEEDS_RESTART}"

    def retry(self) -> bool:
        """Between two turns, try again. Returns whether the waiting is over."""
        try:
            lacking = self._attempt()
            if lacking and self._splice.held_bytes > _MOST_HELD_BYTES:
                raise UsageError(self._lack(lacking))
        except UsageError as error:
            _log.warning("not reloaded: %s", error)
            self.abandon()
        else:
            if not lacking:
                self._execution.postponed = None
                self._conclude()
        return self._execution.postponed is None

    def abandon(self) -> None:
        """Give up a change that has had to wait."""
        self._execution.postponed = None
        self._undoing.close()

    def _attempt(self) -> str | None:
        """Hand over, or else name the block that cannot start yet."""
        patch = Patch()
        for name, fate in self._fates.items():
            if fate in (Fate.CARRIED, Fate.REPLACED):
                self._keep_set_values(name)
            if fate is Fate.CARRIED:
                self._carry(name, patch)
        for pump in self._pumps.values():
            pump.share(self._execution.is_shared)
        index = self._execution.between_buffers(self._splice.handover(patch))
        if index >= 0:
            return self._network.owners[index]
        patch.settle()
        return None

    def _keep_set_values(self, name: str) -> None:
        """A value that was set lasts until the description's value or its part's type changes."""
        old, new = self._difference.old[name], self._difference.new[name]
        if not (old.changes or new.changes) or old.member.kind is not new.member.kind:
            return
        rewritten = tuple(f"{key}." for key in changed_settings(old.member, new.member))
        kept = {
            key: value
            for key, value in old.changes.items()
            if key in tuning.live_settings(new) and not f"{key}.".startswith(rewritten)
        }
        if kept != new.changes:
            tuning.reapply({name: new}, {name: kept})

    def _carry(self, name: str, patch: Patch) -> None:
        old, new = self._difference.old[name], self._difference.new[name]
        rewritten = changed_settings(old.member, new.member).keys()
        memory.carry(patch, new.state, old.state, rewritten & {"frozen"})  # type: ignore[arg-type]

    def _conclude(self) -> None:
        old = self._difference.old
        for name, new in self._network.stages.items():
            if self._fates[name] is Fate.KEPT:
                kept = old[name]
                new.state, new.ports, new.changes = kept.state, kept.ports, kept.changes
        leaving = [name for name, fate in self._fates.items() if name in old and not fate.goes_on]
        take_over(self._execution, self._network, leaving)
        self._when_made()
