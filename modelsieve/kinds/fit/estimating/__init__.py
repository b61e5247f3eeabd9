"""This package fits a design, and measures its errors, tests and diagnostics."""
