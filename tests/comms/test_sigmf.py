"""SigMF archives and non-conforming datasets, against the specification and the `sigmf` package."""

import hashlib
import json
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import sigmf
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from sigmf.convert.wav import wav_to_sigmf

import kafflow as kf
from tests.helpers import read

pytestmark = pytest.mark.usefixtures("folder")

COUNTS = np.random.default_rng(0).integers(-(2**15), 2**15, (64, 2)).astype("<i2")
SAMPLES = COUNTS @ [1, 1j] / 2**15


def add_namespace(fields):
    return {f"core:{name}": value for name, value in fields.items()}


def write_recording(name, data=None, captures=({},), annotations=(), **fields):
    data = COUNTS.tobytes() if data is None else data
    path = Path(f"{name}.sigmf-meta")
    path.parent.mkdir(exist_ok=True)
    path.with_name(fields.get("dataset", f"{path.stem}.sigmf-data")).write_bytes(data)
    defaults = {
        "version": "1.2.0",
        "datatype": "ci16_le",
        "sha512": hashlib.sha512(data).hexdigest(),
    }
    metadata = {
        "global": add_namespace(defaults | fields),
        "captures": [add_namespace({"sample_start": 0} | capture) for capture in captures],
        "annotations": list(map(add_namespace, annotations)),
    }
    path.write_text(json.dumps(metadata))
    return path


def write_archive(path, *directories):
    files = [file for directory in directories for file in sorted(Path(directory).iterdir())]
    compression = path.partition(".sigmf")[2].removeprefix(".")
    if compression == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in files:
                archive.write(file)
    else:
        with tarfile.open(path, f"w:{compression}") as archive:
            for file in files:
                archive.add(file, f"./{file}")


def read_samples(path, **settings):
    return read(kf.blocks.CaptureSource(path, **settings))[0]


