# `python -m tools.write_stubs` writes this file from the source.

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

import numpy as np

from kafflow.blocks.aclr import ACLR as _ACLR
from kafflow.blocks.add import Add as _Add
from kafflow.blocks.array_sink import ArraySink as _ArraySink
from kafflow.blocks.array_source import ArraySource as _ArraySource
from kafflow.blocks.audio_duplex import AudioDuplex as _AudioDuplex
from kafflow.blocks.audio_file_sink import AudioFileSink as _AudioFileSink
from kafflow.blocks.audio_file_source import AudioFileSource as _AudioFileSource
from kafflow.blocks.audio_input import AudioInput as _AudioInput
from kafflow.blocks.audio_output import AudioOutput as _AudioOutput
from kafflow.blocks.biquad import Biquad as _Biquad
from kafflow.blocks.bit_errors import BitErrors as _BitErrors
from kafflow.blocks.capture_sink import CaptureSink as _CaptureSink
from kafflow.blocks.capture_source import CaptureSource as _CaptureSource
from kafflow.blocks.channel import Channel as _Channel
from kafflow.blocks.csv_sink import CSVSink as _CSVSink
from kafflow.blocks.csv_source import CSVSource as _CSVSource
from kafflow.blocks.delay import Delay as _Delay
from kafflow.blocks.delay_embedding import DelayEmbedding as _DelayEmbedding
from kafflow.blocks.detect import Detect as _Detect
from kafflow.blocks.diffusion_klms import DiffusionKLMS as _DiffusionKLMS
from kafflow.blocks.distort import Distort as _Distort
from kafflow.blocks.echo_canceller import EchoCanceller as _EchoCanceller
from kafflow.blocks.echo_scene import EchoScene as _EchoScene
from kafflow.blocks.echo_suppressor import EchoSuppressor as _EchoSuppressor
from kafflow.blocks.equalizer import Equalizer as _Equalizer
from kafflow.blocks.expect import Expect as _Expect
from kafflow.blocks.fill_gaps import FillGaps as _FillGaps
from kafflow.blocks.fir import FIR as _FIR
from kafflow.blocks.forecast import Forecast as _Forecast
from kafflow.blocks.gain import Gain as _Gain
from kafflow.blocks.gain_control import GainControl as _GainControl
from kafflow.blocks.gnuradio_sink import GNURadioSink as _GNURadioSink
from kafflow.blocks.gnuradio_source import GNURadioSource as _GNURadioSource
from kafflow.blocks.identify import Identify as _Identify
from kafflow.blocks.inlet import Inlet as _Inlet
from kafflow.blocks.iq_sink import IQSink as _IQSink
from kafflow.blocks.iq_source import IQSource as _IQSource
from kafflow.blocks.kaf import KAF as _KAF
from kafflow.blocks.kernel_kalman import KernelKalman as _KernelKalman
from kafflow.blocks.matched_filter import MatchedFilter as _MatchedFilter
from kafflow.blocks.meter import Meter as _Meter
from kafflow.blocks.mqtt_sink import MQTTSink as _MQTTSink
from kafflow.blocks.mqtt_source import MQTTSource as _MQTTSource
from kafflow.blocks.outlet import Outlet as _Outlet
from kafflow.blocks.pulse_shaper import PulseShaper as _PulseShaper
from kafflow.blocks.python import Python as _Python
from kafflow.blocks.radio_model import RadioModel as _RadioModel
from kafflow.blocks.resample import Resample as _Resample
from kafflow.blocks.select import Select as _Select
from kafflow.blocks.serial_source import SerialSource as _SerialSource
from kafflow.blocks.sigmf_sink import SigMFSink as _SigMFSink
from kafflow.blocks.sigmf_source import SigMFSource as _SigMFSource
from kafflow.blocks.signal import Signal as _Signal
from kafflow.blocks.signal_error import SignalError as _SignalError
from kafflow.blocks.slicer import Slicer as _Slicer
from kafflow.blocks.stack import Stack as _Stack
from kafflow.blocks.subgraph import Subgraph as _Subgraph
from kafflow.blocks.subtract import Subtract as _Subtract
from kafflow.blocks.surprise_sink import SurpriseSink as _SurpriseSink
from kafflow.blocks.surprise_source import SurpriseSource as _SurpriseSource
from kafflow.blocks.symbol_source import SymbolSource as _SymbolSource
from kafflow.blocks.synchronizer import Synchronizer as _Synchronizer
from kafflow.blocks.table_sink import TableSink as _TableSink
from kafflow.blocks.table_source import TableSource as _TableSource
from kafflow.blocks.virtual_microphone import VirtualMicrophone as _VirtualMicrophone
from kafflow.blocks.zmq_sink import ZMQSink as _ZMQSink
from kafflow.blocks.zmq_source import ZMQSource as _ZMQSource
from kafflow.filters.base import Filter
from kafflow.kernels.base import Kernel

