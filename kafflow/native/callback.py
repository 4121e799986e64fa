"""The C function that a sound device calls for each buffer. It never enters Python."""

from typing import Self

from kafflow.native.calls import Entry, attempt, raise_again
from kafflow.native.compiler import c_address_of, compiled
from kafflow.native.memory import Array
from kafflow.native.sharing import observe, publish
from kafflow.native.structs import Struct, Window

_CONTINUE = 0  # paContinue
LOSS_FLAGS = 0b1111  # paInputUnderflow, paInputOverflow, paOutputUnderflow, paOutputOverflow


class Callback(Struct):
    """Places two windows on a device's buffers, and calls an entry with the number of frames.

    Give PortAudio `function`, and this struct's address as the user data. After `halt`, or an
    exception in the entry, it only plays silence. `losses` counts the buffers that the device
    flagged as following a gap. Any thread may set `error` to end the run with that exception.
    """

    entry: Entry
    output: Window
    input_placement: Array
    output_placement: Array
    calls: int
    losses: int
    halted: int
    failure: int

    def __init__(self, entry: Entry, heard: Window, played: Window) -> None:
        self.entry, self.output = entry, played
        self.input_placement, self.output_placement = heard.placement, played.placement
        self.error: Exception | None = None

    def link(self) -> Self:
        """Compile, or load from the cache, all that the device will call."""
        self.entry.link()
        self.function = c_address_of(_on_buffer, 0, 0, 0, 0, 0, self)
        self.check()
        return self

    def halt(self) -> None:
        """Keep any later call from reaching the entry."""
        self.halted = 1

    @compiled
    def check(self) -> None:
        """Raise the entry's exception, if there has been one."""
        failure = observe(self, "failure")
        if failure:
            raise_again(failure)


@compiled
def _on_buffer(heard: int, played: int, frames: int, times: int, flags: int, own: Callback) -> int:
    own.input_placement[0], own.input_placement[1] = heard, frames if heard else 0
    own.output_placement[0], own.output_placement[1] = played, frames if played else 0
    silence = own.output.samples.flat
    for i in range(own.output.samples.size):
        silence[i] = 0
    if not (observe(own, "halted") or own.failure):
        # A stream's first buffer is often flagged, with nothing before it to lose.
        own.losses += own.calls > 0 and flags & LOSS_FLAGS != 0
        publish(own, "failure", attempt(own.entry.function, own.entry.state, frames))
    publish(own, "calls", own.calls + 1)
    return _CONTINUE
