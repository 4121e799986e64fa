# `python -m tools.write_stubs` writes this file from the source.

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

import numpy as np

from kafflow.filters.admission.base import Admission
from kafflow.filters.admission.novelty import Novelty as _Novelty
from kafflow.filters.admission.surprise import Surprise as _Surprise
from kafflow.filters.auto import Auto as _Auto
from kafflow.filters.batch.kernel_kalman import KernelKalman as _KernelKalman
from kafflow.filters.batch.ridge import KernelRidge as _KernelRidge
from kafflow.filters.constrained_kapsm import ConstrainedKAPSM as _ConstrainedKAPSM
from kafflow.filters.elm import ELM as _ELM
from kafflow.filters.esn import ESN as _ESN
from kafflow.filters.exkrls import EXKRLS as _EXKRLS
from kafflow.filters.fbklms import FBKLMS as _FBKLMS
from kafflow.filters.fbkrls import FBKRLS as _FBKRLS
from kafflow.filters.fbqklms import FBQKLMS as _FBQKLMS
from kafflow.filters.fobos_klms import FOBOSKLMS as _FOBOSKLMS
from kafflow.filters.hybrid import Hybrid as _Hybrid
from kafflow.filters.kaarma import KAARMA as _KAARMA
from kafflow.filters.kalman import Kalman as _Kalman
from kafflow.filters.kap import KAP as _KAP
from kafflow.filters.kapa import KAPA as _KAPA
from kafflow.filters.kapsm import KAPSM as _KAPSM
from kafflow.filters.klms import KLMS as _KLMS
from kafflow.filters.kmc import KMC as _KMC
from kafflow.filters.knlms import KNLMS as _KNLMS
from kafflow.filters.krls import KRLS as _KRLS
from kafflow.filters.krlst import KRLST as _KRLST
from kafflow.filters.krmc import KRMC as _KRMC
from kafflow.filters.l2_projection import L2Projection as _L2Projection
from kafflow.filters.lms import LMS as _LMS
from kafflow.filters.losses.absolute import Absolute as _Absolute
from kafflow.filters.losses.base import Loss
from kafflow.filters.losses.correntropy import Correntropy as _Correntropy
from kafflow.filters.losses.epsilon_insensitive import EpsilonInsensitive as _EpsilonInsensitive
from kafflow.filters.losses.hinge import Hinge as _Hinge
from kafflow.filters.losses.huber import Huber as _Huber
from kafflow.filters.losses.squared import Squared as _Squared
from kafflow.filters.memory_cell import MemoryCell as _MemoryCell
from kafflow.filters.mixture_klms import MixtureKLMS as _MixtureKLMS
from kafflow.filters.mknlms import MKNLMS as _MKNLMS
from kafflow.filters.nlms import NLMS as _NLMS
from kafflow.filters.norma import NORMA as _NORMA
from kafflow.filters.phypass import PHYPASS as _PHYPASS
from kafflow.filters.probabilistic_lms import ProbabilisticLMS as _ProbabilisticLMS
from kafflow.filters.qklms import QKLMS as _QKLMS
from kafflow.filters.qkmc import QKMC as _QKMC
from kafflow.filters.qkrls import QKRLS as _QKRLS
from kafflow.filters.rffklms import RFFKLMS as _RFFKLMS
from kafflow.filters.rls import RLS as _RLS
from kafflow.filters.swgkapa import SWGKAPA as _SWGKAPA
from kafflow.filters.swkrls import SWKRLS as _SWKRLS
from kafflow.filters.volterra import Volterra as _Volterra
from kafflow.kernels.anisotropic import Anisotropic as _Anisotropic
from kafflow.kernels.base import Kernel
from kafflow.kernels.custom import Custom as _Custom
from kafflow.kernels.gaussian import Gaussian as _Gaussian
from kafflow.kernels.inverse_multiquadric import InverseMultiquadric as _InverseMultiquadric
from kafflow.kernels.laplacian import Laplacian as _Laplacian
from kafflow.kernels.linear import Linear as _Linear
from kafflow.kernels.matern import Matern as _Matern
from kafflow.kernels.multiquadric import Multiquadric as _Multiquadric
from kafflow.kernels.periodic import Periodic as _Periodic
from kafflow.kernels.polynomial import Polynomial as _Polynomial
from kafflow.kernels.product import Product as _Product
from kafflow.kernels.sigmoid import Sigmoid as _Sigmoid
from kafflow.kernels.spectrum import Spectrum as _Spectrum
from kafflow.kernels.sum import Sum as _Sum

