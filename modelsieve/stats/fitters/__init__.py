"""The two ways to fit many subsets of the same columns: least squares, and any likelihood."""
