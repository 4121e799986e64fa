"""Arrays whose elements are vectors of eight real or complex float32 numbers.

Compiled code indexes them like any array and computes with the usual operators, so a formula for
one frequency bin runs on eight at once. They reach compiled code as fields of a `Struct`.
"""

import operator
from typing import Any, ClassVar, Self

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model
from numpy.typing import ArrayLike

from kafflow.native.memory import Array, aligned_zeros
from kafflow.native.primitives import Operand, Site, primitive
from kafflow.native.vectors import VectorType, lanewise, shuffle, splat

LANES = 8

_PART = ir.VectorType(ir.FloatType(), LANES)
_PAIR = ir.ArrayType(_PART, 2)


class _ComplexType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("ComplexTile")


@register_model(_ComplexType)
class _ComplexModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _ComplexType) -> None:
        super().__init__(manager, kind, _PAIR)


_REAL, _COMPLEX = VectorType(types.float32, LANES), _ComplexType()


class Tiles(np.ndarray[Any, Any]):
    """Real tiles. Python sees one more axis than compiled code does: the lanes."""

    _element: ClassVar[Any] = _REAL
    _numbers: ClassVar[int] = LANES

    @classmethod
    def zeros(cls, *shape: int) -> Self:
        """New tiles, in the shape that compiled code will see."""
        return aligned_zeros((*shape, cls._numbers), np.float32).view(cls)

    @classmethod
    def of(cls, numbers: ArrayLike) -> Self:
        """A copy of an array whose last axis is a whole number of tiles long."""
        lanes = np.reshape(numbers, (*np.shape(numbers)[:-1], -1, LANES))
        tiles = cls.zeros(*lanes.shape[:-1])
        tiles[...] = np.concatenate([lanes.real, lanes.imag], axis=-1)[..., : cls._numbers]
        return tiles

    def numbers(self) -> Array:
        """The same memory as a plain array, with its tiles joined into rows."""
        return np.asarray(self).reshape(*self.shape[:-2], -1)

    @property
    def _numba_type_(self) -> Any:
        return types.Array(self._element, self.ndim - 1, "C")


class ComplexTiles(Tiles):
    """Complex tiles: eight real parts, then eight imaginary ones."""

    _element = _COMPLEX
    _numbers = 2 * LANES

    def numbers(self) -> Array:
        """A copy as a plain complex array."""
        lanes = np.asarray(self[..., :LANES] + 1j * self[..., LANES:])
        return lanes.reshape(*self.shape[:-2], -1)

    def parts(self) -> Tiles:
        """The same memory as twice as many real tiles."""
        return self.reshape(*self.shape[:-2], -1, LANES).view(Tiles)


def _real(site: Site, operand: Operand) -> Any:
    if operand.type == _REAL:
        return operand.value
    return splat(site.builder, site.cast(operand, types.float32), LANES)


def _split(site: Site, z: Operand) -> list[Any]:
    return [site.builder.extract_value(z.value, part) for part in range(2)]


def _join(site: Site, *parts: Any) -> Any:
    return cgutils.pack_array(site.builder, parts)


def _product(site: Site, x: Operand, y: Operand, addend: Operand | None = None) -> Any:
    builder, (a, b), (c, d) = site.builder, _split(site, x), _split(site, y)
    if addend is None:
        real, imaginary = builder.fmul(a, c), builder.fmul(a, d)
    else:
        pairs = zip((c, d), _split(site, addend), strict=True)
        real, imaginary = (lanewise(site, "fmuladd", a, *pair) for pair in pairs)
    real = lanewise(site, "fmuladd", builder.fneg(b), d, real)
    return _join(site, real, lanewise(site, "fmuladd", b, c, imaginary))


def _define_operator(python_operator: Any, instruction: str) -> None:
    pairs: list[tuple[Any, Any]] = [(_ComplexType, _ComplexType)]
    if instruction == "fmul":
        for real in VectorType, types.Number:
            pairs += [(_ComplexType, real), (real, _ComplexType)]

    @infer_global(python_operator)
    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, arguments: Any, keywords: Any) -> Any:
            known = any(all(map(isinstance, arguments, pair, strict=False)) for pair in pairs)
            return signature(_COMPLEX, *arguments) if known else None

    def lower(context: Any, builder: Any, called: Any, values: Any) -> Any:
        site, (x, y) = (
            Site(context, builder, _COMPLEX),
            map(Operand, called.args, values, strict=True),
        )
        if instruction == "fmul" and x.type == y.type:
            return _product(site, x, y)
        sides = (_split(site, z) if z.type == _COMPLEX else [_real(site, z)] * 2 for z in (x, y))
        return _join(site, *map(getattr(builder, instruction), *sides, strict=True))

    for pair in pairs:
        lower_builtin(python_operator, *pair)(lower)


