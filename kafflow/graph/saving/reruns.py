"""Plans a graph with what its state directory knows about streams that cannot be inspected now."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kafflow import storage
from kafflow.errors import EmptyError, KafflowError
from kafflow.graph.block import Source, Stream
from kafflow.graph.nodes import introductions
from kafflow.graph.planning.files import reads_pipe
from kafflow.graph.planning.plan import Stage, plan_members
from kafflow.graph.planning.stand_in import StandIn
from kafflow.graph.planning.wiring import Member, wire
from kafflow.graph.problems import Problems
from kafflow.graph.saving.former_defaults import apply_former_defaults
from kafflow.graph.saving.state_folder import list_checkpoints, require_directory

_STREAMS_FILE_NAME = "streams.json"


class PlanningDeferred(Exception):
    """Planning needs streams that a state directory may know, and none has been given yet."""


class StatefulPlanner:
    """A planner that stores, in the state directory, the streams that a rerun cannot inspect.

    A `Graph` is planned before `run` names that directory. So the first attempt may raise
    `PlanningDeferred`, and the graph is then planned when it is first used.
    """

    def __init__(self) -> None:
        self._streams: introductions.Outputs = {}
        self._streams_path: Path | None = None
        self._may_defer = True
        self._saved_blocks: Mapping[str, Any] = {}

    def __call__(
        self, blocks: Mapping[str, Any], problems: Problems
    ) -> tuple[dict[str, Stage], list[str]]:
        """Return the stages and the notes, as `plan` does."""
        raise NotImplementedError

    def set_state_directory(self, path: Path) -> Path:
        """Take the `state` of a run. Returns the directory in which this graph keeps its state."""
        require_directory(path)
        self._may_defer = False
        self._streams_path = path / _STREAMS_FILE_NAME
        self._store_streams()
        self.read_saved_settings(list_checkpoints(path).values())
        return path

    def read_saved_settings(self, state_paths: Iterable[str | os.PathLike[str]]) -> None:
        """Plan with the former defaults that the first readable state file needs, if any."""
        headers = filter(None, map(storage.peek_header, state_paths))
        blocks = next(headers, {}).get("blocks")
        self._saved_blocks = blocks if isinstance(blocks, dict) else {}

    def prepare_new_plan(self, stages: Mapping[str, Stage], has_run: bool) -> bool:
        """Return whether to plan again, because `stages` lack those defaults.

        A pipe cannot be opened twice, so the next plan must reuse its reader.
        """
        members = {name: stage.member for name, stage in stages.items()}
        pipes = {name: stages[name] for name in _list_pipes(members)}
        if not apply_former_defaults(members, self._saved_blocks).keys() - pipes.keys():
            return False
        return not pipes or (not has_run and self._reuse_pipes(pipes))

    def _reuse_pipes(self, pipes: dict[str, Stage]) -> bool:
        """Have the next plan use the readers of `pipes`. Returns whether this planner can."""
        return False

    def wire_blocks(self, blocks: Mapping[str, Any], problems: Problems) -> dict[str, Member]:
        """Return the members, as `wire` does, with those defaults."""
        members = wire(blocks, problems)
        return members | apply_former_defaults(members, self._saved_blocks)

    def _defer_once(self) -> None:
        if self._may_defer:
            self._may_defer = False
            raise PlanningDeferred

    def _load_streams(self) -> introductions.Outputs:
        return introductions.recall(self._streams_path) if self._streams_path else {}

    def _store_streams(self) -> None:
        # A run that is refused must not replace the streams of the run that saved the state.
        if self._streams_path and self._streams and not self._load_streams():
            introductions.remember(self._streams_path, self._streams)


class _EmptySource(Source):
    def read(self) -> Iterator[None]:
        return iter(())


class _FailedPipe(StandIn):
    """Raises the `error` of a pipe's first read again, because the pipe has been consumed."""

    error: Any = None

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        raise self.error


class LocalPlanner(StatefulPlanner):
    """Plans every block for this process. A rerun's pipe may be empty."""

    def __init__(self) -> None:
        super().__init__()
        self._deferred_pipes: dict[str, Member] = {}
        self._deferred_errors: dict[str, Exception] = {}
        self._reused_pipes: dict[str, Stage] = {}

    def _reuse_pipes(self, pipes: dict[str, Stage]) -> bool:
        self._reused_pipes = pipes
        return True

    def __call__(
        self, blocks: Mapping[str, Any], problems: Problems
    ) -> tuple[dict[str, Stage], list[str]]:
        """Return the stages and the notes, as `plan` does."""
        members = self.wire_blocks(blocks, problems)
        # An empty FIFO must not be opened again, and a full one must not be read twice.
        members |= self._deferred_pipes
        reused = self._reused_pipes
        self._reused_pipes = {}
        members |= {name: stage.member for name, stage in reused.items()}
        errors = {} if reused else self._deferred_errors or _open_pipes(members)
        empty = [name for name, error in errors.items() if isinstance(error, EmptyError)]
        if empty:
            self._deferred_pipes = {
                name: members[name] for name in _list_pipes(members) if name not in empty
            }
            self._deferred_errors = errors
            self._defer_once()
        known = self._load_streams()
        stand_ins: dict[str, StandIn] = {
            name: _FailedPipe(error=error) for name, error in errors.items()
        }
        for name in known.keys() & empty:
            stand_ins[name] = StandIn(streams=known[name], make=lambda _: _EmptySource())
        stand_ins |= {name: _create_stand_in(stage) for name, stage in reused.items()}
        replaced = {name: replace(members[name], block=stand_ins[name]) for name in stand_ins}
        stages, notes = plan_members(members | replaced, problems)
        self._deferred_pipes = {}
        self._deferred_errors = {}
        for name in replaced:
            stages[name].member = members[name]
        self._streams = {name: dict(stages[name].ports.outputs) for name in _list_pipes(members)}
        self._store_streams()
        return stages, notes


def _create_stand_in(stage: Stage) -> StandIn:
    """Return a block that starts as the existing state of `stage`."""
    return StandIn(streams=dict(stage.ports.outputs), make=lambda _: stage.state)


def _list_pipes(members: Mapping[str, Member]) -> list[str]:
    return [name for name, member in members.items() if reads_pipe(member) and not member.links]


def _open_pipes(members: dict[str, Member]) -> dict[str, Exception]:
    """Read the start of each pipe. Returns the error of each pipe that failed."""
    errors: dict[str, Exception] = {}
    for name in _list_pipes(members):
        try:
            if block := members[name].block:
                block.connect({})
        except (KafflowError, OSError) as error:
            errors[name] = error
    return errors
