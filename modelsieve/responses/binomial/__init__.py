"""A yes or a no, or the successes in some trials."""
