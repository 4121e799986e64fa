import copy

import numpy as np
import pytest

import kafflow as kf
from kafflow.native import AddedInVersion2, Array, Remembered, Struct, StructList, compiled
from kafflow.native.calls import Entry


class Cell(Struct):
    values: Remembered[Array]
    at: Remembered[int]

    def __init__(self, dtype=np.float64):
        self.values = np.zeros(3, dtype)

    def limits(self):
        return {"at": 2}

    @compiled
    def put(self, value):
        self.values[self.at] = value
        self.at = (self.at + 1) % 3


class Row(Struct):
    cells: StructList[Cell]
    tiny: float

    @compiled
    def step(self, count):
        if count < 0:
            raise ValueError("a negative count")
        for cell in self.cells:
            cell.put(count)
        self.tiny *= 0.5
        return len(self.cells)


@pytest.fixture
def row():
    row = Row()
    row.cells = StructList([Cell(), Cell()])
    return row


def test_python_sees_what_compiled_code_wrote(row):
    assert Entry(row.step).run(7) == 2
    assert (row.cells[1].values.tolist(), row.cells[1].at) == ([7, 0, 0], 1)


def test_one_class_serves_both_precisions():
    cell = Cell(np.float32)
    cell.put(0.1)
    assert cell.values[0] == np.float32(0.1)


def test_an_exception_crosses_an_entry(row):
    with pytest.raises(ValueError, match="a negative count"):
        Entry(row.step).run(-1)


def test_denormals_are_flushed_within_an_entry_and_not_after_it(row):
    row.tiny = tiny = float(np.finfo(float).tiny)
    Entry(row.step).run(1)
    assert row.tiny == 0
    with pytest.raises(ValueError, match="negative"):
        Entry(row.step).run(-1)
    assert tiny * 0.5 > 0


@pytest.mark.parametrize(
    "damage", [{"at": np.array(3)}, {"at": np.array(-1)}, {"values": np.ones(9)}]
)
def test_a_snapshot_that_would_index_out_of_bounds_is_refused(damage):
    with pytest.raises(kf.DataError, match=next(iter(damage))):
        Cell().restore(Cell().snapshot() | damage)


def test_a_struct_cannot_be_copied_with_its_addresses():
    with pytest.raises(TypeError, match="snapshot"):
        copy.deepcopy(Cell())


class ExtendedState(Struct):
    count: Remembered[int]
    gain: AddedInVersion2[Remembered[float]]
    cell: AddedInVersion2[Cell]

    def __init__(self):
        self.gain = 1.5
        self.cell = Cell()


def test_fields_absent_from_a_version_1_snapshot_keep_their_initial_values():
    state = ExtendedState()
    state.restore({"count": np.array(3)})
    assert (state.count, state.gain) == (3, 1.5)
    state.restore(state.snapshot() | {"gain": np.array(2.0)})
    assert state.gain == 2.0
    with pytest.raises(kf.DataError, match="count"):
        ExtendedState().restore({"gain": np.array(2.0)})
