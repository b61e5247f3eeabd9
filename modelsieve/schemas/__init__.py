"""This package is the wire contract: specs, results, datasets and the job envelope."""
