"""Reads a graph's YAML into plain data, keeping the line of every value."""

import pkgutil
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from kafflow.errors import UsageError
from kafflow.graph.problems import Problems
from kafflow.graph.reading.characters import (
    describe_scalar_error,
    find_syntax_error_cause,
)
from kafflow.settings import Location

MOST_BYTES = 1 << 20
MOST_BLOCKS = 1000
MOST_VALUES = 100_000
DEEPEST = 20

_STANDARD = "tag:yaml.org,2002:"


class _TooLargeError(Exception):
    pass


@dataclass
class Allowance:
    """What is left of the limits, which a graph shares with every use of a subgraph within it."""

    bytes: int = MOST_BYTES
    values: int = MOST_VALUES
    filled_text: int = MOST_BYTES


def is_subgraph(block: Any) -> bool:
    """Whether a block's settings name another graph's file."""
    return isinstance(block, Mapping) and block.get("type") == "subgraph"


def read(path: Path, problems: Problems, allow_python: bool, allowance: Allowance) -> Any:
    """The file's data. Mistakes go to `problems`; those that hide all others are raised."""
    try:
        with path.open("rb") as file:
            text = file.read(allowance.bytes + 1)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    yaml = _create_parser()
    try:
        allowance.bytes -= len(text)
        if allowance.bytes < 0:
            raise _TooLargeError
        root = _compose(yaml, text)
        # Python remembers where a relative entry of its path led, through changes of directory.
        code_folder = path.parent.absolute() if allow_python else None
        reader = _Reader(yaml, problems, code_folder, allowance)
        data = root and reader.value(root, ())
        if not reader.has_character_errors:
            return data
    except _TooLargeError, MaxDepthExceededError:
        limits = f"{MOST_BYTES >> 20} MiB, {MOST_VALUES:,} values and {DEEPEST} levels"
        problems.add((), f"a graph may have at most {limits}, with its subgraphs")
    except MarkedYAMLError as error:
        line_number, reason = _describe_syntax_error(error, text)
        problems.add((), f"this is not valid YAML: {reason}", line_number)
    except YAMLError as error:
        line_number = _get_line_number(error, text) if isinstance(error, ReaderError) else 1
        problems.add((), f"this is not YAML in UTF-8: {str(error).splitlines()[0]}", line_number)
    problems.raise_any()
    return None


def _describe_syntax_error(error: MarkedYAMLError, text: bytes) -> tuple[int, str]:
    """The line number and the reason. The parser often fails some lines after the cause."""
    reason = " ".join(filter(None, (error.context, error.problem)))
    mark = error.problem_mark
    lines = re.split(r"\r\n?|\n", text.decode("utf-8-sig", errors="replace"))
    if "".join(lines[mark.line : mark.line + 1])[: mark.column + 1].endswith("${"):
        reason += '; quote a parameter, as in "${name}"'
    cause = find_syntax_error_cause(lines, mark.line)
    if cause and _parses_beyond(cause.corrected_text, (mark.line, mark.column)):
        reason = f"{cause.description} (parsing failed on line {mark.line + 1}: {reason})"
        return cause.line_number, reason
    return mark.line + 1, reason


def _parses_beyond(text: str, position: tuple[int, int]) -> bool:
    """Whether `text` has no syntax error up to a line index and column index."""
    try:
        _compose(_create_parser(), text.encode())
    except MarkedYAMLError as error:
        return (error.problem_mark.line, error.problem_mark.column) > position
    except YAMLError:
        return False
    return True


def _create_parser() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = DEEPEST
    return yaml


def _get_line_number(error: ReaderError, text: bytes) -> int:
    """`position` counts characters if the text could be decoded, and otherwise bytes."""
    if error.encoding == "unicode":
        return text.decode(errors="replace").count("\n", 0, error.position) + 1
    return text.count(b"\n", 0, error.position) + 1


