"""Reading and writing captures, against NumPy and the `sigmf` package."""

import bz2
import gzip
import json
import lzma
from pathlib import Path

import numpy as np
import pytest
import sigmf
from hypothesis import given
from hypothesis import strategies as st

import kafflow as kf
from tests.helpers import read

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def samples(rng):
    return rng.uniform(-1, 1, 600).astype(np.float32).view(np.complex64)


def write(block, samples, rate=None):
    inlet = kf.blocks.Inlet(dtype=samples.dtype.name, rate=rate)
    graph = kf.Graph({"x": inlet, "sink": {"input": "x", **block}})
    graph.process(samples)
    graph.finish()


def capture(path, **settings):
    return read({"type": "capture_source", "path": path, **settings})[0]


def recording(data, datatype, **fields):
    data.tofile("x.sigmf-data")
    info = {"core:datatype": datatype, **fields}
    made = sigmf.SigMFFile(data_file="x.sigmf-data", global_info=info)
    made.add_capture(0)
    made.tofile("x.sigmf-meta")
    return made


@pytest.mark.parametrize(
    "name", ["x.npy", "x.csv", "x.cf32", "x.cf64", "x.sigmf-meta", "x.sigmf-data"]
)
def test_what_is_written_reads_back_exactly(name, samples):
    write({"type": "capture_sink", "path": name}, samples)
    assert np.array_equal(capture(name).astype(np.complex64), samples)


@pytest.mark.parametrize(
    ("name", "given_format", "stored", "expected"),
    [
        ("x.cs16", None, np.array([-32768, 16384], "<i2"), [-1 + 0.5j]),
        ("x.bin", "ci16_be", np.array([-32768, 16384], ">i2"), [-1 + 0.5j]),
        ("x.cu8", None, np.array([0, 192], "u1"), [-1 + 0.5j]),
        ("x.cfile", None, np.array([3, -4], "<f4"), [3 - 4j]),
        ("x.dat", "ri8", np.array([64, -128], "i1"), [0.5, -1]),
    ],
)
def test_raw_types_have_their_usual_layout(name, given_format, stored, expected):
    stored.tofile(name)
    assert capture(name, format=given_format).tolist() == expected
    write({"type": "iq_sink", "path": f"copy-{name}", "format": given_format}, np.array(expected))
    assert Path(f"copy-{name}").read_bytes() == stored.tobytes()


@given(
    values=st.lists(st.floats(-1, 1), min_size=1, max_size=50), bits=st.sampled_from([8, 16, 32])
)
def test_integers_are_within_a_step_and_never_wrap(values, bits):
    write({"type": "iq_sink", "path": f"x.ri{bits}"}, np.array(values))
    assert capture(f"x.ri{bits}") == pytest.approx(values, abs=2.0 ** (1 - bits))


def test_two_columns_are_i_and_q_unless_one_is_the_time(samples):
    pairs = samples.view(np.float32).reshape(-1, 2)
    np.save("pairs.npy", pairs)
    np.savetxt("pairs.csv", pairs, delimiter=",")
    np.savetxt(
        "timed.csv",
        np.c_[np.arange(300), samples.real],
        delimiter=",",
        header="time,volts",
        comments="",
    )
    assert np.array_equal(capture("pairs.npy"), samples)
    assert np.array_equal(capture("pairs.csv"), samples)
    assert np.array_equal(capture("timed.csv"), samples.real)


def test_the_sigmf_package_accepts_what_is_written(samples):
    write({"type": "sigmf_sink", "path": "x.sigmf-meta", "frequency_hz": 2.4e9}, samples, 1e6)
    found = sigmf.fromfile("x.sigmf-meta")
    found.validate()
    assert np.array_equal(found.read_samples(), samples)
    assert found.get_global_field("core:sample_rate") == 1e6
    assert found.get_captures()[0]["core:frequency"] == 2.4e9


