"""A radio stream passes 2**32 samples within minutes, which is far beyond a test."""

import json
import re

import numpy as np
import pytest

from kafflow.testing import LENGTH
from tests.blocks.driving import build, push

# Each counter then passes 2**32 in the test. The jump keeps every phase that a block counts by.
JUMP = 2**32 - 512
COUNTERS = {
    "equalizer": r"equalizers\.\d\.(symbol|lock\.symbols)",
    "synchronizer": r"loops\.made",
    "radio_model": r"taken|length|made|learnt|models\..*\.(samples|admitted)",
}


@pytest.mark.parametrize("case", COUNTERS)
def test_counters_pass_32_bits_without_changing_a_bit(case, folder, rng):
    before, after = np.split(rng.normal(size=(LENGTH, 4)) / 8, 2)
    push(young := build(case), before)
    young.save("young.npz")
    arrays = dict(np.load("young.npz"))
    counters = [name for name in arrays if re.fullmatch(rf"\d+/({COUNTERS[case]})", name)]
    assert counters
    made = []
    # Loops are wider while they are young, so the run to compare with is aged a little too.
    for jump in JUMP, JUMP % 2**20:
        np.savez("old.npz", **arrays | {name: arrays[name] + jump for name in counters})
        (old := build(case)).restore("old.npz")
        made.append(push(old, after))
    assert len(made[0]) > 200
    assert made[0].tobytes() == made[1].tobytes()


def test_the_schedule_counts_rows_past_32_bits(folder, rng):
    before, after = np.split(rng.normal(size=(LENGTH, 4)), 2)
    push(young := build("matched_filter", buffer=100), before)
    young.save("young.npz")
    arrays = dict(np.load("young.npz"))
    header = json.loads(str(arrays["header"]))
    for node in header["nodes"]:
        node[0], node[3] = node[0] + JUMP, [count + JUMP for count in node[3]]
    np.savez("old.npz", **arrays | {"header": np.array(json.dumps(header))})
    (old := build("matched_filter", buffer=100)).restore("old.npz")
    assert push(old, after).tobytes() == push(young, after).tobytes()
    assert old.finish().tobytes() == young.finish().tobytes()
    assert old.summary().samples == JUMP + LENGTH
