"""Least squares, criteria, searches and diagnostics."""
