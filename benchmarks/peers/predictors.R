# One fit of mgcv or cv.glmnet: Rscript predictors.R NAME FAMILY FILE TRAINING_ROWS
# Neither takes missing values, so a number gets its median and a flag, and a factor a level.
args <- commandArgs(TRUE)
family <- args[2]
data <- read.csv(args[3], na.strings = "")
train <- seq_len(nrow(data)) <= as.integer(args[4])
for (name in setdiff(names(data), "y")) {
  x <- data[[name]]
  if (is.numeric(x)) {
    if (anyNA(x[train])) data[[paste0(name, "_missing")]] <- as.numeric(is.na(x))
    x[is.na(x)] <- median(x[train], na.rm = TRUE)
  } else {
    x <- ifelse(is.na(x), "(missing)", as.character(x))
    x[!x %in% x[train]] <- names(which.max(table(x[train])))
    x <- factor(x)
  }
  data[[name]] <- x
}
columns <- setdiff(names(data), "y")

lasso <- function() {
  x <- model.matrix(y ~ ., data)[, -1]
  fit <- glmnet::cv.glmnet(x[train, ], data$y[train], family = family)
  predict(fit, x[!train, ], s = "lambda.min", type = "response")
}

# `bam` is mgcv's faster fitter. The bases shrink until there are fewer coefficients than rows.
additive <- function() {
  distinct <- sapply(data[train, columns], function(x) length(unique(x)))
  smooth <- sapply(data[columns], is.numeric) & distinct > 4
  plain <- sum(ifelse(sapply(data[columns], is.factor), distinct - 1, 1)[!smooth])
  k <- min(10, (sum(train) - plain - 2) %/% max(sum(smooth), 1) + 1)
  if (k < 3) return(numeric())
  terms <- ifelse(smooth, sprintf("s(%s, k = %d)", columns, pmin(k, distinct - 1)), columns)
  family <- if (family == "poisson") mgcv::nb() else get(family)()
  fit <- mgcv::bam(reformulate(terms, "y"), family, data[train, ], select = TRUE, discrete = TRUE)
  predict(fit, data[!train, ], type = "response", discrete = FALSE)
}

suppressMessages(library(if (args[1] == "lasso") "glmnet" else "mgcv", character.only = TRUE))
set.seed(0)
time <- system.time(predicted <- tryCatch(
  if (args[1] == "lasso") lasso() else additive(),
  error = function(error) {
    message(error)
    numeric()
  }
))
answer <- list(predicted = as.vector(predicted), seconds = time[["user.self"]])
cat(jsonlite::toJSON(answer, auto_unbox = TRUE, digits = NA))
