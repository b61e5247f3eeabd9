"""Kernels that count no references."""

from collections.abc import Callable
from typing import Any, cast

import numba

from modelsieve.stats.kernel import _FAST_MATH, F
from modelsieve.stats.kernel_cache import KernelCache


def lean(*, allocates: bool = False) -> Callable[[F], F]:
    """A kernel that only kernels call, and that neither makes nor returns an array.

    Otherwise every call counts a reference to each array in its named tuples, which can cost more
    than its work. One that these call, and that makes arrays, says that it `allocates`.
    """

    def compile_(function: F) -> F:
        options: dict[str, Any] = {"error_model": "numpy", "fastmath": _FAST_MATH}
        compiled = numba.njit(
            _nrt=allocates, no_cpython_wrapper=True, no_cfunc_wrapper=True, **options
        )(function)
        compiled._cache = KernelCache(function)
        return cast(F, compiled)

    return compile_
