"""One least-squares fit: its rows, its solution, its diagnostics, and whitening."""
