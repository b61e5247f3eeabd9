"""The distributions that a response may have: their formulas, and how each is fitted."""
