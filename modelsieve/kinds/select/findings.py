"""A selection in sentences: first what can be relied on, and then what each criterion chose."""

from collections.abc import Sequence

from modelsieve import words
from modelsieve.design.building import named
from modelsieve.kinds.fit.reporting.findings import NOTABLE_LOSS, fit_answer, fit_opening
from modelsieve.kinds.fit.reporting.wording import response_in_fit, with_remark
from modelsieve.kinds.select.frequencies import in_words
from modelsieve.kinds.select.predictor import Contenders
from modelsieve.kinds.select.term_evidence import UNCERTAIN_FROM
from modelsieve.options import Criterion, Search
from modelsieve.reports.base import Headline
from modelsieve.reports.vocabulary import CRITERIA
from modelsieve.schemas.evidence import TermEvidence
from modelsieve.schemas.search import SearchOptions
from modelsieve.schemas.select import Selection, SelectionSpec, SelectSpec, Winner
from modelsieve.schemas.terms import Duration, Interaction, Power, Term, label

_NONE_SURE = "No term can be relied on to matter"
_MOST_KEPT = 4
_NEEDS_A_REASON = 0.85
"""A reader wonders why a term below this probability matters, or why one above it is uncertain."""
_NEW = {"rows": "new rows", "clusters": "new clusters", "periods": "later periods"}


def answer(spec: SelectSpec, result: Selection, shapes: list[str]) -> list[str]:
    """Return the summary, in which the sentences on `shapes` follow the headline."""
    fit, averaging = result.fit, result.averaging
    said, setting = about_dependence(spec), fit_opening(fit) + about_imputation(result.n_imputed)
    if fit.n_dropped > NOTABLE_LOSS * (fit.n_rows + fit.n_dropped):
        said.append(setting.pop(0))
    sure = None if averaging is None else averaging.established
    said += kept_sentences(result)
    if averaging and sure is not None:
        first, *rest = evidence_sentences(averaging, [label(term) for term in spec.keep]) or [""]
        if first.startswith(_NONE_SURE) and not spec.keep and _predicts(result):
            first = (
                f"Together the terms predict {fit.response}, but no single one can be relied on "
                "to matter: each is weak, or others can stand in for it."
            )
        said += [first if result.kept else Headline(first), *shapes, *rest] if first else shapes
    if shapes and spec.search != "auto":
        said.append(
            'This search keeps to the listed terms. For models with those shapes, use `"search": '
            '"auto"`.'
        )
    best, *rivals = about_winners(spec, result)
    if leads_with_evidence(spec, result):  # Criteria and proofs would lend it false authority.
        rivals = constraints(spec)
    said += [*_about_new_rows(spec, result), *setting, best, *rivals]
    # An estimate is put in words only where its own interval agrees with its sign.
    ends = ((c.term, c.if_in or c) for c in fit.coefficients)
    clear = {term for term, own in ends if (own.lower or 0) > 0 or (own.upper or 0) < 0}
    lead_with = None if sure is None else [term for term in sure if term in clear]
    if averaging and averaging.shapes and lead_with is not None:
        # The evidence has weighed every curve, and a line that stands in for one tells nothing.
        lines = {test.term for test in fit.term_tests if test.df == 1}
        lead_with = [t for t in lead_with if averaging.shapes[t].curved <= 0.5 or t not in lines]
        checks = fit.diagnostics.model_copy(update={"curvature": []})
        fit = fit.model_copy(update={"diagnostics": checks})
    about_fit = fit_answer(fit, chosen=True, lead_with=lead_with)
    # Its first sentence is the share explained on the fitted rows, which the search has flattered.
    return said + about_fit[bool(result.validation and fit.term_tests) :]


def leads_with_evidence(spec: SelectSpec, result: Selection) -> bool:
    """Say whether the answer is which terms matter, and not how a named search came out."""
    return spec.search == "auto" and bool(
        result.averaging and result.averaging.established is not None
    )


def kept_sentences(result: Selection) -> list[str]:
    """Say what the first few kept columns do, and what that allows for."""
    if not result.kept:
        return []
    said = [
        with_remark(own.meaning, words.p_value(own.p))
        if own.p is not None and own.p >= 0
        else with_remark(own.meaning, "too few rows or clusters bear on it for a test")
        for own in result.kept[:_MOST_KEPT]
    ]
    controls = words.listing(result.controls or [], 8)
    allows = f"That allows for {controls}, whether or not the best model has them."
    return [Headline(said[0]), *said[1:], *[allows] * bool(result.controls)]


