# One exact search, for benchmarks/speed/subsets.py: prints the seconds and the best model's columns.
arguments <- commandArgs(TRUE)
peer <- arguments[1]
criterion <- arguments[2]
suppressMessages(library(peer, character.only = TRUE))
table <- as.matrix(read.csv(arguments[3]))
x <- table[, -ncol(table)]
y <- table[, ncol(table)]
n <- length(y)

by_lmsubsets <- function() {
  colnames(x)[unlist(lmSelect(x, y, penalty = toupper(criterion))$subset[1, -1])]
}
by_leaps <- function() {
  best <- summary(regsubsets(x, y, nvmax = ncol(x), really.big = TRUE))
  penalty <- if (criterion == "aic") 2 else log(n)
  names(which(best$which[which.min(n * log(best$rss) + penalty * seq_along(best$rss)), ]))
}
seconds <- system.time(terms <- if (peer == "leaps") by_leaps() else by_lmsubsets())[["elapsed"]]
cat(seconds, intersect(colnames(x), terms))