def _compose(yaml: YAML, text: bytes) -> Any:
    try:
        return yaml.compose(text)
    except AssertionError, KeyError, OverflowError, ValueError:
        # ruamel.yaml leaves these two mistakes to whatever they break.
        raise YAMLError("it has an unknown %YAML version, or an escape beyond Unicode") from None


def _is_prose(location: Location) -> bool:
    return location[-1:] in (("description",), ("help",))


class _Reader:
    def __init__(
        self, yaml: YAML, problems: Problems, code_folder: Path | None, allowance: Allowance
    ) -> None:
        self._yaml, self._problems, self._code_folder = yaml, problems, code_folder
        self._allowance = allowance
        self.has_character_errors = False

    def _check_characters(self, node: Node) -> None:
        is_plain = isinstance(node, ScalarNode) and not node.style
        if is_plain and (message := describe_scalar_error(node.value)):
            self._problems.add((), message, node.start_mark.line + 1)
            self.has_character_errors = True

    def value(self, node: Node, place: Location) -> Any:
        # Aliases can repeat a node without end, so the limits apply to what they expand to.
        self._allowance.values -= 1
        if self._allowance.values < 0 or len(place) > DEEPEST:
            raise _TooLargeError
        self._problems.lines.setdefault(place, node.start_mark.line + 1)
        if not _is_prose(place):
            self._check_characters(node)
        kind = str(node.tag).removeprefix(_STANDARD)
        try:
            if isinstance(node, MappingNode) and kind == "map":
                return self._mapping(node, place)
            if isinstance(node, SequenceNode) and kind == "seq":
                return [self.value(item, (*place, i)) for i, item in enumerate(node.value)]
            return self._scalar(node, kind)
        except (ValueError, KeyError) as error:
            self._problems.add(place, str(error))
            self._problems.unknown.add(place)
            return None

    def _scalar(self, node: Node, kind: str) -> Any:
        if isinstance(node.value, str):
            if kind in ("null", "bool", "int", "float"):
                return self._yaml.constructor.construct_object(node)
            if kind in ("str", "timestamp", "value"):
                return node.value
            if kind == "!python":
                return self._function(node.value)
        raise UsageError(f"the tag {node.tag} is not allowed here")

    def _mapping(self, node: MappingNode, place: Location) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for key, item in node.value:
            line = key.start_mark.line + 1
            self._check_characters(key)
            if not isinstance(key.value, str):
                self._problems.add(place, 'a key must be a name; quote values like "${x}"', line)
            elif key.tag == f"{_STANDARD}merge" and isinstance(item, MappingNode):
                inherited = self.value(item, (*place, "<<")) or {}
            elif key.value in mapping:
                first = self._problems.lines[*place, key.value]
                message = f"{key.value} is a duplicate of the key on line {first}"
                self._problems.add((*place, key.value), message, line)
            else:
                self._problems.lines[*place, key.value] = line
                mapping[key.value] = self.value(item, (*place, key.value))
        return inherited | mapping

    def _function(self, name: str) -> Any:
        if self._code_folder is None:
            raise UsageError(f"{name} is Python code; if you trust it, pass --allow-python")
        self._check_not_hidden(name.replace(":", ".").partition(".")[0], self._code_folder)
        sys.path.insert(0, str(self._code_folder))
        try:
            return pkgutil.resolve_name(name)
        except Exception as error:
            raise UsageError(f"cannot import {name}: {error}") from None
        finally:
            sys.path.remove(str(self._code_folder))

    @staticmethod
    def _check_not_hidden(module: str, folder: Path) -> None:
        """Python keeps one module of a name, and would give a subgraph another graph's code."""
        loaded = getattr(sys.modules.get(module), "__file__", None)
        beside = PathFinder.find_spec(module, [str(folder)]) if loaded else None
        if (
            loaded
            and beside
            and beside.origin
            and Path(beside.origin).resolve() != Path(loaded).resolve()
        ):
            raise UsageError(f"rename {beside.origin}, as {loaded} has its name already")
