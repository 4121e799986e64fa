"""Sound devices as a user names them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from kafflow.errors import DeviceError, UsageError

Direction = Literal["input", "output"]
MAX_RATE_ERROR = 5e-4  # more than the tolerance of any crystal oscillator


class Listing(NamedTuple):
    """A device as `kafflow devices` shows it. `key` is what its sound system calls it."""

    key: int | str
    name: str
    description: str
    inputs: int
    outputs: int
    rate: float

    def channels(self, direction: Direction) -> int:
        """The most channels that it has in one direction."""
        return self.inputs if direction == "input" else self.outputs


def choose(wanted: str, direction: Direction, listings: Sequence[Listing]) -> Listing:
    """The device with this number or name, or else the only one whose name or description has it.

    >>> cards = [Listing(0, "USB Audio", "", 1, 2, 48e3), Listing(1, "HDMI", "", 0, 8, 48e3)]
    >>> choose("usb", "output", cards).name
    'USB Audio'
    """
    able = [each for each in listings if each.channels(direction)]
    if not able:
        raise DeviceError(f"this machine has no {direction} device that could be {wanted!r}")
    text = wanted.casefold()
    for each in listings:
        # Its number may well be part of another device's name.
        if each not in able and isinstance(each.key, int) and text == str(each.key):
            raise UsageError(f"device {each.key}, {each.name!r}, has no {direction} channels")
    found = (
        [each for each in able if text in (str(each.key).casefold(), each.name.casefold())]
        or [each for each in able if text in each.name.casefold()]
        or [each for each in able if text in each.description.casefold()]
    )
    if len(found) == 1:
        return found[0]
    choices = ", ".join(
        f"{each.name!r} ({each.key})" if isinstance(each.key, int) else repr(each.name)
        for each in found or able
    )
    fault = f"several {direction} devices match" if found else f"no {direction} device matches"
    raise UsageError(f"{fault} {wanted!r}; choose from {choices}")
