# What an analyst would call for the same job in R. Prints its seconds.
# Rscript everyday.R SMALL.csv TABLE.csv PEER [ARGUMENT ...]

responses <- c(gaussian = "y", binomial = "event", poisson = "count",
               negative_binomial = "visits", gamma = "cost")

predictors <- function(frame) {
  if ("group" %in% names(frame)) c(paste0("x", 0:15), "group") else setdiff(names(frame), "y")
}

formula_of <- function(frame, family = "gaussian", absorbed = "") {
  as.formula(paste(responses[[family]], "~", paste(predictors(frame), collapse = "+"), absorbed))
}

matrix_of <- function(frame) {
  if ("group" %in% names(frame)) model.matrix(formula_of(frame), frame)[, -1]
  else as.matrix(frame[predictors(frame)])
}

fixest_fit <- function(frame, family = "gaussian") {
  model <- formula_of(frame, family)
  summary(switch(family,
    gaussian = fixest::feols(model, frame),
    negative_binomial = fixest::fenegbin(model, frame),
    gamma = fixest::feglm(model, frame, Gamma("log")),
    fixest::feglm(model, frame, family)
  ))
}

fixest_clustered <- function(frame) fixest::feols(formula_of(frame), frame, cluster = "firm")

fixest_hac <- function(frame) {
  fixest::feols(formula_of(frame), frame, vcov = fixest::vcov_NW(time = "day", lag = 10))
}

fixest_absorbed <- function(frame, factors) {
  fixest::feols(formula_of(frame, absorbed = paste("|", factors)), frame)
}

# The levels' effects, though not their standard errors.
fixest_levels <- function(frame) fixest::fixef(fixest_absorbed(frame, "town"))

# It takes each level of a factor as a term of its own.
leaps_subset <- function(frame, method) {
  x <- matrix_of(frame)
  summary(leaps::regsubsets(x, frame$y, nvmax = ncol(x), method = method))$bic
}

glmnet_path <- function(frame, alpha, family = "gaussian") {
  glmnet::cv.glmnet(matrix_of(frame), frame[[responses[[family]]]], family = family,
                    alpha = as.numeric(alpha))
}

# A curve for each number that is not binary, with no search for pairs and no validation.
mgcv_additive <- function(frame) {
  terms <- c(sprintf("s(x%d, bs = 'cs')", c(0:3, 7:15)), paste0("x", 4:6), "group")
  mgcv::bam(reformulate(terms, "y"), data = frame, discrete = TRUE)
}

# With no backtest.
forecast_series <- function(frame, method) {
  for (y in split(frame$y, frame$unit)) {
    y <- ts(y, frequency = 12)
    if (method == "ets") forecast::forecast(forecast::ets(y), 12) else forecast::thetaf(y, 12)
  }
}

given <- commandArgs(TRUE)
work <- function(frame) suppressWarnings(do.call(given[3], c(list(frame), given[-(1:3)])))
tables <- lapply(given[1:2], read.csv, stringsAsFactors = TRUE)
options(fixest_nthreads = 1)
invisible(work(tables[[1]]))  # Loading its packages is not its work.
once <- function() system.time(work(tables[[2]]), gcFirst = FALSE)[["elapsed"]]
first <- once()
cat(if (first > 1) first else median(replicate(5, once())))
