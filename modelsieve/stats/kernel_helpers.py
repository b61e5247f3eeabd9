"""Compiling a kernel's helpers only as far as linking them needs.

numba optimises every function together with all that it calls, and makes machine code of the
whole. A helper five calls deep is so compiled five times, though only the outermost copy ever
runs. Here a helper stops at LLVM's intermediate form, which halves the first start.
"""

from typing import Any

from numba import _dynfunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Linkable(JITCodeLibrary):  # type: ignore[misc]
    """A library that other libraries link in, and that is never optimised or run itself."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class HelperCompiler(Compiler):  # type: ignore[misc]
    """numba's own pipeline, into a `_Linkable`."""

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.library = _Linkable(state.targetctx.codegen(), function.__qualname__)
        state.flags.no_compile = True
        result = super().compile_extra(function)
        # Callers look a helper up by its entry point, so it needs one, with no code behind it.
        module, name = result.fndesc.lookup_module(), function.__name__
        entry_point = _dynfunc.make_function(module, name, "", 0, result.environment, ())
        state.targetctx.insert_user_function(entry_point, result.fndesc, [result.library])
        return result._replace(entry_point=entry_point)
