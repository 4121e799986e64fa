"""Compiles a function that only other compiled functions call, as far as LLVM's code.

Each caller links that code in, optimises it and emits its own copy, so machine code for the
function alone would never run. Numba makes it even so, which takes a third of the time to compile.
"""

from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary

from kafflow.native.pipeline import Pipeline


class _Unemitted(JITCodeLibrary):  # type: ignore[misc]
    _final_module: Any

    def _optimize_final_module(self) -> None:
        """The outermost function is optimised with all that it calls."""

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True
        self._get_module_for_linking()
        # Numba writes to these variables once the library is loaded, so they must be there.
        variables = self._final_module.global_variables
        environments = (str(each) for each in variables if each.name.startswith("_ZN08NumbaEnv"))
        empty = self._codegen._create_empty_module(self.name)
        self._final_module = binding.parse_assembly("\n".join([str(empty), *environments]))
        super()._finalize_final_module()


class CalleePipeline(Pipeline):
    """The same, into a library that has no machine code."""

    def compile_extra(self, function: Any) -> Any:
        """Give the lowering its library."""
        self.state.library = _Unemitted(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)
