"""A short way to define an operation of compiled code by the LLVM instructions that it emits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin


class Operand(NamedTuple):
    """An argument of a primitive: its Numba type and its LLVM value."""

    type: Any
    value: Any


@dataclass(frozen=True)
class Site:
    """The place in a compiled function where a primitive is being emitted."""

    context: Any
    builder: Any
    result_type: Any

    def cast(self, operand: Operand, wanted: Any) -> Any:
        """The operand's value as another Numba type."""
        return self.context.cast(self.builder, operand.value, operand.type, wanted)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        """Call one of LLVM's own intrinsic functions."""
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, arguments)


def primitive(
    result_type: Callable[..., Any],
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn `emit(site, *operands)` into a function that compiled code calls with the operands.

    `result_type` maps the operands' types to the result's, or to None where they do not apply.
    """

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        class Template(AbstractTemplate):  # type: ignore[misc]
            key = emit
            prefer_literal = True

            def generic(self, arguments: Any, keywords: Any) -> Any:
                result = result_type(*arguments)
                return None if result is None else signature(result, *arguments)

        def lower(context: Any, builder: Any, called: Any, values: Any) -> Any:
            site = Site(context, builder, called.return_type)
            result = emit(site, *map(Operand, called.args, values, strict=True))
            return context.get_dummy_value() if result is None else result

        infer_global(emit, types.Function(Template))
        lower_builtin(emit, types.VarArg(types.Any))(lower)
        return emit

    return define
