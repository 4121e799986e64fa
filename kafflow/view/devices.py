"""The table of sound devices."""

from contextlib import suppress

from kafflow.blocks.parts import portaudio, pulse
from kafflow.errors import DeviceError


def device_table() -> str:
    """PortAudio's devices, and then those of the PulseAudio or PipeWire server, if one runs."""
    listings = portaudio.listings()
    with suppress(DeviceError):
        listings += pulse.listings()
    if not listings:
        return "This machine has no sound devices."
    width = max(len(each.name) for each in listings)
    lines = [f"{'':>3}  {'name':<{width}}   in  out    rate"]
    for key, name, description, inputs, outputs, rate in listings:
        number = key if isinstance(key, int) else ""
        lines.append(
            f"{number:>3}  {name:<{width}}  {inputs:>3}  {outputs:>3}  {rate:>6g}  {description}"
        )
    return "\n".join(lines)
