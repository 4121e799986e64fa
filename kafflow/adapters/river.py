"""Any filter as a River regressor."""

import threading
import warnings
from collections import deque
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from kafflow.adapters.choice import new_filter
from kafflow.adapters.features import MAX_FEATURES, FeatureLayout, Sample
from kafflow.arguments import numbers
from kafflow.errors import from_extra
from kafflow.filters.base import Filter

base = from_extra("river.base", "river")

_HISTORY_LENGTH = 2048
_MAX_REVIEW_INTERVAL = 256


class KAFRegressor(base.Regressor):  # type: ignore[misc, name-defined]
    """Learns with a new filter of the given settings, by default `Auto`, and keeps it as `filter_`.

    Features may be absent from a sample. Unless `features` lists them all, new ones may appear:
    the filter is then rebuilt with more inputs, and trained again on the latest 2,048 samples.

    >>> import kafflow as kf
    >>> model = KAFRegressor(kf.KLMS(kernel=kf.Gaussian(width=1.0), step_size=0.5))
    >>> model.learn_one({"wind": 3.0}, 8.0)
    >>> model.predict_one({"wind": 3.0})
    4.0
    """

    def __init__(
        self,
        filter: Filter | Mapping[str, Any] | str | None = None,
        features: Sequence[Hashable] | None = None,
    ) -> None:
        self.filter = filter
        self.features = features
        self.filter_ = new_filter(filter, steady=False)
        self._layout = FeatureLayout(tuple(dict.fromkeys(features or ())))
        self._samples: deque[Sample] = deque(maxlen=_HISTORY_LENGTH)
        self._targets: deque[Any] = deque(maxlen=_HISTORY_LENGTH)
        self._sample_count = 0
        self._next_review = 0
        self._needs_review = False
        self._is_trained = False
        self._has_warned = False
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {name: value for name, value in self.__dict__.items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle from version 0.1 has only the filter and the features' names.
        KAFRegressor.__init__(self, state["filter"], state["features"])
        self.__dict__.update(state)
        if "_names" in state:
            self._layout = FeatureLayout(tuple(self.__dict__.pop("_names")))
            self._is_trained = self.filter_.targets > 0
            self._sample_count = _HISTORY_LENGTH * self._is_trained

    def learn_one(self, x: Sample, y: float) -> None:
        """Learn one sample. None or NaN, as a feature or the target, makes it teach nothing."""
        target = np.nan if y is None else y
        with self._lock:
            layout = self._layout
            if not layout.names:
                layout = FeatureLayout(tuple(sorted(x, key=repr)))
            if layout.names:
                self.filter_.update(layout.encode(x, self._samples), target)
                self._layout = layout
                self._is_trained = True
            self._samples.append(dict(x))
            self._targets.append(target)
            self._sample_count += 1
            if x.keys() != layout.name_set:
                self._needs_review = True
            if self._needs_review and self._sample_count >= self._next_review:
                self._review_layout()

    def predict_one(self, x: Sample) -> float:
        """The prediction for one sample, which is 0 until one has been learnt."""
        with self._lock:
            if not self._is_trained:
                return 0.0
            model = self.filter_
            row = self._layout.encode(x, self._samples)
            # `update` is faster, but it would advance a recurrent filter's state.
            return float(model.predict([row])[0] if model.recurrent else model.update(row, None))

    def _review_layout(self) -> None:
        """Rebuild the filter if it needs more inputs. The interval bounds the cost per sample."""
        count = self._sample_count
        self._next_review = count + min(count // 4 + 1, _MAX_REVIEW_INTERVAL)
        self._needs_review = False
        samples = list(self._samples)
        layout = self._layout.extend(samples, add_features=not self.features)
        # An indicator alone does not justify losing the samples that have left the history.
        has_full_history = count == len(samples)
        if layout.names != self._layout.names or (layout != self._layout and has_full_history):
            model = self.filter_.fresh()
            model.run(layout.encode_all(samples), numbers(list(self._targets), "y"))
            self.filter_ = model
            self._layout = layout
        self._warn_of_ignored_features(samples)

    def _warn_of_ignored_features(self, samples: Sequence[Sample]) -> None:
        if self._has_warned:
            return
        names = self._layout.name_set
        if self.features:
            reason = "they are not in `features`"
        elif len(names) >= MAX_FEATURES:
            reason = f"at most {MAX_FEATURES} are added automatically; list all in `features`"
        else:
            reason = "they are not numbers"
            samples = [{k: v for k, v in each.items() if isinstance(v, str)} for each in samples]
        if ignored := {name for sample in samples for name in sample} - names:
            self._has_warned = True
            message = f"the features {sorted(ignored, key=repr)[:10]} are left out, as {reason}"
            warnings.warn(message, stacklevel=4)
