# Writes tests/fixtures/regression.json: a generated table, what lm and car make of it, and how
# many digits lm gets right on NIST's sets. Run from the project's root, with
# MODELSIEVE_REFERENCE_DATA set:  Rscript scripts/regression_fixtures.R
suppressMessages({library(car); library(jsonlite)})

set.seed(1)
n <- 48
d <- data.frame(
  a = round(rnorm(n, 10, 2), 2), b = round(rexp(n) + 0.1, 2), w = round(runif(n, 0.2, 3), 2),
  g = sample(c("east", "north", "south"), n, TRUE), k = sample(c(2, 10, 30), n, TRUE)
)
d$y <- round(exp(0.1 * d$a + 0.3 * (d$g == "south") + rnorm(n, 0, 0.2 + 0.1 * d$b)), 3)
d$a[c(3, 17)] <- NA
d$g[8] <- NA
d$y[40] <- NA
new <- data.frame(a = c(9, 12), b = c(0.5, 2), w = c(1, 2.5), g = c("south", "east"), k = c(10, 2))

values <- function(fit) {
  weights <- if (is.null(weights(fit))) 1 else new$w
  table <- coef(summary(fit))
  has_intercept <- attr(terms(fit), "intercept") == 1
  lapply(list(
    estimate = table[, 1], std_error = table[, 2], p = table[, 4], lower = confint(fit)[, 1],
    hc3 = sqrt(diag(hccm(fit, type = "hc3"))),
    r2 = summary(fit)$r.squared, adj_r2 = summary(fit)$adj.r.squared, sigma = sigma(fit),
    f = summary(fit)$fstatistic[1], aic = AIC(fit), bic = BIC(fit),
    leverage = hatvalues(fit), studentized = rstudent(fit), cook = cooks.distance(fit),
    dffits = dffits(fit),
    gvif = if (has_intercept) as.matrix(suppressMessages(vif(fit)))[, 1] else numeric(),
    term_f = drop1(fit, ~., test = "F")[-1, "F value"],
    shapiro = unlist(shapiro.test(weighted.residuals(fit))[1:2]),
    outlier_p = min(1, outlierTest(fit, cutoff = Inf, n.max = 1)$bonf.p, na.rm = TRUE),
    predicted = predict(fit, new, interval = "prediction", weights = weights)
  ), unname)
}
fits <- list(
  factors = lm(y ~ a + g + factor(k), d),
  weighted = lm(log(y) ~ a + I(a^2) + log(b) + g, d, weights = w),
  interaction = lm(y ~ a + g + a:g, d),
  no_parent = lm(y ~ b + a:g, d),
  no_intercept = lm(y ~ 0 + a + g + factor(k), d)
)

folder <- file.path(Sys.getenv("MODELSIEVE_REFERENCE_DATA"), "nist")
certified <- fromJSON(file.path(folder, "certified.json"))
digits <- function(found, true) {
  true <- as.numeric(true)
  error <- abs(found - true) / ifelse(true == 0, 1, abs(true))
  if (anyNA(error)) 0 else min(15, -log10(error))
}
nist <- sapply(names(certified), simplify = FALSE, function(name) {
  set <- certified[[name]]
  labels <- sprintf("I(%s)", setdiff(set$terms, "intercept"))
  data <- read.csv(file.path(folder, paste0(name, ".csv")))
  fit <- lm(reformulate(labels, "y", set$intercept), data)
  errors <- suppressWarnings(sqrt(diag(vcov(fit))))
  list(
    coefficients = digits(coef(fit), set$coefficients),
    standard_errors = digits(errors, set$standard_errors)
  )
})

write_json(
  list(table = as.list(d), new = as.list(new), fits = lapply(fits, values), nist_digits = nist),
  "tests/fixtures/regression.json", auto_unbox = TRUE, digits = I(12), na = "null"
)