@pytest.mark.parametrize("name", ["x.sigmf-meta", "x.sigmf-data", "packed.sigmf"])
def test_what_the_sigmf_package_writes_is_read_with_its_rate(name, rng):
    counts = rng.integers(-32768, 32768, (70_000, 2, 2)).astype("<i2")
    made = recording(counts, "ci16_le", **{"core:sample_rate": 2e6, "core:num_channels": 2})
    made.archive("packed.sigmf")
    source = kf.blocks.SigMFSource(name)
    assert np.array_equal(read(source)[0], counts @ [1, 1j] / 32768)
    assert source.connect({})["output"].rate == 2e6


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: Path("x.sigmf-data").write_bytes(bytes(2400)), "hash does not match"),
        (lambda: Path("x.sigmf-data").write_bytes(bytes(2403)), "integer number of samples"),
        (lambda: Path("x.sigmf-data").unlink(), "not a whole, valid SigMF"),
        (lambda: Path("x.sigmf-meta").write_text("{"), "not a whole, valid SigMF"),
        (lambda: Path("x.sigmf-meta").write_text(json.dumps([])), "not a whole, valid SigMF"),
    ],
)
def test_a_damaged_recording_is_refused(damage, message, samples):
    recording(samples, "cf32_le")
    damage()
    with pytest.raises(kf.KafflowError, match=message):
        capture("x.sigmf-meta")


def test_neither_file_of_a_recording_is_overwritten_by_its_other_name(samples):
    recording(samples, "cf32_le")
    source = kf.blocks.CaptureSource("x.sigmf-meta")
    with pytest.raises(kf.UsageError, match="is also an input"):
        kf.Graph({"x": source, "y": kf.blocks.IQSink("x", path="x.sigmf-data", format="cf32")})


@pytest.mark.parametrize(
    ("name", "size", "settings", "message"),
    [
        ("x.bin", 16, {}, "does not tell the samples' type; set `format`"),
        ("x.bin", 16, {"format": "complex"}, "must be a sample type such as cf32"),
        ("x.cf32", 20, {}, "odd length: 20 bytes are not a whole number of cf32 samples"),
        ("x.cs16", 6, {}, "odd length"),
    ],
)
def test_a_raw_file_of_unknown_type_or_odd_length_is_refused(name, size, settings, message):
    Path(name).write_bytes(bytes(size))
    with pytest.raises(kf.KafflowError, match=message):
        capture(name, **settings)


@pytest.mark.parametrize(
    ("name", "message"),
    [("x.ci16", "holds -1 to 1, but a sample reaches"), ("x.rf32", "holds real")],
)
def test_a_raw_sink_loses_nothing_silently(name, message, samples):
    with pytest.raises(kf.KafflowError, match=message):
        write({"type": "iq_sink", "path": name}, 3 * samples)


@pytest.mark.parametrize(
    ("name", "write_file"),
    [
        ("NumPy", np.save),
        ("ZIP", np.savez),
        ("gzip", lambda file, samples: file.write(gzip.compress(samples.tobytes()))),
        ("bzip2", lambda file, samples: file.write(bz2.compress(samples.tobytes()))),
        ("xz", lambda file, samples: file.write(lzma.compress(samples.tobytes()))),
    ],
)
def test_a_container_is_not_read_as_raw_samples(name, write_file, samples):
    with open("x.bin", "wb") as file:
        write_file(file, samples)
    with pytest.raises(kf.UsageError, match=f"expected raw samples, got a {name} file"):
        capture("x.bin", format="ri8")


def test_a_slow_tone_is_i_and_q_though_its_last_piece_only_rises():
    tone = np.exp(2j * np.pi * (np.arange(2**15 + 40) / 1024 - 0.25))
    np.save("in.npy", np.c_[tone.real, tone.imag])
    np.testing.assert_array_equal(read(kf.blocks.CaptureSource(path="in.npy"))[0], tone)


def test_a_column_that_only_rises_is_not_taken_for_i():
    np.save("in.npy", np.c_[np.arange(100.0), np.ones(100)])
    with pytest.raises(kf.DataError, match="only rises"):
        read(kf.blocks.CaptureSource(path="in.npy"))
