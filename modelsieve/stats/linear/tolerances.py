"""The limits within which a least-squares fit takes a difference for rounding."""

COLLINEAR = 1e-10
"""A column is aliased when earlier ones leave less than this share of its spread."""

ROUNDING = 4 * 2.0**-52
"""The relative error that a stored value may carry."""

FULL_LEVERAGE = 1 - 1e-9
"""A row at or above this leverage is fitted by itself alone, and cannot be left out."""

FULL_LEVERAGE_BY_INVERSE = 1 - 1e-7
"""The same limit for leverages from an inverted Gram matrix, which squares the condition.

Among a million rows, a light one that is alone in the baseline level falls 3e-9 short of 1.
"""
