"""Where datasets, jobs and results are kept."""
