"""A fast Fourier transform of real signals that neither allocates nor locks."""

import numpy as np

from kafflow.native.compiler import compiled, inlined
from kafflow.native.structs import Struct
from kafflow.native.tiles import (
    LANES,
    ComplexTiles,
    Tiles,
    backwards_from,
    complex_of,
    conjugate,
    deinterleave,
    imaginary_part,
    interleave,
    multiply_add,
    real_part,
)

_FORWARD, _INVERSE = range(2)


class RealFFT(Struct):
    """The transform of `length` samples, a multiple of 32, scaled as NumPy's.

    A spectrum has length / 2 bins. The values at 0 Hz and at half the rate are both real, so they
    share bin 0 as its real and imaginary parts. Even and odd samples go through one complex
    transform of half the length: Stockham's, in passes of radix 2 and then one of any odd radix.
    """

    twiddles: ComplexTiles
    roots: ComplexTiles
    untangling: ComplexTiles
    work: ComplexTiles
    result: int

    def __init__(self, length: int) -> None:
        if length <= 0 or length % (4 * LANES):
            raise ValueError(f"the length must be a multiple of {4 * LANES}, got {length}")
        bins = length // 2
        even = bins & -bins
        odd, strides = bins // even, 1 << np.arange(even.bit_length() - 1)[:, np.newaxis]
        twiddles = np.exp(-2j * np.pi * (np.arange(bins // 2) & -strides) / bins)
        roots = np.fft.fft(np.eye(odd)).repeat(LANES, axis=1)
        turn = 1j * np.exp(-2j * np.pi * np.arange(bins) / length)
        forward = np.array([1 - turn, 1 + turn]) / 2
        inverse = forward.conj()
        forward[:, 0], inverse[:, 0] = (0, 1 + 1j), (0, (1 + 1j) / 2)
        self.twiddles = ComplexTiles.of([twiddles, twiddles.conj()])
        self.roots = ComplexTiles.of([roots, roots.conj()])
        self.untangling = ComplexTiles.of([forward, inverse / bins])
        self.work = ComplexTiles.zeros(2, bins // LANES)
        self.result = (len(strides) + (odd > 1)) % 2

    @compiled
    def forward(self, samples: Tiles, window: Tiles, spectrum: ComplexTiles) -> None:
        """Set `spectrum` to the transform of samples * window."""
        packed = self.work[0]
        for i in range(len(packed)):
            first, second = samples[2 * i] * window[2 * i], samples[2 * i + 1] * window[2 * i + 1]
            even, odd = deinterleave(first, second)
            packed[i] = complex_of(even, odd)
        self._transform(_FORWARD)
        _untangle(self.work[self.result], self.untangling[_FORWARD], spectrum)

    @compiled
    def inverse(self, spectrum: ComplexTiles, samples: Tiles) -> None:
        """Set `samples` to the signal that has this spectrum."""
        _untangle(spectrum, self.untangling[_INVERSE], self.work[0])
        self._transform(_INVERSE)
        packed = self.work[self.result]
        for i in range(len(packed)):
            even, odd = real_part(packed[i]), imaginary_part(packed[i])
            samples[2 * i], samples[2 * i + 1] = interleave(even, odd, 1)

    @compiled
    def _transform(self, direction: int) -> None:
        source, target = self.work[0], self.work[1]
        twiddles, roots = self.twiddles[direction], self.roots[direction]
        for step in range(len(twiddles)):
            _halve(source, twiddles[step], 1 << step, target)
            source, target = target, source
        if len(roots) > 1:
            stride = len(source) // len(roots)
            for k in range(len(roots)):
                for i in range(stride):
                    sums = source[i]
                    for j in range(1, len(roots)):
                        sums = multiply_add(source[j * stride + i], roots[k, j], sums)
                    target[k * stride + i] = sums


@inlined
def _halve(source: ComplexTiles, twiddles: ComplexTiles, run: int, target: ComplexTiles) -> None:
    """One pass of radix 2. Sums and differences alternate in the target, `run` at a time."""
    half, tiles = len(twiddles), max(run // LANES, 1)
    for i in range(half):
        first, second = source[i], source[np.uint64(half + i)]
        low, high = first + second, (first - second) * twiddles[i]
        if run == 1:
            low, high = interleave(low, high, 1)
        elif run == 2:
            low, high = interleave(low, high, 2)
        elif run == 4:
            low, high = interleave(low, high, 4)
        at = i + (i & -tiles)
        target[np.uint64(at)], target[np.uint64(at + tiles)] = low, high


@inlined
def _untangle(source: ComplexTiles, factors: ComplexTiles, target: ComplexTiles) -> None:
    """Combine each bin with its mirror image, to part or join the even and the odd samples."""
    later = source[0]
    for i in range(len(source)):
        earlier = source[np.uint64(len(source) - 1 - i)]
        mirrored = conjugate(backwards_from(later, earlier))
        target[i], later = multiply_add(factors[0, i], source[i], factors[1, i] * mirrored), earlier
