"""How inner loops are compiled, and how long ones stay cancellable."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from modelsieve.stats import kernel_cache

kernel_cache.install()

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


def kernel(signature: str | None = None, *, exact: bool = False) -> Callable[[F], F]:
    """Compile a function with numba, cached on disk and free of the GIL.

    A kernel that Python calls states its argument types, as in `"(f8[:, ::1], i8)"`. It then
    compiles on import and never during a request. One that only kernels call needs none.
    `exact` keeps floating-point operations in the order written.
    """
    compile_ = numba.njit(
        signature,
        cache=True,
        nogil=True,
        error_model="numpy",
        fastmath=False if exact else _FAST_MATH,
    )
    return cast(Callable[[F], F], compile_)
