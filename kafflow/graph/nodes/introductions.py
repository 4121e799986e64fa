"""Tells a node of the streams that depend on files which only another machine has."""

import logging
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from kafflow import storage
from kafflow.errors import UsageError
from kafflow.graph.block import MOST_CHANNELS, Stream
from kafflow.net import wire
from kafflow.net.endpoints import Endpoint, wait_for
from kafflow.settings import Positive

Outputs = dict[str, dict[str, Stream]]

_QUIET_SECONDS = 5
_log = logging.getLogger(__name__)


class _Described(BaseModel):
    dtype: Annotated[str, Field(pattern=r"^(<f4|<f8|<c8|<c16|\|S[1-9][0-9]{0,5})$")]
    width: Annotated[int, Field(ge=0, le=MOST_CHANNELS)]
    rate: Positive | None
    names: tuple[str, ...]
    dated: bool
    newest_first: bool

    def stream(self) -> Stream:
        return replace(Stream(np.dtype(self.dtype)), **self.model_dump(exclude={"dtype"}))


_DESCRIPTIONS = TypeAdapter(dict[str, dict[str, _Described]])


def as_text(outputs: Mapping[str, Mapping[str, Stream]]) -> str:
    """Some blocks' outputs, as JSON."""
    described = {
        block: {port: asdict(each) | {"dtype": each.dtype.str} for port, each in streams.items()}
        for block, streams in outputs.items()
    }
    return _DESCRIPTIONS.dump_json(_DESCRIPTIONS.validate_python(described)).decode()


def _from_text(text: str) -> Outputs:
    """What `as_text` wrote; or nothing, if the text is anything else."""
    try:
        described = _DESCRIPTIONS.validate_json(text)
    except ValidationError:
        return {}
    return {
        block: {port: each.stream() for port, each in streams.items()}
        for block, streams in described.items()
    }


def recall(memory: Path) -> Outputs:
    """What `remember` wrote, if anything."""
    return _from_text(memory.read_text("utf-8", "replace")) if memory.is_file() else {}


def remember(memory: Path, outputs: Mapping[str, Mapping[str, Stream]]) -> None:
    """Keep some blocks' outputs in a state folder, for a later run."""
    memory.parent.mkdir(0o700, parents=True, exist_ok=True)
    if memory.exists() and memory.stat().st_size and not recall(memory):
        raise UsageError(
            f"{memory} is damaged or is not kafflow's; move it, or use another --state"
        )
    with storage.replacing(memory) as file:
        file.write(as_text(outputs).encode())


def learn(
    wanted: Collection[str],
    known: Outputs,
    incoming: Sequence[Endpoint],
    outgoing: Sequence[Endpoint],
) -> Outputs:
    """Wait until the senders' greetings have told of the wanted blocks.

    Meanwhile what is known is passed on, as those senders may be waiting for it in turn. It goes in
    heartbeats, which a node that is running already ignores.
    """
    started, is_told = time.monotonic(), False
    with ExitStack() as stack:
        for endpoint in (*incoming, *outgoing):
            endpoint.open()
            stack.callback(endpoint.close)
        while missing := [name for name in wanted if name not in known]:
            head = wire.head(wire.HEARTBEAT, 0, 0, wire.Mark()) + wire.Layout("").label("node")
            greeting = wire.Greeting(notes=as_text(known)).model_dump_json().encode()
            for endpoint in outgoing:
                endpoint.send(b"", head + greeting)
            wait_for(incoming, wire.HEARTBEAT_SECONDS / 4)
            for endpoint in incoming:
                known = _heard(endpoint) | known
            if not is_told and time.monotonic() - started > _QUIET_SECONDS:
                is_told = True
                _log.warning("waiting for the node that reads the file of block %r", missing[0])
    return known


def _heard(endpoint: Endpoint) -> Outputs:
    outputs: Outputs = {}
    while message := endpoint.receive():
        with suppress(wire.WireError):
            wire.read_head(frame := message[1])
            outputs |= _from_text(wire.read_greeting(frame[wire.read_label(frame)[2] :]).notes)
    return outputs
