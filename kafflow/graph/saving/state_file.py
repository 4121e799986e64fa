"""The files of `Graph.save` and `Graph.restore`."""

import os
from collections.abc import Callable

from kafflow import storage
from kafflow.graph.running.network import Network
from kafflow.graph.saving import checkpoint
from kafflow.graph.saving.compatibility import compare_settings
from kafflow.graph.saving.file_checksums import FileChecksums


def save_state(path: str | os.PathLike[str], network: Network, checksums: FileChecksums) -> None:
    """Write the state of a paused network whose sinks have been flushed."""
    header, arrays = checkpoint.capture(network)
    storage.save(path, checkpoint.KIND, header | checksums.capture(network), arrays)


def load_state(
    path: str | os.PathLike[str], network: Network, checksums: FileChecksums
) -> tuple[list[str], Callable[[], None]]:
    """Fill a new network from a file of `save_state`. After an error, discard the network.

    Returns:
        The notes for the summary, and a function that verifies the graph's files. Call it before
        the graph runs; a caller who only inspects the blocks does not need those files.
    """
    with storage.opened(path, checkpoint.KIND) as (header, arrays):
        comparison = compare_settings(header, network.stages)
        notes = checkpoint.restore(network, header, arrays, comparison)

    def verify_files() -> None:
        with storage.reading(path, checkpoint.KIND):
            checksums.verify(network, header, comparison.paths)

    return notes, verify_files
