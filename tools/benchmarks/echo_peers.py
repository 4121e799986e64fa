"""kafflow, SpeexDSP and WebRTC's AEC3 behind one call: 16 kHz floats in, aligned floats out."""

import ctypes
import ctypes.util

import numpy as np

import kafflow as kf
from benchmarks.harness import PeerMissingError, pointer, python_peer

RATE, FRAME = 16000, 160
_SPEEX_TAIL, _SPEEX_SET_RATE = 4096, 24
_AEC3_LATENCY = 128


def frames(signal: np.ndarray, length: int) -> np.ndarray:
    """A signal as 10 ms frames of int16, cut or padded with silence to at least `length`."""
    padded = np.zeros(-(-length // FRAME) * FRAME)
    padded[: len(signal)] = signal[: len(padded)]
    return np.rint(padded * 32768).clip(-32768, 32767).astype(np.int16).reshape(-1, FRAME)


def kafflow(far: np.ndarray, mic: np.ndarray, **settings: bool) -> np.ndarray:
    """The same samples as the graph `echo` gives."""
    canceller = kf.EchoCanceller(RATE, **settings)
    length = len(mic) + canceller.latency_samples
    padded = (np.pad(each[:length], (0, max(length - len(each), 0))) for each in (far, mic))
    return canceller.process(*padded)[canceller.latency_samples :]


def speex(far: np.ndarray, mic: np.ndarray) -> np.ndarray:
    """SpeexDSP's canceller, without its preprocessor."""
    if not (name := ctypes.util.find_library("speexdsp")):
        raise PeerMissingError("Debian's libspeexdsp-dev is needed")
    library = ctypes.CDLL(name)
    library.speex_echo_state_init.restype = ctypes.c_void_p
    state = ctypes.c_void_p(library.speex_echo_state_init(FRAME, _SPEEX_TAIL))
    library.speex_echo_ctl(state, _SPEEX_SET_RATE, ctypes.byref(ctypes.c_int(RATE)))
    played, heard = frames(far, len(mic)), frames(mic, len(mic))
    output = np.zeros_like(heard)
    for frame in zip(heard, played, output, strict=True):
        library.speex_echo_cancellation(state, *map(pointer, frame))
    library.speex_echo_state_destroy(state)
    return output.ravel()[: len(mic)] / 32768


class Aec3:
    """WebRTC's canceller with its suppressor, from livekit. `run` does only the processing."""

    def __init__(self, far: np.ndarray, mic: np.ndarray) -> None:
        rtc, self._length = python_peer("livekit.rtc"), len(mic)
        self._module = rtc.AudioProcessingModule(echo_cancellation=True)
        self._played, self._heard = (
            [
                rtc.AudioFrame(bytearray(frame), RATE, 1, FRAME)
                for frame in frames(each, len(mic) + _AEC3_LATENCY)
            ]
            for each in (far, mic)
        )

    def run(self) -> None:
        """Process every frame in place."""
        for played, heard in zip(self._played, self._heard, strict=True):
            self._module.process_reverse_stream(played)
            self._module.process_stream(heard)

    def output(self) -> np.ndarray:
        """The processed frames, aligned with the microphone."""
        samples = np.concatenate([frame.data for frame in self._heard])
        return samples[_AEC3_LATENCY:][: self._length] / 32768


def aec3(far: np.ndarray, mic: np.ndarray) -> np.ndarray:
    """`Aec3` in one call."""
    peer = Aec3(far, mic)
    peer.run()
    return peer.output()
