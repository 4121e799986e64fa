"""PortAudio's devices and streams, through sounddevice, which is imported only here."""

import atexit
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from kafflow.blocks.parts.devices import MAX_RATE_ERROR, Direction, Listing, choose
from kafflow.blocks.parts.jack import JackObserver
from kafflow.blocks.parts.supervision import supervise_device
from kafflow.errors import DeviceError, UsageError
from kafflow.native.callback import Callback

_CLOSE_SECONDS = 3
ALSA = "ALSA"
_JACK = "JACK Audio Connection Kit"
# PortAudio is not thread-safe.
_turn = threading.Lock()
# A device that never closed may yet call back, so what it calls must never be freed.
_abandoned: list[Callback] = []


def _library() -> Any:
    try:
        import sounddevice
    except OSError:
        raise DeviceError(
            "live audio needs PortAudio, which is not installed; run: sudo apt install"
            " libportaudio2 (Fedora: sudo dnf install portaudio)"
        ) from None
    except Exception as error:
        # The import starts PortAudio, and takes the class of its errors with it if that fails.
        raise DeviceError(f"no sound device can be reached: {error}") from None
    if any(api["name"] == _JACK for api in sounddevice.query_hostapis()):
        _connect_jack_observer(sounddevice)
    return sounddevice


@cache
def _connect_jack_observer(library: Any) -> JackObserver:
    """The process's observer. At exit, it decides whether PortAudio can be terminated."""
    observer = JackObserver()

    def prepare_exit() -> None:
        if observer.is_server_running():
            observer.close()
        else:
            # Pa_Terminate would abort the process. It is too late for `atexit.unregister`.
            library._initialized = 0

    # Exit handlers run in reverse order, so this precedes that of sounddevice.
    atexit.register(prepare_exit)
    return observer


def listings() -> list[Listing]:
    """The devices that were there when PortAudio was first used."""
    library = _library()
    return [
        Listing(
            each["index"],
            each["name"],
            library.query_hostapis(each["hostapi"])["name"],
            each["max_input_channels"],
            each["max_output_channels"],
            each["default_samplerate"],
        )
        for each in library.query_devices()
    ]


def find_device(name: str | None, direction: Direction) -> Listing:
    """The device that `name` selects, or the default one."""
    with _turn:
        present = listings()
        if name is not None:
            return choose(name, direction, present)
        if (default := _library().default.device[direction]) < 0:
            raise DeviceError(f"there is no default {direction} device; see `kafflow devices`")
    return present[int(default)]


@dataclass
class Stream:
    """A PortAudio stream on the device that `name` selects, with `channels` in each direction."""

    name: str | None
    rate: float
    latency_s: float
    channels: dict[Direction, int]

    @contextmanager
    def open(self, callback: Callback, frames: int) -> Iterator[Callable[[], None]]:
        """Open the stream, and yield the function that starts it."""
        devices = {direction: find_device(self.name, direction) for direction in self.channels}
        library = _library()
        for direction, device in devices.items():
            if self.channels[direction] > (available := device.channels(direction)):
                raise UsageError(
                    f"{device.name!r} has {available} {direction} channels,"
                    f" not {self.channels[direction]}"
                )
        device = next(iter(devices.values()))
        is_jack = device.description == _JACK
        supervision = self._supervise_jack_ports(devices, callback) if is_jack else nullcontext()
        with _turn:
            stream = self._create_stream(library, devices, callback, frames)

        def start() -> None:
            try:
                with _turn:
                    stream.start()
            except library.PortAudioError as error:
                raise DeviceError(f"its device would not start: {error}") from None

        try:
            # PortAudio lets ALSA settle for any rate within 1 %.
            if abs(stream.samplerate / self.rate - 1) > MAX_RATE_ERROR:
                raise self._refusal(device._replace(rate=stream.samplerate), "it has no such rate")
            with supervision:
                yield start
            if "output" in devices and device.description == ALSA:
                # On ALSA, a stop drops what waits to be played: the latency, and a period at most.
                latency_s = stream.latency[1] if "input" in devices else stream.latency
                time.sleep(2 * latency_s)
        finally:
            callback.halt()
            with _turn:
                _close(library, stream, callback, on_jack=is_jack)

    def _supervise_jack_ports(
        self, devices: dict[Direction, Listing], callback: Callback
    ) -> AbstractContextManager[None]:
        observer = _connect_jack_observer(_library())
        ports = {
            direction: observer.find_device_ports(device.name, direction, self.channels[direction])
            for direction, device in devices.items()
        }

        def check_ports() -> None:
            for direction, names in ports.items():
                observer.check_ports(names, direction)

        return supervise_device(check_ports, callback)

    def _refusal(self, device: Listing, reason: str) -> DeviceError:
        return DeviceError(
            f"{device.name!r} could not be opened at {self.rate:g} Hz (its own rate is"
            f" {device.rate:g} Hz): {reason}"
        )

    def _create_stream(
        self, library: Any, devices: dict[Direction, Listing], callback: Callback, frames: int
    ) -> Any:
        first, *_, last = 2 * list(devices)
        # To fit JACK's periods to another size, PortAudio would delay the audio, and drop or
        # repeat the flags that tell of a gap. The callback takes any number of frames.
        blocksize = 0 if devices[first].description == _JACK else frames
        try:
            # sounddevice offers this class to libraries whose callback is a C function.
            return library._StreamBase(
                first if first == last else "duplex",
                samplerate=self.rate,
                blocksize=blocksize,
                device=(devices[first].key, devices[last].key),
                channels=(self.channels[first], self.channels[last]),
                dtype="float32",
                latency=self.latency_s,
                callback=callback.function,
                userdata=library._ffi.cast("void*", callback.address),
            )
        except library.PortAudioError as error:
            raise self._refusal(devices[first], str(error).partition(": ")[2]) from None


def _close(library: Any, stream: Any, callback: Callback, on_jack: bool) -> None:
    """Close the stream, unless its server is gone: then PortAudio would hang, or abort."""

    def close() -> None:
        if on_jack:
            # Only a stream that has been started can tell whether the server is there.
            with suppress(library.PortAudioError):
                stream.start()
            if not stream.active:
                return
        stream.stop()
        stream.close()

    closer = threading.Thread(target=close, name="kafflow closing", daemon=True)
    closer.start()
    closer.join(_CLOSE_SECONDS)
    if not stream.closed:
        _abandoned.append(callback)
        atexit.unregister(library._exit_handler)
