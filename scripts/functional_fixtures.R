# Writes tests/fixtures/functional.json: a small grouped regression and gglasso's path on it.
# Run from the project's root: Rscript scripts/functional_fixtures.R
library(gglasso)
set.seed(1)
n <- 40
group <- rep(1:5, each = 3)
x <- round(matrix(rnorm(n * length(group)), n) + rnorm(n), 2)
y <- round(drop(x[, 1:6] %*% c(2, -1, 1, 0.5, 0, -0.5)) + rnorm(n), 2)
weights <- c(1, 2, 0.5, 1, 1)
fit <- gglasso(x, y, group, pf = weights, intercept = FALSE, nlambda = 12, eps = 1e-16, maxit = 1e9)
fixture <- list(x = x, y = y, weights = weights, lambdas = fit$lambda, path = t(unname(fit$beta)))
jsonlite::write_json(fixture, "tests/fixtures/functional.json", digits = 10)
