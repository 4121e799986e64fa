"""The requests and the replies on a control socket: JSON, and a frame for each array."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from kafflow.errors import BusyError, KafflowError, UsageError

if TYPE_CHECKING:
    from numpy.typing import NDArray

VERSION = 1
MOST_REQUEST_BYTES = 1 << 20
_ERRORS: dict[str, type[KafflowError]] = {
    "refused": UsageError,
    "busy": BusyError,
    "failed": KafflowError,
}


@dataclass
class Reply:
    """What a verb gives: plain data, and arrays of numbers or bytes."""

    result: dict[str, Any]
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)


def blocks_named(name: str, blocks: Collection[str]) -> list[str]:
    """The block that has a name, or else those of the subgraph that has it."""
    return [name] if name in blocks else [each for each in blocks if each.startswith(f"{name}/")]


def _encoded(content: Mapping[str, Any]) -> bytes:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    return json.dumps(content, default=plain).encode()


def pack_request(verb: str, arguments: Mapping[str, Any], deadline: float) -> bytes:
    """A request that is to be ignored after the `deadline`, in seconds since 1970."""
    content = {"version": VERSION, "verb": verb, "arguments": arguments, "deadline": deadline}
    if len(frame := _encoded(content)) > MOST_REQUEST_BYTES:
        raise UsageError(f"a request may have at most {MOST_REQUEST_BYTES:,} bytes")
    return frame


def unpack_request(frames: Sequence[bytes]) -> tuple[str, dict[str, Any], float]:
    """The verb, its arguments and the deadline."""
    try:
        (content,) = map(json.loads, frames)
        content = {"version": VERSION, "arguments": {}, "deadline": float("inf")} | content
    except ValueError, TypeError, RecursionError:
        raise UsageError("a request must be one frame that holds a JSON object") from None
    if content["version"] != VERSION:
        raise UsageError(f"this graph takes requests of version {VERSION}")
    match content:
        case {"verb": str(verb), "arguments": dict(arguments), "deadline": int() | float()}:
            return verb, arguments, content["deadline"]
    raise UsageError("a request needs a verb; arguments must be an object, and deadline a number")


def pack_reply(reply: Reply) -> list[bytes]:
    """The frames of an answer."""
    layouts = [[name, array.dtype.str, array.shape] for name, array in reply.arrays.items()]
    header = _encoded({"result": reply.result, "arrays": layouts})
    return [header, *(array.tobytes() for array in reply.arrays.values())]


def pack_error(error: Exception) -> list[bytes]:
    """The frame of a refusal or a failure."""
    kind = next((name for name, kind in _ERRORS.items() if isinstance(error, kind)), "failed")
    return [_encoded({"error": kind, "message": str(error) or repr(error)})]


def unpack_reply(frames: Sequence[bytes]) -> Reply:
    """The answer. An error in its place is raised."""
    header = json.loads(frames[0])
    if "error" in header:
        raise _ERRORS[header["error"]](header["message"])
    if not header["arrays"]:
        return Reply(header["result"])
    import numpy as np

    arrays = {
        name: np.frombuffer(frame, dtype).reshape(shape)
        for (name, dtype, shape), frame in zip(header["arrays"], frames[1:], strict=True)
    }
    return Reply(header["result"], arrays)
