"""Ways to damage bytes, plain data and arrays. A damage is plain data, so it can be printed."""

import copy
import math
import re
from contextlib import suppress

import numpy as np
from hypothesis import strategies as st

from kafflow.errors import KafflowError

INTEGERS = [-(2**63), -(2**40), -1, 0, 1, 2, 7, 65, 1000, 2**31, 2**40, 2**62, 2**63 - 1]
REALS = [math.nan, math.inf, -math.inf, 1e300, -1e300, 1e30, 1e-300, 0.0, 0.5, -1.0]
_TEXTS = ["", " ", "a", "a.b", "\0", "é\n", "${x}", "${", "x" * 5000, "gain", "complex64"]

positions = st.integers(0, 1 << 20)
numbers = st.sampled_from([*INTEGERS, *REALS])
values = st.recursive(
    numbers | st.sampled_from([None, True, False, 10**30, *_TEXTS]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["type", "a", "options", ""]), inner, max_size=2)
    ),
    max_leaves=3,
)
byte_damage = st.lists(
    st.tuples(positions, st.sampled_from([0, 1, 1, 4, 8, 1 << 30]), st.binary(max_size=8)),
    min_size=1,
    max_size=3,
)
data_damage = st.lists(
    st.tuples(positions, st.sampled_from(["set", "set", "set", "drop", "copy"]), values | numbers),
    min_size=1,
    max_size=2,
)
array_damage = st.lists(
    st.tuples(
        positions, st.sampled_from(["all", "one", "one", "drop", "cut", "grow", "retype"]), numbers
    ),
    min_size=1,
    max_size=2,
)


def refusals():
    """What a command prints as a message. Under a cap on memory, that may be its lack."""
    return suppress(KafflowError, MemoryError)


class Target:
    """It may make files in the working directory. `check` raises nothing, whatever it is given."""

    def examples(self):
        raise NotImplementedError

    def sweep(self):
        """Examples that a long run tries one and all."""
        return ()

    def check(self, example):
        raise NotImplementedError


def damaged_bytes(data, damage):
    for position, length, replacement in damage:
        start = position % (len(data) + 1)
        data = data[:start] + replacement + data[start + length :]
    return data


def places(data):
    """Each container within the data, with each of its keys."""
    keys = data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()
    for key in keys:
        yield data, key
        yield from places(data[key])


def damaged_data(data, damage):
    data = copy.deepcopy(data)
    for position, action, value in damage:
        if not (found := list(places(data))):
            break
        (container, key), (other, other_key) = (found[position // n % len(found)] for n in (1, 97))
        if action == "drop":
            del container[key]
        else:
            container[key] = copy.deepcopy(value if action == "set" else other[other_key])
    return data


def damaged_arrays(arrays, damage):
    """A position is a number, or an array's name."""
    arrays = dict(arrays)
    for position, action, value in damage:
        name = position if position in arrays else list(arrays)[position % len(arrays)]
        array = arrays[name].copy()
        if action in ("all", "one") and array.size:
            chosen = slice(None) if action == "all" else position // 97 % array.size
            with np.errstate(all="ignore"):
                array.reshape(-1)[chosen] = np.array(value).astype(array.dtype)
        elif action == "cut":
            array = np.atleast_1d(array)[1:]
        elif action == "grow":
            array = np.concatenate(3 * [np.atleast_1d(array)])
        elif action == "retype":
            array = np.full(array.shape, value)
        arrays[name] = array
        if action == "drop" and len(arrays) > 1:
            del arrays[name]
    return arrays


def wild_fields(arrays):
    """Damage to each integer in turn, as any may be an index; and to each other number.

    Of fields that differ only in their places in lists, one stands for all.
    """
    alike = {re.sub(r"\.\d+\.", ".", name): name for name in reversed(arrays)}
    for name in alike.values():
        array = arrays[name]
        if array.size and array.dtype.kind in "iuf":
            wild = (math.nan, -1e300) if array.dtype.kind == "f" else (-(2**40), 0, 65, 2**40)
            yield from ([(name, "all", value)] for value in wild)