class ACLR(_ACLR):
    def __init__(
        self,
        input: str,
        *,
        bandwidth: float | None = None,
        channel_spacing: float | None = None,
    ) -> None: ...

class Add(_Add):
    def __init__(
        self,
        inputs: Iterable[str],
    ) -> None: ...

class ArraySink(_ArraySink):
    def __init__(
        self,
        input: str,
        *,
        path: str | PathLike[str],
    ) -> None: ...

class ArraySource(_ArraySource):
    def __init__(
        self,
        path: str | PathLike[str],
        *,
        rate: float | None = None,
    ) -> None: ...

class AudioDuplex(_AudioDuplex):
    def __init__(
        self,
        device: int | str | None = None,
        *,
        input: str,
        rate: float | None = None,
        channels: int = 1,
        duration_s: float | None = None,
        latency_ms: float = 40,
    ) -> None: ...

class AudioFileSink(_AudioFileSink):
    def __init__(
        self,
        input: str,
        *,
        path: str | PathLike[str],
        encoding: Literal['float32', 'float64', 'int16', 'int24'] | None = None,
    ) -> None: ...

class AudioFileSource(_AudioFileSource):
    def __init__(
        self,
        path: str | PathLike[str],
        *,
        dtype: Literal['float32', 'float64'] = 'float32',
    ) -> None: ...

class AudioInput(_AudioInput):
    def __init__(
        self,
        device: int | str | None = None,
        *,
        rate: float = 48000,
        channels: int = 1,
        duration_s: float | None = None,
        latency_ms: float = 40,
    ) -> None: ...

class AudioOutput(_AudioOutput):
    def __init__(
        self,
        device: int | str | None = None,
        *,
        input: str,
        latency_ms: float = 40,
    ) -> None: ...

class Biquad(_Biquad):
    def __init__(
        self,
        input: str,
        *,
        kind: Literal['lowpass', 'highpass', 'bandpass', 'notch', 'peak'],
        frequency_hz: float,
        q: float = 0.7071067811865476,
        gain_db: float = 0.0,
    ) -> None: ...

class BitErrors(_BitErrors):
    def __init__(
        self,
        input: str,
        *,
        training: str | PathLike[str],
        training_symbols: int | None = None,
        modulation: Literal['ook', 'bpsk', 'pam4', 'pam8', 'pam16', 'qpsk', 'psk8', 'psk16', 'qam16', 'qam64', 'qam256', 'qam1024'] | None = None,
        baselines: str | None = None,
        reference: str | PathLike[str] | None = None,
    ) -> None: ...

class CSVSink(_CSVSink):
    def __init__(
        self,
        path: str | PathLike[str],
        *,
        columns: Mapping[str, str],
    ) -> None: ...

class CSVSource(_CSVSource):
    def __init__(
        self,
        columns: Iterable[int | str],
        *,
        path: str | PathLike[str],
        format: Literal['csv', 'jsonl', 'parquet', 'xlsx'] | None = None,
        sheet: str | int | None = None,
        delimiter: str | None = None,
        decimal: Literal['.', ','] | None = None,
        skip_rows: int | None = None,
        header: bool | None = None,
        missing: float | str | Sequence[float | str] = ...,
        encoding: str = 'utf-8',
        rate: float | None = None,
    ) -> None: ...

class CaptureSink(_CaptureSink):
    def __init__(
        self,
        input: str,
        *,
        path: str | PathLike[str],
        format: str | None = None,
    ) -> None: ...

class CaptureSource(_CaptureSource):
    def __init__(
        self,
        path: str | PathLike[str],
        *,
        format: str | None = None,
        recording: str | None = None,
    ) -> None: ...

