import numpy as np

from kafflow.echo.kalman import KalmanBank
from kafflow.native.tiles import LANES, ComplexTiles, Tiles


def test_the_deferred_update_equals_the_textbook_recursion(rng):
    taps, noise, walk = 5, 0.5, 0.01
    bank = KalmanBank(np.array([taps]))
    bank.diagonal[...], bank.process_noise[...] = 1, walk
    covariances = np.tile(np.eye(taps, dtype=complex), (LANES, 1, 1))
    for _ in range(30):
        inputs = rng.normal(size=(taps, LANES)) + 1j * rng.normal(size=(taps, LANES))
        bank.inputs[0] = ComplexTiles.of(inputs.ravel())
        bank.predict()
        covariances += walk * np.eye(taps)
        gains = np.einsum("bij,jb->bi", covariances, inputs.conj())
        variance = np.einsum("ib,bi->b", inputs, gains).real
        np.testing.assert_allclose(bank.gains.numbers().reshape(taps, -1).T, gains, atol=1e-4)
        np.testing.assert_allclose(bank.variance.numbers(), variance, rtol=1e-4)
        bank.inverse_innovation[...] = Tiles.of(1 / (variance + noise))
        covariances -= np.einsum("bi,bj,b->bij", gains, gains.conj(), 1 / (variance + noise))
