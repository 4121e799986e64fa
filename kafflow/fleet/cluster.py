"""Hands jobs to Dask, which places them, and runs again those of a worker that dies."""

import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from kafflow import __version__
from kafflow.errors import KafflowError, UsageError, from_extra
from kafflow.fleet.jobs import Failure, Job, Outcome, work

_CONNECT_SECONDS = 10
_START_SECONDS = 300
_LOCAL_SETTINGS = {
    # Dask always runs web servers, which would tell any user of this machine about the jobs.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    # A worker that holds one job in reserve would keep it from another that is idle.
    "distributed.scheduler.worker-saturation": 1.0,
}
_log = logging.getLogger(__name__)


@dataclass
class Cluster:
    """A client of Dask, and how many jobs its workers can run at once, as far as is known."""

    client: Any
    threads: int
    is_local: bool

    def run(
        self, jobs: Sequence[Job], buffer: int | None, progress: Callable[[int, int], object]
    ) -> Iterator[tuple[Job, Outcome]]:
        """Each job's outcome, as it comes."""
        distributed = from_extra("distributed", "fleet")
        self._await_a_worker()
        ordered = sorted(jobs, key=lambda job: -job.size)
        futures = {
            self.client.submit(work, job, buffer, __version__, pure=False, priority=-rank): job
            for rank, job in enumerate(ordered)
        }
        for done, future in enumerate(distributed.as_completed(futures), 1):
            try:
                outcome = future.result()
            except distributed.KilledWorker:
                outcome = Failure("every worker that ran it died, perhaps for lack of memory")
            except Exception as error:
                outcome = Failure(f"{type(error).__name__}: {error}")
            # While it is held, the death of its worker would have it run once more.
            future.release()
            progress(done, len(jobs))
            yield futures[future], outcome

    def _await_a_worker(self) -> None:
        if not (self.is_local or self.client.nthreads()):
            _log.warning("the scheduler has no workers; waiting for one")
        try:
            self.client.wait_for_workers(1, timeout=_START_SECONDS if self.is_local else None)
        except TimeoutError:
            raise KafflowError(f"no worker started within {_START_SECONDS} s") from None


@contextmanager
def cluster(
    scheduler: str | None, workers: int | None, jobs: int | None = None
) -> Iterator[Cluster]:
    """The cluster at an address, or else one of this machine's own, which ends with the context."""
    distributed = from_extra("distributed", "fleet")
    with ExitStack() as stack:
        if scheduler is None:
            workers = workers or from_extra("dask.system", "fleet").CPU_COUNT
            workers = min(workers, jobs or workers)
            local = stack.enter_context(_local(distributed, workers))
            yield Cluster(stack.enter_context(distributed.Client(local)), workers, is_local=True)
            return
        try:
            client = stack.enter_context(distributed.Client(scheduler, timeout=_CONNECT_SECONDS))
        except (ValueError, TypeError) as error:
            raise UsageError(f"--scheduler {scheduler} cannot be used: {error}") from None
        except OSError:
            raise KafflowError(f"no Dask scheduler answers at {scheduler}") from None
        yield Cluster(client, sum(client.nthreads().values()), is_local=False)


@contextmanager
def _local(distributed: Any, workers: int) -> Iterator[Any]:
    from_extra("cryptography", "fleet")
    with (
        tempfile.TemporaryDirectory(prefix="kafflow-") as folder,
        from_extra("dask.config", "fleet").set(_LOCAL_SETTINGS, temporary_directory=folder),
        distributed.LocalCluster(
            n_workers=0,
            threads_per_worker=1,
            host="127.0.0.1",
            # Dask runs whatever it is sent, so even on loopback only this run's own key gets in.
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
            # Ctrl-C reaches the workers too, but it is for this process to end them.
            preload=["import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"],
            silence_logs=logging.CRITICAL,
        ) as local,
    ):
        # This returns at once, so the workers start while the jobs are prepared.
        local.scale(workers)
        yield local
