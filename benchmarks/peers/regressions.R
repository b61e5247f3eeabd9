# Rscript regressions.R PEER TABLE.csv OPTIONS: prints one peer's answer and its time as JSON.
suppressMessages({ library(survival); library(MASS); library(nnet); library(glmnet); library(mgcv) })
arguments <- commandArgs(TRUE)
table <- read.csv(arguments[2], stringsAsFactors = TRUE)
options <- jsonlite::fromJSON(arguments[3])
columns <- function(rows) model.matrix(~ . - time - status, table)[rows, -1]
times <- function(rows) Surv(table$time[rows], table$status[rows])

peers <- list(
  coxph = function() list(slopes = coef(coxph(Surv(time, status) ~ ., table))),
  polr = function() list(slopes = coef(polr(factor(y) ~ ., table, Hess = TRUE))),
  multinom = function() list(slopes = c(coef(nnet::multinom(factor(y) ~ ., table, trace = FALSE))[, -1])),
  stepAIC = function() list(score = AIC(stepAIC(coxph(Surv(time, status) ~ ., table), trace = 0))),
  lasso = function() {
    every <- seq_len(nrow(table))
    list(lambda = cv.glmnet(columns(every), times(every), family = "cox")$lambda.min)
  },
  # The risks of the rows after the first `train`, by a tuned Cox lasso and a survival forest.
  risks = function() {
    set.seed(0)
    seen <- seq_len(options$train)
    lasso <- cv.glmnet(columns(seen), times(seen), family = "cox")
    forest <- ranger::ranger(Surv(time, status) ~ ., table[seen, ], num.threads = 1, time.interest = 50)
    list(
      lasso = c(predict(lasso, columns(-seen), s = "lambda.min")),
      forest = rowSums(predict(forest, table[-seen, ], num.threads = 1)$chf)
    )
  },
  bam = function() {
    terms <- sprintf("s(%s, bs = 'cr')", setdiff(names(table), "y"))
    list(p = summary(bam(reformulate(terms, "y"), data = table, select = TRUE, discrete = TRUE))$s.pv)
  },
  boruta = function() list(found = Boruta::getSelectedAttributes(Boruta::Boruta(y ~ ., table)))
)
seconds <- system.time(answer <- peers[[arguments[1]]]())[["elapsed"]]
cat(jsonlite::toJSON(c(lapply(answer, unname), seconds = seconds), auto_unbox = TRUE, digits = 10))
