"""Takes a reload through its steps, and holds the graph up for as few of them as it can."""

from collections.abc import Callable
from functools import partial
from typing import Any

from kafflow.errors import BusyError
from kafflow.graph.control.revision import Revision
from kafflow.graph.problems import Problems
from kafflow.graph.running.host import Host


def reload(
    host: Host, read: Callable[[], tuple[dict[str, Any], Problems]], check: bool
) -> list[str]:
    """See `Graph.reload`. `read` gives the new blocks, and their mistakes so far."""
    with host.reloading:
        blocks, problems = read()
        with host.baton.borrowed():
            execution = host.execution
            if execution.postponed and not check:
                execution.postponed.abandon()
        revision = Revision(execution, blocks, problems, host.planner)
        if check or not revision.is_needed:
            return revision.news
        with host.baton.borrowed():
            if execution is not host.execution:
                raise BusyError("the graph has started afresh meanwhile; reload it again")
            if revision.begin(partial(host.revised, blocks, problems)):
                return revision.news
            host.caller.review()
    return [*revision.news, "this takes effect as the next rows go through"]
