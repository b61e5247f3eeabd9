"""These measure errors, coverage and false findings, by simulation and on public tables."""
