"""What the tests and the benchmarks share: a real service, and data whose truth is known."""
