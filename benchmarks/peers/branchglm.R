# One exact search, for benchmarks/speed/glm_subsets.py: prints the seconds and the best model's columns.
arguments <- commandArgs(TRUE)
suppressMessages(library(BranchGLM))
family <- arguments[1]
table <- read.csv(arguments[3])

seconds <- system.time(found <- VariableSelection(
  y ~ ., table, family, if (family == "binomial") "logit" else "log",
  metric = toupper(arguments[2]), showprogress = FALSE
))[["elapsed"]]
chosen <- rownames(found$bestmodels)[found$bestmodels[, 1] == 1]
cat(seconds, intersect(names(table), chosen))
