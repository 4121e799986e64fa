"""The fields of SigMF metadata that say where a dataset's samples are, and of what type."""

import json
import reprlib
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, BinaryIO

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from kafflow.blocks.parts.raw_samples import check_sample_type
from kafflow.errors import DataError
from kafflow.settings import Count, Index, NonNegative

METADATA = ".sigmf-meta"
DATASET = ".sigmf-data"
MAX_METADATA_BYTES = 1 << 27


def _check_file_name(name: str) -> str:
    if "/" in name or "\\" in name or "\0" in name:
        raise ValueError(f"expected a file name with no directory, got {name!r}")
    return name


class _Object(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: f"core:{name}", allow_inf_nan=False, defer_build=True
    )


class _Extension(BaseModel):
    name: str = ""
    optional: bool = True


class _Global(_Object):
    datatype: Annotated[str, AfterValidator(check_sample_type)]
    sample_rate: NonNegative | None = None
    num_channels: Count = 1
    offset: Index = 0
    trailing_bytes: Index = 0
    dataset: Annotated[str, AfterValidator(_check_file_name)] | None = None
    metadata_only: bool = False
    sha512: str | None = None
    # Before version 1.0 this was a mapping, which marks no extension as required.
    extensions: list[_Extension] | dict[str, object] = []


class _Capture(_Object):
    sample_start: Index = 0
    header_bytes: Index = 0
    global_index: Index | None = None


class _Annotation(_Object):
    sample_start: Index = 0
    sample_count: Index = 0


class Metadata(BaseModel):
    """A `.sigmf-meta` file. Fields that do not affect the samples are ignored."""

    global_fields: _Global = Field(alias="global")
    captures: list[_Capture] = []
    annotations: list[_Annotation] = []

    def get_dataset_path(self, metadata_path: Path) -> Path:
        """The dataset's path. A non-conforming dataset has a name of its own."""
        name = self.global_fields.dataset
        return metadata_path.parent / name if name else metadata_path.with_suffix(DATASET)

    def _get_index_origin(self, segments: Sequence[_Capture | _Annotation]) -> int:
        """Indices start at `core:offset` by the specification; some writers start them at 0."""
        offset = self.global_fields.offset
        return offset if all(segment.sample_start >= offset for segment in segments) else 0

    def find_sample_ranges(self, dataset_bytes: int, frame_bytes: int) -> list[range]:
        """The dataset's ranges of bytes that hold samples, without its headers and its trailer."""
        origin = self._get_index_origin(self.captures)
        ranges = []
        start = 0
        header_bytes = 0
        for capture in (capture for capture in self.captures if capture.header_bytes):
            header_start = (capture.sample_start - origin) * frame_bytes + header_bytes
            if header_start < start:
                raise DataError("expected captures in ascending order of core:sample_start")
            ranges.append(range(start, header_start))
            start = header_start + capture.header_bytes
            header_bytes += capture.header_bytes
        trailing_bytes = self.global_fields.trailing_bytes
        if dataset_bytes < start + trailing_bytes:
            raise DataError(
                f"expected a dataset of at least {start + trailing_bytes:,} bytes for its captures,"
                f" core:header_bytes and core:trailing_bytes, got {dataset_bytes:,}"
            )
        sample_bytes = dataset_bytes - header_bytes - trailing_bytes
        if sample_bytes % frame_bytes:
            raise DataError(
                f"expected an integer number of samples of {frame_bytes} bytes in its dataset, got"
                f" {sample_bytes:,} bytes"
            )
        self._check_annotations(sample_bytes // frame_bytes)
        return [*ranges, range(start, dataset_bytes - trailing_bytes)]

    def _check_annotations(self, sample_count: int) -> None:
        end = max((each.sample_start + each.sample_count for each in self.annotations), default=0)
        end -= self._get_index_origin(self.annotations) if self.annotations else 0
        if end > sample_count:
            raise DataError(
                f"expected at least {end:,} samples for its annotations, got {sample_count:,}"
            )

    def get_notes(self, sample_count: int) -> list[str]:
        """What a user of the samples should know, for the summary."""
        notes = []
        if len(self.captures) > 1:
            notes.append(f"its {len(self.captures)} capture segments were read as one stream")
        if lost_count := self._count_lost_samples():
            notes.append(f"by core:global_index, {lost_count:,} samples between segments were lost")
        last_start = max((capture.sample_start for capture in self.captures), default=0)
        if last_start - self._get_index_origin(self.captures) > sample_count:
            notes.append(
                f"its dataset may be cut off: it has {sample_count:,} samples, but a capture has"
                f" core:sample_start {last_start:,}"
            )
        extensions = self.global_fields.extensions
        for extension in extensions if isinstance(extensions, list) else ():
            if not extension.optional:
                notes.append(
                    f"the extension {extension.name!r} is marked required, but was ignored"
                )
        return notes

    def _count_lost_samples(self) -> int:
        shifts = [
            capture.global_index - capture.sample_start
            for capture in self.captures
            if capture.global_index is not None
        ]
        return sum(max(later - earlier, 0) for earlier, later in pairwise(shifts))


def read_metadata(file: BinaryIO) -> Metadata:
    """Parse and validate a metadata file, or raise a DataError."""
    text = file.read(MAX_METADATA_BYTES + 1)
    if len(text) > MAX_METADATA_BYTES:
        raise DataError(f"expected at most {MAX_METADATA_BYTES >> 20} MiB of metadata")
    try:
        return Metadata.model_validate(json.loads(text))
    except ValidationError as error:
        detail = error.errors()[0]
        field = ".".join(map(str, detail["loc"])) or "metadata"
        reason = detail["msg"].removeprefix("Value error, ")
        if detail["type"] not in ("missing", "value_error"):
            reason += f", got {reprlib.repr(detail['input'])}"
        raise DataError(f"{field}: {reason}") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"its metadata is not JSON in UTF-8: {error}") from None
