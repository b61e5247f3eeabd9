"""One folder per kind of job, where specs and tables meet the statistics."""
