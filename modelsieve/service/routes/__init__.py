"""Thin routes: typed parameters, one call, declared errors."""