class Absolute(_Absolute):
    def __init__(
        self,
    ) -> None: ...

class Anisotropic(_Anisotropic):
    def __init__(
        self,
        widths: Iterable[float],
        *,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
    ) -> None: ...

class Auto(_Auto):
    def __init__(
        self,
        light: bool = False,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        steady: bool = False,
        width_scale: float = 1.0,
        target_delay: int = 0,
    ) -> None: ...

class ConstrainedKAPSM(_ConstrainedKAPSM):
    def __init__(
        self,
        points: Iterable[Iterable[float]] | None = None,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['merge', 'oldest'] = 'merge',
        loss: Loss | str | Mapping[str, Any] = 'epsilon_insensitive',
        step_size: float = 1.0,
        memory: int = 6,
        radius: float | None = None,
        max_extrapolation: float | None = 4.0,
        regularization: float = 0.0,
        values: Iterable[float] | Iterable[Iterable[float]] = ...,
    ) -> None: ...

class Correntropy(_Correntropy):
    def __init__(
        self,
        width: float = 1.0,
    ) -> None: ...

class Custom(_Custom):
    def __init__(
        self,
        function: Callable[[Any, Any], float],
        *,
        assume_definite: bool = False,
    ) -> None: ...

class ELM(_ELM):
    def __init__(
        self,
        activation: Literal['tanh', 'logistic'] = 'tanh',
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        units: int = 100,
        input_scale: float | None = None,
        seed: int = 0,
        read_out: Literal['rls', 'nlms'] = 'rls',
        regularization: float = 0.001,
        forgetting: float = 1.0,
        step_size: float = 0.5,
    ) -> None: ...

class ESN(_ESN):
    def __init__(
        self,
        spectral_radius: float = 0.9,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        units: int = 100,
        input_scale: float | None = None,
        seed: int = 0,
        read_out: Literal['rls', 'nlms'] = 'rls',
        regularization: float = 0.001,
        forgetting: float = 1.0,
        step_size: float = 0.5,
        density: float = 0.1,
        leak: float = 1.0,
        washout: int = 20,
    ) -> None: ...

class EXKRLS(_EXKRLS):
    def __init__(
        self,
        state_decay: float = 0.9999,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 128,
        regularization: float = 0.01,
        drift: float = 0.02,
        forgetting: float = 1.0,
        ridge_floor: float = 0.0001,
    ) -> None: ...

class EpsilonInsensitive(_EpsilonInsensitive):
    def __init__(
        self,
        epsilon: float = 0.05,
    ) -> None: ...

class FBKLMS(_FBKLMS):
    def __init__(
        self,
        step_size: float = 0.5,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['least_useful', 'least_weight', 'oldest'] = 'least_useful',
        coherence: float = 0.9,
        threshold: float | None = None,
        regularization: float = 0.01,
    ) -> None: ...

class FBKRLS(_FBKRLS):
    def __init__(
        self,
        tracking: float = 0.0,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        regularization: float = 0.01,
        admission: Admission | str | Mapping[str, Any] | None = None,
        loss: Loss | str | Mapping[str, Any] = 'squared',
        eviction: Literal['least_useful', 'least_error', 'oldest'] = 'least_useful',
    ) -> None: ...

class FBQKLMS(_FBQKLMS):
    def __init__(
        self,
        step_size: float = 0.5,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['merge', 'least_useful'] = 'merge',
        quantization: float = 0.1,
        forgetting: float = 0.99,
    ) -> None: ...

class FOBOSKLMS(_FOBOSKLMS):
    def __init__(
        self,
        penalty: Literal['l1', 'adaptive_l1'] = 'l1',
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['least_useful', 'least_weight'] = 'least_useful',
        step_size: float = 0.1,
        limit_step: bool = True,
        regularization: float = 0.0005,
        coherence: float = 0.9,
        epsilon: float = 1e-06,
    ) -> None: ...

