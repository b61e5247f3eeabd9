"""The report of a composite index."""

import numpy as np

from modelsieve import words
from modelsieve.kinds.index.figures import index_charts
from modelsieve.kinds.index.presentation import against_the_grain, marked, reversed_sentence
from modelsieve.kinds.index.ranking import Job, is_panel, latest, row_name
from modelsieve.kinds.index.tables import index_tables
from modelsieve.reports.base import Report
from modelsieve.schemas.index import IndexResult

_WEIGHED_BY = {
    "cv_weights": "by their coefficients of variation",
    "global_pca": "by principal components",
    "entropy": "by entropy",
    "given": "as you asked",
}
_NORMALISED = {
    "mean": "dividing each by its mean",
    "initial": "dividing each by its first value",
    "minmax": "scaling each to run from 0 to 1",
    "z_score": "standardising each",
}
_REDUNDANT = 0.98
_LEAST_SHARE = 0.0005


def report(job: Job) -> Report:
    title = f"Index of {words.counted(len(job.result.weights), 'indicator')}"
    rows = words.rows_used(job.result.n_rows, job.result.n_dropped)
    return Report(title, lambda: _answer(job), index_tables(job), index_charts(job), rows)


def _answer(job: Job) -> list[str]:
    contrary = against_the_grain(job.result.weights, job.spec)
    return [
        *_dominance(job),
        _extremes(job),
        *([contrary] if contrary else []),
        *_firmness(job),
        _weights(job),
        *_outvoted(job),
        *reversed_sentence(job.spec),
        *_redundancy(job),
        *_components(job.result),
    ]


def _dominance(job: Job) -> list[str]:
    if (name := job.result.dominant) is None:
        return []
    found = job.result.influence[name]
    return [
        f"One indicator all but decides this ranking: the index correlates {found.correlation:.2f} "
        f"with {marked(name, job.spec)} alone, which makes "
        f"{words.percent(min(found.share or 0, 1))} of its variance."
    ]


def _extremes(job: Job) -> str:
    scores = job.tables["scores"]
    best, worst = (scores.row(i, named=True) for i in scores["rank"].arg_sort()[[0, -1]])
    if worst["rank"] == 1:
        return f"All {scores.height:,} rows have the same score, so the index ranks nothing."
    return (
        f"Of {words.counted(scores.height, 'row')}, {row_name(best, job.spec)} scores highest "
        f"({words.number(best['score'])}) and {row_name(worst, job.spec)} lowest "
        f"({words.number(worst['score'])})."
    )


def _firmness(job: Job) -> list[str]:
    lines, sentences = latest(job), []
    if lines.height < 2:
        return []
    if is_panel(job.spec):
        when, lines = lines["period"][0], lines.drop("period")
        sentences.append(
            f"In {when}, the highest of {words.counted(lines.height, 'unit')} "
            f"{'is' if lines.height < 4 else 'are'} "
            f"{words.listing(lines['label'].head(1 if lines.height < 4 else 3))}."
        )
    if "rank_lower" in lines:
        rivals = lines.filter(rank_lower=1)
        names = [row_name(row, job.spec) for row in rivals.head(100).iter_rows(named=True)]
        first = f"{names[0]} always comes first"
        if rivals.height > 1:
            more = [f"{rivals.height - 4:,} more"] if rivals.height > 5 else names[4:]
            first = f"{words.listing([*names[:4], *more])} can each come first"
        places = int(np.median(lines["rank_upper"] - lines["rank_lower"]))
        typical = f"moves over {words.counted(places + 1, 'place')}" if places else "stays as it is"
        sentences.append(
            f"With other weights, another normalisation or one indicator fewer, {first}, and a "
            f"typical rank {typical}."
        )
    return sentences


def _weights(job: Job) -> str:
    result = job.result
    if result.method == "equal":
        return f"The indicators have equal weights, after {_NORMALISED[result.normalize]}."
    heaviest = sorted(result.weights, key=lambda name: -abs(result.weights[name]))[:3]
    named = (f"{words.number(result.weights[n])} for {marked(n, job.spec)}" for n in heaviest)
    return (
        f"The indicators are weighed {_WEIGHED_BY[result.method]}. The largest weights are "
        f"{words.listing(named)}."
    )


def _outvoted(job: Job) -> list[str]:
    """Explain the negative shares of the score's variance, if any is large enough to be seen."""
    shares = {name: found.share or 0 for name, found in job.result.influence.items()}
    names = [marked(name, job.spec) for name in shares if shares[name] <= -_LEAST_SHARE]
    if not names:
        return []
    subject, each = ("It runs", "it") if len(names) == 1 else ("They run", "each")
    return [
        f"The say of {words.listing(names, 5)} in the ranking is negative. {subject} against the "
        f"other indicators, which prevail: rows that gain most from {each} tend to rank low."
    ]


def _redundancy(job: Job) -> list[str]:
    fits = {name: abs(found.correlation or 0) for name, found in job.result.influence.items()}
    twins = [marked(name, job.spec) for name, fit in fits.items() if fit >= _REDUNDANT]
    if job.result.dominant or len(fits) < 2 or not twins:
        return []
    return [
        f"The indicators move so much together that the index says little more than "
        f"{'any one of ' * (len(twins) > 1)}{words.listing(twins, 5)}, with which its correlation "
        f"is at least {_REDUNDANT} in size."
    ]


def _components(result: IndexResult) -> list[str]:
    sentences = []
    if result.components and result.explained:
        share = words.percent(min(sum(result.explained[: result.components]), 1))
        kept = words.counted(result.components, "component")
        sentences.append(f"The index keeps {kept}, with {share} of the variance.")
    if result.kmo is not None and result.bartlett:
        verdict = "suit" if result.kmo >= 0.6 and result.bartlett.p < 0.05 else "may not suit"
        sentences.append(
            f"The indicators {verdict} principal components: their Kaiser–Meyer–Olkin measure is "
            f"{result.kmo:.2f}, where 0.6 is enough, and Bartlett's test of their being unrelated "
            f"gives {words.p_value(result.bartlett.p)}."
        )
    return sentences
