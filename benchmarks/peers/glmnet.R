# cv.glmnet on a file of doubles, y and then each column: Rscript glmnet.R FILE ROWS FAMILY
suppressMessages(library(glmnet))
args <- commandArgs(TRUE)
data <- matrix(readBin(args[1], "double", file.size(args[1]) / 8), as.integer(args[2]))
x <- data[, -1]
invisible(cv.glmnet(x[1:100, 1:5], data[1:100, 1], family = args[3]))
set.seed(0)
time <- system.time(fit <- cv.glmnet(x, data[, 1], family = args[3]))
answer <- list(seconds = time[["elapsed"]], coefficients = as.vector(coef(fit, s = "lambda.min")))
cat(jsonlite::toJSON(answer, auto_unbox = TRUE, digits = NA))
