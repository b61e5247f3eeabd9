# Write the series that only R packages have, for benchmarks/data/series.py: a column a series.
# Rscript benchmarks/data/series.R FOLDER, with the packages expsmooth and tsibbledata installed.

folder <- commandArgs(trailingOnly = TRUE)[1]
dir.create(folder, showWarnings = FALSE)
for (package in c("expsmooth", "tsibbledata")) {
  lazyLoad(file.path(system.file("data", package = package), "Rdata"))
}
plain <- function(x) matrix(as.numeric(unclass(x)), nrow = NROW(unclass(x)))
wide <- function(value, period, unit) tapply(value, list(as.numeric(unclass(period)), unit), sum)
PBS <- unclass(PBS)
aus_retail <- unclass(aus_retail)
series <- list(
  carparts = plain(carparts),
  hospital = plain(hospital),
  utility = plain(utility),
  vehicles = plain(vehicles),
  prescriptions = wide(PBS$Scripts, PBS$Month, paste(PBS$Concession, PBS$Type, PBS$ATC2)),
  retail = wide(aus_retail$Turnover, aus_retail$Month, aus_retail$`Series ID`),
  victoria = plain(unclass(vic_elec)$Demand)
)
for (name in names(series)) {
  path <- file.path(folder, paste0(name, ".csv"))
  write.table(series[[name]], path, sep = ",", na = "nan", row.names = FALSE, col.names = FALSE)
}
