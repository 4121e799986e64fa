"""The `expect` block."""

from collections.abc import Mapping

from pydantic import Field

from kafflow.errors import UsageError
from kafflow.graph.block import Block, Input, Rate, Stream
from kafflow.settings import Count


class Expect(Block):
    """Refuses the graph unless a stream has this width and rate. It takes no part in the run."""

    outputs = ()
    text_ports = ("input",)
    only_checks = True

    input: Input
    width: Count | None = Field(None, description="The numbers in each row.")
    rate: Rate = None

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """Nothing, or a UsageError."""
        given = inputs["input"]
        if self.width not in (None, given.width):
            raise UsageError(f"its width must be {self.width}, but {self.input} is {given}")
        if self.rate not in (None, given.rate):
            found = f"is {given}" if given.rate else "has no rate"
            raise UsageError(f"its rate must be {self.rate:g} Hz, but {self.input} {found}")
        return {}
