# Writes tests/fixtures/selection.json: two generated tables, the paths that `step` takes on one,
# and the optima that leaps and lmSubsets find on the other. Run from the project's root:
#   Rscript scripts/selection_fixtures.R
suppressMessages({library(jsonlite); library(leaps); library(lmSubsets)})

set.seed(4)
n <- 70
d <- as.data.frame(round(matrix(rnorm(n * 6), n) %*% chol(0.6^abs(outer(1:6, 1:6, "-"))), 2))
names(d) <- letters[1:6]
d$proxy <- round(d$a + d$f + rnorm(n, 0, 0.7), 2)
d$g <- sample(c("east", "north", "south"), n, TRUE)
d$w <- round(runif(n, 0.3, 3), 2)
d$y <- round(d$a + d$f + (0.4 + 0.9 * d$b) * (d$g == "south") + 0.25 * d$c + rnorm(n, 0, 0.7), 3)
largest <- y ~ a + b + c + d + e + f + proxy + g + b:g + a:c

paths <- list()
for (direction in c("forward", "backward", "both")) for (criterion in c("aic", "bic")) {
  for (weighted in c(FALSE, TRUE)) {
    k <- if (criterion == "aic") 2 else log(n)
    d$weight <- if (weighted) d$w else 1
    start <- lm(if (direction == "backward") largest else y ~ 1, d, weights = weight)
    last <- step(start, list(lower = ~1, upper = largest), direction = direction, k = k, trace = 0)
    paths[[length(paths) + 1]] <- list(
      search = if (direction == "both") "stepwise" else direction, criterion = criterion,
      weighted = weighted, steps = I(as.character(last$anova$Step[-1])), score = AIC(last, k = k)
    )
  }
}
d$weight <- NULL

p <- 32
x <- round(matrix(rnorm(80 * p), 80) %*% chol(0.85^abs(outer(1:p, 1:p, "-"))), 1)
colnames(x) <- paste0("x", 1:p)
y <- round(drop(x[, c(2, 3, 11, 20, 21, 30)] %*% c(1, -1, 0.6, 1, -0.8, 0.5)) + rnorm(80), 2)
write_json(
  list(
    mixed = as.list(d), paths = paths, correlated = as.list(data.frame(x, y)),
    rss_by_size = summary(regsubsets(x, y, nvmax = p))$rss,
    aic = unname(AIC(lmSelect(x, y, penalty = "AIC", nbest = 5), best = 1:5)),
    bic = unname(BIC(lmSelect(x, y, penalty = "BIC", nbest = 5), best = 1:5))
  ),
  "tests/fixtures/selection.json", auto_unbox = TRUE, digits = I(12)
)