def about_dependence(spec: SelectionSpec) -> list[str]:
    if clusters := named(spec.cluster):
        panel = f", and follow each other in {spec.time}" if spec.time else ""
        return [
            f"Rows with the same {' or '.join(clusters)} belong together{panel}. The search allows "
            f"for that, and each {clusters[0]} is held out whole."
        ]
    if spec.time:
        return [
            f"Rows follow each other in {spec.time}. The search allows for that, and each test is "
            "on periods after those fitted."
        ]
    return []


def about_imputation(n_imputed: int) -> list[str]:
    if not n_imputed:
        return []
    rows = words.counted(n_imputed, "row")
    return [f"Missing values of candidate terms were filled in for {rows}, so those rows count."]


def evidence_sentences(evidence: TermEvidence, kept: list[str]) -> list[str]:
    sure, weights = evidence.established or [], evidence.term_weights
    grouped = {term for own in evidence.alternatives for term in own.terms}
    said = []
    if sure:
        opening = "This term matters" if len(sure) == 1 else "These terms matter"
        said.append(f"{opening}: {words.listing(sure, 12)}.")
    elif not grouped and len(weights) > len(kept):
        said.append(_NONE_SURE + ", beyond those kept" * bool(kept) + ".")
    said += [
        f"One of {words.listing(own.terms, 12)} matters ({words.percent(own.probability)}), but "
        "they are too alike to say which."
        for own in evidence.alternatives[:3]
    ]
    others = [t for t in weights if t not in {*sure, *kept, *grouped}]
    uncertain = sorted(
        (t for t in others if weights[t] >= UNCERTAIN_FROM), key=lambda t: -weights[t]
    )
    if uncertain:
        chances = words.listing(f"{term} ({words.percent(weights[term])})" for term in uncertain)
        opening = (
            "This is uncertain, with its"
            if len(uncertain) == 1
            else "These are uncertain, with their"
        )
        said.append(f"{opening} chance of mattering: {chances}.")
    share = f"{100 * (evidence.fdr or 0):g}% of the terms said to matter may be false on average"
    if sure and weights[sure[-1]] < _NEEDS_A_REASON:
        last = f"{sure[-1]} ({words.percent(weights[sure[-1]])})"
        said.append(f"At most {share}, and the surer ones leave room for {last}.")
    elif uncertain and weights[uncertain[0]] >= _NEEDS_A_REASON:
        said.append(f"At most {share}, which leaves no room for {uncertain[0]}.")
    return said


def winners(result: Selection) -> dict[Criterion, Winner]:
    return {name: winner for name, winner in result.best.items() if winner}


def _predicts(result: Selection) -> bool:
    """Return whether the first winner or the average beats the mean by two standard errors."""
    if (validation := result.validation) is None:
        return False
    errors = filter(None, [next(iter(validation.criteria.values()), None), validation.average])
    return any((error.gain or 0) > 2 * (error.gain_se or 1) for error in errors)


def _about_new_rows(spec: SelectSpec, result: Selection) -> list[str]:
    validation, lead = result.validation, next(iter(winners(result)), None)
    if validation is None or lead is None:
        return []
    baseline = "the mean" if response_in_fit(result.fit).family.has_mean else "no terms at all"
    if result.fit.absorbed:
        baseline = "the absorbed effects alone"
    chosen = {name: tuple(winner.terms) for name, winner in winners(result).items()}
    compared, new = Contenders.of(validation, chosen), _NEW[validation.held_out]
    own, gains, best = compared.errors[lead], compared.gains, compared.best
    if not compared.beats_the_mean:
        hedge = " clearly" * (gains[best] > 0)
        return [f"On {new}, nothing here predicts{hedge} better than {baseline}."]

    measure = "squared error" if own.deviance is None else "deviance"
    figures = ""
    if own.auc is not None:
        figures = f", with an AUC of {own.auc:.2f}"
    elif phrase := response_in_fit(result.fit).accuracy_phrase(own):
        figures = f", and {phrase}"
    elif own.rmse is not None:
        typical, without = words.number(own.rmse), words.number(validation.mean_only.rmse)
        figures = f", with a typical error (RMSE) of {typical}, against {without}"
    verdict = f"{words.percent(gains[lead])} less" if gains[lead] > 0 else "no less"
    said = [
        f"On {new}, the model chosen by {CRITERIA[lead]} has {verdict} {measure} than "
        f"{baseline}{figures}."
    ]
    if compared.preferred() != lead:
        rivals = {str(code): f"The model chosen by {name}" for code, name in CRITERIA.items()}
        rival = rivals.get(best, "The average over all models")
        in_use = result.default_model == best
        use = (
            "Predictions come from it" if in_use else f'To use it, predict with `"model": "{best}"`'
        )
        said.append(f"{rival} does better, with {words.percent(gains[best])} less. {use}.")
    return said


