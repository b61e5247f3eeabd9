"""Jobs run side by side, and the order of a threaded sum would change their last digits."""

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OPENBLAS", "MKL", "OMP")}
"""For a process's environment, before it imports NumPy."""
