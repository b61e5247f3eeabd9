"""How inner loops are compiled, and how long ones stay cancellable."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from modelsieve.stats.kernel_cache import KernelCache
from modelsieve.stats.kernel_helpers import HelperCompiler

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

Progress = Callable[[int, int], None]
"""Takes (done, total) a few times a second, and raises when the job must stop."""

F = TypeVar("F", bound=Callable[..., object])

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def no_progress(done: int, total: int) -> None:
    """For callers that nobody watches."""


def kernel(
    signature: str | tuple[Any, ...] | None = None, *, exact: bool = False
) -> Callable[[F], F]:
    """Compile a function with numba, cached on disk and free of the GIL.

    A kernel that Python calls states its argument types, as in `"(f8[:, ::1], i8)"`, or as a tuple
    with a `record` for each named tuple. It then compiles on import and never during a request.
    One that only kernels call needs none. `exact` keeps floating-point operations in the order
    written.
    """

    def compile_(function: F) -> F:
        compiled = _jit(fastmath=False if exact else _FAST_MATH, _nrt=True)(function)
        compiled._cache = KernelCache(function)
        if signature is not None:
            compiled.compile(signature)
            compiled.disable_compile()
        return cast(F, compiled)

    return compile_


def lean(*, allocates: bool = False) -> Callable[[F], F]:
    """Compile a helper that only kernels call, as a part of each of them.

    Unless it `allocates`, it must neither make nor return an array. It then counts no references,
    which for each array in its named tuples can cost more than its work.
    """
    jit = _jit(
        fastmath=_FAST_MATH, _nrt=allocates, no_cpython_wrapper=True, pipeline_class=HelperCompiler
    )
    return cast(Callable[[F], F], jit)


def _jit(**options: Any) -> Any:
    return numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)


def record(named_tuple: Any, **fields: Any) -> Any:
    """numba's type for a named tuple, from each field's: `record(Point, x=f8, near=i8[::1])`."""
    return numba.types.BaseTuple.from_types(
        [fields[name] for name in named_tuple._fields], named_tuple
    )
