"""The `capture_sink` block."""

from kafflow.blocks.parts.captures import block_for
from kafflow.blocks.parts.raw_samples import SampleFormat
from kafflow.blocks.parts.recordings import RecordingBlock
from kafflow.graph.block import Edge, Input, OutputPath, Ports, State


class CaptureSink(RecordingBlock):
    """Writes a signal as .npy, CSV, SigMF or a raw file, as the name says."""

    outputs = ()

    input: Input
    path: OutputPath
    format: SampleFormat = None

    def start(self, ports: Ports) -> State | Edge:
        """Nothing is written yet."""
        return block_for("sink", self.path, self.format, self.input).start(ports)
