"""Runs a live graph. The callbacks move the audio; Python only starts, watches and stops them."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

from kafflow.errors import DeviceError, KafflowError
from kafflow.graph.block import Report
from kafflow.graph.edges.outputs import sparing
from kafflow.graph.live.checkpoints import Checkpoints
from kafflow.graph.live.losses import with_losses
from kafflow.graph.live.mailbox import Mailbox
from kafflow.graph.live.precompile import compile_device_callbacks
from kafflow.graph.live.rig import Rig, rig_up
from kafflow.graph.live.workers import Crew
from kafflow.graph.running.baton import Baton
from kafflow.graph.running.execution import Execution
from kafflow.graph.running.network import Network
from kafflow.graph.summary import Progress
from kafflow.native.calls import Entry
from kafflow.native.patch import touch_memory

_log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.05
_SILENT_SECONDS = 4
# What a sound server may add to a round trip. JACK ignores the latency that is asked for.
_SERVER_SECONDS = 0.25


class LiveExecution(Execution):
    """One life of a graph with sound devices. Being stopped is a normal end for it."""

    def __init__(self, network: Network, notes: list[str], baton: Baton) -> None:
        super().__init__(network, notes, baton)
        self._mailbox = Mailbox(self.driver)
        self._rigs: dict[str, Rig] = {}
        self._crew = Crew(self._attempt, notes)
        self._complete = self._has_parked = False
        self._checkpoints: Checkpoints | None = None

    def compile(self) -> None:
        """Compile the devices' callbacks too."""
        super().compile()
        compile_device_callbacks(self.driver)

    def run(self, progress: Progress | None = None) -> None:
        """Go on until the streams end, until `stopping` is set, or until a device falls silent."""
        self.compile()
        self._rigs, self._complete = rig_up(self.network, Entry(self._mailbox.drive)), False
        has_failed = True
        try:
            with ExitStack() as running:
                self._start(running)
                self._watch(progress)
            has_failed = False
        finally:
            self.stopping = False
            # The partial recording of a failed run must not replace an earlier file.
            with sparing(self.spared) if has_failed and not self.keeper.folder else nullcontext():
                self._wind_up()
            for path, partial_path in self.spared.items():
                _log.warning("%s is unchanged; this run's output is in %s", path, partial_path.name)
        self._complete = True
        self._delete_backups_if_complete()

    def _start(self, running: ExitStack) -> None:
        buffer, starts = self.network.schedule.buffer, []
        for name, rig in self._rigs.items():
            try:
                starts.append(running.enter_context(rig.pump.edge.opened(rig.callback, buffer)))
            except KafflowError as error:
                raise self.named(error, name) from None
        self.open()
        # What needs no device is done now, or the first callback would have to do it all.
        while self.turn():
            pass
        touch_memory(self._leader.callback)
        self._crew = Crew(self._attempt, self.notes)
        self._plan_checkpoints()
        running.enter_context(self._edges_on_threads())
        # The leader is last, so that the others are ready for its first rows.
        for (name, rig), start in reversed([*zip(self._rigs.items(), starts, strict=True)]):
            running.callback(rig.callback.halt)
            self._attempt(name, start)
            for _ in range(round(_SILENT_SECONDS / _WATCH_SECONDS)):
                if not rig.callback.calls:
                    time.sleep(_WATCH_SECONDS)

    @contextmanager
    def _edges_on_threads(self) -> Iterator[None]:
        self.network.share(True)
        self.is_shared = True
        self._crew.hire(self.network)
        try:
            yield
        finally:
            self.is_shared = False
            for name in self._crew.stop(self._crew.workers):
                if self._crew.workers[name].park():
                    self._has_parked = True
                else:
                    self.broken = True
                    self._sinks.pop(name, None)

    def release(self, names: list[str]) -> list[str]:
        """A block that is stuck in its thread is left there."""
        stuck = self._crew.stop(names) if self.is_shared else []
        self._crew.forget(names)
        return [name for name in names if name not in stuck]

    def take_up(self, network: Network) -> None:
        """While the audio runs, new edges get their threads at once."""
        super().take_up(network)
        if self.is_shared:
            self._crew.hire(network)
            self._plan_checkpoints()

    def between_buffers(self, errand: Entry) -> int:
        """While the audio runs, its callback does it."""
        return self._mailbox.run(errand) if self.is_shared else super().between_buffers(errand)

    def _plan_checkpoints(self) -> None:
        if folder := self.keeper.folder:
            self._checkpoints = Checkpoints(
                self.network, folder, self.keeper.rhythm, self._attempt, self._crew, self._mailbox
            )

    def _try_checkpoint(self) -> None:
        if self._checkpoints and not self.broken:
            self._checkpoints.try_to_write()

    def secure_change(self) -> None:
        """While the audio runs, the checkpoint follows the change by a buffer or two."""
        return self._try_checkpoint() if self.is_shared else super().secure_change()

    def checkpoint(self) -> Path:
        """Write one now, and return its folder."""
        if not (self.is_shared and self._checkpoints):
            return super().checkpoint()
        self._checkpoints.write()
        return self._checkpoints.folder.path

    def _watch(self, progress: Progress | None) -> None:
        # Silence is counted in rounds, as the clock also runs while the whole process is suspended.
        calls, silent_rounds = Counter[str](), Counter[str]()
        while not self.stopping and not self._played_out():
            self._baton.lend(_WATCH_SECONDS)
            self._raise_failures()
            for name, rig in self._rigs.items():
                silent = rig.callback.calls == calls[name]
                silent_rounds[name] = silent_rounds[name] + 1 if silent else 0
                calls[name] = rig.callback.calls
                if silent_rounds[name] * _WATCH_SECONDS > _SILENT_SECONDS:
                    raise DeviceError(
                        f"block {name!r}: its device has not answered for {_SILENT_SECONDS} s;"
                        " was it unplugged, or its sound server stopped?"
                    )
            if self._checkpoints and self._checkpoints.is_due and not any(silent_rounds.values()):
                self._try_checkpoint()
            if progress:
                progress(*self._progress())
        self._raise_failures()

    def _raise_failures(self) -> None:
        for name, rig in self._rigs.items():
            self._attempt(None, rig.callback.check)
            if error := rig.callback.error:
                raise self.named(error, name) if isinstance(error, KafflowError) else error
        for error in self._crew.errors.values():
            raise error

    @property
    def finished(self) -> bool:
        """Whether the graph has streams that end, and all have. Endless ones then stop too."""
        network = self.network
        owners = dict(zip(network.nodes, network.owners, strict=True))
        ending = [node for node in network.awaited if not self.stages[owners[node]].passive]
        return bool(ending) and all(node.finished for node in ending)

    def _played_out(self) -> bool:
        """Whether all is done. A duplex device stops recording soon after it has played all."""
        drained = True
        for name, rig in self._rigs.items():
            device, feed = rig.pump.edge, rig.pump.feed
            for playback in rig.station.own.playbacks:
                source, _ = self.stages[name].sources["input"]
                drained &= playback.drained or self.stages[source].passive
                if playback.drained and feed and not feed.ended:
                    round_trip = round((2 * device.latency_s + _SERVER_SECONDS) * device.rate)
                    feed.end(after=round_trip + 2 * rig.station.buffer)
        return drained and self.finished

    def _wind_up(self) -> None:
        """Keep the recordings, however the run ended: they cannot be made again."""
        self.network.share(False)
        leader = self._leader.station
        self.seconds = leader.frames / leader.rate
        try:
            for name, pump in self._sinks.items():
                if pump.is_open and name not in self._crew.errors:
                    self._attempt(name, pump.serve)
            if leader.frames and not self.broken:
                self.keeper.save()
            for name, pump in self._sinks.items():
                if pump.is_open and leader.frames and not self.broken:
                    self._attempt(name, pump.conclude)
        finally:
            # A thread that is left waiting for a pipe spoils no checkpoint, but cannot carry on.
            self.broken |= self._has_parked
            self.close(failed=not leader.frames)

    @property
    def _leader(self) -> Rig:
        return next(iter(self._rigs.values()))

    def _progress(self) -> tuple[int, int | None]:
        return self._leader.station.frames if self._rigs else 0, None

    @property
    def is_complete(self) -> bool:
        """Whether the run has ended with no failure."""
        return self._complete

    def status(self) -> dict[str, Report]:
        """The devices' figures too."""
        devices = {name: rig.status() for name, rig in self._rigs.items()}
        return with_losses(devices | super().status(), self.network, self._rigs, self._crew)

    def reports(self) -> dict[str, Report]:
        """The devices' figures too."""
        devices = {name: rig.report() for name, rig in self._rigs.items()}
        return with_losses(super().reports() | devices, self.network, self._rigs, self._crew)
