# The ssefam grid in gglasso, on the files in a folder. It is given the spline blocks ready made.
suppressMessages(library(gglasso))
read <- function(name) unname(as.matrix(read.table(file.path(commandArgs(TRUE)[1], paste0(name, ".txt")))))
blocks <- read("train"); y <- drop(read("y")); omega <- read("omega"); labels <- drop(read("labels"))
smoothing <- drop(read("smoothing")); shares <- drop(read("shares"))
group <- rep(seq_len(ncol(blocks) / ncol(omega)), each = ncol(omega))

whitened <- function(b, rows, value) {
  means <- colMeans(blocks[rows, ])
  b <- sweep(b, 2, means)
  own <- sweep(blocks[rows, ], 2, means)
  for (k in unique(group)) {
    root <- chol(crossprod(own[, group == k]) / sum(rows) + value * omega)
    b[, group == k] <- b[, group == k] %*% solve(root)
  }
  b
}
path <- function(x, rows, lambdas) {
  ones <- rep(1, max(group))
  gglasso(x[rows, ], y[rows] - mean(y[rows]), group, lambda = lambdas, pf = ones, intercept = FALSE)$beta
}

every <- rep(TRUE, length(y))
seconds <- system.time({
  best <- list(error = Inf)
  for (value in smoothing) {
    pull <- crossprod(whitened(blocks, every, value), y - mean(y)) / length(y)
    lambdas <- max(sqrt(tapply(pull^2, group, sum))) * shares
    errors <- 0
    for (fold in unique(labels)) {
      rows <- labels != fold
      x <- whitened(blocks, rows, value)
      errors <- errors + colSums((y[!rows] - mean(y[rows]) - x[!rows, ] %*% path(x, rows, lambdas))^2)
    }
    if (min(errors) < best$error) {
      best <- list(error = min(errors), value = value, lambdas = lambdas[seq_len(which.min(errors))])
    }
  }
  beta <- path(whitened(blocks, every, best$value), every, best$lambdas)[, length(best$lambdas)]
})[["elapsed"]]
predictions <- mean(y) + drop(whitened(read("test"), every, best$value) %*% beta)
cat(jsonlite::toJSON(list(seconds = seconds, predictions = predictions), auto_unbox = TRUE, digits = NA))
