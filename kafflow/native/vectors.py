"""Explicit vectors of float32 or float64 for compiled code.

A vector may be wider than a register. LLVM then splits it for the processor at hand (AVX-512, AVX2
or NEON), and the parts run side by side, which hides the latency of each instruction. Arithmetic
takes any mixture of vectors and numbers.
"""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.codegen import get_host_cpu_features
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from kafflow.native.primitives import Operand, Site, primitive

type Vector = Any

FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
NARROW = 512 if "+avx512f" in FEATURES else 256
"""Bits in a vector for loops that hold many values at once."""
DOUBLE = 2 * NARROW
"""Bits in a vector for loops that hold four or so."""
FOURFOLD = 4 * NARROW
"""Bits in four narrow vectors side by side."""
WIDE = 1024
"""Bits in a vector for loops that hold few. Saved layouts depend on it, so it never varies."""

_INDEX = ir.IntType(32)


class VectorType(types.Type):  # type: ignore[misc]
    """What compiled code knows of a vector."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _first_vector(*operands: Any) -> Any:
    return next((operand for operand in operands if isinstance(operand, VectorType)), None)


def shuffle(builder: Any, vector: Any, order: list[int], second: Any = None) -> Any:
    """Emit a choice of lanes. Those of `second` are numbered after those of `vector`."""
    chosen = ir.VectorType(_INDEX, len(order))(order)
    return builder.shuffle_vector(vector, vector if second is None else second, chosen)


def concatenate(builder: Any, parts: list[Any]) -> Any:
    """Emit one vector from a power of two of them."""
    while len(parts) > 1:
        order = list(range(2 * parts[0].type.count))
        parts = [
            shuffle(builder, a, order, b) for a, b in zip(parts[::2], parts[1::2], strict=True)
        ]
    return parts[0]


def as_integers(builder: Any, vector: Any) -> Any:
    """Emit the same bits as integers."""
    bits = 32 if isinstance(vector.type.element, ir.FloatType) else 64
    return builder.bitcast(vector, ir.VectorType(ir.IntType(bits), vector.type.count))


def splat(builder: Any, value: Any, lanes: int) -> Any:
    """Emit a vector with one number in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, _INDEX(0))
    return shuffle(builder, first, [0] * lanes)


def as_vectors(site: Site, *operands: Operand) -> list[Any]:
    """Emit the operands, with each number spread over a vector."""
    kind = _first_vector(*(operand.type for operand in operands))
    return [
        operand.value
        if operand.type == kind
        else splat(site.builder, site.cast(operand, kind.dtype), kind.lanes)
        for operand in operands
    ]


def lanewise(site: Site, name: str, *vectors: Any) -> Any:
    """Emit one of LLVM's mathematical functions."""
    kind = vectors[0].type
    return site.call(f"{name}.v{kind.count}{kind.element.intrinsic_name}", kind, *vectors)


def greater_of(builder: Any, x: Any, y: Any) -> Any:
    """Emit `greater`."""
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _first_lanes(site: Site, kind: VectorType, count: Operand) -> Any:
    integer = types.Integer.from_bitwidth(kind.dtype.bitwidth)
    limit = splat(site.builder, site.cast(count, integer), kind.lanes)
    return site.builder.icmp_signed("<", limit.type(list(range(kind.lanes))), limit)


def _pointer(site: Site, array: Operand, index: Operand, kind: Any, whole: bool = True) -> Any:
    context, builder = site.context, site.builder
    view = context.make_array(array.type)(context, builder, array.value)
    start = site.cast(index, types.intp)
    if context.enable_boundscheck:
        for element in (start, builder.add(start, start.type(kind.lanes - 1 if whole else 0))):
            cgutils.do_boundscheck(context, builder, element, view.nitems)
    vector = context.get_value_type(kind)
    return builder.bitcast(builder.gep(view.data, [start], inbounds=True), vector.as_pointer())


