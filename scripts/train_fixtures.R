# Writes glmnet's paths for tests/stats/test_penalised.py: Rscript scripts/train_fixtures.R
library(glmnet)
glmnet.control(fdev = 0, devmax = 1, epsnr = 1e-14, mxitnr = 200)
set.seed(1)
n <- 40
x <- round(matrix(rnorm(n * 50), n) + rnorm(n) * 0.7, 2) %*% diag(c(10, 0.1, rep(1, 48)))
eta <- drop(x[, 1:4] %*% c(0.07, -6, 0.4, 0))
weights <- round(runif(n, 0.5, 2), 1)
offset <- round(runif(n, -0.3, 0.3), 2)
responses <- list(
  gaussian = round(3 * eta + 2 * rnorm(n), 2), binomial = rbinom(n, 1, plogis(eta)),
  poisson = rpois(n, exp(eta + offset)), gamma = round(rgamma(n, 4, 4 / exp(eta)), 3),
  negative_binomial = rnbinom(n, size = 2, mu = exp(eta + offset))
)

case <- function(name, columns, alpha, link = NULL) {
  family <- switch(name,
    gamma = Gamma("log"), negative_binomial = MASS::negative.binomial(2),
    if (is.null(link)) name else binomial(link)
  )
  counts <- name %in% c("poisson", "negative_binomial")
  fit <- function(...) {
    glmnet(x[, 1:columns], responses[[name]], family, weights, if (counts) offset, alpha, ...)
  }
  lambdas <- fit()$lambda[c(1, 8, 20, 35, 50)]
  path <- fit(lambda = lambdas, thresh = 1e-20, maxit = 1e7)
  list(
    family = name, link = if (is.null(link)) NA else link, columns = columns, alpha = alpha,
    lambdas = lambdas, path = t(as.matrix(coef(path)))
  )
}

cases <- c(
  lapply(names(responses), case, columns = 4, alpha = 1),
  lapply(c("gaussian", "binomial", "poisson"), case, columns = 50, alpha = 1),
  lapply(c("gaussian", "binomial"), case, columns = 50, alpha = 0.5),
  lapply(c("gaussian", "binomial"), case, columns = 50, alpha = 0),
  lapply(c("probit", "cloglog"), case, name = "binomial", columns = 8, alpha = 1)
)
fixture <- list(x = x, weights = weights, offset = offset, responses = responses, cases = cases)
jsonlite::write_json(fixture, "tests/fixtures/train.json", auto_unbox = TRUE, digits = I(10))
