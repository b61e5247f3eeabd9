"""These load the public tables and series, split into those developed on and those held out."""
