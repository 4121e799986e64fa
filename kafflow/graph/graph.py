"""The Python interface of graphs. A `Host` does the running, and `control/` the steering."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike

from kafflow.errors import BusyError, UsageError
from kafflow.graph.block import Block, Report
from kafflow.graph.planning.files import output_fault, writes_standard_output
from kafflow.graph.planning.plan import is_live, stage_named
from kafflow.graph.problems import Problems
from kafflow.graph.reading.origin import Origin
from kafflow.graph.reading.template import Template, with_subgraphs
from kafflow.graph.running.execution import Execution
from kafflow.graph.running.host import Host
from kafflow.graph.running.summing_up import sum_up
from kafflow.graph.saving.reruns import LocalPlanner, PlanningDeferred, StatefulPlanner
from kafflow.graph.saving.state_folder import StateFolder, default_folder, list_checkpoints
from kafflow.graph.summary import Progress, Summary

if TYPE_CHECKING:
    from kafflow.graph.control.steering import Steering
    from kafflow.graph.planning.outline import Outline
    from kafflow.graph.recording.recorder import Recorder
    from kafflow.net.control.listener import Verbs

LARGEST_BUFFER = 1 << 20


class Graph:
    """Named blocks and their connections. It is checked as it is made, and touches no output.

    Each block is a `Block`, or the mapping that a graph file would hold. `buffer` is the most rows
    that a block handles at a time; it changes the speed, and never the result. In a live graph it
    is also the devices' buffer. All the blocks run here, unless the `planner` picks a node's.

    >>> import kafflow as kf
    >>> graph = kf.Graph({
    ...     "x": kf.blocks.Inlet(),
    ...     "louder": kf.blocks.Gain(input="x", factor=2),
    ...     "y": {"type": "outlet", "input": "louder"},
    ... })
    >>> graph.process([1.0, 2.0])
    array([2., 4.])
    """

    def __init__(
        self,
        blocks: Mapping[str, Block | Mapping[str, Any]],
        *,
        buffer: int | None = None,
        allow_python: bool = False,
        problems: Problems | None = None,
        planner: StatefulPlanner | None = None,
        origin: Origin | None = None,
    ) -> None:
        if buffer is not None and buffer not in range(1, LARGEST_BUFFER + 1):
            raise UsageError(f"buffer must be from 1 to {LARGEST_BUFFER:,}, got {buffer!r}")
        self._origin, self._allow_python, self._listeners = origin, allow_python, 0
        self._run_lock = threading.Lock()
        self._planner = planner or LocalPlanner()
        self._create_host = partial(
            Host, *self._flat(blocks, problems), self._planner, buffer and int(buffer)
        )
        with suppress(PlanningDeferred):
            self._host = self._create_host()

    @cached_property
    def _host(self) -> Host:
        """The host of a graph whose planning was deferred."""
        return self._create_host()

    def _flat(
        self, blocks: Mapping[str, Any], problems: Problems | None = None
    ) -> tuple[dict[str, Any], Problems]:
        problems = problems or Problems()
        return with_subgraphs(blocks, problems, self._allow_python), problems

    @classmethod
    def from_yaml(
        cls,
        graph: str | os.PathLike[str],
        /,
        *,
        buffer: int | None = None,
        allow_python: bool = False,
        node: str | None = None,
        **params: Any,
    ) -> Self:
        """The graph in a file, or a shipped one by name, with values for its parameters."""
        template = Template(graph, allow_python)
        blocks = template.blocks(params)
        planner = None
        if node is not None:
            from kafflow.graph.nodes.placement import Placement

            planner = Placement(node, template.nodes(params))
        origin = Origin(template, params, allow_python)
        return cls(
            blocks, buffer=buffer, problems=template.problems, planner=planner, origin=origin
        )

    @property
    def _execution(self) -> Execution:
        return self._host.execution

    def __getitem__(self, name: str) -> Any:
        """A block's running state. That of a `kaf` block has a method `filter`."""
        return stage_named(self._execution.stages, name).state

    @property
    def writes_standard_output(self) -> bool:
        """Whether printing would corrupt one of the graph's outputs."""
        return writes_standard_output(self._execution.network.members)

    @property
    def is_live(self) -> bool:
        """Whether the graph has a sound device."""
        return is_live(self._execution.stages)

    def outline(self) -> Outline:
        """The blocks and their connections, for whatever draws them."""
        from kafflow.graph.planning.outline import outline

        return outline(self._execution.stages)

    def output_fault(self, path: Path) -> str | None:
        """Why a file cannot be written beside the graph's own, if it cannot."""
        return output_fault(path, self._execution.network.members, self._host.problems)

    def compile(self, *, starting: bool = False) -> None:
        """Compile what this graph uses, or load it from the cache, ahead of the first sample.

        If a run is `starting`, those who send to it are asked to wait meanwhile.
        """
        if starting:
            self._execution.prepare()
        else:
            self._execution.compile()

    def run(
        self, progress: Progress | None = None, *, state: str | os.PathLike[str] | None = None
    ) -> Summary:
        """Run from the sources to the sinks. A stopped graph carries on; any other starts afresh.

        `progress` is called now and then with the samples so far, and their total if known. With
        a `state` folder, the run saves there now and then, and carries on from what it finds there.
        """
        with self._exclude_runs("run"):
            directory = None if state is None else self._planner.set_state_directory(Path(state))
            return self._run(progress, directory)

    @contextmanager
    def _exclude_runs(self, method: str) -> Iterator[None]:
        if not self._run_lock.acquire(blocking=False):
            raise BusyError(f"the graph is running; call stop and wait for it before {method}")
        try:
            yield
        finally:
            self._run_lock.release()

    def _run(self, progress: Progress | None, state_directory: Path | None) -> Summary:
        host = self._host
        if host.caller.names:
            raise UsageError(f"block {host.caller.names[0]!r} needs a caller: use Graph.process")
        with host.baton:
            network = host.execution.network
            folder = StateFolder(state_directory) if state_directory else default_folder(network)
            if folder and not state_directory:
                self._planner.read_saved_settings(list_checkpoints(folder.path).values())
            if folder and self._planner.prepare_new_plan(network.stages, not host.execution.is_new):
                host.restart()
            host.run(progress, folder)
            return self.summary()

    def stop(self) -> None:
        """Have `run` close its files and return soon. Safe from a thread or a signal handler."""
        self._execution.stopping = True

    def process(self, samples: ArrayLike | None = None, /, **named: ArrayLike) -> Any:
        """Push rows into the inlets, and return all that reaches the outlets.

        Arrays are (rows, width), or (rows,) for a width of 1. Name the inlets if there are several.
        The result is an array for one outlet, and otherwise a dict of them. Calls from several
        threads are served one at a time.
        """
        host = self._host
        with host.baton if self._listeners else host.baton.mutex:
            return host.caller.process(samples, named)

    def finish(self) -> Any:
        """End the inlets and close the files. Returns, like `process`, what was still held back."""
        with self._exclude_runs("finish"), self._host.baton:
            return self._host.caller.finish()

    def summary(self) -> Summary:
        """What the blocks have to say so far."""
        return sum_up(self._execution)

    def status(self) -> dict[str, Report]:
        """Each block's figures of the last moment, for a meter. Safe while the graph runs."""
        return self._execution.status()

    def record(self, recent_s: float | None = None) -> Recorder:
        """Start keeping what the blocks' pictures need: of the whole run, or of its last seconds.

        Any thread may call, at any time. The same request gives the same recorder.
        """
        recorder = self._host.recorder(recent_s)
        recorder.attach()
        return recorder

    # Steering. Any thread may call these during `run`, and within `listen` during `process` too.

    @contextmanager
    def listen(
        self,
        name: str = "graph",
        verbs: Verbs | None = None,
        *,
        node: str | None = None,
        pid: int | None = None,
    ) -> Iterator[None]:
        """Let this user's other processes steer the graph, with `kafflow set` or a `Remote`.

        Further `verbs` are functions that take JSON's types by name, and run on another thread.
        The processes that give one `pid` are the nodes of one graph.
        """
        from kafflow.net.control.listener import listening

        def every_verb() -> Verbs:
            from kafflow.graph.control.verbs import verbs_of

            return {**verbs_of(self), **(verbs or {})}

        self._listeners += 1
        try:
            with listening(name, every_verb, node, pid):
                yield
        finally:
            self._listeners -= 1

    def paused(self) -> AbstractContextManager[None]:
        """Have the graph's own thread wait between two buffers. Live audio goes on meanwhile."""
        return self._host.baton.borrowed()

    @contextmanager
    def steering(self, check: bool = False) -> Iterator[Steering]:
        """Like `paused`, and gives what makes changes; or with `check`, only tries them."""
        from kafflow.graph.control.steering import Steering

        with self.paused():
            yield Steering(self._execution, check)

    def describe(self) -> dict[str, Any]:
        """As plain data: each block's live settings with their ranges, and the `status`."""
        with self.steering() as steering:
            return steering.describe()

    def set(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Change live settings such as "model.step_size", all between the same two buffers.

        If one is refused, nothing changes. Returns the values by their full names.
        """
        with self.steering() as steering:
            return steering.set(values)

    def freeze(self, *blocks: str) -> list[str]:
        """Have the filters of some blocks, or of all, only predict. Returns those blocks."""
        with self.steering() as steering:
            return steering.freeze(blocks, True)

    def thaw(self, *blocks: str) -> list[str]:
        """Have them learn again."""
        with self.steering() as steering:
            return steering.freeze(blocks, False)

    def reset(self, *blocks: str) -> None:
        """Have some blocks forget what they have learnt; or between runs, start all afresh.

        Values that were set stay.
        """
        if blocks:
            with self.steering() as steering:
                steering.reset(blocks)
        else:
            with self.paused():
                if self._host.baton.is_held:
                    raise UsageError("while the graph runs, name the blocks to reset")
                self._host.restart()

    def save_filter(self, block: str, path: str | os.PathLike[str] | None = None) -> Path:
        """Write a block's filter as it now is, for `kafflow.load`; by default to its own `save`."""
        with self.steering() as steering:
            save = steering.filter_saver(block, path, self._host.problems)
        return save()

    def checkpoint(self) -> Path:
        """Have a run write to its state folder now. Returns that folder."""
        with self.paused():
            return self._execution.checkpoint()

    @property
    def files(self) -> list[Path]:
        """The graph files that `reload` reads."""
        return self._origin.template.files if self._origin else []

    def reload(
        self, blocks: Mapping[str, Block | Mapping[str, Any]] | None = None, *, check: bool = False
    ) -> list[str]:
        """Go on as other blocks describe, or as the graph's file now does. Returns what changes.

        Blocks that are the same keep all that they hold. After a mistake, nothing has changed.
        """
        from kafflow.graph.control.reloading import reload

        if blocks is not None:
            return reload(self._host, partial(self._flat, blocks), check)
        if self._origin is None:
            raise UsageError("this graph comes from no file, so give its new blocks")
        return reload(self._host, self._origin.read, check)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state of every block, between calls of `process` or after `stop`."""
        with self.paused():
            self._execution.save(path)

    def restore(self, path: str | os.PathLike[str]) -> None:
        """Carry on from a state that a graph with the same blocks saved."""
        with self._exclude_runs("restore"), self.paused():
            self._planner.read_saved_settings([path])
            execution = self._host.fresh()
            execution.restore(path)
            self._host.replace(execution)
