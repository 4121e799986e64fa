"""Any filter as a scikit-learn regressor or classifier."""

import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kafflow.adapters.choice import is_default_filter, new_filter, select_width_scale
from kafflow.arguments import numbers
from kafflow.errors import UsageError, from_extra
from kafflow.filters.base import Filter
from kafflow.filters.parts.scaling import ScalingFilter
from kafflow.native import Array

base = from_extra("sklearn.base", "sklearn")
multiclass = from_extra("sklearn.utils.multiclass", "sklearn")
validation = from_extra("sklearn.utils.validation", "sklearn")

_NESTED = "filter__"
# Settings of the default filter that fitting chooses. `get_params` shows them as None.
_AUTOMATIC = ("steady", "width_scale")
# Threads that make the first `partial_fit` together must not each create a filter.
_FIRST_FIT_LOCK = threading.RLock()


def _fill_masked(data: Any, name: str) -> Any:
    """Replace masked values by NaN. scikit-learn would use the numbers under the mask."""
    return numbers(data, name) if np.ma.is_masked(data) else data


class _Estimator(base.BaseEstimator):  # type: ignore[misc, name-defined]
    filter: Filter | Mapping[str, Any] | str | None
    passes: int
    shuffle: bool | None
    random_state: Any

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, also the filter's settings, such as `filter__kernel__width`."""
        params: dict[str, Any] = super().get_params(deep)
        return params | self._get_filter_params() if deep else params

    def _get_filter_params(self) -> dict[str, Any]:
        try:
            model = new_filter(self.filter, steady=True)
        except UsageError:
            return {}  # By convention, `fit` reports invalid parameters.
        params = {_NESTED + "__".join(path): value for path, value in model.walk()}
        return params | {_NESTED + name: None for name in _AUTOMATIC if self._is_automatic(name)}

    def _is_automatic(self, name: str) -> bool:
        settings = self.filter if isinstance(self.filter, Mapping) else {}
        return is_default_filter(self.filter) and name not in settings

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A `filter__` parameter changes that one setting of a copy of `filter`."""
        nested = {key: params.pop(key) for key in list(params) if key.startswith(_NESTED)}
        super().set_params(**params)
        current = self._get_filter_params() if nested else {}
        if all(key in current and np.array_equal(current[key], nested[key]) for key in nested):
            return self
        changes = {tuple(key.split("__")[1:]): value for key, value in nested.items()}
        if is_default_filter(self.filter):
            # It must stay the default filter, on which the default of `shuffle` depends.
            settings = dict(self.filter or {}) | {"__".join(k): v for k, v in changes.items()}  # type: ignore[arg-type]
            settings = {k: v for k, v in settings.items() if v is not None or k not in _AUTOMATIC}
            new_filter(settings, steady=True)
            self.filter = settings
        else:
            self.filter = new_filter(self.filter, steady=True).changed(changes)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "filter_")

    def _new_filter(self, steady: bool) -> Filter:
        return new_filter(self.filter, steady)

    def _fit(self, inputs: Array, targets: Array) -> Self:
        if not isinstance(self.passes, int | np.integer) or self.passes < 1:
            raise UsageError(f"passes must be an integer of at least 1, got {self.passes!r}")
        model = self._new_filter(steady=True)
        # `Auto` would take a sorted table for a system that changes, and forget its first rows.
        shuffle = is_default_filter(self.filter) if self.shuffle is None else self.shuffle
        random = validation.check_random_state(self.random_state)
        for index in range(self.passes):
            order = random.permutation(len(inputs)) if shuffle else slice(None)
            if index == 0 and self._is_automatic("width_scale"):
                model = select_width_scale(model, inputs[order], targets[order])
            model.run(inputs[order], targets[order])
        self.filter_ = model
        return self

    def _lock_first_fit(self) -> AbstractContextManager[Any]:
        return nullcontext() if self.__sklearn_is_fitted__() else _FIRST_FIT_LOCK

    def _continue(self, inputs: Array, targets: Array) -> Self:
        fitted = self.__sklearn_is_fitted__()
        model = self.filter_ if fitted else self._new_filter(steady=False)
        model.run(inputs, targets)
        self.filter_ = model
        return self

    def _outputs(self, X: ArrayLike) -> Array:
        if not self._is_plain(X):
            validation.check_is_fitted(self)
            X = validation.validate_data(self, _fill_masked(X, "X"), reset=False)
        return self.filter_.predict(X)

    def _is_plain(self, X: Any, *targets: Any) -> bool:
        """Whether scikit-learn's checks would pass these as they are. They take 0.2 ms a call."""
        if not self.__sklearn_is_fitted__() or hasattr(self, "feature_names_in_"):
            return False
        for array in X, *targets:
            if type(array) is not np.ndarray or array.dtype.kind not in "fi" or not array.size:
                return False
        return (
            X.shape[1:] == (self.n_features_in_,)
            and all(each.shape == X.shape[:1] for each in targets)
            and all(np.isfinite(each).all() for each in (X, *targets))
        )


