"""The folder in which a user's running graphs can be found. Only that user can enter it."""

import json
import os
import socket
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kafflow.errors import KafflowError

_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def private_folder() -> Path:
    """The folder, made if need be. One that anybody else could reach is refused."""
    if chosen := os.environ.get("KAFFLOW_RUNTIME_DIR"):
        folder = Path(chosen).absolute()
    elif runtime := os.environ.get("XDG_RUNTIME_DIR"):
        folder = Path(runtime, "kafflow")
    else:
        folder = Path(f"/tmp/kafflow-{os.geteuid()}")  # noqa: S108 - its owner is checked below
    try:
        with suppress(FileExistsError):
            folder.mkdir(0o700, parents=True)
    except OSError as error:
        raise KafflowError(
            f"the folder for control sockets, {folder}, cannot be made ({error.strerror});"
            " name another in KAFFLOW_RUNTIME_DIR"
        ) from None
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & _OTHERS:
        raise KafflowError(
            f"{folder} must be a folder of your own with mode 700, and no link;"
            " mend that, or name another in KAFFLOW_RUNTIME_DIR"
        )
    return folder


class Card(NamedTuple):
    """What a listening process says of itself. The nodes of one run have the `pid` of that run."""

    socket: str
    name: str
    pid: int
    node: str | None
    command: str

    @property
    def identity(self) -> str:
        """A word that differs with each run."""
        return Path(self.socket).stem

    def post(self) -> None:
        """Let others find the socket, which must be listening."""
        draft = Path(self.socket).with_suffix(".partial")
        draft.write_text(json.dumps(self._asdict()), "ascii")
        draft.replace(draft.with_suffix(".json"))

    def withdraw(self) -> None:
        """Remove the card and the socket."""
        for suffix in ".json", ".sock":
            Path(self.socket).with_suffix(suffix).unlink(missing_ok=True)

    def is_alive(self) -> bool:
        """Whether its process still listens, however busy it is."""
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            try:
                with suppress(BlockingIOError):
                    probe.connect(self.socket)
            except ConnectionRefusedError, FileNotFoundError:
                return False
        return True


def running() -> list[Card]:
    """The cards of the graphs that listen. Those that killed processes left are removed."""
    cards = []
    for path in sorted(private_folder().glob("*.json")):
        with suppress(FileNotFoundError, ValueError, TypeError):
            # The folder may be mounted elsewhere for the process that wrote the card.
            beside = {"socket": str(path.with_suffix(".sock"))}
            card = Card(**json.loads(path.read_bytes()) | beside)
            if card.is_alive():
                cards.append(card)
            else:
                card.withdraw()
    return cards
