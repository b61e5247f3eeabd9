"""The old home of `critical_t`."""

from modelsieve.stats.inference.student import critical_t

__all__ = ["critical_t"]
