"""The compile decorator.

Compiled code runs without Numba's allocator. It therefore cannot allocate, counts no references
and takes no lock, which makes any of it safe in an audio callback.
"""

import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property, partial
from types import MethodType
from typing import Any, ClassVar, cast

import numba
from numba.core import event, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from kafflow.native.cache import CodeCache
from kafflow.native.diagnostics import Failure, explain_failures
from kafflow.native.linking import CalleePipeline
from kafflow.native.pipeline import Pipeline

_OPTIONS = {"nopython": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _Dispatcher(CPUDispatcher):  # type: ignore[misc]
    # The failures under the outermost compilation in progress. Numba's compiler lock guards it.
    _failures: ClassVar[list[Failure] | None] = None

    def __init__(
        self, function: Callable[..., Any], pipeline: type = Pipeline, **options: bool
    ) -> None:
        super().__init__(function, targetoptions=_OPTIONS | options, pipeline_class=pipeline)
        self._cache = CodeCache(function, options | {"pipeline": pipeline.__name__})

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock:
            outer_failures = _Dispatcher._failures
            failures = [] if outer_failures is None else outer_failures
            initial_count = len(failures)
            try:
                _Dispatcher._failures = failures
                result = super().compile(signature)
            except Exception as error:
                failures.append(Failure(self.py_func, signature, error))
                if outer_failures is None and (explained := explain_failures(failures)):
                    raise explained from None
                raise
            finally:
                _Dispatcher._failures = outer_failures
            # Type inference recovered from these.
            del failures[initial_count:]
            return result

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile the function again for each constant that it is passed.
        return super().get_call_template([types.unliteral(arg) for arg in args], kws)


class Function:
    """A function or method that is compiled on first use, once for each set of argument types."""

    def __init__(self, source: Callable[..., Any], *, inline: bool) -> None:
        self.__wrapped__ = source
        self.__doc__ = source.__doc__
        self._inline = inline

    @cached_property
    def _callee(self) -> _Dispatcher:
        options = {"no_cpython_wrapper": True, "forceinline": self._inline}
        return _Dispatcher(self.__wrapped__, CalleePipeline, **options)

    @cached_property
    def _native(self) -> _Dispatcher:
        return _Dispatcher(self.__wrapped__, no_cpython_wrapper=True)

    @cached_property
    def _from_python(self) -> _Dispatcher:
        return _Dispatcher(self.__wrapped__, nogil=True)

    @cached_property
    def _from_c(self) -> _Dispatcher:
        return _Dispatcher(self.__wrapped__, no_cpython_wrapper=True, no_cfunc_wrapper=False)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._callee)

    def __call__(self, *arguments: Any) -> Any:
        """Run the machine code, letting other Python threads go on meanwhile."""
        return self._from_python(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        """Omit the dispatchers, so that cloudpickle can send a notebook's classes to a worker."""
        source = self.__wrapped__
        if source.__module__.startswith("kafflow."):
            return pkgutil.resolve_name, (f"{source.__module__}:{source.__qualname__}",)
        return (inlined if self._inline else compiled), (source,)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compile a function, or a method of a `Struct`, when it is first used.

    >>> @compiled
    ... def double(value: float) -> float:
    ...     return 2 * value
    >>> double(1.5)
    3.0
    """
    return cast(F, Function(function, inline=False))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Like `compiled`, but merged into its callers: for small parts of a per-sample step."""
    return cast(F, Function(function, inline=True))


def address_of(function: Callable[..., Any], *examples: object) -> int:
    """The address of a compiled function's machine code for arguments like the examples."""
    return _address(cast(Function, function)._native, tuple(map(numba.typeof, examples)))


def c_address_of(function: Callable[..., Any], *examples: object) -> int:
    """Like `address_of`, for a caller written in C. The function must not raise."""
    signature = tuple(map(numba.typeof, examples))
    return _address(cast(Function, function)._from_c, signature, "llvm_cfunc_wrapper_name")


@cache
def _address(
    dispatcher: _Dispatcher, signature: tuple[Any, ...], symbol: str = "llvm_func_name"
) -> int:
    dispatcher.compile(signature)
    result = dispatcher.overloads[signature]
    return int(result.library.get_pointer_to_function(getattr(result.fndesc, symbol)))


def pinned[F: Callable[..., Any]](function: F, *examples: tuple[object, ...]) -> F:
    """The cheapest way to call a compiled function from Python, for arguments like the examples.

    It keeps the GIL, and never compiles again: other arguments are converted, or raise TypeError.
    """
    signatures = tuple(tuple(map(numba.typeof, example)) for example in examples)
    return cast(F, _pin(cast(Function, function), signatures))


@cache
def _pin(function: Function, signatures: tuple[Any, ...]) -> _Dispatcher:
    dispatcher = _Dispatcher(function.__wrapped__)
    for signature in signatures:
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def direct[F: Callable[..., Any]](method: F, *examples: object) -> F:
    """`pinned` for a struct's bound method. It skips the slow look-up of the struct's type."""
    bound = cast(MethodType, method)
    signature = tuple(map(numba.typeof, (bound.__self__, *examples)))
    code = _pin(cast(Function, bound.__func__), (signature,)).overloads[signature].entry_point
    return cast(F, partial(code, bound.__self__))


def from_python[F: Callable[..., Any]](function: F) -> F:
    """What calling a compiled function from Python calls, without the detour."""
    return cast(F, cast(Function, function)._from_python)


def interpreted[F: Callable[..., Any]](function: F) -> F:
    """The Python source of a compiled function, for set-up work that is not worth compiling."""
    return cast(F, cast(Function, function).__wrapped__)


@contextmanager
def watch_compiling(report: Callable[[str], None]) -> Iterator[None]:
    """Call `report` with the name of each function that is not in the cache, as it compiles."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, started: Any) -> None:
            if isinstance(dispatcher := started.data["dispatcher"], _Dispatcher):
                report(dispatcher.py_func.__qualname__)

        def on_end(self, ended: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
