"""The file that a graph came from."""

from collections.abc import Mapping
from typing import Any

from kafflow.errors import UsageError
from kafflow.graph.problems import Problems
from kafflow.graph.reading.template import Template


class Origin:
    """A graph file with the values of its parameters, to be read again for a reload."""

    def __init__(self, template: Template, values: Mapping[str, Any], allow_python: bool) -> None:
        self.template, self._values, self._allow_python = template, values, allow_python
        self._path, self._nodes = template.path, template.nodes(values)

    def read(self) -> tuple[dict[str, Any], Problems]:
        """The blocks as the file now gives them, and its mistakes so far."""
        if not self._path.is_file():
            raise UsageError(f"{self._path} is gone, or is no plain file")
        from_command_line = self.template.problems.from_command_line
        template = Template(self._path, self._allow_python, from_command_line=from_command_line)
        blocks = template.blocks(self._values)
        self.template = template
        if template.nodes(self._values) != self._nodes:
            template.problems.add(("nodes",), "the nodes have changed; that needs a restart")
        return blocks, template.problems