class Gaussian(_Gaussian):
    def __init__(
        self,
        width: float | None = None,
    ) -> None: ...

class Hinge(_Hinge):
    def __init__(
        self,
        margin: float = 1.0,
    ) -> None: ...

class Huber(_Huber):
    def __init__(
        self,
        threshold: float = 1.0,
    ) -> None: ...

class Hybrid(_Hybrid):
    def __init__(
        self,
        kernel_inputs: Iterable[int] | None = None,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 128,
        forgetting: float = 1.0,
        noise: float = 0.01,
        jitter: float = 1e-06,
        relative_jitter: bool = True,
        eviction: Literal['expected_error', 'error_at_center', 'expected_error_later'] = 'expected_error',
        settle_after: int | None = None,
        linear_prior: float = 1.0,
        drift: float = 0.0,
        threshold: float = 1e-05,
    ) -> None: ...

class InverseMultiquadric(_InverseMultiquadric):
    def __init__(
        self,
        width: float | None = None,
    ) -> None: ...

class KAARMA(_KAARMA):
    def __init__(
        self,
        hidden: int = 1,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['least_useful', 'least_weight', 'oldest'] = 'least_useful',
        depth: int = 2,
        step_size: float = 0.3,
        quantization: float = 0.1,
        state_scale: float = 2.0,
        initial_weight: float = 0.1,
        seed: int = 0,
    ) -> None: ...

class KAP(_KAP):
    def __init__(
        self,
        step_size: float = 0.3,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['least_useful', 'least_weight', 'oldest'] = 'least_useful',
        memory: int = 4,
        coherence: float = 0.9,
        regularization: float = 0.01,
    ) -> None: ...

class KAPA(_KAPA):
    def __init__(
        self,
        variant: Literal[1, 2, 3, 4] = 2,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['merge', 'least_useful', 'least_weight', 'oldest'] = 'merge',
        admission: Admission | str | Mapping[str, Any] | None = None,
        loss: Loss | str | Mapping[str, Any] = 'squared',
        step_size: float = 0.1,
        memory: int = 10,
        regularization: float = 0.1,
        leak: float = 0.0,
    ) -> None: ...

class KAPSM(_KAPSM):
    def __init__(
        self,
        step_size: float = 1.0,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['merge', 'oldest'] = 'merge',
        loss: Loss | str | Mapping[str, Any] = 'squared',
        memory: int = 6,
        radius: float | None = None,
        max_extrapolation: float | None = 1.0,
        regularization: float = 0.0,
    ) -> None: ...

class KLMS(_KLMS):
    def __init__(
        self,
        complex_form: Literal['complexified', 'complex_gaussian'] = 'complexified',
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['least_useful', 'least_weight', 'oldest'] = 'least_useful',
        admission: Admission | str | Mapping[str, Any] | None = None,
        loss: Loss | str | Mapping[str, Any] = 'squared',
        step_size: float = 0.5,
    ) -> None: ...

class KMC(_KMC):
    def __init__(
        self,
        loss: Loss | str | Mapping[str, Any] = 'correntropy',
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['least_useful', 'least_weight', 'oldest'] = 'least_useful',
        admission: Admission | str | Mapping[str, Any] | None = None,
        step_size: float = 0.5,
        complex_form: Literal['complexified', 'complex_gaussian'] = 'complexified',
    ) -> None: ...

class KNLMS(_KNLMS):
    def __init__(
        self,
        step_size: float = 0.5,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['least_useful', 'least_weight', 'oldest'] = 'least_useful',
        coherence: float = 0.9,
        regularization: float = 0.01,
    ) -> None: ...

class KRLS(_KRLS):
    def __init__(
        self,
        threshold: float = 0.0001,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['most_redundant', 'least_reached', 'none'] = 'most_redundant',
    ) -> None: ...

