"""The `sigmf_sink` block."""

from pydantic import Field

from kafflow.blocks.parts.destination import Destination
from kafflow.blocks.parts.raw_samples import RawFormat, RawSink
from kafflow.blocks.parts.recordings import RecordingBlock
from kafflow.blocks.parts.sigmf_metadata import DATASET, METADATA
from kafflow.errors import UsageError, from_extra
from kafflow.graph.block import Input, OutputPath, Ports, Sink, Stream
from kafflow.settings import Number


class SigMFSink(RecordingBlock):
    """Writes a SigMF recording in the stream's own type. It needs the extra `sigmf`."""

    outputs = ()

    input: Input
    path: OutputPath = Field(description="Its .sigmf-meta or .sigmf-data file. Both are written.")
    frequency_hz: Number | None = Field(None, description="The centre frequency, for the metadata.")
    description: str | None = Field(None, description="A line about it, for the metadata.")

    def start(self, ports: Ports) -> Sink:
        """Nothing is written yet."""
        if self.path.suffix not in (METADATA, DATASET):
            raise UsageError(f"the name of a recording must end in {METADATA} or {DATASET}")
        return _Sink(self, ports.inputs["input"])


class _Sink(RawSink):
    def __init__(self, block: SigMFSink, stream: Stream) -> None:
        is_complex = stream.dtype.kind == "c"
        datatype = f"{'c' if is_complex else 'r'}f{8 * stream.dtype.itemsize >> is_complex}_le"
        path = block.path.with_suffix(DATASET)
        super().__init__(path, RawFormat(path, datatype), stream)
        fields = {
            "core:datatype": datatype,
            "core:num_channels": stream.width,
            "core:sample_rate": stream.rate,
            "core:description": block.description,
            "core:recorder": "kafflow",
        }
        self._recording = from_extra("sigmf", "sigmf").SigMFFile(
            global_info={name: value for name, value in fields.items() if value is not None}
        )
        tuning = {} if block.frequency_hz is None else {"core:frequency": block.frequency_hz}
        self._recording.add_capture(0, tuning)

    def open(self, resume_at: int) -> None:
        super().open(resume_at)
        self._metadata = Destination(self._path.with_suffix(METADATA), resume=False)
        self._metadata.file.write(f"{self._recording.dumps()}\n".encode())
        self._metadata.file.flush()

    def close(self, failed: bool) -> None:
        try:
            super().close(failed)
        finally:
            self._metadata.close(failed)
