"""What lasts from one life of a graph to the next."""

import logging
import threading
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from kafflow.errors import ForgottenError
from kafflow.graph.block import STANDARD_STREAM, Role
from kafflow.graph.planning.files import named_files, reads_pipe
from kafflow.graph.planning.plan import is_live
from kafflow.graph.problems import Problems
from kafflow.graph.running.baton import Baton
from kafflow.graph.running.caller import CallerSide
from kafflow.graph.running.execution import Execution
from kafflow.graph.running.network import Network
from kafflow.graph.saving.reruns import StatefulPlanner
from kafflow.graph.saving.state_folder import StateFolder
from kafflow.graph.summary import Progress

if TYPE_CHECKING:
    from kafflow.graph.recording.recorder import Recorder

DEFAULT_BUFFER = 1024
DEFAULT_LIVE_BUFFER = 256
_log = logging.getLogger(__name__)


class Host:
    """Has a graph's description and its present `execution`, and replaces that when it must.

    The `caller` and the recorders follow each replacement and each reload. A reload holds the lock
    `reloading` throughout, and the `baton` only for moments.
    """

    def __init__(
        self,
        blocks: dict[str, Any],
        problems: Problems,
        planner: StatefulPlanner,
        buffer: int | None,
    ) -> None:
        self.blocks, self.problems, self.planner, self._buffer = blocks, problems, planner, buffer
        self.baton, self.reloading = Baton(), threading.Lock()
        self._recorders: dict[float | None, Recorder] = {}
        self.execution = self.fresh()
        self.caller = CallerSide(self.execution)

    def fresh(self) -> Execution:
        """Another life, which is not yet the present one."""
        stages, notes = self.planner(self.blocks, self.problems)
        if not is_live(stages):
            return Execution(Network(stages, self._buffer or DEFAULT_BUFFER), notes, self.baton)
        from kafflow.graph.live.execution import LiveExecution

        network = Network(stages, self._buffer or DEFAULT_LIVE_BUFFER)
        return LiveExecution(network, notes, self.baton)

    def replace(self, execution: Execution) -> None:
        """End the present life, and go on with another."""
        self.execution.close(failed=True)
        self.execution, self.caller = execution, CallerSide(execution)
        for recorder in list(self._recorders.values()):
            recorder.follow(execution)

    def restart(self) -> None:
        """Start afresh, with the values that were set."""
        execution, stages = self.fresh(), self.execution.stages
        if changes := {name: stage.changes for name, stage in stages.items() if stage.changes}:
            from kafflow.graph.control.tuning import reapply

            reapply(execution.stages, changes)
        self.replace(execution)

    def revised(self, blocks: dict[str, Any], problems: Problems) -> None:
        """Be told that the execution now runs another description."""
        self.blocks, self.problems = blocks, problems
        self.caller.review()
        for recorder in list(self._recorders.values()):
            recorder.follow(self.execution, carry_on=True)

    def recorder(self, recent_s: float | None) -> Recorder:
        """The one that keeps this much. Any thread may call."""
        from kafflow.graph.recording.recorder import Recorder

        if recent_s not in self._recorders:
            execution, revision = self.execution, self.execution.revision
            recorder = self._recorders[recent_s] = Recorder(execution, recent_s)
            # A reload or a restart in the meantime knew nothing of it.
            if self.execution is not execution or execution.revision != revision:
                with self.baton.borrowed():
                    recorder.follow(self.execution)
        return self._recorders[recent_s]

    def run(self, progress: Progress | None, folder: StateFolder | None) -> None:
        """Run, and start again if a receiver has forgotten rows. The caller holds the baton."""
        execution = self.execution
        if folder and (own_folder := _find_resumable_folder(execution, folder)):
            folder = own_folder
        elif execution.finished or execution.broken or (folder and not execution.is_new):
            self.restart()
        with folder.locked() if folder else nullcontext():
            while True:
                if folder and self.execution.keeper.folder is not folder:
                    self.execution.keep_in(folder)
                try:
                    self.execution.run(progress)
                    break
                except ForgottenError as error:
                    if not _can_rewind(self.execution.network, folder):
                        raise ForgottenError(f"{error}; give the receiver --state") from None
                    _log.warning("%s; starting again from the first row", error)
                finally:
                    if folder:
                        folder.record_closed_sizes(self.execution.network)
                if folder:
                    folder.clear()
                self.restart()
            if folder and self.execution.finished:
                folder.finish()


def _find_resumable_folder(execution: Execution, folder: StateFolder) -> StateFolder | None:
    """Return the state folder of a stopped execution that must go on with the pipe that it has."""
    own = execution.keeper.folder
    if not own or execution.finished or execution.broken:
        return None
    is_same = own.path.resolve() == folder.path.resolve() and own.is_current
    return own if is_same and any(map(reads_pipe, execution.network.members)) else None


def _can_rewind(network: Network, folder: StateFolder | None) -> bool:
    """Whether to make all again. What a link has brought into a folder is not given up."""
    kept = folder and any(pump.is_link and pump.feed for pump in network.pumps.values())
    read = (path for _, path in named_files(network.members, Role.READS))
    return network.repeatable and not kept and STANDARD_STREAM not in read
