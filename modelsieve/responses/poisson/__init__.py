"""Counts whose variance is their mean."""