class Channel(_Channel):
    def __init__(
        self,
        input: str,
        *,
        saturation: float | None = None,
        smoothness: float = 2.0,
        am_pm_degrees: float = 0.0,
        taps: Iterable[float | Iterable[float]] = ...,
        frequency_offset: float = 0.0,
        phase_degrees: float = 0.0,
        noise_db: float | None = None,
        seed: int | None = None,
    ) -> None: ...

class Delay(_Delay):
    def __init__(
        self,
        input: str,
        *,
        samples: int = 1,
    ) -> None: ...

class DelayEmbedding(_DelayEmbedding):
    def __init__(
        self,
        input: str,
        *,
        length: int,
    ) -> None: ...

class Detect(_Detect):
    def __init__(
        self,
        input: str,
        *,
        time: str | None = None,
        key: str | None = None,
        max_keys: int = 1000,
        share: bool = False,
        light: bool = False,
        margin: float = 0.02,
        low: float | None = None,
        high: float | None = None,
        stuck_rows: int | None = None,
        hold_off_rows: int = 40,
    ) -> None: ...

class DiffusionKLMS(_DiffusionKLMS):
    def __init__(
        self,
        input: str,
        *,
        target: str,
        neighbors: Iterable[str] = ...,
        width: float,
        step_size: float = 0.5,
        features: int = 256,
        period_rows: int = 32,
        seed: int = 0,
    ) -> None: ...

class Distort(_Distort):
    def __init__(
        self,
        input: str,
        *,
        curve: Literal['tanh', 'clip'] = 'tanh',
        level: float = 1.0,
        asymmetry: float = 0.0,
    ) -> None: ...

class EchoCanceller(_EchoCanceller):
    def __init__(
        self,
        far: str,
        *,
        mic: str,
        kernel: bool = True,
        suppress: bool = True,
    ) -> None: ...

class EchoScene(_EchoScene):
    def __init__(
        self,
        rate: int = 16000,
        *,
        duration_s: float = 12.0,
        delay_ms: float = 100.0,
        loudspeakers: int = 1,
        distortion: bool = True,
        seed: int = 0,
    ) -> None: ...

class EchoSuppressor(_EchoSuppressor):
    def __init__(
        self,
        input: str,
        *,
        mic: str,
    ) -> None: ...

class Equalizer(_Equalizer):
    def __init__(
        self,
        input: str,
        *,
        training: str | PathLike[str],
        training_symbols: int | None = None,
        modulation: Literal['ook', 'bpsk', 'pam4', 'pam8', 'pam16', 'qpsk', 'psk8', 'psk16', 'qam16', 'qam64', 'qam256', 'qam1024'] | None = None,
        method: Literal['kernel', 'volterra', 'linear'] = 'kernel',
        linear_window: Iterable[int] | None = None,
        kernel_window: Iterable[int] | None = None,
        feedback: int | None = None,
        budget: int = 128,
        after_training: Literal['decision_directed', 'frozen'] = 'decision_directed',
        step_size: float = 0.02,
        compare: bool = False,
    ) -> None: ...

class Expect(_Expect):
    def __init__(
        self,
        input: str,
        *,
        width: int | None = None,
        rate: float | None = None,
    ) -> None: ...

class FIR(_FIR):
    def __init__(
        self,
        input: str,
        *,
        taps: Iterable[float],
    ) -> None: ...

class FillGaps(_FillGaps):
    def __init__(
        self,
        input: str,
        *,
        time: str | None = None,
        key: str | None = None,
        max_keys: int = 1000,
        share: bool = False,
        light: bool = True,
        neighbors: str | None = None,
    ) -> None: ...

class Forecast(_Forecast):
    def __init__(
        self,
        input: str,
        *,
        time: str | None = None,
        key: str | None = None,
        max_keys: int = 1000,
        share: bool = False,
        light: bool = False,
        horizon: int | Sequence[int] = ...,
        coverage: float = 0.9,
    ) -> None: ...

class GNURadioSink(_GNURadioSink):
    def __init__(
        self,
        input: str,
        *,
        address: int | str,
        pattern: Literal['push_pull', 'pub_sub', 'req_rep'] = 'push_pull',
        listen: bool = True,
        insecure: bool = False,
        pass_tags: bool = False,
        key: str = '',
        dtype: Literal['float32', 'complex64'] | None = None,
        timeout_s: float = 60.0,
    ) -> None: ...

