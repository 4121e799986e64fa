"""Keeps MQTT client identifiers apart. A broker disconnects a client whose id another one uses."""

import fcntl
import hashlib
import os
import secrets
from collections.abc import Mapping
from contextlib import ExitStack
from urllib.parse import urlsplit

from kafflow.blocks.parts.broker_settings import BrokerSettings
from kafflow.errors import KafflowError
from kafflow.graph.planning.plan import Stage
from kafflow.net.control.cards import private_folder


def generate_client_id() -> str:
    """23 letters and digits, which every broker must accept."""
    return f"kafflow{secrets.token_hex(8)}"


def _identify_broker(settings: BrokerSettings) -> tuple[str | None, int | None]:
    url = urlsplit(settings.broker)
    return "localhost" if settings.is_loopback else url.hostname, url.port


def choose_client_id(name: str, stages: Mapping[str, Stage]) -> str | None:
    """A block's `client_id`, followed by its name if another block has priority for that id.

    Sources have priority, because their sessions hold messages, and then the names decide.
    """
    blocks: dict[str, object] = {other: stage.member.block for other, stage in stages.items()}
    clients = {
        other: (_identify_broker(block), getattr(block, "client_id", None))
        for other, block in blocks.items()
        if isinstance(block, BrokerSettings)
    }
    if name not in clients or not (client_id := clients[name][1]):
        return None
    sharing = (other for other, client in clients.items() if client == clients[name])
    owner = min(sharing, key=lambda other: (bool(stages[other].sources), other))
    return client_id if owner == name else f"{client_id}-{name}"


def lock_client_id(settings: BrokerSettings, client_id: str, stack: ExitStack) -> bool:
    """Reserve an id until `stack` closes. Return False if a run on this machine has it."""
    digest = hashlib.sha256(repr((_identify_broker(settings), client_id)).encode()).hexdigest()
    try:
        path = private_folder() / f"mqtt-{digest[:32]}.lock"
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    except KafflowError, OSError:
        # Without a runtime directory, a conflict is still detected from the disconnections.
        return True
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return False
    stack.callback(os.close, descriptor)
    stack.callback(path.unlink, missing_ok=True)
    return True
