"""The `serial_source` block."""

from collections.abc import Mapping
from functools import partial
from typing import Literal

from pydantic import Field

from kafflow.blocks.parts.rejects import RejectsSettings
from kafflow.errors import from_extra
from kafflow.graph.block import Block, Ports, Source, Stream
from kafflow.settings import Count, Positive
from kafflow.tables.settings import MessageSettings

# The timeout of one read, and so the resolution with which pauses are measured.
_SILENCE_SECONDS = 0.05


class SerialSource(Block, MessageSettings, RejectsSettings):
    """Reads lines of CSV or JSON from a serial port, until it is stopped.

    Its outputs are those of `table_source`. A line that cannot be read goes to a rejects file.
    If the port goes away, it is opened again when it is back.
    """

    outputs = None
    incidental = (
        "port",
        "baud",
        "data_bits",
        "parity",
        "stop_bits",
        "rts_cts",
        "line_timeout_s",
        "rejects",
    )

    port: str = Field(min_length=1, description="The device, such as /dev/ttyUSB0.")
    baud: Count = Field(9600, le=100_000_000, description="Bits per second.")
    data_bits: Literal[7, 8] = 8
    parity: Literal["none", "even", "odd"] = "none"
    stop_bits: Literal[1, 2] = 1
    rts_cts: bool = Field(False, description="Use hardware flow control.")
    line_timeout_s: Positive = Field(
        0.3, description="A longer pause within a cell is taken for a reset of the device."
    )

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The streams as declared."""
        from kafflow.tables.messages import Layout

        return Layout(self).streams()

    def start(self, ports: Ports) -> Source:
        """Nothing is opened yet."""
        from kafflow.blocks.parts.serial_port import SerialPort
        from kafflow.tables.messages import Layout

        connect = partial(
            from_extra("serial", "serial").Serial,
            self.port,
            baudrate=self.baud,
            bytesize=self.data_bits,
            parity=self.parity[0].upper(),
            stopbits=self.stop_bits,
            rtscts=self.rts_cts,
            timeout=_SILENCE_SECONDS,
            # Two readers would each get a part of the bytes.
            exclusive=True,
        )
        return SerialPort(ports.name, Layout(self), self, connect)
