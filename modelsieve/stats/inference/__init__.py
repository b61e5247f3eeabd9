"""How sure a fit is of its coefficients: covariances, tests and intervals."""
