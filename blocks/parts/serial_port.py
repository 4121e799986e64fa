"""Takes lines from a serial port, and opens it again whenever it goes away."""

import errno
import logging
import math
import os
import termios
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from kafflow.blocks.parts.listening import Listener, arrived
from kafflow.blocks.parts.serial_lines import LineSplitter
from kafflow.errors import DeviceError
from kafflow.graph.block import Report
from kafflow.native import Array
from kafflow.tables.messages import Layout, Message, Rejection

if TYPE_CHECKING:
    from kafflow.blocks.serial_source import SerialSource

_RETRY_SECONDS = 0.2
# pyserial lets termios.error through, which is no OSError.
_PORT_ERRORS = (OSError, termios.error)
_OPEN_ERRORS = (*_PORT_ERRORS, ValueError)
_log = logging.getLogger(__name__)


class SerialPort(Listener):
    """`connect` opens the port, whose reads give up after a short silence."""

    def __init__(
        self, name: str, layout: Layout, block: SerialSource, connect: Callable[[], Any]
    ) -> None:
        super().__init__(name, layout, block.rejects)
        self._layout, self._path, self._connect = layout, block.port, connect
        self._line_timeout_s = block.line_timeout_s
        self._error: Exception | None = None
        self._thread: threading.Thread | None = None
        self._stopping = threading.Event()
        self._connections = self._torn = self._dropped = 0
        self._is_up = False

    def open(self, kept: bool) -> None:
        """A port that cannot be opened at the start is most likely a mistake."""
        try:
            port = self._connect()
        except _OPEN_ERRORS as error:
            raise DeviceError(f"{self._path} cannot be opened: {_cause(error)}") from None
        self._stopping.clear()
        self._error = None
        self._thread = threading.Thread(target=self._run_reader, args=(port,), daemon=True)
        self._thread.start()

    def take(self) -> tuple[dict[str, Array], bytes]:
        """Raise the error that ended the reader thread, once the lines before it are taken."""
        if self._error and not self.inbox:
            raise DeviceError(f"reading {self._path} failed: {self._error!r}") from self._error
        return super().take()

    def _run_reader(self, port: Any) -> None:
        try:
            self._read_with_reconnection(port)
        except Exception as error:
            self._is_up, self._error = False, error

    def _read_with_reconnection(self, port: Any) -> None:
        while port:
            self._is_up = True
            try:
                with port:
                    self._read(port)
            except _PORT_ERRORS:
                _log.warning("%s: %s has gone; waiting for it", self.name, self._path)
            self._is_up = False
            port = self._reopened()

    def _reopened(self) -> Any:
        while not self._stopping.wait(_RETRY_SECONDS):
            try:
                port = self._connect()
            except _OPEN_ERRORS:
                continue
            _log.warning("%s: %s is back", self.name, self._path)
            return port
        return None

    def _read(self, port: Any) -> None:
        # A device that is already sending may be within a line, whose end could pass for a number.
        data, pause_s = self._read_bytes(port, self._line_timeout_s)
        splitter = LineSplitter(self._layout, self._line_timeout_s, skips_first_line=bool(data))
        self._connections += 1
        try:
            while data or not self._stopping.is_set():
                envelope = arrived(data).envelope
                for line, is_interrupted in splitter.split_lines(data, pause_s):
                    self._queue_line(Message(line, envelope), is_interrupted)
                data, pause_s = self._read_bytes(port, math.inf)
        finally:
            self._torn += splitter.skipped_count + bool(splitter.partial)

    def _read_bytes(self, port: Any, timeout_s: float) -> tuple[bytes, float]:
        """The next bytes, if any, and the silence before them.

        Only reads that time out count as silence, so a stall of this thread is not taken for one.
        """
        timeout_count = 0
        while (pause_s := timeout_count * port.timeout) < timeout_s and not self._stopping.is_set():
            if data := port.read(port.in_waiting or 1):
                return data, pause_s
            timeout_count += 1
        return b"", pause_s

    def _queue_line(self, message: Message, is_interrupted: bool) -> None:
        item: Message | Rejection = message
        if is_interrupted:
            item = Rejection(
                f"the line was interrupted for over {self._line_timeout_s:g} s, as by a reset;"
                " if the device pauses within its lines, raise `line_timeout_s`",
                message,
            )
        self._dropped += not self.inbox.put(item, len(message.payload), seconds=0)

    def close(self) -> None:
        """Let go of the port."""
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def status(self) -> Report:
        """Whether the port is there."""
        return Report({"connected": int(self._is_up)})

    def report(self) -> Report:
        """The lines that were lost, as far as that can be known."""
        report = super().report()
        report.figures["connections"] = self._connections
        if self._torn:
            report.notes.append(
                f"{self._torn:,} lines were left out, being under way as the port opened or closed"
            )
        if self._dropped:
            report.notes.append(f"{self._dropped:,} lines were lost, as the graph did not keep up")
        return report


def _cause(error: Exception) -> str:
    number = error.args[0] if isinstance(error, termios.error) else getattr(error, "errno", None)
    if number == errno.EAGAIN:
        return "another program is using it"
    if number == errno.EACCES:
        return "permission denied; join the group that owns it, often dialout"
    return os.strerror(number) if isinstance(number, int) else str(error)
