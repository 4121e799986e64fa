"""The echo canceller for programs that have their own audio loop."""

import threading

import numpy as np
from numpy.typing import ArrayLike

from kafflow.echo.diagnosis import Diagnosis, diagnose
from kafflow.echo.framing import Framing
from kafflow.echo.layout import Layout
from kafflow.echo.processors import Cancellation
from kafflow.errors import UsageError
from kafflow.native import Array, Window, compiled
from kafflow.native.calls import Entry
from kafflow.native.compiler import pinned

_ROWS_AT_A_TIME = 4096
_INT16_SCALE = 32768
_INT16_STEP = np.array(1 / _INT16_SCALE, np.float32)


class EchoCanceller:
    """Removes the echo of what a program plays from what it records, a frame at a time.

    `rate` is from 8000 to 48000 Hz. `far_channels` is 1 or 2, and each of `mic_channels` is treated
    apart. Without `suppress`, only the modelled echo is taken away; without `kernel`, that model
    is linear. The constructor compiles, or loads the compiled code, so no call of `process` does.
    Calls from several threads run one at a time.

    >>> import numpy as np, kafflow as kf
    >>> canceller = kf.EchoCanceller(rate=16000)
    >>> far = mic = np.zeros(160, np.int16)
    >>> canceller.process(far, mic).shape, canceller.latency_samples
    ((160,), 511)
    """

    def __init__(
        self,
        rate: float = 16000,
        *,
        far_channels: int = 1,
        mic_channels: int = 1,
        suppress: bool = True,
        kernel: bool = True,
    ) -> None:
        for name, count in ("far_channels", far_channels), ("mic_channels", mic_channels):
            if not np.issubdtype(type(count), np.integer):
                raise UsageError(f"{name} must be an integer, got {count!r}")
        if not np.issubdtype(type(rate), np.number):
            raise UsageError(f"rate must be a number, got {rate!r}")
        self._layout, self._channels = Layout(rate), (far_channels, mic_channels)
        self._kernel, self._suppress = kernel, suppress
        self._lock = threading.RLock()
        self.reset()

    @property
    def latency_samples(self) -> int:
        """The samples by which the output lags the microphone: at most 32 ms."""
        return self._layout.latency

    def reset(self) -> None:
        """Forget the room and all that was heard."""
        with self._lock:
            self._allocate_state()

    def _allocate_state(self) -> None:
        self._core = Cancellation(self._layout, *self._channels, self._kernel, self._suppress)
        far, mic, output = (Window(self._channels[side], np.float32) for side in (0, 1, 1))
        for window in far, mic, output:
            window.samples = np.zeros((_ROWS_AT_A_TIME, window.samples.shape[1]), np.float32)
        self._far, self._mic, self._output = far.samples, mic.samples, output.samples
        self._entry = Entry(Framing(self._core, (far, mic, output), aligned=False).step)
        self._run = self._entry.runner()
        self._run(0)
        self._quantize = pinned(_quantize, (self._output, np.zeros((0, 1), np.int16)))

    def process(self, far: ArrayLike, mic: ArrayLike) -> Array:
        """The microphone's frame without its echo, `latency_samples` late, in its shape and type.

        `far` is what was sent to the loudspeaker over the same time. Frames may have any length.
        They are (samples,) or (samples, channels), as int16 or as floats with full scale at 1.
        """
        far, mic = np.asarray(far), np.asarray(mic)
        played, heard = _rows(far, "far", self._channels[0]), _rows(mic, "mic", self._channels[1])
        if len(played) != len(heard):
            raise UsageError(f"far has {len(played)} samples and mic {len(heard)}; they must match")
        output = np.empty(heard.shape, mic.dtype)
        with self._lock:
            for start in range(0, len(heard), _ROWS_AT_A_TIME):
                count = min(len(heard) - start, _ROWS_AT_A_TIME)
                self._far[:count] = played[start : start + count]
                self._mic[:count] = heard[start : start + count]
                self._run(count)
                if output.dtype == np.int16:
                    self._quantize(self._output, output[start : start + count])
                else:
                    output[start : start + count] = self._output[:count]
        return output.reshape(mic.shape)

    def status(self) -> Diagnosis:
        """The `figures` of the last second or so, and `notes` on why nothing is being cancelled."""
        with self._lock:
            return diagnose(self._core, recent=True)

    def summary(self) -> Diagnosis:
        """The same over all that was heard."""
        with self._lock:
            return diagnose(self._core, recent=False)


@compiled
def _quantize(source: Array, target: Array) -> None:
    """Round and clip the first rows of `source`. On short frames, NumPy takes far longer."""
    for i in range(target.size):
        value = np.rint(_INT16_SCALE * source.flat[i])
        target.flat[i] = min(max(value, -_INT16_SCALE), _INT16_SCALE - 1)


def _rows(frame: Array, name: str, channels: int) -> Array:
    """A frame as (samples, channels) of floats."""
    if frame.dtype == np.int16:
        frame = frame.astype(np.float32) * _INT16_STEP
    elif frame.dtype.kind != "f":
        hint = "; read bytes with numpy.frombuffer" if frame.dtype.kind in "Su" else ""
        raise UsageError(f"{name} must hold int16 or floats, not {frame.dtype}{hint}")
    rows = frame[:, np.newaxis] if frame.ndim == 1 else frame
    if rows.shape[1:] != (channels,):
        raise UsageError(
            f"{name} must have the shape (samples, {channels}), as {name}_channels is {channels},"
            f" but it has {frame.shape}"
        )
    return rows
