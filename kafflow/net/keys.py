"""CURVE keys, and the rule for when a link must have them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import zmq
from zmq.auth import create_certificates, load_certificate

from kafflow.errors import UsageError
from kafflow.net.addresses import is_local

_MOST_KEY_BYTES = 1 << 16


@dataclass(frozen=True, repr=False)
class Keys:
    """One end's own pair, and the public keys that it trusts: its clients', or its server's."""

    public: bytes
    secret: bytes
    trusted: frozenset[bytes]


def generate(stem: Path) -> tuple[Path, Path]:
    """Write a public and a secret key file, readable by their owner alone. None is overwritten."""
    if stem.name in ("", "..") or stem.is_dir():
        raise UsageError(f"{stem} is a folder; name the keys too, as in {stem / 'hub'}")
    files = Path(f"{stem}.key"), Path(f"{stem}.key_secret")
    if taken := next(filter(os.path.lexists, files), None):
        raise UsageError(f"{taken} exists; choose another name, or remove it")
    mask = os.umask(0o077)
    try:
        stem.parent.mkdir(parents=True, exist_ok=True)
        create_certificates(stem.parent, stem.name)
    finally:
        os.umask(mask)
    return files


def _read(path: Path) -> tuple[bytes, bytes | None]:
    if not path.is_file():
        raise UsageError(f"the key file {path} does not exist; `kafflow keygen` makes keys")
    try:
        if path.stat().st_size > _MOST_KEY_BYTES:
            raise ValueError
        public, secret = load_certificate(path)
        # Deriving a public key checks the length and the alphabet of any key.
        zmq.curve_public(public)
        if secret and zmq.curve_public(secret) != public:
            raise ValueError
    except ValueError, IndexError, zmq.ZMQError:
        raise UsageError(f"{path} is not a key file; `kafflow keygen` makes them") from None
    return public, secret


def _public_keys(paths: Iterable[Path]) -> Iterator[bytes]:
    for path in paths:
        files = sorted(path.glob("*.key")) if path.is_dir() else [path]
        if not files:
            raise UsageError(f"the folder {path} holds no .key file")
        yield from (_read(file)[0] for file in files)


def _keys(own: Path, trusted: Iterable[Path]) -> Keys:
    public, secret = _read(own)
    if secret is None:
        raise UsageError(f"key must be a .key_secret file, but {own} holds only a public key")
    if own.stat().st_mode & 0o077:
        raise UsageError(f"other users can read the secret key {own}; run: chmod 600 {own}")
    return Keys(public, secret, frozenset(_public_keys(trusted)))


def for_listening(
    address: str, key: Path | None, allow: Sequence[Path], insecure: bool
) -> Keys | None:
    """A listener's keys. It may go without only on this machine, or if it is told to."""
    if key and allow:
        return _keys(key, allow)
    if key or allow:
        raise UsageError(
            "key_file and allow go together: its own secret key, and its clients' keys"
        )
    if not (insecure or is_local(address)):
        raise UsageError(
            f"other machines can reach {address}, so it needs key_file and allow"
            " (see `kafflow keygen`), or else insecure: true (--insecure)"
        )
    return None


def for_connecting(key: Path | None, server_key: Path | None) -> Keys | None:
    """A client's keys, if it has any."""
    if key and server_key:
        if server_key.is_dir():
            raise UsageError(f"{server_key} is a folder, not the listener's public key")
        return _keys(key, [server_key])
    if key or server_key:
        raise UsageError("give both its own secret key and the listener's public key, or neither")
    return None