def _zeros_type(array: Any, bits: Any) -> Any:
    if not isinstance(bits, types.IntegerLiteral):
        return None
    return VectorType(array.dtype, bits.literal_value // array.dtype.bitwidth)


@primitive(_zeros_type)
def zeros(site: Site, array: Operand, bits: Operand) -> Any:
    """A vector of zeros in the precision of `array`. `bits` is a constant such as `WIDE`."""
    return site.context.get_value_type(site.result_type)(None)


@primitive(lambda vector: types.intp)
def lanes(site: Site, vector: Operand) -> Any:
    """How many numbers a vector holds."""
    return site.context.get_constant(types.intp, vector.type.lanes)


@primitive(lambda array, index, like: like if like.dtype == array.dtype else None)
def load(site: Site, array: Operand, index: Operand, like: Operand) -> Any:
    """The vector, as wide as `like`, that starts at a flat index of a contiguous array."""
    return site.builder.load(_pointer(site, array, index, like.type), align=4)


@primitive(lambda array, index, like, count: like if like.dtype == array.dtype else None)
def load_first(site: Site, array: Operand, index: Operand, like: Operand, count: Operand) -> Any:
    """Like `load`, but reads at most `count` numbers. The other lanes are zero."""
    kind, wanted = like.value.type, _first_lanes(site, like.type, count)
    pointer = _pointer(site, array, index, like.type, whole=False)
    name = f"masked.load.v{kind.count}{kind.element.intrinsic_name}.p0"
    return site.call(name, kind, pointer, _INDEX(4), wanted, kind(None))


@primitive(lambda array, index, vector: types.none if vector.dtype == array.dtype else None)
def store(site: Site, array: Operand, index: Operand, vector: Operand) -> None:
    """Write a vector at a flat index of a contiguous array."""
    site.builder.store(vector.value, _pointer(site, array, index, vector.type), align=4)


@primitive(lambda array, index: types.none)
def prefetch(site: Site, array: Operand, index: Operand) -> None:
    """Start to fetch the cache line of a flat index. Past the array's end, that is harmless."""
    data = site.context.make_array(array.type)(site.context, site.builder, array.value).data
    address = site.builder.bitcast(site.builder.gep(data, [index.value]), cgutils.voidptr_t)
    site.call("prefetch.p0", ir.VoidType(), address, _INDEX(0), _INDEX(3), _INDEX(1))


def _define_operator(python_operator: Any, instruction: str) -> None:
    @infer_global(python_operator)
    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, arguments: Any, keywords: Any) -> Any:
            kind = _first_vector(*arguments)
            plain = all(isinstance(each, VectorType | types.Number) for each in arguments)
            return signature(kind, *arguments) if kind and plain else None

    def lower(context: Any, builder: Any, called: Any, values: Any) -> Any:
        site = Site(context, builder, called.return_type)
        return getattr(builder, instruction)(
            *as_vectors(site, *map(Operand, called.args, values, strict=True))
        )

    for pair in (
        (VectorType, VectorType),
        (VectorType, types.Number),
        (types.Number, VectorType),
    ):
        lower_builtin(python_operator, *pair)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)


@primitive(lambda x, y, z: _first_vector(x, y, z) or (x if x == y == z else None))
def fma(site: Site, x: Operand, y: Operand, z: Operand) -> Any:
    """x * y + z, in one instruction where the processor has it. All three may be like numbers."""
    if not isinstance(site.result_type, VectorType):
        kind = x.value.type
        return site.call(f"fmuladd.{kind.intrinsic_name}", kind, x.value, y.value, z.value)
    return lanewise(site, "fmuladd", *as_vectors(site, x, y, z))


@primitive(_first_vector)
def square_root(site: Site, x: Operand) -> Any:
    """The square root of each lane."""
    return lanewise(site, "sqrt", x.value)


@primitive(_first_vector)
def magnitude(site: Site, x: Operand) -> Any:
    """The absolute value of each lane."""
    return lanewise(site, "fabs", x.value)


@primitive(_first_vector)
def greater(site: Site, x: Operand, y: Operand) -> Any:
    """The greater in each lane; `y` where either is NaN."""
    return greater_of(site.builder, *as_vectors(site, x, y))


@primitive(_first_vector)
def lesser(site: Site, x: Operand, y: Operand) -> Any:
    """The lesser in each lane; `y` where either is NaN."""
    first, second = as_vectors(site, x, y)
    return site.builder.select(site.builder.fcmp_ordered("<", first, second), first, second)


@primitive(_first_vector)
def above(site: Site, x: Operand, y: Operand) -> Any:
    """1 in each lane where x > y, and otherwise 0."""
    first, second = as_vectors(site, x, y)
    return site.builder.uitofp(site.builder.fcmp_ordered(">", first, second), first.type)


@primitive(lambda head, tail, count: _first_vector(head, tail))
def splice(site: Site, head: Operand, tail: Operand, count: Operand) -> Any:
    """The first `count` lanes of `head`, then the remaining lanes of `tail`."""
    in_head = _first_lanes(site, site.result_type, count)
    return site.builder.select(in_head, *as_vectors(site, head, tail))


@primitive(lambda a, b, c, d: VectorType(a.dtype, 4 * a.lanes) if a == b == c == d else None)
def joined(site: Site, *quarters: Operand) -> Any:
    """Four vectors as the quarters of one."""
    return concatenate(site.builder, [each.value for each in quarters])


@primitive(lambda vector, index: vector.dtype)
def lane(site: Site, vector: Operand, index: Operand) -> Any:
    """One of a vector's numbers. It is quick if the index is constant once loops are unrolled."""
    return site.builder.extract_element(vector.value, index.value)
