"""Runs a fleet, and sums up its jobs."""

import math
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kafflow.errors import KafflowError, UsageError
from kafflow.fleet.cluster import cluster
from kafflow.fleet.files import FileJobs
from kafflow.fleet.jobs import Failure, Outcome
from kafflow.fleet.keys import KeyJobs
from kafflow.graph.summary import Figures, Summary

_MOST_NOTES = 20


def _medians(summaries: Iterable[Summary]) -> dict[str, Figures]:
    """Figures such as errors in decibels cannot be added up, so their medians are given."""
    found: dict[str, dict[str, list[float]]] = {}
    for summary in summaries:
        for block, figures in summary.figures.items():
            for name, value in figures.items():
                if not isinstance(value, str) and math.isfinite(value):
                    found.setdefault(block, {}).setdefault(name, []).append(value)
    return {
        f"{block}, median of jobs": {name: statistics.median_low(figures[name]) for name in figures}
        for block, figures in found.items()
    }


@dataclass
class Result:
    """The summary of the whole, and each job's outcome by its name."""

    summary: Summary
    jobs: dict[str, Outcome]

    @property
    def failures(self) -> dict[str, Failure]:
        """The jobs that failed."""
        return {name: each for name, each in self.jobs.items() if isinstance(each, Failure)}


@dataclass
class Fleet:
    """Where jobs run: at a Dask `scheduler`, or else on so many `workers` of this machine.

    `progress` is told how many jobs are done, and how many there are.
    """

    scheduler: str | None = None
    workers: int | None = None
    buffer: int | None = None
    progress: Callable[[int, int], object] = lambda done, total: None
    _started: float = field(default_factory=time.perf_counter)

    def over_files(self, files: FileJobs) -> Result:
        """A file that fails does not stop the others."""
        jobs = files.make()
        try:
            with cluster(self.scheduler, self.workers, len(jobs)) as workers:
                found = {job.name: it for job, it in workers.run(jobs, self.buffer, self.progress)}
        finally:
            files.tidy()
        done = [each for each in found.values() if isinstance(each, Summary)]
        summary = Summary(len(done) == len(jobs), sum(each.samples for each in done), 0, {}, [])
        return self._result(summary, {job.name: found[job.name] for job in jobs})

    def over_keys(self, keys: KeyJobs) -> Result:
        """All keys share the outputs, so if one fails, nothing is written."""
        with keys.scratch() as folder:
            with cluster(self.scheduler, self.workers) as workers:
                jobs, found = keys.make(Path(folder), workers.threads), {}
                for job, outcome in workers.run(jobs, self.buffer, self.progress):
                    if isinstance(outcome, Failure):
                        kind = UsageError if outcome.mistake else KafflowError
                        raise kind(f"{job.name}: {outcome.message}")
                    found[job.name] = outcome
            summary = keys.finish(self.buffer)
        return self._result(summary, {job.name: found[job.name] for job in jobs})

    def _result(self, summary: Summary, jobs: Mapping[str, Outcome]) -> Result:
        done = {name: each for name, each in jobs.items() if isinstance(each, Summary)}
        summary.seconds = time.perf_counter() - self._started
        summary.figures |= _medians(done.values())
        summary.figures["fleet"] = {"jobs": len(jobs), "failed": len(jobs) - len(done)}
        notes = [f"{name}: {note}" for name, each in done.items() for note in each.notes]
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [f"--json gives {len(notes) - _MOST_NOTES:,} more notes"]
        summary.notes += notes
        return Result(summary, dict(jobs))
