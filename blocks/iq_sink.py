"""The `iq_sink` block."""

from pydantic import Field

from kafflow.blocks.parts.raw_samples import RawFormat, RawSink, SampleFormat
from kafflow.graph.block import Block, Input, OutputPath, Ports, Sink


class IQSink(Block):
    """Writes raw samples, with channels interleaved. Integers span -1 to 1; more is an error."""

    outputs = ()

    input: Input
    path: OutputPath = Field(description="A file or a pipe, or - for standard output.")
    format: SampleFormat = None

    def start(self, ports: Ports) -> Sink:
        """Nothing is written yet."""
        return RawSink(self.path, RawFormat(self.path, self.format), ports.inputs["input"])
