"""Runs a network: alternates between the compiled schedule and the pumps at its edges."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from kafflow.errors import BusyError, KafflowError, UsageError
from kafflow.graph.block import Report, Role, Source, State
from kafflow.graph.edges.outputs import sparing
from kafflow.graph.edges.pump import Pump
from kafflow.graph.edges.pumps import SinkPump
from kafflow.graph.planning.files import named_files
from kafflow.graph.running.baton import Baton
from kafflow.graph.running.network import Network
from kafflow.graph.running.transfer import compile_trays
from kafflow.graph.running.waiting import Waiting
from kafflow.graph.saving.file_checksums import FileChecksums
from kafflow.graph.saving.keeper import Keeper
from kafflow.graph.saving.state_file import load_state, save_state
from kafflow.graph.saving.state_folder import StateFolder
from kafflow.graph.summary import Progress
from kafflow.native.calls import Entry

if TYPE_CHECKING:
    from kafflow.graph.control.revision import Revision

_Calls = Sequence[tuple[str, Callable[[], bool]]]

_SLICE_SECONDS = 0.05
_DRAIN_SECONDS = 0.5
# Timing every turn of a hub would slow it. A prime keeps out of step with any pattern of turns.
_TURNS_PER_TIMING = 13


class Execution:
    """One life of a graph, from fresh states to its end.

    `in_python` has each block's seconds outside the schedule. Turns count only while it is watched,
    and then one that is timed stands for `turns_per_timing`.
    `revision` counts its reloads, of which one may be `postponed`. `written` are its output files.
    `changes` counts the times that it has been steered. `spared` has each earlier file that a
    stopped run left in place, and what it wrote instead.
    """

    def __init__(self, network: Network, notes: list[str], baton: Baton) -> None:
        self.notes, self._baton = notes, baton
        self.driver = Entry(network.schedule.drive)
        self.stopping = False
        self.broken = self._stopped_as_meant = False
        self.is_new = True
        self._failed_block: str | None = None
        self.spared: dict[Path, Path] = {}
        self._passes, self._given_before = 1, 0
        self.seconds = 0.0
        self.in_python: dict[str, float] = defaultdict(float)
        self.turns_per_timing, self._untimed_turns = _TURNS_PER_TIMING, 0
        self.is_open = self.is_shared = self._owes_checkpoint = False
        self.revision = self.changes = 0
        self.postponed: Revision | None = None
        self.written: set[Path] = set()
        self._checksums = FileChecksums()
        self._verify_files: Callable[[], None] | None = None
        self.keeper = Keeper(network, self._attempt, self._drain)
        self._lay_out(network)

    def take_up(self, network: Network) -> None:
        """Serve this network from now on. Its nodes must be those of the schedule."""
        self._lay_out(network)
        self.keeper.take_up(network)
        if self.is_open:
            self.keeper.start()
            self._note_outputs()

    def _lay_out(self, network: Network) -> None:
        self.stages, self.network = network.stages, network
        pumps = self.network.pumps.items()
        self._sinks = {name: pump for name, pump in pumps if isinstance(pump, SinkPump)}
        self._sources = {name: pump for name, pump in pumps if isinstance(pump.edge, Source)}
        # What a link brings goes right through in one turn.
        self._first = [(name, pump.serve) for name, pump in pumps if pump.is_link and pump.feed]
        self._later = [(n, pump.serve) for n, pump in pumps if (n, pump.serve) not in self._first]
        states = zip(self.network.owners, self.network.states, strict=True)
        self._attendants = [(n, s.attend) for n, s in states if type(s).attend is not State.attend]
        self._may_rest = any(pump.is_link for _, pump in pumps) and not self._attendants
        feeders = [(name, pump) for name, pump in pumps if pump.feed]
        is_lone = len(feeders) == 1 and feeders[0][1].can_follow and self._may_rest
        self._followed = feeders[0] if is_lone else None
        self.waiting = Waiting(self.network, self._attempt)

    @property
    def finished(self) -> bool:
        """Whether all the data has gone through."""
        for node in self.network.awaited:
            if not node.finished:
                return False
        return all(pump.settled for pump in self._sinks.values())

    def blamed(self, error: Exception, name: str | None = None) -> Exception:
        """The error, naming its block: by default, the one that the schedule was running."""
        self.broken = True
        self._failed_block = name
        return self.named(error, name or self.network.owners[self.network.schedule.current])

    def named(self, error: Exception, name: str) -> Exception:
        """The error, naming a block."""
        if not isinstance(error, KafflowError | OSError):
            error.add_note(f"in block {name!r}")
            return error
        kind = type(error) if isinstance(error, KafflowError) else KafflowError
        named = kind(f"block {name!r}: {self.stages[name].member.worded(error)}")
        named.__cause__ = error.__cause__
        return named

    def _attempt[T](self, name: str | None, action: Callable[..., T], *arguments: object) -> T:
        try:
            return self._timed(name, 1, action, *arguments) if name else action(*arguments)
        except Exception as error:
            failure = self.blamed(error, name)
        raise failure

    def _timed[T](self, name: str, weight: int, action: Callable[..., T], *arguments: object) -> T:
        started = time.perf_counter()
        result = action(*arguments)
        self.in_python[name] += weight * (time.perf_counter() - started)
        return result

    def keep_in(self, folder: StateFolder) -> None:
        """Carry on from a folder's state, and save there from now on."""
        # A refusal may leave the blocks half restored.
        self.broken = True
        self.notes += self.keeper.keep_in(folder)
        self.broken = False
        self._given_before = self._given()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state of every block to a file. The caller holds the baton."""
        if self.broken:
            raise UsageError("the graph has failed, so its state is not fit to save")
        if self.is_shared:
            raise BusyError("the graph's audio is running; call stop before save")
        self._verify_restored_files()
        self._adopt_partial_outputs()
        self.keeper.flush_outputs()
        save_state(path, self.network, self._checksums)

    def restore(self, path: str | os.PathLike[str]) -> None:
        """Fill a new execution from a file that `save` wrote. After an error, discard it."""
        notes, self._verify_files = load_state(path, self.network, self._checksums)
        self.notes += notes
        self.is_new = False

    def _verify_restored_files(self) -> None:
        if self._verify_files:
            self._verify_files()
            self._verify_files = None

    def _given(self) -> int:
        return sum(node.position for node in self.network.nodes if not node.inputs)

    @property
    def is_rerun(self) -> bool:
        """Whether it carries on from a saved state, and no source has given a row since."""
        return 0 < self._given_before == self._given()

    def compile(self) -> None:
        """Compile all that a run will use, or load it from the cache."""
        self.driver.run(0)
        compile_trays()
        for pump in self.network.pumps.values():
            pump.compile()

    def prepare(self) -> None:
        """Compile for a run that is about to start, and meanwhile ask its senders to wait."""
        with ExitStack() as stack:
            for pump in self._sources.values():
                stack.enter_context(pump.starting())
            self.compile()

    def _adopt_partial_outputs(self) -> None:
        """A stopped run is to be carried on, so what it wrote takes the earlier files' places."""
        while self.spared:
            path, written = self.spared.popitem()
            for sink in self._sinks.values():
                sink.back_up(path)
            written.replace(path)

    def open(self) -> None:
        """Compile, then try every source, and only then touch the outputs."""
        self.keeper.check()
        self._verify_restored_files()
        self.prepare()
        self.keeper.start()
        self._adopt_partial_outputs()
        self.is_new, self.is_open = False, True
        self._note_outputs()
        for name, pump in self._sources.items():
            self._attempt(name, pump.open)
            if not pump.is_link:
                self._attempt(name, pump.serve)
        # A link that cannot be opened must leave the files as they were.
        for name, sink in sorted(self._sinks.items(), key=lambda item: not item[1].is_link):
            self._attempt(name, sink.open)
        self.keeper.save()

    def close(self, failed: bool) -> None:
        """Close every output, whatever happens to the others; and then the sources."""
        self.is_open = False
        try:
            with ExitStack() as stack:
                if self.postponed:
                    stack.callback(self.postponed.abandon)
                for name, stage in self.stages.items():
                    if name in self._sinks:
                        stack.callback(self._attempt, name, self._sinks[name].close, failed)
                    elif isinstance(stage.state, State) and not failed:
                        stack.callback(self._attempt, name, stage.state.close)
        except BaseException:
            failed = True
            raise
        finally:
            with ExitStack() as stack:
                for name, pump in self._sources.items():
                    stack.callback(self._attempt, name, pump.close, failed)

    def _note_outputs(self) -> None:
        members = (self.stages[name].member for name in self._sinks)
        self.written |= {path.resolve() for _, path in named_files(members, Role.WRITES)}

    # What steering needs. The caller holds the baton.

    @property
    def may_be_in_turn(self) -> bool:
        """Whether the call comes from within the run, perhaps while a pump has rows in hand."""
        return self._baton.is_mine and not self.is_shared

    def between_buffers(self, errand: Entry) -> int:
        """Call an entry while no block is at work, and return its result."""
        return errand.run(0)

    def secure_change(self) -> None:
        """Write a checkpoint before another row moves, or a rerun would make that row otherwise."""
        self._owes_checkpoint = self.may_be_in_turn
        if self.is_open and not self.may_be_in_turn:
            self.keeper.save()

    def checkpoint(self) -> Path:
        """Write one now, and return its folder."""
        if not (self.keeper.folder and self.is_open):
            raise UsageError("this run keeps no state; name a block to save its filter")
        self.secure_change()
        return self.keeper.folder.path

    def release(self, names: list[str]) -> list[str]:
        """Stop serving some blocks. Returns those that another may now close."""
        return names

    @cached_property
    def _drive(self) -> Callable[[int], int]:
        return self.driver.runner()

    def _advance(self, before: _Calls, after: _Calls) -> bool:
        """Run the schedule for a moment, between some pumps and others."""
        moved, name, started = False, None, time.perf_counter()
        attendants: _Calls = self._attendants
        weight = self.turns_per_timing
        self._untimed_turns = (self._untimed_turns + 1) % weight
        if not self._untimed_turns and self.network.schedule.watchers:
            before, after, attendants = (
                [(owner, partial(self._timed, owner, weight, call)) for owner, call in calls]
                for calls in (before, after, attendants)
            )
        try:
            for name, serve in before:  # noqa: B007
                moved |= serve()
            name = None
            passes = self._drive(self._passes)
            driven = time.perf_counter()
            for name, serve in after:  # noqa: B007
                moved |= serve()
            for name, attend in () if moved or passes else attendants:  # noqa: B007
                moved |= attend()
        except Exception as error:
            failure = self.blamed(error, name)
        else:
            # Coming back to Python this often keeps progress and Ctrl-C prompt at any speed.
            if driven - started > _SLICE_SECONDS:
                self._passes = max(passes // 2, 1)
            elif passes == self._passes:
                self._passes *= 2
            self.seconds += time.perf_counter() - started
            return moved or passes > 0
        raise failure

    def turn(self) -> bool:
        """Move what can be moved for a moment. Returns whether another turn may move more."""
        moved = self._advance(self._first, self._later)
        if moved and self._may_rest:
            # Seeing that nothing is left is quicker than a turn that finds it out.
            for pump in self.network.pumps.values():
                if pump.is_busy:
                    break
            else:
                moved = self._attempt(None, self._drive, 1) > 0
        if self.postponed:
            moved |= self.postponed.retry()
        if self._owes_checkpoint:
            self._owes_checkpoint = False
            self.keeper.save()
        if self.keeper.has_work:
            moved |= self.keeper.tend(idle=not moved)
        return moved

    def _drain(self) -> bool:
        """Take the rows in the graph to its sinks, reading no more. Says whether time sufficed."""
        onward = [(name, pump.serve) for name, pump in self.network.pumps.items() if pump.tray]
        inward = [(name, pump.catch_up) for name, pump in self._sources.items()]
        deadline = time.monotonic() + _DRAIN_SECONDS
        while self._advance(inward, onward):
            # Rows that an earlier run acknowledged must be back in the outputs before a stop.
            must = self.stopping and any(pump.is_behind for pump in self._sources.values())
            if time.monotonic() > deadline and not must:
                return False
        return True

    def _follow(self, progress: Progress | None) -> None:
        """While a live link's frames come one by one, leave out the rest of each turn.

        Python that has slept runs slowly, so every call adds to the delay through the graph. A link
        asks for an answer every few frames, and that takes a whole turn.
        """
        while self._followed and not (self.stopping or self._owes_checkpoint or self.postponed):
            if self._baton.is_wanted() or not self._await_frame(*self._followed):
                return
            self._advance((), self._later)
            if self._attempt(None, self._drive, 1):
                return
            if progress:
                progress(*self._progress())

    def _await_frame(self, name: str, pump: Pump) -> bool:
        # Only whole turns time a link for a watcher.
        if self.network.schedule.watchers:
            return False
        started = time.perf_counter()
        try:
            has_come = pump.follow(self.waiting.again)
        except Exception as error:
            failure = self.blamed(error, name)
        else:
            self.seconds += time.perf_counter() - started
            return has_come
        raise failure

    def _wait(self) -> None:
        started = time.perf_counter()
        if not self.waiting.wait():
            raise KafflowError(
                "the graph is stuck: a loop holds back more samples than its delay gives it"
            )
        self.seconds += time.perf_counter() - started

    def run(self, progress: Progress | None = None) -> None:
        """Go on until all the data is through, or until `stopping` is set."""
        failed = True
        try:
            self.open()
            while not self.finished and not self.stopping:
                moved = self.turn()
                if progress:
                    progress(*self._progress())
                if self._baton.is_wanted():
                    self._baton.lend()
                elif not (moved or self.stopping or self.finished):
                    # Last of all, so that whatever ends the wait is served at once.
                    self._wait()
                    if self.waiting.was_woken:
                        self._follow(progress)
            self._stopped_as_meant = any(pump.endless for pump in self._sources.values())
            if self._stopped_as_meant:
                self._drain()
            self.keeper.answer(everyone=True)
            self.keeper.save()
            failed = False
        except KeyboardInterrupt:
            # It may have struck between two steps of a pump, so the run cannot carry on.
            failed, self.broken = False, True
            raise
        except KafflowError:
            self._write_rows_before_failure()
            raise
        finally:
            self.stopping = False
            is_final = self.is_complete or self.keeper.folder
            with nullcontext() if is_final else sparing(self.spared):
                self.close(failed)
        self._delete_backups_if_complete()

    def _write_rows_before_failure(self) -> None:
        """If a source has failed, take the rows that cannot be read again on to the sinks."""
        are_sinks_open = all(sink.is_open for sink in self._sinks.values())
        if self._failed_block in self._sources and are_sinks_open and not self.network.repeatable:
            with suppress(KafflowError):
                self._drain()

    def _delete_backups_if_complete(self) -> None:
        for sink in self._sinks.values() if self.is_complete else ():
            sink.delete_backups()

    # How it stands.

    def _progress(self) -> tuple[int, int | None]:
        return self.network.progress()

    @property
    def samples(self) -> int:
        """The rows that the leading source has given."""
        return self._progress()[0]

    @property
    def is_complete(self) -> bool:
        """Whether the run has come to an end that it was meant to have."""
        return self.finished or self._stopped_as_meant

    def status(self) -> dict[str, Report]:
        """The figures of the last moment, from each block that has any."""
        found = {name: stage.state.status() for name, stage in self.stages.items()}
        return {name: report for name, report in found.items() if report != Report()}

    def reports(self) -> dict[str, Report]:
        """What each block has to say so far."""
        return {name: stage.state.report() for name, stage in self.stages.items()}
