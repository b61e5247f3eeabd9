# BAS's sampler, for benchmarks/speed/evidence.py: prints the seconds and each column's probability.
arguments <- commandArgs(TRUE)
suppressMessages(library(BAS))
table <- read.csv(arguments[1])
iterations <- as.integer(arguments[2])
for (seed in seq_len(as.integer(arguments[3]))) {
  set.seed(seed)
  seconds <- system.time(fit <- bas.lm(
    y ~ ., table, prior = "ZS-null", modelprior = beta.binomial(1, 1), method = "MCMC",
    MCMC.iterations = iterations, n.models = iterations
  ))[["elapsed"]]
  cat(seconds, fit$probne0.MCMC[-1], "\n")
}
