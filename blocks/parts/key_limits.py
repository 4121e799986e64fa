"""Applies the `max_keys` of keyed blocks at the source that feeds them.

A service must not stop at one key too many, and only its source can keep the rejected message.
"""

from collections.abc import Mapping

import numpy as np

from kafflow.blocks.parts.keyed import Keyed, KeyedBlock
from kafflow.graph.planning.plan import Stage
from kafflow.native import Array


class KeyLimits:
    """The keys admitted on each output port that is the `key` of a keyed block."""

    def __init__(self) -> None:
        self._limits: dict[str, tuple[int, str]] = {}
        self._keyed_states: list[tuple[str, Keyed]] = []
        self._admitted: dict[str, set[bytes]] = {}

    def __bool__(self) -> bool:
        return bool(self._limits)

    def bind_graph(self, source_name: str, stages: Mapping[str, Stage]) -> None:
        """Take the lowest `max_keys` of each port, and relieve its readers of the check."""
        limits: dict[str, tuple[int, str]] = {}
        keyed_states = []
        for name, stage in stages.items():
            block, state = stage.member.block, stage.state
            feeder, port = stage.sources.get("key", (None, ""))
            if feeder == source_name and isinstance(block, KeyedBlock) and isinstance(state, Keyed):
                limit = block.max_keys, name
                limits[port] = min(limit, limits.get(port, limit))
                state.is_limited_by_source = True
                keyed_states.append((port, state))
        self._limits, self._keyed_states = limits, keyed_states

    def add_known_keys(self, arrays: Mapping[str, Array]) -> None:
        """Admit the keys of rows that an earlier run accepted, whatever the limit is now."""
        for port in self._limits.keys() & arrays.keys():
            self._admitted.setdefault(port, set()).update(row.tobytes() for row in arrays[port])

    def add_keys_of_models(self) -> None:
        """Admit each key that has a model. Format version 1 records them nowhere else."""
        for port, state in self._keyed_states:
            self.add_known_keys({port: state.keys[: state.count]})

    def admit_row(self, arrays: Mapping[str, Array], index: int) -> str | None:
        """Record a row's keys and return None, or return why the row is rejected."""
        keys = {port: arrays[port][index].tobytes() for port in self._limits}
        for port, (limit, block_name) in self._limits.items():
            admitted = self._admitted.setdefault(port, set())
            if keys[port] not in admitted and len(admitted) >= limit:
                key = arrays[port][index, 0].item()
                text = key.decode(errors="replace") if isinstance(key, bytes) else key
                return f"its key {text!r} exceeds `max_keys` of block {block_name!r} ({limit:,})"
        for port, key_bytes in keys.items():
            self._admitted[port].add(key_bytes)
        return None

    def snapshot(self) -> dict[str, Array]:
        """The admitted keys of each port, as rows of bytes."""
        return {
            f"keys/{port}": np.frombuffer(b"".join(sorted(keys)), np.uint8).reshape(len(keys), -1)
            for port, keys in self._admitted.items()
            if keys
        }

    def restore(self, saved: Mapping[str, Array]) -> None:
        """Load a snapshot."""
        self.add_known_keys(
            {
                name.removeprefix("keys/"): rows
                for name, rows in saved.items()
                if name.startswith("keys/")
            }
        )
