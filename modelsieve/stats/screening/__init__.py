"""Composite indexes, relational degrees and clusters of indicators."""
