"""Which variables matter, which model to use, and how far to trust that choice."""
