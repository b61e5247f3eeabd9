"""Bytes become a typed table, and a table's columns become arrays."""
