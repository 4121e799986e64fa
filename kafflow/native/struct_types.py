"""How compiled code sees a struct: one pointer to words, with fields and methods by name."""

import hashlib
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr
from numba.extending import (
    NativeValue,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)

from kafflow.native.compiler import Function

_WORD = ir.IntType(64)


class StructType(types.Type):  # type: ignore[misc]
    """What compiled code knows of a struct: its class and the types of its fields."""

    def __init__(self, owner: Any, fields: tuple[tuple[str, Any], ...]) -> None:
        self.owner = owner
        self.fields = dict(fields)
        description = f"{owner.__module__}.{owner.__qualname__}{fields}"
        foreign = not owner.__module__.startswith("kafflow.") or "foreign." in description
        digest = hashlib.sha256(description.encode()).hexdigest()[:12]
        super().__init__(f"{'foreign.' if foreign else ''}{owner.__name__}.{digest}")

    @property
    def key(self) -> Any:
        """What makes two of these types equal."""
        if self.name.startswith("foreign."):
            # A notebook may redefine a field's class under the same name, with other code.
            return self.owner, self.name, *self.fields.values()
        return self.owner, self.name


struct_type: Callable[..., StructType] = cache(StructType)


@register_model(StructType)
class _StructModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, struct: StructType) -> None:
        super().__init__(manager, struct, _WORD.as_pointer())


@unbox(StructType)  # type: ignore[untyped-decorator]
def _unbox(struct: StructType, instance: Any, site: Any) -> Any:
    boxed = site.pyapi.object_getattr_string(instance, "address")
    address = site.pyapi.long_as_voidptr(boxed)
    site.pyapi.decref(boxed)
    return NativeValue(site.builder.bitcast(address, _WORD.as_pointer()))


class _Method(types.BoundFunction):  # type: ignore[misc]
    def get_impl_key(self, called: Any) -> Any:
        return self.typing_key.get_impl_key(called)


@register_model(_Method)  # type: ignore[untyped-decorator]
def _method_model(manager: Any, method: _Method) -> Any:
    """A method is its struct's pointer. It needs storage when an argument holds a branch."""
    return manager[method.this]


@infer_getattr
class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        if name in struct.fields:
            return struct.fields[name]
        if not isinstance(method := getattr(struct.owner, name, None), Function):
            return None
        function = numba.typeof(method)

        class Template(AbstractTemplate):  # type: ignore[misc]
            key = function

            def generic(self, arguments: Any, keywords: Any) -> Any:
                called = function.get_call_type(self.context, (struct, *arguments), keywords)
                return called.as_method()

        return _Method(Template, struct)


def _slot(builder: Any, pointer: Any, offset: int, kind: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [_WORD(offset)]), kind.as_pointer())


def field_pointer(context: Any, builder: Any, struct: StructType, pointer: Any, name: str) -> Any:
    """Emit the address of a field that is not an array."""
    kind = context.get_data_type(struct.fields[name])
    return _slot(builder, pointer, struct.owner._fields[name].offset, kind)


@lower_getattr_generic(StructType)  # type: ignore[untyped-decorator]
def _get(context: Any, builder: Any, struct: StructType, pointer: Any, name: str) -> Any:
    kind, offset = struct.fields[name], struct.owner._fields[name].offset
    if not isinstance(kind, types.Array):
        slot = field_pointer(context, builder, struct, pointer, name)
        return context.unpack_value(builder, kind, slot)
    array = context.make_array(kind)(context, builder)
    data = builder.load(_slot(builder, pointer, offset, array.data.type))
    shape = [
        builder.load(_slot(builder, pointer, offset + 1 + axis, _WORD)) for axis in range(kind.ndim)
    ]
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for extent in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], extent))
    context.populate_array(
        array,
        data=data,
        shape=cgutils.pack_array(builder, shape),
        strides=cgutils.pack_array(builder, strides),
        itemsize=strides[-1],
        meminfo=None,
    )
    return array._getvalue()


@lower_setattr_generic(StructType)  # type: ignore[untyped-decorator]
def _set(context: Any, builder: Any, called: Any, values: Any, name: str) -> None:
    struct, given = called.args
    kind, field = struct.fields[name], struct.owner._fields[name]
    if field.scalar is None:
        raise TypeError(f"compiled code can fill {name}, but not replace it")
    slot = field_pointer(context, builder, struct, values[0], name)
    context.pack_value(builder, kind, context.cast(builder, values[1], given, kind), slot)
