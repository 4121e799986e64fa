import numpy as np
import pytest

from kafflow.native import Struct, compiled
from kafflow.native.exponentials import log2
from kafflow.native.fft import RealFFT
from kafflow.native.tiles import ComplexTiles, Tiles


class Bench(Struct):
    fft: RealFFT
    samples: Tiles
    window: Tiles
    spectrum: ComplexTiles
    result: Tiles

    def __init__(self, samples, window):
        self.fft = RealFFT(len(samples))
        self.samples, self.window, self.result = Tiles.of([samples, window, 0 * samples])
        self.spectrum = ComplexTiles.zeros(len(self.samples) // 2)

    @compiled
    def there_and_back(self):
        self.fft.forward(self.samples, self.window, self.spectrum)
        self.fft.inverse(self.spectrum, self.result)

    @compiled
    def logarithm(self):
        for i in range(len(self.samples)):
            self.result[i] = log2(self.samples[i])


@pytest.mark.parametrize("length", [32, 96, 256, 512, 640, 1152, 1408, 1536])
def test_the_transform_equals_numpys(length, rng):
    samples, window = rng.normal(size=(2, length))
    bench = Bench(samples, window)
    bench.there_and_back()
    *expected, highest = np.fft.rfft(samples * window)
    expected[0] += 1j * highest
    np.testing.assert_allclose(bench.spectrum.numbers(), expected, atol=2e-6 * length**0.5)
    np.testing.assert_allclose(bench.result.numbers(), samples * window, atol=5e-6)


def test_an_unsuitable_length_is_refused():
    with pytest.raises(ValueError, match="multiple of 32"):
        RealFFT(100)


def test_the_logarithm_equals_numpys():
    values = np.geomspace(1e-30, 1e30, 4096).astype(np.float32)
    bench = Bench(values, values)
    bench.logarithm()
    np.testing.assert_allclose(bench.result.numbers(), np.log2(values), rtol=3e-7, atol=3e-7)
