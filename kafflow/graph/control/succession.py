"""Python's side of a reload: whether a run can take another network on, and its doing so."""

import logging
from contextlib import ExitStack

from kafflow.errors import KafflowError, UsageError
from kafflow.graph.block import State
from kafflow.graph.edges.pumps import SinkPump
from kafflow.graph.running.execution import Execution
from kafflow.graph.running.network import Network

_log = logging.getLogger(__name__)


def check_successor(execution: Execution, network: Network) -> None:
    """Refuse a network that this run could not take over."""
    execution.keeper.check_successor(network)
    # The devices hold audio in reserve only if they started with Python in its way.
    if execution.is_shared and network.passes_python and not execution.network.passes_python:
        raise UsageError("a first python block in the audio's way needs a restart")


def take_over(execution: Execution, network: Network, leaving: list[str]) -> None:
    """Go on with the network that the schedule has been given, and end the blocks that left."""
    released = execution.release(leaving)
    with ExitStack() as stack:
        stack.callback(execution.secure_change)
        for name in () if execution.is_new else released:
            stack.callback(_dismiss, execution.network, name, execution.notes)
        execution.take_up(network)
        execution.revision += 1


def _dismiss(network: Network, name: str, notes: list[str]) -> None:
    """The others go on, whatever happens to a block that has left."""
    state, pump = network.stages[name].state, network.pumps.get(name)
    try:
        if isinstance(state, State):
            state.close()
        elif isinstance(pump, SinkPump):
            with ExitStack() as stack:
                stack.push(lambda failure, *_: pump.close(failed=bool(failure)))
                pump.open()
                pump.serve()
    except (KafflowError, OSError) as error:
        notes.append(f"{name}: as a reload ended it, it failed: {error}")
        _log.warning("%s", notes[-1])