class KRLST(_KRLST):
    def __init__(
        self,
        forgetting: float = 0.999,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 128,
        noise: float = 0.01,
        jitter: float = 1e-06,
        relative_jitter: bool = True,
        eviction: Literal['expected_error', 'error_at_center', 'expected_error_later'] = 'error_at_center',
        settle_after: int | None = None,
    ) -> None: ...

class KRMC(_KRMC):
    def __init__(
        self,
        loss: Loss | str | Mapping[str, Any] = 'correntropy',
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        regularization: float = 0.01,
        admission: Admission | str | Mapping[str, Any] | None = None,
        tracking: float = 0.0,
        eviction: Literal['least_useful', 'least_error', 'oldest'] = 'least_useful',
    ) -> None: ...

class Kalman(_Kalman):
    def __init__(
        self,
        transition: float | Iterable[Iterable[float]] = 1.0,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        drift: float | Iterable[Iterable[float]] = 1e-06,
        noise: float = 0.01,
        prior: float = 1.0,
    ) -> None: ...

class KernelKalman(_KernelKalman):
    def __init__(
        self,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        *,
        components: int = 20,
        rounds: int = 30,
        budget: int = 1024,
        regularization: float = 0.001,
    ) -> None: ...

class KernelRidge(_KernelRidge):
    def __init__(
        self,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        *,
        regularization: float = 0.01,
        budget: int | None = None,
    ) -> None: ...

class L2Projection(_L2Projection):
    def __init__(
        self,
        scales: Iterable[float] = ...,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['least_useful', 'least_weight', 'oldest'] = 'least_useful',
        step_size: float = 0.5,
        coherence: float | Iterable[float] = 0.8,
        relative_error: float = 0.01,
        selection: int = 3,
        dead_zone: float = 0.0,
        regularization: float = 0.01,
        jitter: float = 0.01,
        max_change: float | None = 2.0,
        offset: float = 0.0,
    ) -> None: ...

class LMS(_LMS):
    def __init__(
        self,
        step_size: float = 0.01,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        widely_linear: bool = False,
    ) -> None: ...

class Laplacian(_Laplacian):
    def __init__(
        self,
        width: float | None = None,
    ) -> None: ...

class Linear(_Linear):
    def __init__(
        self,
    ) -> None: ...

class MKNLMS(_MKNLMS):
    def __init__(
        self,
        step_size: float = 0.5,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['least_useful', 'least_weight', 'oldest'] = 'least_useful',
        scales: Iterable[float] = ...,
        coherence: float = 0.97,
        regularization: float = 0.01,
    ) -> None: ...

class Matern(_Matern):
    def __init__(
        self,
        smoothness: float = 2.5,
        *,
        width: float | None = None,
    ) -> None: ...

class MemoryCell(_MemoryCell):
    def __init__(
        self,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
    ) -> None: ...

class MixtureKLMS(_MixtureKLMS):
    def __init__(
        self,
        step_size: float = 0.5,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['least_useful', 'least_weight', 'oldest'] = 'least_useful',
        scales: Iterable[float] = ...,
        gate_step_size: float = 0.5,
    ) -> None: ...

class Multiquadric(_Multiquadric):
    def __init__(
        self,
        width: float,
    ) -> None: ...

class NLMS(_NLMS):
    def __init__(
        self,
        step_size: float = 0.5,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        widely_linear: bool = False,
        regularization: float | None = None,
    ) -> None: ...

class NORMA(_NORMA):
    def __init__(
        self,
        step_size: float = 0.5,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['merge', 'oldest'] = 'merge',
        loss: Loss | str | Mapping[str, Any] = 'squared',
        regularization: float = 0.001,
        step_decay: float = 0.0,
    ) -> None: ...

class Novelty(_Novelty):
    def __init__(
        self,
        distance: float = 0.1,
        *,
        error: float = 0.05,
    ) -> None: ...

class PHYPASS(_PHYPASS):
    def __init__(
        self,
        step_size: float = 0.3,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['least_useful', 'least_weight', 'oldest'] = 'least_useful',
        coherence: float = 0.9,
        memory: int = 4,
        selection: int = 3,
        max_extrapolation: float | None = 4.0,
    ) -> None: ...

class Periodic(_Periodic):
    def __init__(
        self,
        period: float,
        *,
        width: float = 1.0,
    ) -> None: ...

