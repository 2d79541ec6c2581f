"""Spares Numba the machine code of functions that only kernels call, which is a fifth of its work.

It would make that code for each of them, and again as part of each kernel, which links their LLVM modules.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class KernelCompiler(Compiler):  # type: ignore[misc]
    """Runs under Numba's lock, so no other program's function is compiled meanwhile."""

    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = _Library(codegen, function.__qualname__)
        self.state.library.enable_object_caching()
        codegen.create_library = lambda name: _LinkedLibrary(codegen, name)
        try:
            return super().compile_extra(function)
        finally:
            del codegen.create_library


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """Numba would also set up its passes for each function that is only declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _LinkedLibrary(_Library):
    """Is optimised as usual and stays an LLVM module, so nothing in it has an address."""

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> "_LinkedLibrary":
        """Numba asks for it only to call `set_env`, which would write to such an address."""
        return self

    def set_env(self, name: str, environment: object) -> None:
        pass
