"""A finished job as sentences, tables, charts and one HTML page."""
