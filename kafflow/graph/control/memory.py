"""Moves or clears what a block remembers."""

from collections.abc import Collection, Iterator

from kafflow.graph.block import State
from kafflow.graph.control.tuning import twin
from kafflow.graph.planning.plan import Stage
from kafflow.native import Struct
from kafflow.native.patch import (
    LayoutError,
    Patch,
    parts_of,
    remembered_by,
    side_by_side,
    touch_memory,
)


def fits(fresh: State, running: State) -> bool:
    """Whether a fresh state has the shape to remember what a running one does."""
    try:
        for part, source in side_by_side(running, fresh):
            for name in remembered_by(part):
                Patch().copy(part, source, name)
    except LayoutError:
        return False
    return True


def carry(patch: Patch, fresh: State, running: State, apart: Collection[str] = ()) -> None:
    """Prepare to have a fresh state remember all that a running one will then, but some fields."""
    if running.needs_attending:
        # Only `restore` can make such a state grow. No callback runs one, so it stands still now.
        fresh.restore(running.snapshot())
    for part, source in side_by_side(fresh, running):
        for name in remembered_by(part):
            if name not in apart:
                patch.copy(part, source, name)


def _learnt(state: State, part: Struct) -> Iterator[str]:
    if not state.is_in_transit(part):
        yield from (name for name in remembered_by(part) if name != "frozen")


def can_forget(stage: Stage) -> bool:
    """Whether a block remembers something that it could drop with no row lost or repeated."""
    state = stage.state
    if not (isinstance(state, State) and stage.sources and state.row_for_row):
        return False
    return any(any(_learnt(state, part)) for part in parts_of(state))


def forget(patch: Patch, stage: Stage) -> None:
    """Prepare to make a block as it was at the start, with its present settings."""
    fresh = twin(stage, stage.changes)
    touch_memory(fresh)
    for part, source in side_by_side(stage.state, fresh):  # type: ignore[arg-type]
        for name in _learnt(fresh, part):
            patch.copy(part, source, name)
