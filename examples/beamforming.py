"""Nonlinear beamforming with constrained kernel APSM: three sensors against four interferers.

A linear beamformer has too few sensors to null them all. Run it with `python beamforming.py`.
Slavakis, Theodoridis and Yamada, IEEE TSP 57(12), 2009.
"""

import numpy as np

import kafflow as kf

SENSORS = 3
ANGLES = (90, 30, 60, 120, 150)  # in degrees; the first is the wanted source
NOISE = 0.01


def steering(angle: float) -> np.ndarray:
    """What a source gives a line of sensors half a wavelength apart."""
    return np.exp(1j * np.pi * np.arange(SENSORS) * np.cos(np.radians(angle)))


def snapshots(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    """What the sensors receive, and the wanted source's symbols."""
    symbols = rng.choice([-1.0, 1.0], (count, len(ANGLES)))
    noise = rng.normal(0, np.sqrt(NOISE / 2), (count, 2 * SENSORS)).view(complex)
    return symbols @ np.array([steering(angle) for angle in ANGLES]) + noise, symbols[:, 0] + 0j


def real_inputs(received: np.ndarray) -> np.ndarray:
    """Two rows for each snapshot, from which one real f gives a symbol's two parts."""
    return np.c_[received.real, received.imag, received.imag, -received.real].reshape(
        -1, 2 * SENSORS
    )


def beamformer(radius: float) -> kf.Filter:
    """A filter that passes the wanted direction undistorted, whatever else it learns."""
    return kf.ConstrainedKAPSM(
        kernel=kf.Gaussian(width=2.0),
        points=real_inputs(steering(ANGLES[0])[np.newaxis]),
        values=[1, 0],
        loss=kf.EpsilonInsensitive(epsilon=0.05),
        memory=10,
        radius=radius,
        budget=1024,
    )


def errors_db(radius: float = 10.0) -> tuple[float, float]:
    """The errors of the kernel and of the minimum-variance beamformer, on fresh snapshots."""
    rng, model, wanted = np.random.default_rng(0), beamformer(radius), steering(ANGLES[0])
    (received, symbols), (fresh, truth) = snapshots(rng, 500), snapshots(rng, 1000)
    model.run(real_inputs(received), symbols.view(float))
    kernel = np.ascontiguousarray(model.predict(real_inputs(fresh))).view(complex)
    weights = np.linalg.solve(received.T @ received.conj(), wanted)
    linear = fresh @ (weights / (wanted.conj() @ weights)).conj()
    return tuple(10 * np.log10(np.mean(abs(each - truth) ** 2)) for each in (kernel, linear))


if __name__ == "__main__":
    print("kernel: {:.1f} dB, linear minimum variance: {:.1f} dB".format(*errors_db()))
