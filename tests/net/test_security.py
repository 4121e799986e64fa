import os
from pathlib import Path

import numpy as np
import pytest

import kafflow as kf
from kafflow.cli.main import main
from tests.net.peers import receiving, sending, until


@pytest.fixture
def keys(folder):
    for name in "hub", "friends/node", "stranger":
        assert main(["keygen", name]) == 0


def test_keys_are_readable_by_their_owner_alone_and_never_overwritten(folder, capsys):
    mask = os.umask(0)
    try:
        assert main(["keygen"]) == 0
    finally:
        os.umask(mask)
    written = {path: path.read_text() for path in folder.iterdir()}
    assert {path.name: path.stat().st_mode & 0o777 for path in written} == {
        "kafflow.key": 0o600,
        "kafflow.key_secret": 0o600,
    }
    assert main(["keygen"]) == 2
    assert "exists" in capsys.readouterr().err
    assert {path: path.read_text() for path in folder.iterdir()} == written


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]", "192.0.2.1", "eth0", "example.org"])
def test_listening_beyond_this_machine_needs_keys_or_leave(keys, host):
    """The graphs are only checked, so nothing listens."""
    address = f"tcp://{host}:5555"
    with pytest.raises(kf.UsageError, match="needs key_file and allow"):
        kf.Graph(receiving(address))
    with pytest.raises(kf.UsageError, match="needs key_file and allow"):
        kf.Graph(sending([1.0], [], listen=address, mode="live"))
    with pytest.raises(kf.UsageError, match="key_file and allow go together"):
        kf.Graph(receiving(address, key_file="hub.key_secret"))
    kf.Graph(receiving(address, insecure=True))
    kf.Graph(receiving(address, key_file="hub.key_secret", allow="friends"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"key_file": "hub.key"}, "holds only a public key"),
        ({"key_file": "absent"}, "does not exist"),
        ({"allow": "junk.key"}, "not a key file"),
        ({"key_file": "stranger.key_secret"}, "other users can read"),
        ({"listen": "udp://127.0.0.1:1"}, "must be tcp://HOST:PORT"),
        ({"listen": "ipc://" + "x" * 200}, "1 to 103 bytes"),
    ],
)
def test_bad_keys_and_addresses_are_named(keys, settings, message):
    Path("junk.key").write_text('public-key = "short"')
    Path("stranger.key_secret").chmod(0o644)
    blocks = receiving(5555, key_file="hub.key_secret", allow="friends")
    blocks["link"] |= settings
    with pytest.raises(kf.UsageError, match=message):
        kf.Graph(blocks)


def test_nobody_gets_in_if_the_guard_has_gone(keys, running, port):
    hub = running(receiving(port, key_file="hub.key_secret", allow="friends"))
    receiver = hub.graph["link"].receiver
    (listener,) = until(lambda: receiver.endpoints)
    listener._guard.stop()
    stranger = {"key_file": "stranger.key_secret", "server_key_file": "hub.key", "timeout_s": 0.5}
    with pytest.raises(kf.KafflowError, match="has not answered"):
        kf.Graph(sending([1.0], port, **stranger)).run()
    assert hub.figure("rows") == 0


def test_only_allowed_clients_get_in(keys, running, port):
    hub = running(receiving(port, key_file="hub.key_secret", allow="friends"))

    def send(value, **settings):
        return kf.Graph(sending([value], port, **settings)).run()

    with pytest.raises(kf.KafflowError, match="not on its allow list"):
        send(1.0, key_file="stranger.key_secret", server_key_file="hub.key")
    with pytest.raises(kf.KafflowError, match="has not answered"):
        send(2.0, timeout_s=0.5)
    with pytest.raises(kf.KafflowError, match="has not answered"):
        send(3.0, key_file="friends/node.key_secret", server_key_file="stranger.key", timeout_s=0.5)
    until(lambda: hub.figure("unauthorised") and hub.figure("failed_handshakes"))
    assert send(4.0, key_file="friends/node.key_secret", server_key_file="hub.key").complete
    assert hub.result().complete
    assert np.load("out.npy").tolist() == [4]
