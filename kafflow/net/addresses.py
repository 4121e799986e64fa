"""The addresses that links listen on and connect to."""

import errno
import ipaddress
import os
import re
import socket
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

_TCP = re.compile(r"(?:tcp://)?(?:(?P<host>\[[\w:.%]+\]|[\w.*-]+):)?(?P<port>[0-9]{1,5})")
_LONGEST_SOCKET_PATH = 103


def normal(given: Any) -> str:
    """An address in ZeroMQ's spelling, or a ValueError. A bare port is on loopback."""
    text = str(given)
    if (path := text.removeprefix("ipc://")) != text:
        if not 0 < len(path.encode()) <= _LONGEST_SOCKET_PATH or not path.isprintable():
            raise ValueError(f"must have a path of 1 to {_LONGEST_SOCKET_PATH} bytes, got {text!r}")
        return text
    if not (match := _TCP.fullmatch(text)) or not 0 < int(match["port"]) < 1 << 16:
        raise ValueError(f"must be tcp://HOST:PORT, ipc://PATH or a port, got {text!r}")
    host = "127.0.0.1" if match["host"] in (None, "localhost") else match["host"]
    return f"tcp://{host}:{int(match['port'])}"


Address = Annotated[str, BeforeValidator(normal, json_schema_input_type=int | str)]


def host_of(address: str) -> str:
    """The host of a TCP address."""
    return address.removeprefix("tcp://").rpartition(":")[0].strip("[]")


def is_local(address: str) -> bool:
    """Whether only this machine can reach the address."""
    try:
        return address.startswith("ipc://") or ipaddress.ip_address(host_of(address)).is_loopback
    except ValueError:
        return False


def numbered(address: str, number: int) -> str:
    """One of a series of addresses that starts with this one."""
    if address.startswith("ipc://"):
        return normal(f"{address}.{number}") if number else address
    start, _, port = address.rpartition(":")
    return normal(f"{start}:{int(port) + number}")


def bindable(address: str) -> str:
    """The address with a host's name resolved, as ZeroMQ binds only numbers and interfaces."""
    # ZeroMQ deletes the file of that name even when the socket is abstract, and needs none.
    if address.startswith("ipc://@") and os.path.lexists(address.removeprefix("ipc://")):
        raise OSError(errno.EEXIST, "a file of that name is in this folder")
    if address.startswith("ipc://") or ":" in (host := host_of(address)) or host == "*":
        return address
    if host in (name for _, name in socket.if_nameindex()):
        return address
    try:
        return f"tcp://{socket.gethostbyname(host)}:{address.rpartition(':')[2]}"
    except UnicodeError:
        raise OSError(errno.EINVAL, "that is no host's name") from None


def socket_file(address: str) -> Path | None:
    """The file of an ipc address, unless it is in Linux's abstract namespace."""
    path = address.removeprefix("ipc://")
    return None if path == address or path.startswith("@") else Path(path)


def require_free(path: Path) -> None:
    """ZeroMQ deletes whatever is at an ipc path, be it a file or a socket that is in use."""
    if not path.exists():
        return
    if not path.is_socket():
        raise OSError(errno.EEXIST, "a file that is not a socket is there")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        if probe.connect_ex(str(path)) != errno.ECONNREFUSED:
            raise OSError(errno.EADDRINUSE, "Address already in use")
