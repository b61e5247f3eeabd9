"""The kernels that a family supplies, and how other kernels call them.

A search evaluates a likelihood millions of times, so it must do so in compiled code. It calls the
family's kernels by their addresses. So it is compiled once, and knows no family by name.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Self

from numba import f8, i8, types
from numba.core import cgutils
from numba.extending import intrinsic

from modelsieve.stats.kernel import Floats, Ints, kernel, record


class Targets(NamedTuple):
    """The responses of some rows, arranged as their family's kernels read them.

    Each row has a `y` and a `prior` weight. The rest is the family's own: a number for each row
    that no fit changes, such as log y; a code for each row, such as the rank of its time; and a
    table of anything else.
    """

    y: Floats
    prior: Floats
    constants: Floats
    codes: Ints
    table: Floats


class Loss(NamedTuple):
    """The deviance at some η and θ. Newton's method would go to `next_theta`, for that `gain`."""

    deviance: float
    theta: float
    next_theta: float
    gain: float


_VECTOR, _MATRIX = f8[::1], f8[:, ::1]
TARGETS = record(Targets, y=_VECTOR, prior=_VECTOR, constants=_VECTOR, codes=i8[::1], table=_MATRIX)

LOSS = (TARGETS, f8, _VECTOR, _VECTOR, _VECTOR, _VECTOR)
"""`loss(targets, theta, eta, deviances, score, curvature) -> Loss` writes three values a row.

They are its deviance, and the log-likelihood's slope and curvature in its η, all at its weight.
"""

COUPLING = (TARGETS, _VECTOR, _MATRIX, i8[::1], _MATRIX)
"""`coupling(targets, eta, x, columns, out) -> m` is for a likelihood that is no sum over rows.

Its information in η must be diag(curvature) − CᵀC, where C has m rows, no more than there are
targets. The kernel writes C·`x[columns[j]]` to `out[j, :m]`.
"""

FALLING_RATES = (TARGETS, _VECTOR, _VECTOR)
"""`falling_rates(targets, eta, out)` gives a search a sharper bound than refitting does.

It writes for each row an M such that its curvature falls no faster than exp(−M·|δ|) as η moves by
δ. That need hold only within log(2)/M of η.
"""

PROFILE = (f8,)
"""`profile(mean_deviance) -> float` is for a family with a dispersion to estimate.

It returns −2 log-likelihood for each unit of weight, less the part that no model changes.
"""

Kernel = Callable[..., object]


class Kernels(NamedTuple):
    """The addresses of a family's kernels in this process, with 0 for any that it lacks."""

    loss: int
    coupling: int
    falling_rates: int
    profile: int

    @classmethod
    def of(
        cls,
        loss: Kernel,
        *,
        coupling: Kernel | None = None,
        falling_rates: Kernel | None = None,
        profile: Kernel | None = None,
    ) -> Self:
        return cls(*map(_address, (loss, coupling, falling_rates, profile)))


KERNELS = record(Kernels, **dict.fromkeys(Kernels._fields, i8))


@cache
def _address(compiled: Any) -> int:
    if compiled is None:
        return 0
    (result,) = compiled.overloads.values()
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def _caller(result: Any, arguments: tuple[Any, ...]) -> Any:
    """Make `call(address, (a, b, ...))`, by which one kernel calls another of these types.

    numba's own function values would do, but they are experimental and slow to pass from Python.
    """

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention = context.call_conv
        pointer_type = convention.get_function_type(result, arguments).as_pointer()
        function = builder.inttoptr(values[0], pointer_type)
        given = cgutils.unpack_tuple(builder, values[1])
        status, returned = convention.call_function(builder, function, result, arguments, given)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return returned

    signature = result(i8, types.BaseTuple.from_types(arguments))
    return intrinsic(lambda context, address, values: (signature, emit))


call_loss = _caller(record(Loss, **dict.fromkeys(Loss._fields, f8)), LOSS)
call_coupling = _caller(i8, COUPLING)
call_falling_rates = _caller(types.none, FALLING_RATES)
call_profile = _caller(f8, PROFILE)


@kernel((i8, *LOSS))
def evaluate_loss(
    address: int,
    targets: Targets,
    theta: float,
    eta: Floats,
    deviances: Floats,
    score: Floats,
    curvature: Floats,
) -> Loss:
    """Call a family's `loss` from Python."""
    loss: Loss = call_loss(address, (targets, theta, eta, deviances, score, curvature))
    return loss


@kernel((i8, *COUPLING))
def evaluate_coupling(
    address: int, targets: Targets, eta: Floats, x: Floats, columns: Ints, out: Floats
) -> int:
    """Call a family's `coupling` from Python."""
    count: int = call_coupling(address, (targets, eta, x, columns, out))
    return count


@kernel((i8, f8[::1], f8[::1]))
def evaluate_profile(address: int, mean_deviances: Floats, out: Floats) -> None:
    """Call a family's `profile` from Python, for each of several models."""
    for k in range(len(out)):
        out[k] = call_profile(address, (mean_deviances[k],))


@kernel(FALLING_RATES)
def unit_rates(targets: Targets, eta: Floats, out: Floats) -> None:
    """Write M = 1, which holds under the logit and the log link (Bach, 2010)."""
    for i in range(len(out)):
        out[i] = 1.0


@kernel(PROFILE)
def log_profile(mean_deviance: float) -> float:
    """Return the profile of a normal likelihood, and of Nelder and Pregibon's quasi-likelihood."""
    return math.log(2 * math.pi * mean_deviance) + 1