class Polynomial(_Polynomial):
    def __init__(
        self,
        degree: int = 2,
        *,
        offset: float = 1.0,
    ) -> None: ...

class ProbabilisticLMS(_ProbabilisticLMS):
    def __init__(
        self,
        noise: float = 0.01,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        drift: float = 1e-06,
        prior: float = 1.0,
        state_decay: float = 1.0,
    ) -> None: ...

class Product(_Product):
    def __init__(
        self,
        kernels: Iterable[Kernel | str | Mapping[str, Any]],
    ) -> None: ...

class QKLMS(_QKLMS):
    def __init__(
        self,
        quantization: float = 0.1,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['least_useful', 'least_weight', 'oldest'] = 'least_useful',
        admission: Admission | str | Mapping[str, Any] | None = None,
        loss: Loss | str | Mapping[str, Any] = 'squared',
        step_size: float = 0.5,
    ) -> None: ...

class QKMC(_QKMC):
    def __init__(
        self,
        loss: Loss | str | Mapping[str, Any] = 'correntropy',
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['least_useful', 'least_weight', 'oldest'] = 'least_useful',
        admission: Admission | str | Mapping[str, Any] | None = None,
        step_size: float = 0.5,
        quantization: float = 0.1,
    ) -> None: ...

class QKRLS(_QKRLS):
    def __init__(
        self,
        quantization: float = 0.1,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 128,
        regularization: float = 0.01,
        eviction: Literal['least_useful', 'least_error'] = 'least_useful',
    ) -> None: ...

class RFFKLMS(_RFFKLMS):
    def __init__(
        self,
        step_size: float = 0.5,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        seed: int = 0,
        frequencies: Iterable[Iterable[float]] | None = None,
        phases: Iterable[float] | None = None,
    ) -> None: ...

class RLS(_RLS):
    def __init__(
        self,
        forgetting: float = 0.999,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        widely_linear: bool = False,
        regularization: float = 0.01,
    ) -> None: ...

class SWGKAPA(_SWGKAPA):
    def __init__(
        self,
        loss: Loss | str | Mapping[str, Any] = 'hinge',
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        eviction: Literal['merge', 'oldest'] = 'merge',
        step_size: float = 1.0,
        memory: int = 6,
        radius: float | None = None,
        max_extrapolation: float | None = 4.0,
        regularization: float = 0.0,
    ) -> None: ...

class SWKRLS(_SWKRLS):
    def __init__(
        self,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        *,
        labels: bool = False,
        kernel: Kernel | str | Mapping[str, Any] = 'gaussian',
        budget: int = 256,
        regularization: float = 0.01,
        admission: Admission | str | Mapping[str, Any] | None = None,
        loss: Loss | str | Mapping[str, Any] = 'squared',
    ) -> None: ...

class Sigmoid(_Sigmoid):
    def __init__(
        self,
        slope: float = 1.0,
        *,
        offset: float = 0.0,
    ) -> None: ...

class Spectrum(_Spectrum):
    def __init__(
        self,
        length: int = 3,
        *,
        padding: float | None = None,
    ) -> None: ...

class Squared(_Squared):
    def __init__(
        self,
    ) -> None: ...

class Sum(_Sum):
    def __init__(
        self,
        kernels: Iterable[Kernel | str | Mapping[str, Any]],
        *,
        weights: Iterable[float] | None = None,
    ) -> None: ...

class Surprise(_Surprise):
    def __init__(
        self,
        redundant: float = -1.0,
        *,
        abnormal: float = 100.0,
        noise: float = 0.01,
    ) -> None: ...

class Volterra(_Volterra):
    def __init__(
        self,
        order: int = 3,
        *,
        dtype: Literal['float32', 'float64', 'complex64', 'complex128'] | None | type | np.dtype[Any] = None,
        widely_linear: bool = False,
        forgetting: float = 0.999,
        regularization: float = 0.01,
        form: Literal['volterra', 'memory_polynomial'] = 'volterra',
        nonlinear_inputs: Iterable[int] | None = None,
        cross_lags: int = 0,
    ) -> None: ...
