"""The report of an indicator screening."""

from collections.abc import Iterable

from modelsieve import words
from modelsieve.kinds.index.presentation import marked, reversed_sentence
from modelsieve.kinds.screen import figures
from modelsieve.kinds.screen.figures import Job
from modelsieve.kinds.screen.tables import screen_tables
from modelsieve.reports.base import Chart, Report
from modelsieve.schemas.screen import ByReference, ScreenResult, ScreenSpec

# A pick is remarked on below this correlation, or if it stands less often than this.
RELATED, FIRM = 0.3, 0.8
_COUNTED_BY = {
    "given": "as asked",
    "affinity_propagation": "the number that affinity propagation finds",
    "silhouette": "the number that k-means finds",
    "equidistant": "since all are equally far apart",
    "single": "there being nothing to tell apart",
}


def report(job: Job) -> Report:
    spec, result = job.spec, _as_given(job)
    offered = {
        "degrees": Chart(
            "Closeness by cluster",
            lambda figure: figures.degrees(figure, job),
            "Each dot is an indicator, and each cluster's pick is ringed.",
        ),
        "dendrogram": Chart(
            "The tree of indicators",
            lambda figure: figures.dendrogram(figure, job),
            "Colours are the clusters, and a star marks a selected indicator.",
        ),
        "correlations": Chart(
            "Correlations between indicators",
            lambda figure: figures.heat_map(figure, job),
            "In the order of the tree.",
        ),
        "cluster_counts": Chart(
            "How many clusters",
            lambda figure: figures.counts(figure, job),
            "Each rule's choice is ringed. The dashed line is the number used.",
        ),
    }
    title = f"Indicators that follow {words.listing(_marked(spec.references, spec), 3)}"
    rows = words.rows_used(result.n_rows, result.n_dropped)
    return Report(title, lambda: _answer(result, spec), screen_tables(job, result), offered, rows)


def _as_given(job: Job) -> ScreenResult:
    """Return the result with the correlations of the columns as given.

    Older jobs hold those of the reversed columns.
    """
    result, spec = job.result, job.spec
    if result.reversed is not None:
        return result

    def signed(by_reference: ByReference) -> ByReference:
        return {
            reference: {name: r and r * _sign(name, reference, spec) for name, r in own.items()}
            for reference, own in by_reference.items()
        }

    fields = ("correlations", "change_correlations")
    return result.model_copy(update={field: signed(getattr(result, field)) for field in fields})


def _sign(name: str, reference: str, spec: ScreenSpec) -> int:
    """Return the sign of the correlation of an indicator that agrees with its reference."""
    return 1 if (name in spec.lower_is_better) == (reference in spec.lower_is_better) else -1


def _shares_only_a_trend(name: str, reference: str, result: ScreenResult, spec: ScreenSpec) -> bool:
    level, change = (
        result.correlations[reference][name],
        result.change_correlations[reference][name],
    )
    sign = _sign(name, reference, spec)
    return level is not None and change is not None and sign * level > 0.8 and sign * change < 0.2


def _marked(names: Iterable[str], spec: ScreenSpec) -> list[str]:
    return [marked(name, spec) for name in names]


def _answer(result: ScreenResult, spec: ScreenSpec) -> list[str]:
    clustered = words.counted(sum(map(len, result.clusters)), "indicator")
    sentences = [
        f"For {marked(reference, spec)}, keep {words.listing(_marked(selected, spec), 12)}."
        for reference, selected in list(result.selected.items())[:5]
    ]
    if len(result.selected) > 1:
        sentences.append(f"Together that is {words.counted(len(result.union), 'indicator')}.")
    sentences.append(
        f"The tree of {clustered} is cut into {words.counted(len(result.clusters), 'cluster')}, "
        f"{_COUNTED_BY[result.cluster_rule]}."
    )
    if result.converged is False:
        sentences.append("Affinity propagation did not converge.")
    counts = sorted({count for count in result.cluster_counts.values() if count})
    if len(counts) > 1:
        sentences.append(f"The rules for that number disagree: they give {words.listing(counts)}.")
    picks = [(reference, pick) for reference, own in result.picks.items() for pick in own]
    shaky = [
        f"{marked(pick.indicator, spec)} for {reference} ({words.percent(pick.firmness)})"
        for reference, pick in picks
        if pick.firmness < FIRM
    ]
    sentences.append(
        f"With one row left out, these picks often change, and stand only this often: "
        f"{words.listing(shaky)}."
        if shaky
        else f"With one row left out, every pick stands at least {words.percent(FIRM)} of the time."
    )
    trend_only = dict.fromkeys(
        marked(pick.indicator, spec)
        for reference, pick in picks
        if _shares_only_a_trend(pick.indicator, reference, result, spec)
    )
    if trend_only:
        sentences.append(
            "These share a trend with their reference, but hardly its changes from one row to "
            f"the next: {words.listing(trend_only)}."
        )
    unrelated = [
        f"{marked(pick.indicator, spec)} at r = {words.number(r, 2)} with {reference}"
        if pick.indicator in spec.lower_is_better
        else f"{pick.indicator} (r = {words.number(r, 2)} with {reference})"
        for reference, pick in picks
        if (r := result.correlations[reference][pick.indicator]) is not None
        and r * _sign(pick.indicator, reference, spec) < RELATED
    ]
    if unrelated:
        sentences.append(
            "Every cluster gets a pick, and these hardly follow their reference, or run against "
            f"it: {words.listing(unrelated, 4)}. To keep such ones out, set `min_correlation`."
        )
    # The warnings name those set aside for other reasons, before any correlation was taken.
    correlated = next(iter(result.correlations.values()))
    if weak := [name for name in result.dropped if name in correlated]:
        sentences.append(f"Set aside for a low correlation: {words.listing(_marked(weak, spec))}.")
    return sentences + reversed_sentence(spec)