@pytest.mark.parametrize(
    "datatype", ["cf32_le", "cf64_be", "ci32_le", "ci16_be", "cu16_le", "ci8", "cu8", "ru32_be"]
)
@pytest.mark.parametrize("channel_count", [1, 3])
def test_every_type_decodes_as_in_the_sigmf_package(datatype, channel_count, rng):
    dtype = f"{'>' if datatype.endswith('be') else '<'}{datatype[1]}"
    dtype += str(int(datatype[2:].partition("_")[0]) // 8)
    values = rng.normal(size=96).astype(dtype) if datatype[1] == "f" else rng.bytes(96)
    path = write_recording("x", bytes(values), datatype=datatype, num_channels=channel_count)
    expected = sigmf.fromfile(path).read_samples()
    np.testing.assert_allclose(read(kf.blocks.SigMFSource(path))[0], expected, atol=2e-7)


@pytest.mark.parametrize("suffix", [".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"])
def test_each_archive_of_the_sigmf_package_is_read(suffix):
    sigmf.fromfile(write_recording("x")).tofile(f"packed{suffix}")
    assert np.array_equal(read_samples(f"packed{suffix}"), SAMPLES)


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz", ".zip"])
def test_one_of_several_recordings_must_be_selected(suffix):
    write_recording("a/a", (SAMPLES / 2).astype("<c8").tobytes(), datatype="cf32_le")
    captures = [{"header_bytes": 3}]
    write_recording("b/b", b"abc" + COUNTS.tobytes(), captures, dataset="b.dat")
    Path("b/._b.sigmf-meta").write_bytes(b"\0\5\26\7")
    write_archive(path := f"both.sigmf{suffix}", "a", "b")
    with pytest.raises(kf.UsageError, match=r"holds 2 recordings \(a/a, b/b\); select one"):
        read_samples(path)
    with pytest.raises(kf.UsageError, match="no recording 'c'"):
        read_samples(path, recording="c")
    assert np.array_equal(read_samples(path, recording="a"), SAMPLES / 2)
    assert np.array_equal(read_samples(path, recording="b/b"), SAMPLES)


@given(
    segments=st.lists(st.tuples(st.integers(1, 6), st.integers(0, 9)), min_size=1, max_size=5),
    trailing_bytes=st.integers(0, 9),
    offset=st.sampled_from([0, 2, 10**12]),
    channel_count=st.integers(1, 2),
)
def test_header_and_trailing_bytes_are_skipped(segments, trailing_bytes, offset, channel_count):
    frames = COUNTS.reshape(-1, channel_count, 2)
    data = b""
    captures = []
    start = 0
    for length, header_bytes in segments:
        captures.append({"sample_start": offset + start, "header_bytes": header_bytes})
        data += b"H" * header_bytes + frames[start : start + length].tobytes()
        start += length
    path = write_recording(
        "x",
        data + b"T" * trailing_bytes,
        captures,
        [{"sample_start": offset, "sample_count": start}],
        dataset="x.dat",
        offset=offset,
        trailing_bytes=trailing_bytes,
        num_channels=channel_count,
    )
    assert np.array_equal(
        read(kf.blocks.SigMFSource(path))[0].ravel(), SAMPLES[: start * channel_count]
    )


def test_segments_may_count_from_zero_although_there_is_an_offset():
    data = b"H" + COUNTS[:10].tobytes() + b"H" + COUNTS[10:].tobytes()
    captures = [{"header_bytes": 1}, {"sample_start": 10, "header_bytes": 1}]
    path = write_recording("x", data, captures, offset=5, dataset="x.dat")
    assert np.array_equal(read_samples(path), SAMPLES)


def test_a_wav_dataset_that_the_sigmf_package_describes_is_read():
    soundfile.write("x.wav", COUNTS, 48_000)
    wav_to_sigmf("x.wav", "x", create_ncd=True)
    assert np.array_equal(read_samples("x.sigmf-meta"), SAMPLES)


def test_lost_samples_and_required_extensions_are_reported():
    captures = [{"global_index": 100}, {"sample_start": 10, "global_index": 610}]
    extensions = [{"name": "packing", "version": "1.0.0", "optional": False}]
    path = write_recording("x", captures=captures, extensions=extensions)
    notes = "\n".join(read(kf.blocks.SigMFSource(path))[1].notes)
    assert "500 samples between segments were lost" in notes
    assert "'packing' is marked required" in notes


def test_a_byte_order_mark_and_an_upper_case_checksum_are_accepted():
    path = write_recording("x", sha512=hashlib.sha512(COUNTS).hexdigest().upper())
    path.write_text(path.read_text(), "utf-8-sig")
    assert np.array_equal(read_samples(path), SAMPLES)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"datatype": "ci12_le"}, "core:datatype: .*'ci12_le'"),
        ({"num_channels": 0}, "core:num_channels"),
        ({"num_channels": 3}, "integer number of samples of 12 bytes"),
        ({"trailing_bytes": 1000}, "at least 1,000 bytes"),
        ({"captures": [{"header_bytes": -4}]}, "captures.0.core:header_bytes"),
        ({"captures": [{"sample_start": 9, "header_bytes": 4}, {"header_bytes": 4}]}, "ascending"),
        ({"annotations": [{"sample_start": 60, "sample_count": 5}]}, "at least 65 samples"),
        ({"data": b"RIFF\0\0\0\0WAVE" + bytes(32)}, "starts with a WAV"),
    ],
)
def test_inconsistent_metadata_is_rejected(changes, message):
    with pytest.raises(kf.UsageError, match=message):
        read_samples(write_recording("x", **changes))


def test_a_dataset_outside_the_metadatas_directory_is_rejected():
    path = write_recording("a/x", dataset="x.dat")
    path.write_text(path.read_text().replace("x.dat", "../a/x.dat"))
    with pytest.raises(kf.UsageError, match="file name with no directory"):
        read_samples(path)


def test_metadata_without_samples_is_named():
    path = write_recording("x", metadata_only=True)
    Path("x.sigmf-data").unlink()
    with pytest.raises(kf.UsageError, match="core:metadata_only"):
        read_samples(path)
    Path("x.sigmf-collection").write_text("{}")
    with pytest.raises(kf.UsageError, match="is a SigMF collection"):
        read_samples("x.sigmf-collection", format="ci8")


@pytest.mark.parametrize("suffix", ["", ".gz", ".xz", ".zip"])
def test_a_damaged_archive_never_gives_wrong_samples(suffix, rng):
    data = rng.bytes(40_000)
    # An uncompressed tar has no checksum of its own.
    write_recording("a/a", data, **({"sha512": None} if suffix else {}))
    write_archive(path := f"x.sigmf{suffix}", "a")
    whole = Path(path).read_bytes()
    for damaged in whole[:20_000], whole[:20_000] + bytes(8) + whole[20_008:]:
        Path(path).write_bytes(damaged)
        with pytest.raises(kf.KafflowError, match="not a whole, valid SigMF"):
            read_samples(path)


def test_an_output_cannot_replace_a_non_conforming_dataset():
    source = kf.blocks.CaptureSource(write_recording("x", dataset="x.ci16"))
    with pytest.raises(kf.UsageError, match="is also an input"):
        kf.Graph({"x": source, "y": kf.blocks.IQSink("x", path="x.ci16")})
