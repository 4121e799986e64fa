"""Calls through an address, so that a caller compiles once whatever it calls."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

from llvmlite import ir
from numba.core import callconv, cgutils, types

from kafflow.native.compiler import address_of, from_python, inlined
from kafflow.native.primitives import Operand, Site, primitive
from kafflow.native.structs import Struct

_PAIR = types.UniTuple(types.int64, 2)
_X86_FLUSH_BITS = 0x8040
_ARM_FLUSH_BIT = 1 << 24


def _invoke(site: Site, address: Operand, state: Operand, count: Operand) -> tuple[Any, Any]:
    convention, builder = site.context.call_conv, site.builder
    arguments = (types.voidptr, types.int64)
    kind = convention.get_function_type(_PAIR, arguments)
    function = builder.inttoptr(address.value, kind.as_pointer())
    values = (builder.inttoptr(state.value, cgutils.voidptr_t), site.cast(count, types.int64))
    status, result = convention.call_function(builder, function, _PAIR, arguments, values)
    return status, result


def _raise_on_error(site: Site, status: Any) -> None:
    with cgutils.if_unlikely(site.builder, status.is_error):
        site.context.call_conv.return_status_propagate(site.builder, status)


def _flush_denormals(site: Site) -> Callable[[], object]:
    """Switch the processor to flushing denormals. The result emits the switch back."""
    builder, triple, void = site.builder, site.builder.module.triple, ir.VoidType()
    if triple.startswith("x86_64"):
        slot = cgutils.alloca_once(builder, cgutils.int32_t)
        pointer = builder.bitcast(slot, cgutils.voidptr_t)

        def switch(mode: Any) -> None:
            builder.store(mode, slot)
            site.call("x86.sse.ldmxcsr", void, pointer)

        site.call("x86.sse.stmxcsr", void, pointer)
        before = builder.load(slot)
        switch(builder.or_(before, before.type(_X86_FLUSH_BITS)))
        return lambda: switch(before)
    if triple.startswith(("aarch64", "arm64")):
        before = site.call("aarch64.get.fpcr", ir.IntType(64))
        site.call("aarch64.set.fpcr", void, builder.or_(before, before.type(_ARM_FLUSH_BIT)))
        return lambda: site.call("aarch64.set.fpcr", void, before)
    return lambda: None


@primitive(lambda address, state, count: _PAIR)
def _call(site: Site, address: Operand, state: Operand, count: Operand) -> Any:
    status, result = _invoke(site, address, state, count)
    _raise_on_error(site, status)
    return result


@primitive(lambda address, state, count: _PAIR)
def enter(site: Site, address: Operand, state: Operand, count: Operand) -> Any:
    """Call an `Entry`'s function and state with denormal numbers flushed to zero.

    Kernel values far from a centre and decaying tails are denormal, which many processors handle
    several times slower. The caller's mode is restored, after an exception too.
    """
    restore = _flush_denormals(site)
    status, result = _invoke(site, address, state, count)
    restore()
    _raise_on_error(site, status)
    return result


@primitive(lambda address, state, count: types.int64)
def attempt(site: Site, address: Operand, state: Operand, count: Operand) -> Any:
    """Like `enter`, where no Python caller waits. It returns 0, or a failure for `raise_again`.

    Compiled code cannot allocate, so its exceptions are constants, and an address describes each.
    """
    restore = _flush_denormals(site)
    status, _ = _invoke(site, address, state, count)
    restore()
    failure = site.builder.ptrtoint(status.excinfoptr, cgutils.intp_t)
    return site.builder.select(status.is_user_exc, failure, cgutils.intp_t(0))


@primitive(lambda failure: types.none)
def raise_again(site: Site, failure: Operand) -> None:
    """Raise the exception that `attempt` caught, on any thread."""
    exception = site.builder.inttoptr(failure.value, callconv.excinfo_ptr_t)
    convention = site.context.call_conv
    status = convention._get_return_status(site.builder, callconv.RETCODE_USEREXC, exception)
    _raise_on_error(site, status)


class Entry(Struct):
    """A compiled method of any struct. It takes a count, and returns nothing or up to two ints.

    The method's struct is saved with this one, but is not part of its type. Nothing is compiled
    until `link`. An exception in the method reaches the Python caller of the outermost call.
    """

    function: int
    state: int

    def __init__(self, method: Any) -> None:
        self._method = method.__func__
        self._references["target"] = method.__self__
        self.state = method.__self__.address

    def link(self) -> Self:
        """Compile, or load from the cache, this method and that of every entry behind it."""
        link_entries(self)
        return self

    @inlined
    def call(self, count: int) -> tuple[int, int]:
        """Run the method."""
        if not self.function:
            raise RuntimeError("an entry was called before it was linked")
        return _call(self.function, self.state, count)  # type: ignore[no-any-return]

    def run(self, count: int) -> int:
        """Run the method from Python, with denormals flushed, and return its first result."""
        return self.runner()(count)

    def runner(self) -> Callable[[int], int]:
        """`run`, with the least work for each call. It is valid while this entry is kept."""
        if not self.function:
            self.link()
        return partial(from_python(_run), self.function, self.state)


def link_entries(struct: Struct) -> None:
    """Link every entry within a struct."""
    for _, entry in struct._tree():
        if isinstance(entry, Entry) and not entry.function:
            entry.function = address_of(entry._method, entry._references["target"], 0)


@inlined
def _run(function: int, state: int, count: int) -> int:
    return int(enter(function, state, count)[0])
