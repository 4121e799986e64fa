"""Checks the files that a graph reads and writes, without touching them."""

import os
import stat
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from kafflow.errors import correction
from kafflow.graph.block import STANDARD_STREAM, Role
from kafflow.graph.planning.wiring import Member
from kafflow.graph.problems import Problems
from kafflow.settings import Location
from kafflow.storage.paths import find_descriptor, is_stream

_KINDS = {Role.READS: "an input", Role.WRITES: "an output"}


def named_files(members: Iterable[Member], role: Role) -> Iterator[tuple[Location, Path]]:
    """The files that are read, or those that are written, with their places."""
    for member in members:
        for place, path in member.in_role(role):
            if isinstance(path, str | Path) and "\0" not in str(path):
                yield (*member.place, *place), Path(path)


def files_of(member: Member, role: Role) -> list[Path]:
    """The files that one block reads, or those that it writes."""
    return [path for _, path in named_files([member], role)]


def writes_standard_output(members: Iterable[Member]) -> bool:
    """Whether printing would corrupt one of these blocks' outputs."""
    return any(_is_standard_output(path) for _, path in named_files(members, Role.WRITES))


def _is_standard_output(path: Path) -> bool:
    if path == STANDARD_STREAM or find_descriptor(path) == 1:
        return True
    try:
        return not path.is_char_device() and os.path.samestat(path.stat(), os.fstat(1))
    except OSError:
        return False


def is_pipe(path: Path, role: Role) -> bool:
    """Whether a file is a pipe or a device, in which there is no going back."""
    if path == STANDARD_STREAM:
        return role is Role.WRITES or not stat.S_ISREG(os.fstat(0).st_mode)
    if role is Role.WRITES:
        return is_stream(path)
    return path.exists() and not path.is_file()


def reads_pipe(member: Member) -> bool:
    """Whether a block reads one."""
    return any(is_pipe(path, Role.READS) for path in files_of(member, Role.READS))


def reads_only_files(member: Member) -> bool:
    """Whether all that a block reads are ordinary files, which are here."""
    return all(path != STANDARD_STREAM and path.is_file() for path in files_of(member, Role.READS))


def check_files(members: list[Member], problems: Problems) -> None:
    """Inputs must be there, and no output may be an input, the graph, or another output."""
    taken = _graph_files(problems)
    for role, kind in _KINDS.items():
        for place, path in named_files(members, role):
            if place in problems.unknown:
                continue
            try:
                fault = _unusable(path, role)
                identity = _identity(path, role)
            except OSError as error:
                fault, identity = f"cannot be used: {error.strerror}", None
            if identity in taken and (role is Role.WRITES or not path.is_file()):
                fault = fault or f"is also {taken[identity]}"
            if fault:
                problems.add(place, f"{str(path)!r} {fault}")
                problems.unknown.add(place)
            elif identity is not None:
                taken[identity] = f"{kind} of block {place[1]!r}"


def output_fault(path: Path, members: list[Member], problems: Problems) -> str | None:
    """Why a file cannot be written beside a graph's own, if it cannot. `problems` is only read."""
    taken = _graph_files(problems)
    try:
        for role, kind in _KINDS.items():
            for place, other in named_files(members, role):
                taken[_identity(other, role)] = f"{kind} of block {place[1]!r}"
        if fault := _unusable(path, Role.WRITES):
            return fault
        if is_pipe(path, Role.WRITES):
            return "is not an ordinary file"
        clash = taken.get(_identity(path, Role.WRITES))
    except OSError as error:
        return f"cannot be used: {error.strerror}"
    return clash and f"is also {clash}"


def _graph_files(problems: Problems) -> dict[Hashable, str]:
    taken: dict[Hashable, str] = {}
    for file in {file for file, _ in problems.origins.values() if file}:
        taken[_identity(Path(file), Role.READS)] = "the file of a subgraph"
    if problems.file:
        taken[_identity(Path(problems.file), Role.READS)] = "the graph's own file"
    return taken


def _identity(path: Path, role: Role) -> Hashable:
    if path == STANDARD_STREAM:
        status = os.fstat(0 if role is Role.READS else 1)
    elif path.exists():
        if path.is_char_device():
            return None
        status = path.stat()
    else:
        return path.resolve()
    # A terminal or a socket can be both standard input and standard output.
    return status.st_dev, status.st_ino, None if stat.S_ISREG(status.st_mode) else role


def _unusable(path: Path, role: Role) -> str | None:
    if path == STANDARD_STREAM:
        return None
    # Path.is_dir and its kin hide errors such as a name that is too long.
    with suppress(FileNotFoundError, NotADirectoryError):
        path.stat()
    if path.is_dir():
        return "is a folder, not a file"
    if not path.parent.is_dir():
        return "is in a folder that does not exist"
    if role is Role.WRITES:
        writable = os.access(path if path.exists() else path.parent, os.W_OK)
        return None if writable else "cannot be written: permission denied"
    if not path.exists():
        return "does not exist" + correction(path.name, os.listdir(path.parent))
    return None if os.access(path, os.R_OK) else "cannot be read: permission denied"
