# Writes R's trees and affinity-propagation clusters for the screening tests.
# Run from the project's root: Rscript scripts/screening_fixtures.R
library(apcluster)
library(jsonlite)

cases <- list(
  macro = read.csv("modelsieve/examples/macro.csv")[, -(1:3)],
  meats = read.csv("modelsieve/examples/meats.csv")[1:30, seq(4, 100, by = 3)],
  wage = read.csv("modelsieve/examples/wage.csv")[, c(
    "hours", "IQ", "KWW", "educ", "exper", "tenure", "age", "married", "black", "south", "urban", "sibs"
  )]
)

describe <- function(x) {
  z <- t(scale(x))
  distances <- list(
    euclidean = dist(z),
    cityblock = dist(z, "manhattan"),
    chebyshev = dist(z, "maximum"),
    correlation = as.dist(1 - cor(x))
  )
  tree <- function(linkage, distance, fitted, power = 1) {
    list(linkage = linkage, distance = distance, heights = fitted$height^power, labels = unname(cutree(fitted, 4)))
  }
  trees <- list(
    tree("ward", "euclidean", hclust(distances$euclidean, "ward.D2")),
    tree("centroid", "euclidean", hclust(distances$euclidean^2, "centroid"), 0.5)
  )
  linkages <- c(average = "average", complete = "complete", single = "single", weighted = "mcquitty")
  for (linkage in names(linkages)) for (distance in names(distances)) {
    trees <- c(trees, list(tree(linkage, distance, hclust(distances[[distance]], linkages[[linkage]]))))
  }
  similarity <- negDistMat(z, r = 2)
  found <- apcluster(similarity, p = median(similarity), lam = 0.5, convits = 15, seed = 1)
  list(columns = names(x), n_rows = nrow(x), trees = trees, exemplars = unname(labels(found, "enum")))
}

write_json(lapply(cases, describe), "tests/fixtures/screening.json", auto_unbox = TRUE, digits = I(9))
