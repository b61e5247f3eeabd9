# R's fits of times with strata and late entry, ratings, classes, amounts, shares and surveys.
#   Rscript scripts/outcome_fixtures.R > tests/fixtures/outcomes.json
suppressMessages({
  library(survival); library(MASS); library(nnet); library(sandwich); library(survey)
})

own <- function(fit, v = vcov(fit)) list(estimates = unname(coef(fit)), errors = unname(sqrt(diag(v))))
cox <- function(fit) {
  c(own(fit), list(
    concordance = unname(fit$concordance["concordance"]),
    zph = unname(cox.zph(fit)$table[, "chisq"])
  ))
}
chances <- function(fit, rows, time) {
  curves <- lapply(seq_len(nrow(rows)), function(i) {
    summary(survfit(fit, rows[i, ], conf.type = "log-log"), times = time)
  })
  list(chances = 1 - sapply(curves, `[[`, "surv"), upper = 1 - sapply(curves, `[[`, "lower"))
}

vet <- transform(veteran, celltype = as.character(celltype), w = 1 + age %% 7 / 4, g = age %% 23)
plain <- coxph(Surv(time, status) ~ karno + celltype + trt, vet)
layered <- coxph(Surv(time, status) ~ karno + age + strata(celltype), vet)
hearts <- transform(heart, transplant = as.numeric(as.character(transplant)))
late <- coxph(Surv(start, stop, event) ~ age + surgery + transplant, hearts)
times <- list(
  plain = cox(plain),
  strata = c(cox(layered), chances(layered, vet[c(1, 20, 50, 60), ], 60)),
  late = cox(late),
  late_strata = cox(coxph(Surv(start, stop, event) ~ age + transplant + strata(surgery), hearts)),
  clustered = own(coxph(Surv(start, stop, event) ~ age + transplant + strata(surgery), hearts, cluster = id)),
  robust = own(coxph(Surv(time, status) ~ karno + trt, vet, robust = TRUE)),
  survey = own(svycoxph(Surv(time, status) ~ karno + trt, svydesign(~g, weights = ~w, data = vet)))
)

homes <- transform(housing, Infl = as.character(Infl), Type = as.character(Type), Cont = as.character(Cont))
rated <- polr(Sat ~ Infl + Type + Cont, homes, Freq, Hess = TRUE, control = list(reltol = 1e-16))
cars <- transform(Cars93, AirBags = factor(AirBags, rev(levels(AirBags))), g = as.integer(Manufacturer))
bags <- polr(AirBags ~ EngineSize + Origin, transform(cars, Origin = Origin != "USA"), Hess = TRUE,
             control = list(reltol = 1e-16, ndeps = rep(1e-5, 4)))
ratings <- list(
  weighted = list(estimates = unname(c(coef(rated), rated$zeta)), errors = unname(sqrt(diag(vcov(rated)))),
                  aic = AIC(rated), bic = BIC(rated), chances = unname(predict(rated, homes[c(1, 40), ], "probs"))),
  plain = list(estimates = unname(c(coef(bags), bags$zeta)), errors = unname(sqrt(diag(vcov(bags)))))
)

births <- multinom(factor(race) ~ age + lwt + smoke, birthwt, reltol = 1e-16, maxit = 5000, trace = FALSE)
classes <- list(
  estimates = c(coef(births)), errors = c(summary(births)$standard.errors), aic = AIC(births),
  chances = unname(predict(births, birthwt[1:3, ], "probs"))
)

tight <- glm.control(1e-14, 100)
amounts <- glm(I(Ozone %/% 15 * 1.5) ~ Temp + Wind, quasipoisson, na.omit(airquality), control = tight)
shares <- glm(I(Catholic / 100) ~ Education + Agriculture, quasibinomial, swiss, control = tight)
quasi <- lapply(list(amounts = amounts, shares = shares), function(fit) {
  c(own(fit, vcovHC(fit, "HC3")), list(classical = unname(sqrt(diag(vcov(fit))))))
})

sampled <- transform(birthwt, w = lwt * 7.3, unit = age %% 5)
designs <- list(
  weights = svydesign(~1, weights = ~w, data = sampled),
  whole = svydesign(~unit, strata = ~race, weights = ~w, data = sampled, nest = TRUE)
)
surveyed <- function(fit) c(own(fit), list(p = unname(summary(fit)$coefficients[, 4])))
surveys <- lapply(designs, function(design) list(
  gaussian = surveyed(svyglm(bwt ~ age + smoke, design)),
  binomial = surveyed(svyglm(low ~ age + smoke, design, family = quasibinomial, control = tight)),
  poisson = surveyed(svyglm(ftv ~ age + smoke, design, family = quasipoisson, control = tight))
))

cat(jsonlite::toJSON(
  list(r = R.version.string, times = times, ratings = ratings, classes = classes, quasi = quasi, surveys = surveys),
  digits = I(11), auto_unbox = TRUE
), "\n")
