"""A selection's warnings: why a score is null, and how far a choice can be trusted."""

import numpy as np

from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.tally import aliased_in
from modelsieve.schemas.select import Selection
from modelsieve.stats.linear.least_squares import solve
from modelsieve.stats.search.plan import CROSS_VALIDATED, SearchResult
from modelsieve.stats.search.scoring import Scorer
from modelsieve.words import listing


def cautions(
    procedure: Procedure, scorer: Scorer, found: SearchResult, selection: Selection
) -> list[str]:
    return [
        *_about_columns(procedure, scorer, selection),
        *_about_scores(procedure, scorer, found, selection),
        *_about_the_search(procedure, found, selection),
    ]


def _about_columns(procedure: Procedure, scorer: Scorer, selection: Selection) -> list[str]:
    plan, found = procedure.plan, []
    if not procedure.workload.is_wide:
        triangle = scorer.fitter.linearised(procedure.candidates.smallest).problem.triangle
        aliased = np.flatnonzero(~solve(triangle).kept[1:])
        names = [procedure.searched.encoding.names[j] for j in aliased]
        if names and names != selection.fit.aliased:
            found.append(
                f"Aliased in the full model: {listing(names)}. Each is constant or an exact "
                "combination of earlier columns. A model's size counts only what adds rank."
            )
    for name in plan.cross_validated:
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
            "Some models are a perfect fit, up to rounding. The smallest of them wins, and scores "
            "that need a residual variance are null."
        )
    if "aicc" in criteria and procedure.largest >= n - 2:
        said.append(
            f"A model of {max(n - 2, 1)} or more coefficients has no `aicc` on {n} rows: its score "
            "is null, and it cannot win."
        )
    if scored.rank.max() >= n:
        said.append("A model with as many coefficients as rows has no score, and cannot win.")
    said += [
        f"No model has a `{name}` score, so its winner is null."
        for name, winner in selection.best.items()
        if winner is None
    ]
    return said


def _about_the_search(procedure: Procedure, found: SearchResult, selection: Selection) -> list[str]:
    plan, terms, said = procedure.plan, procedure.candidates, []
    winners = {name: winner for name, winner in selection.best.items() if winner}
    if plan.search == "auto" and found.search != "exhaustive":
        said.append(
            f"An exhaustive search could not finish, so the answer is `{found.search}`'s, the best "
            "of the heuristics. It is not proven the best of all models."
        )
    elif found.search == "exhaustive":
        unproven = [name for name, winner in winners.items() if not winner.exact]
        if shortlisted := [f"`{name}`" for name in unproven if name in CROSS_VALIDATED]:
            said.append(
                f"The models are too many to score them all by {listing(shortlisted)}. The winner "
                "is the best of a shortlist, and its `gap` is null."
            )
    for name, gap in found.gaps.items():
        if gap:
            limit = "its time limit" if plan.time_limit else "the work that `auto` allows it"
            bound = f"by at most {gap:.4g}" if gap < np.inf else "by an unknown `gap`"
            said.append(
                f"The exhaustive search under `{name}` stopped at {limit}. Another model might "
                f"beat its best so far, {bound}. Give `exhaustive` a longer `time_limit`."
            )
    if not all(best.exact for best in selection.by_size or []):
        said.append("The search for the best of some sizes was cut short; see their `exact`.")
    if plan.models is not None:
        return said
    capped = [f"`{name}`" for name, winner in winners.items() if len(winner.terms) == terms.most]
    if procedure.workload.is_wide and capped and terms.kept < terms.most < len(terms):
        said.append(
            f"Under {listing(capped)} the winner has all the {terms.most} terms that `max_terms` "
            "allows. With more candidates than rows, criteria other than `ebic` tend to overfit."
        )
    elif len(selection.fit.coefficients) > max(procedure.n / 2, 10):
        said.append(
            f"The winner has {len(selection.fit.coefficients)} coefficients on {procedure.n} rows, "
            "and may well overfit. `aicc` and `ebic` guard against that."
        )
    return said
