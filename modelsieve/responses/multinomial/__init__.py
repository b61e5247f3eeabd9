"""One of several classes that have no order."""
