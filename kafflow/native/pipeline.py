"""Numba's compiler pipeline, with LLVM's unrolling of loops of unknown length turned off.

The hot loops are already as wide as they should be, and most run only a few times. Unrolling them
adds remainder loops that cost more than they save, and a third to the time to compile.
"""

from functools import cached_property
from typing import Any

from llvmlite import ir
from numba.core import analysis, compiler, lowering, typed_passes
from numba.core import ir as numba_ir
from numba.core.compiler_machinery import register_pass


class _Lower(lowering.Lower):  # type: ignore[misc]
    def lower_block(self, block: Any) -> None:
        super().lower_block(block)
        if not isinstance(block.terminator, numba_ir.Jump | numba_ir.Branch):
            return
        here = next(label for label, each in self.blocks.items() if each is block)
        for header, loop in self._loops.items():
            if here in loop.body and header in block.terminator.get_targets():
                self.builder.block.terminator.set_metadata("llvm.loop", self._hint(header))

    @cached_property
    def _loops(self) -> Any:
        return analysis.compute_cfg_from_blocks(self.blocks).loops()

    @cached_property
    def _hints(self) -> dict[int, Any]:
        return {}

    def _hint(self, header: int) -> Any:
        if header not in self._hints:
            # A loop's metadata must begin with a reference to itself.
            node = ir.MDValue(self.module, [], name=str(len(self.module.metadata)))
            node.operands = (node, self.module.add_metadata(["llvm.loop.unroll.runtime.disable"]))
            self._hints[header] = node
        return self._hints[header]


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "kafflow_lowering"
    lowering_class = _Lower


class Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    """The nopython pipeline with this module's lowering."""

    def define_pipelines(self) -> list[Any]:
        """Swap the one pass."""
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, description)
            for step, description in manager.passes
        ]
        manager.finalize()
        return [manager]
