"""BLAS and LAPACK for kernels. Python code calls scipy instead.

numba's own `np.linalg` and `@` take seconds to compile, and allocate at every call. These call
SciPy's routines directly and in place. Arrays must be C-contiguous, and LAPACK sees each matrix
transposed: its upper triangle is our lower one.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from modelsieve.stats.kernel import Floats, lean


def routine(library: str, name: str) -> Any:
    """Return a routine of `"blas"` or `"lapack"`, for a kernel to call with a tuple of arguments.

    The tuple holds letters as `ord("U")`, integers, floats and arrays, in Fortran's order. The
    call returns what the routine left in its last integer, which is LAPACK's `info`.
    """
    # Cached machine code refers to the routine by name, since its address differs in each process.
    symbol = f"modelsieve_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = []
        values = cgutils.unpack_tuple(builder, arguments[0])
        for kind, value in zip(signature.args[0], values, strict=True):
            if isinstance(kind, types.Array):
                pointer = context.make_array(kind)(context, builder, value).data
            elif isinstance(kind, types.Integer):
                # A letter is read from the first byte, which is the lowest on x86 and on ARM.
                narrow = context.cast(builder, value, kind, types.int32)
                pointer = last_integer = cgutils.alloca_once_value(builder, narrow)
            else:
                pointer = cgutils.alloca_once_value(builder, value)
            pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(cgutils.get_or_insert_function(builder.module, prototype, symbol), pointers)
        return builder.load(last_integer)

    def declare(_: Any, arguments: Any) -> Any:
        if any(isinstance(kind, types.Array) and kind.layout != "C" for kind in arguments):
            raise TypeError(f"{name} takes only C-contiguous arrays.")
        return types.int32(arguments), generate

    return intrinsic(declare)


_dpotrf, _dlasrt = routine("lapack", "dpotrf"), routine("lapack", "dlasrt")
_dsyrk, _dtrsv = routine("blas", "dsyrk"), routine("blas", "dtrsv")
_UPPER, _PLAIN, _TRANSPOSED, _INCREASING = map(ord, "UNTI")


@lean()
def cholesky(matrix: Floats, size: int) -> bool:
    """Overwrite the lower triangle of `matrix[:size, :size]` with L, where LL′ is that block.

    Only that triangle is read. Return whether the block is positive definite.
    """
    info: int = _dpotrf((_UPPER, size, matrix, max(matrix.shape[1], 1), 0))
    return info == 0


@lean()
def forward_solve(lower: Floats, size: int, b: Floats) -> None:
    """Overwrite `b[:size]` with L⁻¹b, where L is the lower triangle of `lower[:size, :size]`."""
    _dtrsv((_UPPER, _TRANSPOSED, _PLAIN, size, lower, max(lower.shape[1], 1), b, 1))


@lean()
def back_solve(lower: Floats, size: int, b: Floats) -> None:
    """Overwrite `b[:size]` with L⁻ᵀb. After `forward_solve`, that solves LL′x = b."""
    _dtrsv((_UPPER, _PLAIN, _PLAIN, size, lower, max(lower.shape[1], 1), b, 1))


@lean()
def add_gram(gram: Floats, keep: float, x: Floats, rows: int) -> None:
    """Overwrite the lower triangle of `gram` with keep · gram + X′X, where X is `x[:rows]`."""
    width = max(len(gram), 1)
    _dsyrk((_UPPER, _PLAIN, len(gram), rows, 1.0, x, width, keep, gram, width))


@lean()
def sort(values: Floats, count: int) -> None:
    """Sort `values[:count]` in place."""
    _dlasrt((_INCREASING, count, values, 0))
