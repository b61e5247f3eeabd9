"""A measurement, fitted by least squares."""