class KAFRegressor(base.RegressorMixin, _Estimator):  # type: ignore[misc, name-defined]
    """Learns with a new filter of the given settings, by default `Auto`, and keeps it as `filter_`.

    `fit` goes through the rows `passes` times, in a random order if `shuffle` is set. By default
    a filter that is given gets them in their own order, and the default filter shuffled.

    >>> import kafflow as kf
    >>> X = np.linspace(-3, 3, 100)[:, np.newaxis]
    >>> model = KAFRegressor(kf.SWKRLS(kernel=kf.Gaussian(width=1.0))).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(2)
    array([1.])
    """

    def __init__(
        self,
        filter: Filter | Mapping[str, Any] | str | None = None,
        *,
        passes: int = 1,
        shuffle: bool | None = None,
        random_state: Any = 0,
    ) -> None:
        self.filter, self.passes = filter, passes
        self.shuffle, self.random_state = shuffle, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Start afresh, and learn these rows."""
        return self._fit(*self._checked(X, y, reset=True))

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Go on learning, once through these rows in their order."""
        with self._lock_first_fit():
            return self._continue(*self._checked(X, y, reset=not self.__sklearn_is_fitted__()))

    def predict(self, X: ArrayLike) -> Array:
        """A prediction for each row."""
        return self._outputs(X)

    def _checked(self, X: ArrayLike, y: ArrayLike, reset: bool) -> tuple[Array, Array]:
        if reset or not self._is_plain(X, y):
            options = {"reset": reset, "multi_output": True, "y_numeric": True}
            X, y = validation.validate_data(
                self, _fill_masked(X, "X"), _fill_masked(y, "y"), **options
            )
        return np.asarray(X), np.asarray(y)


class KAFClassifier(base.ClassifierMixin, _Estimator):  # type: ignore[misc, name-defined]
    """Learns +1 for each class against -1 for the rest, on one dictionary, and picks the highest.

    Its parameters are the regressor's. It shuffles by default, as tables are often sorted by class
    and an adaptive filter favours what came last.
    """

    def __init__(
        self,
        filter: Filter | Mapping[str, Any] | str | None = None,
        *,
        passes: int = 1,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.filter, self.passes = filter, passes
        self.shuffle, self.random_state = shuffle, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Start afresh, and learn these rows."""
        inputs, labels = self._checked(X, y, reset=True)
        self.classes_ = multiclass.unique_labels(labels)
        return self._fit(inputs, self._signs(labels))

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Go on learning, in the rows' order. The first call must list all `classes`."""
        with self._lock_first_fit():
            first = not self.__sklearn_is_fitted__()
            inputs, labels = self._checked(X, y, reset=first)
            if first and classes is None:
                raise UsageError("classes must be passed on the first call to partial_fit")
            if first:
                self.classes_ = multiclass.unique_labels(classes)
            elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
                raise UsageError(f"classes must stay {self.classes_}, got {classes}")
            return self._continue(inputs, self._signs(labels))

    def decision_function(self, X: ArrayLike) -> Array:
        """A score for each row and class; with two classes, only that of the second."""
        return self._outputs(X)

    def predict(self, X: ArrayLike) -> Array:
        """The class with the highest score, for each row."""
        scores = self.decision_function(X)
        chosen = (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        return np.take(self.classes_, chosen)

    def _checked(self, X: ArrayLike, y: ArrayLike, reset: bool) -> tuple[Array, Array]:
        if reset or not self._is_plain(X, y):
            X, y = validation.validate_data(
                self, _fill_masked(X, "X"), _fill_masked(y, "y"), reset=reset
            )
            multiclass.check_classification_targets(y)
        return np.asarray(X), np.asarray(y)

    def _new_filter(self, steady: bool) -> Filter:
        model = super()._new_filter(steady)
        return model.changed({("labels",): True}) if isinstance(model, ScalingFilter) else model

    def _signs(self, labels: Array) -> Array:
        matches = labels[:, np.newaxis] == self.classes_
        if not (known := matches.any(axis=1)).all():
            unknown = np.unique(labels[~known])
            raise UsageError(f"y has the labels {unknown}, which are not among {self.classes_}")
        signs = np.where(matches, 1.0, -1.0)
        return signs[:, 1] if len(self.classes_) == 2 else signs
