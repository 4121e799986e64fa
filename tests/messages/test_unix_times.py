"""Publishers send Unix times in various units."""

import numpy as np

from tests.messages.test_payloads import NEW_YEAR, read

TIMES = [NEW_YEAR * 10**exponent for exponent in (0, 3, 6, 9)]
PAYLOADS = [f"{time},1".encode() for time in [*TIMES, 81250, ""]]


def test_unix_times_are_converted_to_seconds():
    arrays, rejections = read(*PAYLOADS, time="ts")
    np.testing.assert_array_equal(arrays["time"][:, 0], [*[NEW_YEAR] * 4, 81250, np.nan])
    assert rejections == []


def test_a_counter_is_not_converted():
    arrays, _ = read(*PAYLOADS, time="ts", dated=False)
    np.testing.assert_array_equal(arrays["time"][:, 0], [*TIMES, 81250, np.nan])
