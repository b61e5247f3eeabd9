"""A selection's warnings: why a score is missing, and how far a choice can be trusted."""

import numpy as np

from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.study import SearchData
from modelsieve.kinds.select.tally import aliased_in
from modelsieve.schemas.select import Selection
from modelsieve.stats.search.plan import SearchResult
from modelsieve.stats.search.scoring import Scorer
from modelsieve.words import counted, listing

_MOST_SETS = 6


def cautions(
    procedure: Procedure,
    rows: SearchData,
    scorer: Scorer,
    found: SearchResult,
    selection: Selection,
) -> list[str]:
    return [
        *_about_columns(rows, selection),
        *_about_parts(scorer),
        *_about_scores(procedure, scorer, found, selection),
        *_about_the_search(procedure, found, selection),
        *_about_overfitting(procedure, selection),
    ]


def _about_columns(rows: SearchData, selection: Selection) -> list[str]:
    (sets, idle), design, found = rows.study.linear.confounding(), rows.design, []
    if sets:
        named = [listing(design.labels[term] for term in own) for own in sets[:_MOST_SETS]]
        more = [f"and {counted(len(sets) - _MOST_SETS, 'more set')}"] * (len(sets) > _MOST_SETS)
        found.append(
            f"These terms cannot be told apart: {'; '.join(named + more)}. In each set, a column "
            "of one is an exact combination of the others', so they share its evidence. Of equal "
            "models, the one with the earlier terms wins. List only those that you mean."
        )
    names = [design.encoding.names[j] for j in idle]
    if not set(names) <= set(selection.fit.aliased):
        found.append(
            f"Aliased in the full model: {listing(names)}. Each is constant, or adds nothing to "
            "its own term. A model's size counts only what adds rank."
        )
    return found


def _about_parts(scorer: Scorer) -> list[str]:
    found = []
    for name in scorer.plan.cross_validated:
        if name != "loo" and (count := scorer.parts_losing_rank(name)):
            parts = "folds" if name == "kfold" else "splits"
            found.append(aliased_in(f"In {count:,} of the {parts} of `{name}`"))
    return found


def _about_scores(
    procedure: Procedure, scorer: Scorer, found: SearchResult, selection: Selection
) -> list[str]:
    scored, criteria, n, said = found.scored, procedure.plan.criteria, procedure.n, []
    everything = np.ones((1, len(procedure.candidates)), np.bool_)
    perfect_rss = scorer.fitter.perfect_deviance
    if scored.deviance.min() <= perfect_rss or (
        "cp" in criteria and scorer.fitter.fit(everything).deviance[0, 0] <= perfect_rss
    ):
        said.append(
            "Some models are a perfect fit, up to rounding. The smallest of them wins, and the "
            "criteria that need a residual variance have no score."
        )
    if "aicc" in criteria and procedure.largest >= n - 2:
        said.append(
            f"A model of {max(n - 2, 1)} or more coefficients has no `aicc` on {n} rows, and "
            "cannot win."
        )
    if scored.rank.max() >= n:
        said.append("A model with as many coefficients as rows has no score, and cannot win.")
    said += [
        f"No model has a `{name}` score, so it has no winner."
        for name, winner in selection.best.items()
        if winner is None
    ]
    return said


def _about_the_search(procedure: Procedure, found: SearchResult, selection: Selection) -> list[str]:
    plan, said = procedure.plan, []
    if plan.search == "auto" and found.search != "exhaustive":
        said.append(
            f"An exhaustive search could not finish, so the answer is `{found.search}`'s, the best "
            "of the heuristics. It is not proven the best of all models."
        )
    elif shortlisted := [
        f"`{name}`"
        for name in plan.cross_validated
        if plan.promises_proof(name) and found.ranking[name] and not found.exact[name]
    ]:
        said.append(
            f"The models are too many to score them all by {listing(shortlisted)}. The winner is "
            "the best of a shortlist, and is not proven the best of all."
        )
    limit = "its time limit" if plan.time_limit else "the work that `auto` allows it"
    for name, gap in found.gaps.items():
        if gap:
            bound = f"by at most {gap:.4g}" if gap < np.inf else "by an unknown amount"
            said.append(
                f"The exhaustive search under `{name}` stopped at {limit}. Another model might "
                f"beat its best so far, {bound}. Give `exhaustive` a longer `time_limit`."
            )
        elif plan.top > 1:
            said.append(
                f"The winner under `{name}` is proven, but its runners-up are only the best that "
                "the search met. To prove those too, give `exhaustive` a longer `time_limit`."
            )
    if not all(best.exact for best in selection.by_size or []):
        said.append("The search was cut short for some sizes, whose best models are not proven.")
    return said


def _about_overfitting(procedure: Procedure, selection: Selection) -> list[str]:
    """Warn of a large first winner, since that is the one that is fitted and predicts."""
    plan, terms, size = procedure.plan, procedure.candidates, len(selection.fit.coefficients)
    name, winner = plan.criteria[0], selection.best[plan.criteria[0]]
    if plan.models is not None or winner is None:
        return []
    if procedure.is_wide and terms.kept < len(winner.terms) == terms.most < len(terms):
        advice = "More may matter." if name == "eaicc" else "It may overfit, unlike `eaicc`'s."
        return [
            f"Under `{name}` the winner has all the {terms.most} terms that `max_terms` allows. "
            + advice
        ]
    if size > max(procedure.n / 2, 10) and name != "eaicc":
        return [
            f"The winner has {size} coefficients on {procedure.n} rows, and may well overfit. "
            "`eaicc` guards against that."
        ]
    return []
