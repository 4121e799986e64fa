"""What a graph answers on its control socket."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError, validate_call

from kafflow.errors import UsageError
from kafflow.graph.control.feed import Feed
from kafflow.net.control.listener import Verbs
from kafflow.settings import in_one_line

if TYPE_CHECKING:
    from kafflow.graph.graph import Graph

_Verb = Callable[..., Any]


def _checked(verb: _Verb) -> _Verb:
    validated = validate_call(config={"strict": True})(verb)

    @wraps(verb)
    def call(**arguments: Any) -> Any:
        try:
            return validated(**arguments)
        except ValidationError as error:
            raise UsageError(in_one_line(error)) from None

    return call


def verbs_of(graph: Graph) -> Verbs:
    """Each verb by its name. With `check`, it only says whether it would be refused."""

    def describe() -> dict[str, Any]:
        return graph.describe()

    def set(values: dict[str, Any], check: bool = False) -> dict[str, Any]:
        with graph.steering(check) as steering:
            return {"values": steering.set(values)}

    def freeze(blocks: list[str], check: bool = False) -> dict[str, Any]:
        with graph.steering(check) as steering:
            return {"blocks": steering.freeze(blocks, True)}

    def thaw(blocks: list[str], check: bool = False) -> dict[str, Any]:
        with graph.steering(check) as steering:
            return {"blocks": steering.freeze(blocks, False)}

    def reset(blocks: list[str], check: bool = False) -> dict[str, Any]:
        with graph.steering(check) as steering:
            return {"blocks": steering.reset(blocks)}

    def save_filter(block: str, path: str | None = None) -> dict[str, Any]:
        return {"path": graph.save_filter(block, path)}

    def checkpoint() -> dict[str, Any]:
        return {"path": graph.checkpoint()}

    def reload(check: bool = False) -> dict[str, Any]:
        return {"news": graph.reload(check=check)}

    every = describe, set, freeze, thaw, reset, save_filter, checkpoint, reload
    return {verb.__name__: _checked(verb) for verb in (*every, Feed(graph).watch)}
