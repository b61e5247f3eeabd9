"""The Python client. Its logic is written as coroutines, and `blocking` runs them with no loop."""
