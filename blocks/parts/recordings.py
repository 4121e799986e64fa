"""SigMF recordings, each of which is two files."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from kafflow.blocks.parts.sigmf_metadata import DATASET, METADATA, read_metadata
from kafflow.errors import DataError
from kafflow.graph.block import Block, Role
from kafflow.settings import Location, digits_as_text

COLLECTION = ".sigmf-collection"
RecordingName = Annotated[
    str | None,
    BeforeValidator(digits_as_text),
    Field(description="The recording to read, if a SigMF archive holds several."),
]


def is_sigmf(path: Path) -> bool:
    """Whether a file's name is that of a recording or of an archive of one."""
    return path.suffix in (METADATA, DATASET, COLLECTION) or ".sigmf" in path.suffixes[-2:]


def _find_dataset(metadata_path: Path) -> Path:
    """The dataset that a metadata file names. An error in the file is reported by its reader."""
    with suppress(DataError, OSError):
        if metadata_path.is_file():
            with metadata_path.open("rb") as file:
                return read_metadata(file).get_dataset_path(metadata_path)
    return metadata_path.with_suffix(DATASET)


class RecordingBlock(Block):
    """A block whose `path` may name either file of a recording."""

    @classmethod
    def settings_in_role(
        cls, role: Role, settings: Mapping[str, Any]
    ) -> Iterator[tuple[Location, Any]]:
        """The other file too, so that the graph checks and protects both."""
        for place, value in super().settings_in_role(role, settings):
            yield place, value
            path = Path(str(value))
            if role is Role.PORT or path.suffix not in (METADATA, DATASET):
                continue
            other = path.with_suffix(METADATA if path.suffix == DATASET else DATASET)
            if role is Role.READS and path.suffix == METADATA:
                other = _find_dataset(path)
            if role is Role.WRITES or other.suffix == METADATA or other.exists():
                yield place, other
