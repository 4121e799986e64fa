import os

from tests.helpers import python

PAST_THE_END = """
import numpy as np
from kafflow.native import Array, Struct, compiled
from kafflow.native.calls import Entry
from kafflow.native.vectors import NARROW, load, zeros
from kafflow.native.folds import total

class Reader(Struct):
    values: Array
    found: float

    @compiled
    def number(self, index):
        self.found = self.values[index]

    @compiled
    def vector(self, index):
        self.found = total(load(self.values, index - 1, zeros(self.values, NARROW)))

reader = Reader()
reader.values = np.zeros(64)[:32]
for method in reader.number, reader.vector:
    try:
        Entry(method).run(32)
    except IndexError:
        print("caught")
"""


def test_numbas_bounds_checking_reaches_entries_and_vectors():
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    assert python(PAST_THE_END, env=checked).split() == ["caught", "caught"]