for _name in "add", "sub", "mul":
    _define_operator(getattr(operator, _name), f"f{_name}")
    _define_operator(getattr(operator, f"i{_name}"), f"f{_name}")


@primitive(lambda number: _REAL)
def tile_of(site: Site, number: Operand) -> Any:
    """A real tile with one number in every lane."""
    return _real(site, number)


@primitive(lambda real, imaginary: _COMPLEX)
def complex_of(site: Site, real: Operand, imaginary: Operand) -> Any:
    """A complex tile from two real tiles or numbers."""
    return _join(site, _real(site, real), _real(site, imaginary))


@primitive(lambda z: _REAL)
def real_part(site: Site, z: Operand) -> Any:
    """Re z."""
    return _split(site, z)[0]


@primitive(lambda z: _REAL)
def imaginary_part(site: Site, z: Operand) -> Any:
    """Im z."""
    return _split(site, z)[1]


@primitive(lambda z: _COMPLEX)
def conjugate(site: Site, z: Operand) -> Any:
    """The complex conjugate. Within a product it costs nothing."""
    real, imaginary = _split(site, z)
    return _join(site, real, site.builder.fneg(imaginary))


@primitive(lambda z: _REAL)
def power(site: Site, z: Operand) -> Any:
    """|z|²."""
    real, imaginary = _split(site, z)
    return lanewise(site, "fmuladd", real, real, site.builder.fmul(imaginary, imaginary))


@primitive(lambda x, y, z: _COMPLEX)
def multiply_add(site: Site, x: Operand, y: Operand, z: Operand) -> Any:
    """x * y + z for complex tiles, in four instructions."""
    return _product(site, x, y, z)


def _rearranged(site: Site, x: Operand, y: Operand, order: list[int]) -> Any:
    if x.type == _REAL:
        return shuffle(site.builder, x.value, order, y.value)
    pairs = zip(_split(site, x), _split(site, y), strict=True)
    return _join(site, *(shuffle(site.builder, first, order, second) for first, second in pairs))


def _two_tiles(site: Site, x: Operand, y: Operand, order: Array) -> Any:
    halves = [_rearranged(site, x, y, half) for half in order.reshape(2, LANES).tolist()]
    return site.context.make_tuple(site.builder, site.result_type, halves)


@primitive(lambda x, y, run: types.UniTuple(x, 2) if isinstance(run, types.Literal) else None)
def interleave(site: Site, x: Operand, y: Operand, run: Operand) -> Any:
    """Two tiles that take a constant `run` of lanes from x and from y in turn."""
    runs = np.arange(2 * LANES).reshape(2, -1, run.type.literal_value)
    return _two_tiles(site, x, y, runs.transpose(1, 0, 2))


@primitive(lambda x, y: types.UniTuple(x, 2))
def deinterleave(site: Site, x: Operand, y: Operand) -> Any:
    """The even lanes of two successive tiles, and the odd ones."""
    return _two_tiles(site, x, y, np.arange(2 * LANES).reshape(LANES, 2).T)


@primitive(lambda tile, previous: tile)
def backwards_from(site: Site, tile: Operand, previous: Operand) -> Any:
    """The first lane of a tile, and then those before it in reverse."""
    return _rearranged(site, previous, tile, list(range(LANES, 0, -1)))


def _memory(site: Site, array: Operand) -> tuple[Any, Any]:
    view = site.context.make_array(array.type)(site.context, site.builder, array.value)
    return view.data, site.builder.mul(view.nitems, view.itemsize)


@primitive(lambda array: types.none if array.layout == "C" else None)
def clear(site: Site, array: Operand) -> None:
    """Fill a contiguous array of any kind with zeros."""
    cgutils.memset(site.builder, *_memory(site, array), 0)
