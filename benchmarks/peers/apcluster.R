# The steps of a screening in R. Prints the median seconds for the table in the given file, whose
# first column is the reference. K-medoids is left out, as it needs a further package.
suppressMessages(library(apcluster))
table <- as.matrix(read.csv(commandArgs(TRUE)[1]))

degrees <- function(x, squared) {
  z <- sweep(x, 2, colMeans(x), "/")
  own <- z[, -1]
  delta <- abs(own - z[, 1])^(1 + squared)
  weights <- if (squared) sqrt(rowMeans((own - rowMeans(own))^2)) / rowMeans(own) else rep(1, nrow(x))
  drop((weights / sum(weights)) %*% ((min(delta) + max(delta) / 2) / (delta + max(delta) / 2)))
}

silhouette <- function(distances, labels) {
  sizes <- tabulate(labels)
  sums <- rowsum(distances, labels)
  own <- cbind(labels, seq_along(labels))
  a <- sums[own] / (sizes[labels] - 1)
  sums[own] <- Inf
  b <- apply(sums / sizes, 2, min)
  mean(ifelse(sizes[labels] > 1, (b - a) / pmax(a, b), 0))
}

screen <- function(x) {
  cor(x[, 1], x[, -1])
  cor(diff(x[, 1]), diff(x[, -1]))
  z <- t(scale(x[, -1]))
  p <- nrow(z)
  d <- dist(z)
  distances <- as.matrix(d)
  count <- length(apcluster(-distances^2, p = median(-distances^2), lam = 0.5, convits = 15, maxits = 200))
  labels <- cutree(hclust(d, "ward.D2"), count)
  for (k in 2:min(p - 1, max(10, ceiling(sqrt(p))))) {
    silhouette(distances, kmeans(z, k, 100, nstart = min(20, max(2, 2000 %/% p)))$cluster)
  }
  cor(degrees(x, TRUE), degrees(x, FALSE), method = "spearman")
  for (row in seq_len(nrow(x))) tapply(degrees(x[-row, ], TRUE), labels, which.max)
}

once <- function() system.time(suppressWarnings(screen(table)), gcFirst = FALSE)[["elapsed"]]
first <- once()
cat(if (first > 3) first else median(replicate(5, once())))
