"""A job: a graph that one worker runs from start to end, as often as need be."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kafflow import __version__
from kafflow.errors import KafflowError, UsageError
from kafflow.graph.block import Role
from kafflow.graph.graph import Graph
from kafflow.graph.planning.wiring import Member
from kafflow.graph.problems import Problems
from kafflow.graph.summary import Summary


@dataclass(frozen=True)
class Job:
    """Its `size` is in any unit, and serves to start the largest jobs first.

    `problems` knows the option or the line that each setting came from.
    """

    name: str
    blocks: Mapping[str, Any]
    size: int
    problems: Problems | None = None


@dataclass(frozen=True)
class Failure:
    """Why a job failed. A `mistake` is one in the call or the graph."""

    message: str
    mistake: bool = False


Outcome = Summary | Failure


def anchored(member: Member, given: Mapping[str, Any]) -> dict[str, Any]:
    """A block's settings with absolute paths, as a worker has a working directory of its own."""
    settings = dict(given)
    for role in Role.READS, Role.WRITES:
        for (name, *_), _ in member.kind.settings_in_role(role, given) if member.kind else ():
            settings[str(name)] = _absolute(given[str(name)])
    return settings


def _absolute(paths: Any) -> Any:
    if isinstance(paths, Mapping):
        return {name: _absolute(path) for name, path in paths.items()}
    if isinstance(paths, list | tuple):
        return list(map(_absolute, paths))
    return Path(paths).absolute()


def work(job: Job, buffer: int | None, version: str) -> Outcome:
    """Run a job, on a worker. What fails for a known cause would fail again, so it is a result."""
    if version != __version__:
        return Failure(f"a worker has kafflow {__version__}, but this is {version}")
    try:
        return Graph(job.blocks, buffer=buffer, problems=deepcopy(job.problems)).run()
    except (KafflowError, OSError, MemoryError) as error:
        return Failure(str(error) or "out of memory", isinstance(error, UsageError))
