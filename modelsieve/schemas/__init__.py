"""The wire contract: specs, results, datasets and the job envelope."""
