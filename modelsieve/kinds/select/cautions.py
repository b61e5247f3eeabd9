"""A selection's warnings: why a score is null, and how far a choice can be trusted."""

import numpy as np

from modelsieve.kinds.select.contest import Contest
from modelsieve.kinds.select.tally import aliased_in
from modelsieve.schemas.select import Selection
from modelsieve.stats.linear.least_squares import solve
from modelsieve.stats.search.plan import CROSS_VALIDATED, Found
from modelsieve.stats.search.scoring import Scorer
from modelsieve.words import listing

AFTER_SELECTION = (
    "The fit's p-values and intervals ignore the search that chose the model, so they overstate "
    "the evidence. `stability` with `resample: bootstrap` gives intervals that include it."
)


def cautions(contest: Contest, scorer: Scorer, found: Found, selection: Selection) -> list[str]:
    return [
        *_about_columns(contest, scorer, selection),
        *_about_scores(contest, scorer, found, selection),
        *_about_the_search(contest, found, selection),
        AFTER_SELECTION,
    ]


def _about_columns(contest: Contest, scorer: Scorer, selection: Selection) -> list[str]:
    whole, plan, found = scorer.samples, contest.plan, []
    if not contest.shape.is_wide and whole.full.rank[0, 0] < contest.shape.width - 1:
        kept = solve(whole.problem.triangle).kept[1:]
        names = [contest.searched.encoding.names[j] for j in np.flatnonzero(~kept)]
        if names and names != selection.fit.aliased:
            found.append(
                f"Aliased in the full model: {listing(names)}. Each is constant or an exact "
                "combination of earlier columns. A model's size counts only what adds rank."
            )
    for name, parts in (("kfold", "folds"), ("mccv", "splits")):
        if name in plan.criteria and (count := scorer.parts_losing_rank(name)):
            found.append(aliased_in(f"In {count:,} of the {parts} of `{name}`"))
    return found


def _about_scores(
    contest: Contest, scorer: Scorer, found: Found, selection: Selection
) -> list[str]:
    scored, criteria, n, said = found.scored, contest.plan.criteria, contest.n, []
    perfect_rss = scorer.samples.problem.perfect_rss
    if scored["rss"].min() <= perfect_rss or (
        "cp" in criteria and scorer.samples.full.rss[0, 0] <= perfect_rss
    ):
        said.append(
            "Some models are a perfect fit, up to rounding. The smallest of them wins, and scores "
            "that need a residual variance are null."
        )
    if "aicc" in criteria and contest.largest >= n - 2:
        said.append(
            f"A model of {max(n - 2, 1)} or more coefficients has no `aicc` on {n} rows: its score "
            "is null, and it cannot win."
        )
    if scored["rank"].max() >= n:
        said.append("A model with as many coefficients as rows has no score, and cannot win.")
    if "loo" in criteria and len(lone := np.unique(scored["lone_row"][scored["lone_row"] >= 0])):
        rows = (contest.design.rows[lone.astype(np.int64)] + 1).tolist()
        said.append(
            f"Some models give {'row' if len(rows) == 1 else 'rows'} {listing(rows)} a leverage of "
            "1, and cannot predict it from the others. Their `loo` is null, and cannot win."
        )
    said += [
        f"No model has a `{name}` score, so its winner is null."
        for name, winner in selection.best.items()
        if winner is None
    ]
    return said


def _about_the_search(contest: Contest, found: Found, selection: Selection) -> list[str]:
    plan, terms, said = contest.plan, contest.terms, []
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
    if contest.shape.is_wide and capped and terms.kept < terms.most < len(terms):
        said.append(
            f"Under {listing(capped)} the winner has all the {terms.most} terms that `max_terms` "
            "allows. With more candidates than rows, criteria other than `ebic` tend to overfit."
        )
    elif len(selection.fit.coefficients) > max(contest.n / 2, 10):
        said.append(
            f"The winner has {len(selection.fit.coefficients)} coefficients on {contest.n} rows, "
            "and may well overfit. `aicc` and `ebic` guard against that."
        )
    return said
