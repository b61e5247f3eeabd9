"""The exponential, the logarithm and Mills' ratio in plain arithmetic, which vectorises.

The C library's take one number a call, and would be most of a fit's time. These are within a few
units of the last place, for the arguments that a likelihood has: finite, and not subnormal.
"""

import math
from typing import Any

import numpy as np
from numba import f8, i8
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from modelsieve.stats.kernel import kernel

LARGEST_EXPONENT = 345.0

_LOG_2 = math.log(2)
_MANTISSA_BITS, _BIAS = 52, 1023
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13))
_ATANH_SERIES = tuple(1 / (2 * k + 1) for k in range(10))


def _mills_series() -> tuple[float, ...]:
    """In t = (z − 4)/(z + 4), the ratio times z + 4 is smooth on all of z ≥ 0."""

    def scaled(t: Any) -> Any:
        z = 4 * (1 + t) / (1 - t)
        return (z + 4) * math.sqrt(math.pi / 2) * erfcx(z / math.sqrt(2))

    return tuple(map(float, Chebyshev.interpolate(scaled, 21).convert(kind=Polynomial).coef))


_MILLS_SERIES = _mills_series()


def _reinterpreter(source: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda context, value: (target(source), emit))


_bits_of, _from_bits = _reinterpreter(f8, i8), _reinterpreter(i8, f8)


@kernel()
def exp(x: float) -> float:
    """2ᵏ·eʳ with |r| ≤ log(2)/2. The argument is held within ±`LARGEST_EXPONENT`."""
    x = x if x < LARGEST_EXPONENT else LARGEST_EXPONENT
    x = x if x > -LARGEST_EXPONENT else -LARGEST_EXPONENT
    k = np.floor(x * (1 / _LOG_2) + 0.5)
    r, c = x - k * _LOG_2, _EXP_SERIES
    # Even and odd powers apart, since one chain of products would leave the processor waiting.
    s = r * r
    even = c[0] + s * (c[2] + s * (c[4] + s * (c[6] + s * (c[8] + s * (c[10] + s * c[12])))))
    odd = c[1] + s * (c[3] + s * (c[5] + s * (c[7] + s * (c[9] + s * c[11]))))
    # In a float of 2⁵² or more, the last bits are those of the whole number that was added.
    power: float = _from_bits(_bits_of(k + (2.0**_MANTISSA_BITS + _BIAS)) << _MANTISSA_BITS)
    return float((even + r * odd) * power)


@kernel()
def log(x: float, excess: float) -> float:
    """k·log 2 + 2·atanh((m − 1)/(m + 1)) for x = 2ᵏ·m. Near 1 it reads the `excess`, x − 1."""
    bits = _bits_of(x)
    k = (bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    above_one = excess if k == 0 else _from_bits(bits - (k << _MANTISSA_BITS)) - 1
    r, c = above_one / (2 + above_one), _ATANH_SERIES
    s = r * r
    t = s * s
    even = c[0] + t * (c[2] + t * (c[4] + t * (c[6] + t * c[8])))
    odd = c[1] + t * (c[3] + t * (c[5] + t * (c[7] + t * c[9])))
    return float(np.int32(k) * _LOG_2 + 2 * r * (even + s * odd))


@kernel()
def mills_ratio(z: float) -> float:
    """The normal distribution's tail beyond z ≥ 0, over its density there."""
    scale = 1 / (z + 4)
    t, c = (z - 4) * scale, _MILLS_SERIES
    s = t * t
    even = c[12] + s * (c[14] + s * (c[16] + s * (c[18] + s * c[20])))
    even = c[0] + s * (c[2] + s * (c[4] + s * (c[6] + s * (c[8] + s * (c[10] + s * even)))))
    odd = c[13] + s * (c[15] + s * (c[17] + s * (c[19] + s * c[21])))
    odd = c[1] + s * (c[3] + s * (c[5] + s * (c[7] + s * (c[9] + s * (c[11] + s * odd)))))
    return (even + t * odd) * scale
