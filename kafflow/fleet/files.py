"""Makes a job of each input file."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from kafflow.errors import BusyError, UsageError
from kafflow.fleet.jobs import Job, anchored
from kafflow.graph.block import STANDARD_STREAM, Role
from kafflow.graph.planning.files import check_files, is_pipe, named_files
from kafflow.graph.planning.wiring import Member, wire
from kafflow.graph.reading.parameters import flag
from kafflow.graph.reading.template import Template
from kafflow.storage.locks import open_locked
from kafflow.storage.paths import get_draft_prefix

NAME = "{name}"


def _wired(template: Template, blocks: Mapping[str, Any]) -> list[Member]:
    members = wire(blocks, template.problems)
    template.problems.raise_any()
    return list(members.values())


def _inputs_and_outputs(template: Template, values: Mapping[str, Any]) -> Iterator[list[str]]:
    """The parameters that name files to read, and then those that name files to write."""
    # Each is given its own name as its value, to see where that turns up.
    names = {name: name for name in values if template.parameters[name].type == "path"}
    members = _wired(template, template.blocks({**values, **names}))
    for role in Role.READS, Role.WRITES:
        paths = {str(path) for _, path in named_files(members, role)}
        yield [name for name in names if name in paths]


def _matches(given: str) -> list[Path]:
    """The files in a folder, those that a pattern matches, or else the one that is named."""
    if os.path.isdir(given):
        pattern = os.path.join(glob.escape(given), "*")
    elif os.path.exists(given) or glob.escape(given) == given:
        return [Path(given)]
    else:
        pattern = given
    found = sorted(filter(Path.is_file, map(Path, glob.glob(pattern, recursive=True))))
    if not found:
        raise UsageError(f"there is no file in or like {given}")
    return found


def _names_many(output: str) -> bool:
    return NAME in output or output.endswith(os.sep) or os.path.isdir(output)


class FileJobs:
    """`values` are the graph's parameters, and `more` the further values that followed any."""

    def __init__(
        self, template: Template, values: Mapping[str, Any], more: Mapping[str, Sequence[str]]
    ) -> None:
        self._template, self._values = template, values
        inputs, self._outputs = _inputs_and_outputs(template, values)
        if surplus := [name for name in more if name not in inputs]:
            raise UsageError(f"{flag(surplus[0])} takes one value, as it names no input file")
        self._files = {
            name: [path for each in (values[name], *more.get(name, ())) for path in _matches(each)]
            for name in inputs
            if NAME not in values[name]
        }
        many = [name for name, paths in self._files.items() if paths != [Path(values[name])]]
        if len(many) > 1:
            raise UsageError(
                f"{' and '.join(map(flag, many))} both name many files;"
                f" put {NAME} in all but one, as in other/{NAME}.wav"
            )
        if any(_names_many(values[name]) for name in self._outputs):
            many = many or list(self._files)
        self._varied = many[0] if many else None

    @property
    def are_wanted(self) -> bool:
        """Whether the call is one over files."""
        return self._varied is not None

    def make(self) -> list[Job]:
        """The jobs, once no output is found to be any job's input or another's output."""
        paths = self._files[self._varied or ""]
        root = os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in paths])
        graphs = {}
        for path in paths:
            blocks = self._template.blocks(self._values_for(path, os.path.relpath(path, root)))
            graphs[path] = blocks, _wired(self._template, blocks)
        self._members = [member for _, members in graphs.values() for member in members]
        self._check()
        return [
            Job(
                str(path),
                {m.name: anchored(m, blocks[m.name]) for m in members},
                path.stat().st_size,
                self._template.problems,
            )
            for path, (blocks, members) in graphs.items()
        ]

    def _values_for(self, path: Path, relative: str) -> dict[str, Any]:
        file = Path(relative.removesuffix(".gz"))
        # The stem of a file called ...csv would lead out of a folder.
        name = str(file if file.stem in (".", "..") else file.with_suffix(""))
        values = {
            key: value.replace(NAME, name) if isinstance(value, str) else value
            for key, value in self._values.items()
        }
        for key in self._outputs:
            given = self._values[key]
            if not _names_many(given) and (Path(given).suffix or Path(given) == STANDARD_STREAM):
                raise UsageError(
                    f"each input needs its own output: give {flag(key)} a folder,"
                    f" or a pattern such as results/{NAME}.csv"
                )
            values[key] = values[key] if NAME in given else Path(given, file)
        return values | {self._varied or "": path}

    def _check(self) -> None:
        for role in Role.READS, Role.WRITES:
            for _, path in named_files(self._members, role):
                if path == STANDARD_STREAM or is_pipe(path, role):
                    raise UsageError(f"{path} is not a file, so a worker cannot use it")
        for _, path in named_files(self._members, Role.WRITES):
            path.parent.mkdir(parents=True, exist_ok=True)
        check_files(self._members, self._template.problems)
        self._template.problems.raise_any()

    def tidy(self) -> None:
        """Remove the drafts of outputs that dead workers have left."""
        outputs = {path.resolve() for _, path in named_files(self._members, Role.WRITES)}
        directories = {path.parent for path in outputs}
        draft_prefixes = set(map(get_draft_prefix, outputs))
        for draft_path in (path for each in directories for path in each.glob(".*.partial")):
            if draft_path.with_suffix("").with_suffix("") in draft_prefixes:
                # The draft of a run that is still going is locked.
                with suppress(BusyError, FileNotFoundError), open_locked(draft_path):
                    draft_path.unlink()
