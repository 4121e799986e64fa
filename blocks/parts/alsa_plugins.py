"""Finds out whether an ALSA device, such as `default`, is a plugin that plays through a server."""

import os
from contextlib import ExitStack
from ctypes import POINTER, byref, c_char_p, c_int
from ctypes import c_void_p as c_pointer
from typing import NamedTuple

from kafflow.blocks.parts import pulse
from kafflow.blocks.parts.c_library import Prototypes, decode_string, load_library
from kafflow.blocks.parts.devices import Direction

_PROTOTYPES: Prototypes = {
    "snd_config_update_ref": (c_int, POINTER(c_pointer)),
    "snd_config_unref": (None, c_pointer),
    "snd_config_delete": (c_int, c_pointer),
    "snd_config_search": (c_int, c_pointer, c_char_p, POINTER(c_pointer)),
    "snd_config_search_definition": (c_int, c_pointer, c_char_p, c_char_p, POINTER(c_pointer)),
    "snd_config_get_string": (c_int, c_pointer, POINTER(c_char_p)),
}
_STREAM_KEYS: dict[Direction, str] = {"input": "capture", "output": "playback"}
_PULSE_VARIABLES: dict[Direction, str] = {"input": "PULSE_SOURCE", "output": "PULSE_SINK"}
_TRANSPARENT_TYPES = ("plug", "empty", "copy", "mmap_emul")
_SPECIAL_NAMES = {
    **dict.fromkeys(("", "-1", "@DEFAULT_SOURCE@", "@DEFAULT_SINK@"), pulse.DEFAULT),
    "@DEFAULT_MONITOR@": pulse.PLAYING,
}


class ServerPlugin(NamedTuple):
    """A PCM of the type `pulse` or `pipewire`, with its server's address if it gives one.

    `is_direct` is false if a plugin in front of it processes the audio.
    """

    plugin_type: str
    address: str | None
    selector: pulse.Selector
    is_direct: bool


class _Configuration(ExitStack):
    """ALSA's configuration tree."""

    def __init__(self) -> None:
        super().__init__()
        self._library = load_library("libasound.so.2", _PROTOTYPES)
        self._root = c_pointer()
        if self._library.snd_config_update_ref(byref(self._root)) >= 0:
            self.callback(self._library.snd_config_unref, self._root)

    def find_definition(self, base: str, name: str) -> c_pointer | None:
        """The definition of `name` under `base`, with aliases and arguments expanded."""
        node = c_pointer()
        search = self._library.snd_config_search_definition
        if not self._root or search(self._root, base.encode(), name.encode(), byref(node)) < 0:
            return None
        self.callback(self._library.snd_config_delete, node)
        return node

    def find_child(self, node: c_pointer, key: str) -> c_pointer | None:
        """The node at a dotted `key` below `node`."""
        child = c_pointer()
        status = self._library.snd_config_search(node, key.encode(), byref(child))
        return child if status >= 0 else None

    def get_string(self, node: c_pointer, key: str) -> str:
        """The string at a dotted `key` below `node`, or ""."""
        value = c_char_p()
        if child := self.find_child(node, key):
            self._library.snd_config_get_string(child, byref(value))
        return decode_string(value.value)

    def find_slave(self, node: c_pointer, key: str) -> c_pointer | None:
        """The PCM of the slave at `key`."""
        slave = self._resolve(node, key, "pcm_slave")
        return self._resolve(slave, "pcm", "pcm") if slave else None

    def _resolve(self, node: c_pointer, key: str, base: str) -> c_pointer | None:
        """The node that `key` defines in place, or names under `base`."""
        name = self.get_string(node, key)
        return self.find_definition(base, name) if name else self.find_child(node, key)


def find_server_plugin(pcm_name: str, direction: Direction) -> ServerPlugin | None:
    """The plugin at the end of a PCM's chain of slaves, if that is a sound server."""
    stream_key = _STREAM_KEYS[direction]
    is_direct = True
    with _Configuration() as configuration:
        node = configuration.find_definition("pcm", pcm_name)
        while node:
            match plugin_type := configuration.get_string(node, "type"):
                case "pulse":
                    name = configuration.get_string(node, "device")
                    selector = _make_selector(name or os.getenv(_PULSE_VARIABLES[direction], ""))
                    address = configuration.get_string(node, "server") or None
                    return ServerPlugin(plugin_type, address, selector, is_direct)
                case "pipewire":
                    name = configuration.get_string(node, f"{stream_key}_node")
                    selector = _make_selector(os.getenv("PIPEWIRE_NODE") or name)
                    return ServerPlugin(plugin_type, None, selector, is_direct)
                case "asym":
                    node = configuration.find_slave(node, stream_key)
                case _:
                    is_direct &= plugin_type in _TRANSPARENT_TYPES
                    is_direct &= not configuration.find_child(node, "ttable")
                    node = configuration.find_slave(node, "slave")
    return None


def _make_selector(name: str) -> pulse.Selector:
    return pulse.Selector(_SPECIAL_NAMES.get(name, name), is_exact=True)
