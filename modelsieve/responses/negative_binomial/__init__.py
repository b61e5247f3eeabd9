"""Counts that vary more than Poisson counts do."""
