"""The Python interface of every filter."""

import math
import os
import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from kafflow import storage
from kafflow.arguments import (
    REAL_SCALAR_TYPES,
    Labels,
    check_lengths,
    find_column_order,
    get_column_labels,
    numbers,
    read_table,
    table,
)
from kafflow.errors import BusyError, MemoryLimitError, UsageError, WidthWarning
from kafflow.filters.parts.algorithm import Algorithm
from kafflow.filters.parts.filter_state import FilterState, synchronized
from kafflow.filters.parts.model import Model
from kafflow.filters.parts.runner import Runner
from kafflow.filters.parts.session import Session
from kafflow.kernels.base import Kernel
from kafflow.native import Array
from kafflow.native.memory import memory_limit, real_type

type Data = ArrayLike | Mapping[Any, Any]
_FAST_TARGET_TYPES = REAL_SCALAR_TYPES | {type(None)}


class Filter(Algorithm):
    """An adaptive filter: it predicts each target from its inputs, and then learns from the error.

    The first samples that it learns fix the number of inputs and of targets. NaN marks a missing
    value: a missing target is predicted but teaches nothing, and a missing input predicts NaN.
    Labelled columns are matched by label. Calls from several threads run one at a time.
    """

    package: ClassVar[str] = "kafflow.filters"

    def working_dtype(self, complex_data: bool) -> np.dtype[Any]:
        """The type in which the filter takes its samples and gives its predictions."""
        session = self._life.session
        dtype = session.dtype if session else np.dtype(self.dtype or (float, complex)[complex_data])
        if dtype.kind == "c" and not self.takes_complex:
            raise UsageError(f"{type(self).__name__} takes real data only, not complex")
        if complex_data and dtype.kind != "c":
            raise UsageError(f"the data are complex, but the filter's dtype is {dtype}")
        return np.result_type(dtype, float) if self.needs_float64 else dtype

    @synchronized
    def runner(self, inputs: int, targets: int, dtype: np.dtype[Any], channels: int = 1) -> Runner:
        """Compiled state for independent channels, each a copy of this filter as it now is."""
        parts = 2 if dtype.kind == "c" else 1
        session = self._life.session
        if session and (inputs, targets, dtype) != (session.inputs, session.targets, session.dtype):
            raise UsageError(
                f"the filter has learnt {session.targets} targets from {session.inputs}"
                f" {session.dtype} inputs, not {targets} from {inputs} {dtype} inputs"
            )
        try:
            with memory_limit():
                models = [
                    self.model(parts * inputs, parts * targets, dtype) for _ in range(channels)
                ]
        except MemoryLimitError as error:
            budget = getattr(self, "budget", None)
            size = f"budget {budget}" if budget else f"{inputs} inputs"
            raise MemoryLimitError(f"{type(self).__name__} with {size} {error}") from None
        for model in models if session else ():
            model.restore(session.runner.models[0].snapshot())  # type: ignore[union-attr]
        runner = Runner(models, parts * inputs, parts * targets, real_type(dtype))
        runner.frozen = self.frozen
        return runner

    def fresh(self) -> Self:
        """A new filter with these settings, which has learnt nothing."""
        return self.changed({})

    def retuned(self, changes: Mapping[tuple[str, ...], Any]) -> Filter:
        """A copy with all that this filter has learnt, and other values for some live settings."""
        header, arrays = self.snapshot()
        return _restored(header | {"settings": self.changed(changes)}, arrays)

    def taught_as(
        self,
        model: Model,
        inputs: int,
        targets: int,
        dtype: np.dtype[Any],
        *,
        input_labels: Labels | None = None,
        sample_rate: float | None = None,
    ) -> Filter:
        """A new filter with these settings, and what one channel of a runner has learnt.

        `input_labels` and `sample_rate` describe its training data; by default, as this filter's.
        """
        taught = self.fresh()
        state = taught._life
        state.session = taught._start(inputs, targets, dtype, flat=targets == 1)
        state.session.runner.models[0].restore(model.snapshot())
        state.input_labels = input_labels or self.input_labels
        state.target_labels = self._life.target_labels
        state.sample_rate = sample_rate or self.sample_rate
        return taught

    @overload
    def run(self, X: Data, y: Data | None) -> Array: ...
    @overload
    def run(
        self, X: Data, y: Data | None, *, return_variance: Literal[True]
    ) -> tuple[Array, Array]: ...
    @synchronized
    def run(self, X: Data, y: Data | None, *, return_variance: bool = False) -> Any:
        """For each row in turn, predict and then learn. Returns the predictions, shaped like `y`.

        `X` is (samples, inputs), and `y` is (samples,) or (samples, targets).
        """
        inputs = read_table(X, "X")
        targets = None if y is None else read_table(y, "y")
        # An array that needed no conversion has no labels.
        input_labels = None if inputs is X else get_column_labels(X)
        target_labels = None if targets is y else get_column_labels(y)
        return self._run(inputs, targets, input_labels, target_labels, return_variance)

    @overload
    def predict(self, X: Data) -> Array: ...
    @overload
    def predict(self, X: Data, *, return_variance: Literal[True]) -> tuple[Array, Array]: ...
    @synchronized
    def predict(self, X: Data, *, return_variance: bool = False) -> Any:
        """Predictions for each row of `X`, without learning.

        A recurrent filter takes the rows as what follows, and then goes back to where it was.
        """
        inputs = read_table(X, "X")
        labels = None if inputs is X else get_column_labels(X)
        if self.recurrent and (session := self._life.session):
            self._require_outermost_call()
            with session.undone():
                return self._run(inputs, None, labels, None, return_variance)
        return self._run(inputs, None, labels, None, return_variance)

    def update(self, x: Data, y: Data | None) -> Any:
        """Learn one sample, and return the prediction made just before. `y` may be None."""
        state = self._life
        if state.fast_calls_left > 0 and type(y) in _FAST_TARGET_TYPES:
            state.fast_calls_left -= 1
            row = x if type(x) is np.ndarray else _convert_sample(x, state.input_labels)
            try:
                if y is None:
                    return state.session.fast_predict(row)  # type: ignore[union-attr]
                return state.fast_update(row, y)  # type: ignore[misc]
            except TypeError, AttributeError:
                # The arguments need conversion, or another thread is using or has reset the filter.
                pass
        return self._update_under_lock(x, y)

    @synchronized
    def _update_under_lock(self, x: Data, y: Data | None) -> Any:
        state = self._life
        inputs = numbers(x, "x")
        prediction = self._run(
            inputs[np.newaxis] if inputs.ndim else inputs.reshape(1, 1),
            None if y is None else numbers(y, "y")[np.newaxis],
            None if inputs is x else get_column_labels(x, is_sample=True),
            None if y is None else get_column_labels(y, is_sample=True),
            return_variance=False,
        )[0]
        if state.session is not None and state.session.fast_update is not None:
            state.fast_update = state.session.fast_update
            state.fast_calls_left = state.next_review - state.session.runner.samples
        return prediction if prediction.ndim else prediction.item()

    def _run(
        self,
        inputs: Array,
        targets: Array | None,
        input_labels: Labels | None,
        target_labels: Labels | None,
        return_variance: bool,
    ) -> Any:
        state = self._life
        self._require_outermost_call()
        if return_variance:
            self.require_variance()
        inputs = table(inputs, "X")
        columns = None if targets is None else table(targets, "y")
        target_order = None
        if input_labels:
            order = find_column_order(input_labels, state.input_labels, "X")
            inputs = inputs if order is None else inputs[:, order]
        if target_labels and columns is not None and columns.shape[1] > 1:
            target_order = find_column_order(target_labels, state.target_labels, "y")
            columns = columns if target_order is None else columns[:, target_order]
        session = self._session_for(inputs, columns, flat=targets is None or targets.ndim == 1)
        if (input_labels or target_labels) and columns is not None and len(columns):
            state.input_labels = state.input_labels or input_labels
            state.target_labels = state.target_labels or target_labels
        results = session.run(inputs, columns, return_variance)
        if target_order is not None:
            inverse_order = np.argsort(target_order)
            results = results[0][:, inverse_order], results[1][:, inverse_order]
        self._review(session)
        return results if return_variance else results[0]

    def _require_outermost_call(self) -> None:
        if self._life.call_depth > 1:
            raise BusyError(
                f"{type(self).__name__} was called while one of its own calls was in progress on"
                " this thread, such as from a signal handler"
            )

    @cached_property
    def _life(self) -> FilterState:
        # `setdefault` is atomic, so threads that make the first call together share one state.
        return vars(self).setdefault("_life", FilterState())  # type: ignore[no-any-return]

    def _session_for(self, inputs: Array, targets: Array | None, flat: bool) -> Session:
        state = self._life
        width = inputs.shape[1]
        outputs = 1 if targets is None else targets.shape[1]
        if targets is not None:
            check_lengths(inputs, targets)
        complex_data = inputs.dtype.kind == "c" or (
            targets is not None and targets.dtype.kind == "c"
        )
        session = state.session
        if session is None or complex_data:
            # This also refuses complex data in a session that is real.
            dtype = self.working_dtype(complex_data)
        if session is None:
            session = self._start(width, outputs, dtype, flat)
            state.session = session if targets is not None and len(targets) else None
        elif width != session.inputs:
            raise UsageError(
                f"the filter has {session.inputs} inputs, but X has {width}; X is (samples, inputs)"
            )
        elif targets is not None and outputs != session.targets:
            raise UsageError(f"the filter has {session.targets} targets, but y has {outputs}")
        return session

    def _start(self, inputs: int, targets: int, dtype: np.dtype[Any], flat: bool) -> Session:
        return Session(self.runner(inputs, targets, dtype), inputs, targets, dtype, flat)

    def _review(self, session: Session) -> None:
        state = self._life
        if session.runner.samples >= state.next_review:
            state.next_review = 4 * session.runner.samples
            if complaint := self.complaint(session.runner):
                state.next_review = math.inf
                warnings.warn(
                    f"{type(self).__name__}: {complaint}",
                    WidthWarning,
                    skip_file_prefixes=(os.path.dirname(__file__),),
                )

    @synchronized
    def _replace_session(self, session: Session, input_labels: Labels | None) -> None:
        """Forget everything, and continue from a session that was prepared elsewhere."""
        self._life.clear()
        self._life.input_labels = input_labels
        self._life.session = session

    def _model(self) -> Model | None:
        return None if self._life.session is None else self._life.session.runner.models[0]

    def _per_target(self, columns: Array) -> Array:
        session = self._life.session
        return columns if session is None else session.shaped(columns.copy().view(session.dtype))

    @property
    @synchronized
    def targets(self) -> int:
        """The number of targets; 0 until the filter has learnt."""
        return 0 if self._life.session is None else self._life.session.targets

    @property
    @synchronized
    def size(self) -> int:
        """The number of centres; 0 for a linear filter."""
        return 0 if (model := self._model()) is None else model.size()

    @property
    @synchronized
    def centers(self) -> Array:
        """A copy of the centres, oldest first, as (size, inputs)."""
        if (session := self._life.session) is None:
            return np.zeros((0, 0))
        centers = session.runner.models[0].centers()
        return np.zeros((0, session.inputs)) if centers is None else centers.view(session.dtype)

    @property
    @synchronized
    def weights(self) -> Array:
        """A copy of the weight of each centre, or of each input for a linear filter."""
        model = self._model()
        return np.zeros(0) if model is None else self._per_target(model.weights())

    @property
    @synchronized
    def skipped(self) -> int:
        """How many samples taught nothing because of NaN or infinity."""
        if (session := self._life.session) is None:
            return 0
        return session.runner.bad_inputs + session.runner.missing_targets

    @property
    def input_labels(self) -> Labels | None:
        """The labels of the inputs, in the order of `centers`; None if its data had no labels."""
        return self._life.input_labels

    @property
    def sample_rate(self) -> float | None:
        """The rate in Hz of the stream on which a graph trained the filter, if that was known."""
        return self._life.sample_rate

    @property
    def frozen(self) -> bool:
        """Whether `run` and `update` only predict."""
        return self._life.frozen

    def freeze(self) -> None:
        """Stop learning."""
        self._set_frozen(True)

    def thaw(self) -> None:
        """Learn again."""
        self._set_frozen(False)

    @synchronized
    def _set_frozen(self, frozen: bool) -> None:
        self._life.frozen = frozen
        if self._life.session is not None:
            self._life.session.runner.frozen = frozen

    @synchronized
    def reset(self) -> None:
        """Forget everything: the filter is as new."""
        self._life.clear()

    @synchronized
    def snapshot(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The settings and all that was learnt, as plain data and arrays."""
        header: dict[str, Any] = {"settings": self.describe(), "frozen": self.frozen, "data": None}
        if (session := self._life.session) is None:
            return header, {}
        header["data"] = [session.inputs, session.targets, session.dtype.kind == "c", session.flat]
        for key in "input_labels", "target_labels":
            if labels := getattr(self._life, key):
                header[key] = list(labels)
        if self.sample_rate:
            header["sample_rate"] = self.sample_rate
        return header, session.runner.snapshot()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the filter to a file that `kafflow.load` reads."""
        storage.save(path, "filter", *self.snapshot())

    def __reduce__(self) -> tuple[Any, ...]:
        # The class and the settings are pickled as objects, as no catalog lists a script's classes.
        header, arrays = self.snapshot()
        return _restored, (header | {"settings": dict(self)}, arrays, type(self))

    def __copy__(self) -> Self:
        return _restored(*self.__reduce__()[1])  # type: ignore[return-value]

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        return self.__copy__()


def _convert_sample(x: Any, expected_labels: Labels | None) -> Array | None:
    """Convert a sample for the fast path. Returns None if it brings labels to be recorded."""
    if type(x) in (list, tuple) and REAL_SCALAR_TYPES.issuperset(map(type, x)):
        return np.fromiter(x, np.float64, len(x))
    if (labels := get_column_labels(x, is_sample=True)) and not expected_labels:
        return None
    order = find_column_order(labels, expected_labels, "x")
    row = numbers(x, "x")
    return row if order is None else row[..., order]


def _read_labels(header: Mapping[str, Any], key: str, count: int) -> Labels | None:
    if (labels := header.get(key)) is None:
        return None
    if len(labels) != count or not all(isinstance(label, str | int) for label in labels):
        raise UsageError(f"its {key} must be {count} strings or integers")
    return tuple(labels)


def _restored(
    header: Mapping[str, Any], arrays: Mapping[str, Array], filter_class: type[Filter] = Filter
) -> Filter:
    restored = filter_class.model_validate(header["settings"])
    if header["data"] is not None:
        inputs, targets, complex_data, flat = header["data"]
        if not all(isinstance(count, int) and count > 0 for count in (inputs, targets)):
            raise UsageError("its numbers of inputs and targets are not counts")
        session = restored._start(inputs, targets, restored.working_dtype(complex_data), flat)
        session.runner.restore(arrays)
        state = restored._life
        state.session = session
        state.input_labels = _read_labels(header, "input_labels", inputs)
        state.target_labels = _read_labels(header, "target_labels", targets)
        state.sample_rate = header.get("sample_rate")
        if state.sample_rate is not None and not 0 < state.sample_rate < math.inf:
            raise UsageError(f"its sample_rate must be above 0, got {state.sample_rate}")
    restored._set_frozen(bool(header["frozen"]))
    return restored


def load(path: str | os.PathLike[str], kernel: Kernel | None = None) -> Filter:
    """Read a filter that `save` wrote. It carries on exactly as if it had never stopped.

    A file holds no code, so a `kernel` with a custom function has to be given again.
    """
    with storage.opened(path, "filter") as (header, arrays):
        if kernel is not None:
            if (saved := header["settings"].get("kernel")) != kernel.describe():
                raise UsageError(f"it was saved with another kernel: {saved}")
            header["settings"]["kernel"] = kernel
        return _restored(header, arrays)