def about_winners(spec: SelectSpec, result: Selection) -> list[str]:
    camps: dict[tuple[str, ...], list[str]] = {}
    for name, winner in winners(result).items():
        camps.setdefault(tuple(winner.terms), []).append(CRITERIA[name])
    if not camps:
        return ["No model has a score under these criteria."]
    (lead, backers), *others = camps.items()
    kept = {label(term) for term in spec.keep}
    chosen, forced = [t for t in lead if t not in kept], [t for t in lead if t in kept]
    has = in_words(chosen, response_in_fit(result.fit).family.has_intercept)
    if forced:
        has = f"{words.listing(chosen, 12, 'nothing')} beside the kept {words.listing(forced)}"
    said = [f"The best model by {words.listing(backers, 9)} has {has}."]
    if not result.kept and (result.averaging is None or result.averaging.established is None):
        said = [Headline(said[0])]
    for terms, backers in others:
        changes = [
            f"{verb} {words.listing(changed)}"
            for verb, changed in (
                ("adds", [term for term in terms if term not in lead]),
                ("drops", [term for term in lead if term not in terms]),
            )
            if changed
        ]
        said.append(f"The best by {words.listing(backers, 9)} {', and '.join(changes)}.")
    return [*said, *_about_the_search(spec, result)]


def constraints(spec: SelectionSpec) -> list[str]:
    """Say all that the spec asks of every model, so that no choice is taken for a free one."""
    own = "strata" if isinstance(spec.response, Duration) else "fixed effects"
    shared = [f"the {own} of {words.listing(spec.absorb)}"] * bool(spec.absorb)
    shared += [f"{spec.exposure} as its exposure"] * bool(spec.exposure)
    shared += [f"its rows weighted by {spec.weights}"] * bool(spec.weights)
    said = [f"Every model has {', and '.join(shared)}."] if shared else []
    return search_limits(spec, spec.predictors) + said


def search_limits(spec: SearchOptions, candidates: Sequence[Term] | None = None) -> list[str]:
    limits = [f"hold {words.listing(map(label, spec.keep))}"] * bool(spec.keep)
    if spec.max_terms is not None and (candidates is None or spec.max_terms < len(candidates)):
        limits.append(f"have at most {words.counted(spec.max_terms, 'term')}")
    if spec.search not in ("nested", "listed") and any(map(_is_built, candidates or ())):
        limits.append("hold the parts of any interaction or power that it has")
    return [f"Every model had to {words.listing(limits)}."] if limits else []


def _is_built(term: Term) -> bool:
    return isinstance(term, Interaction) or (isinstance(term, Power) and term.degree > 1)


def about_search(search: Search, n_models: int | None = None) -> str:
    """Say which models a search has looked at."""
    count = "" if n_models is None else f"{n_models:,} "
    if search in ("auto", "exhaustive"):
        limit = ", or is the best found if that takes too long" * (search == "auto")
        return f"Each choice is the best of all models{limit}."
    if search == "nested":
        return f"Only the {count}models that add the terms in the order given were compared."
    if search == "listed":
        return f"Only the {count}listed models were compared."
    return f"A {search} search tries only some models, and may miss the best."


def _about_the_search(spec: SelectSpec, result: Selection) -> list[str]:
    said = constraints(spec)
    if result.search != "exhaustive":
        return [*said, about_search(result.search, len(result.models))]
    proven = [CRITERIA[name] for name, winner in winners(result).items() if winner.exact]
    unproven = [CRITERIA[name] for name, winner in winners(result).items() if not winner.exact]
    if proven:
        terms = words.counted(len(spec.predictors or []), "candidate term")
        terms += " and the shapes that were found" * bool(result.joined)
        is_approximate = (
            not response_in_fit(result.fit).family.is_least_squares
            and result.models[0].rss is not None
        )
        said.append(
            f"An exhaustive search proved that no {'such ' * bool(said)}model of the {terms} "
            f"scores better by {words.listing(proven, 9)}"
            + ", on a linear approximation of the likelihood" * is_approximate
            + "."
        )
    if unproven:
        said.append(f"By {words.listing(unproven)}, the winner is only the best that was found.")
    return said