class GNURadioSource(_GNURadioSource):
    def __init__(
        self,
        listen: bool = False,
        *,
        address: int | str,
        pattern: Literal['push_pull', 'pub_sub', 'req_rep'] = 'push_pull',
        insecure: bool = False,
        pass_tags: bool = False,
        key: str = '',
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | Literal['int16', 'int8', 'uint8'] = 'complex64',
        width: int = 1,
        rate: float | None = None,
        samples: int | None = None,
        idle_s: float | None = None,
    ) -> None: ...

class Gain(_Gain):
    def __init__(
        self,
        input: str,
        *,
        factor: float,
    ) -> None: ...

class GainControl(_GainControl):
    def __init__(
        self,
        input: str,
        *,
        power: float = 1.0,
        memory_samples: int = 4096,
    ) -> None: ...

class IQSink(_IQSink):
    def __init__(
        self,
        input: str,
        *,
        path: str | PathLike[str],
        format: str | None = None,
    ) -> None: ...

class IQSource(_IQSource):
    def __init__(
        self,
        path: str | PathLike[str],
        *,
        format: str | None = None,
        rate: float | None = None,
    ) -> None: ...

class Identify(_Identify):
    def __init__(
        self,
        input: str,
        *,
        filter: Filter | str | Mapping[str, Any] | None = None,
        load: str | PathLike[str] | None = None,
        save: str | PathLike[str] | None = None,
        time: str | None = None,
        key: str | None = None,
        max_keys: int = 1000,
        share: bool = False,
        light: bool = False,
        target: str,
        lags: int = 1,
        target_lags: int = 0,
        target_delay: int = 0,
        freeze_after: int | None = None,
        simulate_after: int | None = None,
    ) -> None: ...

class Inlet(_Inlet):
    def __init__(
        self,
        width: int = 1,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] = 'float64',
        rate: float | None = None,
        columns: Iterable[str] = ...,
    ) -> None: ...

class KAF(_KAF):
    def __init__(
        self,
        input: str,
        *,
        filter: Filter | str | Mapping[str, Any] | None = None,
        load: str | PathLike[str] | None = None,
        save: str | PathLike[str] | None = None,
        target: str | None = None,
        frozen: bool | None = None,
        channels: int = 1,
        any_rate: bool = False,
    ) -> None: ...

class KernelKalman(_KernelKalman):
    def __init__(
        self,
        input: str,
        *,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        components: int = 20,
        rounds: int = 30,
        budget: int = 1024,
        regularization: float = 0.001,
        training: str | PathLike[str],
    ) -> None: ...

class MQTTSink(_MQTTSink):
    def __init__(
        self,
        topic: str,
        *,
        broker: str = 'mqtt://localhost:1883',
        username: str | None = None,
        password_file: str | PathLike[str] | None = None,
        ca_file: str | PathLike[str] | None = None,
        cert_file: str | PathLike[str] | None = None,
        insecure: bool = False,
        carry: str | None = None,
        columns: Mapping[str, str] = ...,
        integers: str | Sequence[str] = ...,
        key: str | None = None,
        payload: Literal['json', 'csv'] = 'json',
        retain: bool = False,
        client_id: str | None = None,
        timeout_s: float = 60.0,
    ) -> None: ...

class MQTTSource(_MQTTSource):
    def __init__(
        self,
        topic: str | Sequence[str],
        *,
        rejects: str | PathLike[str] | None = None,
        broker: str = 'mqtt://localhost:1883',
        username: str | None = None,
        password_file: str | PathLike[str] | None = None,
        ca_file: str | PathLike[str] | None = None,
        cert_file: str | PathLike[str] | None = None,
        insecure: bool = False,
        date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
        time_format: str | None = None,
        columns: Mapping[str, str | Sequence[str]] = ...,
        time: str | None = None,
        dated: bool = True,
        key: str | None = 'topic',
        fields: str | Sequence[str] | None = None,
        delimiter: str = ',',
        decimal: Literal['.', ','] = '.',
        missing: float | str | Sequence[float | str] = ...,
        client_id: str | None = None,
        session_s: int = 604800,
        retained: bool = True,
    ) -> None: ...

