"""Compiles the callbacks of sound devices, which are the same for every graph."""

from kafflow.graph.live.fifo_writer import FifoWriter
from kafflow.graph.live.pulse_transfer import PulseTransfer
from kafflow.graph.live.station import compile_station
from kafflow.native.calls import Entry


def compile_device_callbacks(driver: Entry) -> None:
    """Compile the callback of each kind of device, for a schedule like that of `driver`."""
    compile_station(driver)
    PulseTransfer(1, 1, 1).link_callbacks()
    FifoWriter(1, 1, 1.0).link_callback()