class MatchedFilter(_MatchedFilter):
    def __init__(
        self,
        input: str,
        *,
        rolloff: float = 0.25,
        span_symbols: int = 32,
        samples_per_symbol: float,
    ) -> None: ...

class Meter(_Meter):
    def __init__(
        self,
        input: str,
        *,
        skip_samples: int = 0,
    ) -> None: ...

class Outlet(_Outlet):
    def __init__(
        self,
        input: str,
    ) -> None: ...

class PulseShaper(_PulseShaper):
    def __init__(
        self,
        input: str,
        *,
        rolloff: float = 0.25,
        span_symbols: int = 32,
        samples_per_symbol: int,
    ) -> None: ...

class Python(_Python):
    def __init__(
        self,
        input: str,
        *,
        function: Callable[[Any], Any],
        width: int | None = None,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None = None,
    ) -> None: ...

class RadioModel(_RadioModel):
    def __init__(
        self,
        input: str,
        *,
        target: str,
        training_samples: int | None = None,
        memory_samples: int | None = None,
        warm_up_samples: int = 32768,
        score: Literal['nmse', 'cancellation'] = 'nmse',
        compare: bool = False,
    ) -> None: ...

class Resample(_Resample):
    def __init__(
        self,
        input: str,
        *,
        rate: float,
    ) -> None: ...

class Select(_Select):
    def __init__(
        self,
        input: str,
        *,
        channels: Iterable[int],
    ) -> None: ...

class SerialSource(_SerialSource):
    def __init__(
        self,
        port: str,
        *,
        rejects: str | PathLike[str] | None = None,
        date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
        time_format: str | None = None,
        columns: Mapping[str, str | Sequence[str]] = ...,
        time: str | None = None,
        dated: bool = True,
        key: str | None = None,
        fields: str | Sequence[str] | None = None,
        delimiter: str = ',',
        decimal: Literal['.', ','] = '.',
        missing: float | str | Sequence[float | str] = ...,
        baud: int = 9600,
        data_bits: Literal[7, 8] = 8,
        parity: Literal['none', 'even', 'odd'] = 'none',
        stop_bits: Literal[1, 2] = 1,
        rts_cts: bool = False,
        line_timeout_s: float = 0.3,
    ) -> None: ...

class SigMFSink(_SigMFSink):
    def __init__(
        self,
        input: str,
        *,
        path: str | PathLike[str],
        frequency_hz: float | None = None,
        description: str | None = None,
    ) -> None: ...

class SigMFSource(_SigMFSource):
    def __init__(
        self,
        path: str | PathLike[str],
        *,
        recording: str | None = None,
    ) -> None: ...

class Signal(_Signal):
    def __init__(
        self,
        waveform: Literal['sine', 'noise', 'constant', 'impulse'],
        *,
        amplitude: float = 1.0,
        frequency_hz: float | None = None,
        rate: float | None = None,
        samples: int | None = None,
        duration_s: float | None = None,
        width: int = 1,
        seed: int | None = None,
        dtype: Literal['float32', 'float64'] = 'float64',
    ) -> None: ...

class SignalError(_SignalError):
    def __init__(
        self,
        input: str,
        *,
        reference: str,
        skip_samples: int = 0,
    ) -> None: ...

class Slicer(_Slicer):
    def __init__(
        self,
        input: str,
        *,
        modulation: Literal['ook', 'bpsk', 'pam4', 'pam8', 'pam16', 'qpsk', 'psk8', 'psk16', 'qam16', 'qam64', 'qam256', 'qam1024'],
    ) -> None: ...

class Stack(_Stack):
    def __init__(
        self,
        inputs: Iterable[str],
    ) -> None: ...

class Subgraph(_Subgraph):
    def __init__(
        self,
        graph: str | PathLike[str],
        *,
        params: Mapping[str, Any] = ...,
        inputs: Mapping[str, str] = ...,
        overrides: Mapping[str, Mapping[str, Any] | None] = ...,
    ) -> None: ...

class Subtract(_Subtract):
    def __init__(
        self,
        inputs: Iterable[str],
    ) -> None: ...

class SurpriseSink(_SurpriseSink):
    def __init__(
        self,
        input: str,
        *,
        key_file: str | PathLike[str] | None = None,
        server_key_file: str | PathLike[str] | None = None,
        window_mib: float = 8.0,
        timeout_s: float = 60.0,
        pace: float | None = None,
        connect_to: int | str,
        tolerance: float,
        name: int | str | None = None,
    ) -> None: ...

class SurpriseSource(_SurpriseSource):
    def __init__(
        self,
        listen: int | str,
        *,
        key_file: str | PathLike[str] | None = None,
        allow: str | PathLike[str] | Sequence[str | PathLike[str]] = ...,
        insecure: bool = False,
        senders: int | Literal['any'] = 1,
        silence_s: float = 5.0,
        rate: float | None = None,
    ) -> None: ...

class SymbolSource(_SymbolSource):
    def __init__(
        self,
        modulation: Literal['ook', 'bpsk', 'pam4', 'pam8', 'pam16', 'qpsk', 'psk8', 'psk16', 'qam16', 'qam64', 'qam256', 'qam1024'],
        *,
        symbols: int | None = None,
        seed: int | None = None,
        rate: float | None = None,
    ) -> None: ...

class Synchronizer(_Synchronizer):
    def __init__(
        self,
        input: str,
        *,
        training: str | PathLike[str],
        training_symbols: int | None = None,
        modulation: Literal['ook', 'bpsk', 'pam4', 'pam8', 'pam16', 'qpsk', 'psk8', 'psk16', 'qam16', 'qam64', 'qam256', 'qam1024'] | None = None,
        samples_per_symbol: float,
        carrier_bandwidth: float = 0.004,
        timing_bandwidth: float = 0.0003,
    ) -> None: ...

class TableSink(_TableSink):
    def __init__(
        self,
        path: str | PathLike[str],
        *,
        carry: str | None = None,
        columns: Mapping[str, str] = ...,
        integers: str | Sequence[str] = ...,
        out_format: Literal['csv', 'jsonl', 'parquet'] | None = None,
    ) -> None: ...

class TableSource(_TableSource):
    def __init__(
        self,
        columns: Mapping[str, int | str | Sequence[int | str] | None] = ...,
        *,
        path: str | PathLike[str],
        format: Literal['csv', 'jsonl', 'parquet', 'xlsx'] | None = None,
        sheet: str | int | None = None,
        delimiter: str | None = None,
        decimal: Literal['.', ','] | None = None,
        skip_rows: int | None = None,
        header: bool | None = None,
        missing: float | str | Sequence[float | str] = ...,
        encoding: str = 'utf-8',
        date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
        time_format: str | None = None,
        time: int | str | Sequence[int | str] | None = None,
        time_unit: Literal['s', 'ms', 'us', 'ns', 'excel', 'none'] | None = None,
        key: int | str | None = None,
        carry: Literal['time', 'all'] = 'time',
    ) -> None: ...

class VirtualMicrophone(_VirtualMicrophone):
    def __init__(
        self,
        name: str = 'kafflow',
        *,
        input: str,
        latency_ms: float = 40,
    ) -> None: ...

class ZMQSink(_ZMQSink):
    def __init__(
        self,
        input: str,
        *,
        key_file: str | PathLike[str] | None = None,
        server_key_file: str | PathLike[str] | None = None,
        allow: str | PathLike[str] | Sequence[str | PathLike[str]] = ...,
        insecure: bool = False,
        window_mib: float = 8.0,
        timeout_s: float = 60.0,
        pace: float | None = None,
        time: str | None = None,
        connect_to: int | str | Sequence[int | str] = ...,
        listen: int | str | None = None,
        mode: Literal['reliable', 'live'] = 'reliable',
        name: int | str | None = None,
        keep_s: float = 1.0,
    ) -> None: ...

class ZMQSource(_ZMQSource):
    def __init__(
        self,
        listen: int | str | None = None,
        *,
        key_file: str | PathLike[str] | None = None,
        allow: str | PathLike[str] | Sequence[str | PathLike[str]] = ...,
        insecure: bool = False,
        server_key_file: str | PathLike[str] | None = None,
        senders: int | Literal['any'] = 1,
        silence_s: float = 5.0,
        connect_to: int | str | None = None,
        mode: Literal['reliable', 'live'] = 'reliable',
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] = 'float64',
        text_bytes: int = 0,
        width: int = 1,
        rate: float | None = None,
        names: str | Sequence[str] = ...,
        timestamps: bool = False,
        dated: bool = False,
    ) -> None: ...
