"""The report of a stability study."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from modelsieve import words
from modelsieve.design.families import family_reason
from modelsieve.kinds.base import Finished
from modelsieve.kinds.select.findings import (
    about_dependence,
    about_imputation,
    about_search,
    constraints,
)
from modelsieve.kinds.select.frequencies import (
    FULL_MODEL,
    baseline_name,
    by_term,
    draw_term_shares,
    in_words,
    model_shares,
)
from modelsieve.reports import charts, frames
from modelsieve.reports.base import Chart, Column, Headline, Report, Table
from modelsieve.reports.vetting import vetting_sentences
from modelsieve.reports.vocabulary import CRITERIA, CRITERION_HEADINGS, interval
from modelsieve.responses.registry import family_of, response_type
from modelsieve.schemas.base import Spread
from modelsieve.schemas.stability import BootstrapCoefficient, Stability, StabilitySpec
from modelsieve.schemas.terms import Log, label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Job = Finished[StabilitySpec, Stability]

_SURE, _DOUBTFUL = 0.9, 0.1
_COMPARISONS = {
    "first": Column("First", names=CRITERION_HEADINGS),
    "second": Column("Second", names=CRITERION_HEADINGS),
    "difference_mean": Column("Difference", "The first's mean test error less the second's."),
    "difference_sd": Column("Its spread", "The standard deviation over the replicates."),
    "difference_se": Column("Its noise", "The standard error from the resampling alone."),
    "corrected_se": Column("Standard error", "For new data. A difference of twice this is clear."),
    "same_model": Column("Same model", "How often both chose the same.", "percent"),
    "first_wins": Column("First wins", "How often its error was the smaller.", "percent"),
    "second_wins": Column("Second wins", "How often its error was the smaller.", "percent"),
}


def report(job: Job) -> Report:
    return Report(
        title=f"Stability of the model of {label(job.spec.response)}",
        answer=lambda: vetting_sentences(job.result.vetting) + _answer(job.spec, job.result),
        tables=_tables(job),
        charts=_charts(job.result, job.tables),
        rows=words.rows_used(job.result.n_rows, job.result.n_dropped, job.result.n_imputed),
    )


def _has_intercept(spec: StabilitySpec) -> bool:
    return spec.family == "auto" or family_of(spec.family).has_intercept


def _answer(spec: StabilitySpec, result: Stability) -> list[str]:
    drawn = words.counted(result.replicates, "split" if spec.resample == "split" else "resample")
    kept = [label(term) for term in spec.keep]
    said = about_dependence(spec) + _about_terms(result, kept) + about_imputation(result.n_imputed)
    if spec.family != "auto" and not family_of(spec.family).is_least_squares:
        event = "" if spec.event is None else f", whose event is {spec.event}"
        said.append(f"The models are of the {response_type(spec.family).title} family{event}.")
    if spec.response_models and (reason := family_reason(spec)):
        said.append(reason)
        if isinstance(spec.response, Log):
            said.append(f"So the errors below are those of {label(spec.response)}.")
    previous = None
    for name, own in result.criteria.items():
        top = own.models[0]
        model = in_words([term for term in top.terms if term not in kept], _has_intercept(spec))
        if kept:
            model = model if len(top.terms) > len(kept) else "nothing"
            model += " beside what is kept"
        model = "the same model" if top.terms == previous else model
        among = f" of {drawn} of {result.train_size:,} rows" if previous is None else ""
        said.append(f"By {CRITERIA[name]}, {words.percent(top.frequency)}{among} chose {model}.")
        previous = top.terms
    return [*said, *constraints(spec), about_search(spec.search), *_about_errors(result)]


def _about_terms(result: Stability, kept: list[str]) -> list[str]:
    name, own = next(iter(result.criteria.items()))
    ranked = sorted(own.term_frequency.items(), key=lambda item: -item[1])
    sure = [term for term, share in ranked if share >= _SURE and term not in kept]
    often = f"by {CRITERIA[name]} at least 9 times in 10"
    said: list[str] = [
        Headline(
            f"Chosen {often}: {words.listing(sure, 12)}." if sure else f"No term is chosen {often}."
        )
    ]
    if doubtful := [f"{t} ({words.percent(s)})" for t, s in ranked if _DOUBTFUL < s < _SURE]:
        said.append(f"In doubt by {CRITERIA[name]}: {words.listing(doubtful)}.")
    return said


def _about_errors(result: Stability) -> list[str]:
    errors = [f"{words.number(e.mean, 4)} for {name}" for name, e in _errors(result).items()]
    measure = "test deviance" if _by_deviance(result) else "squared test error"
    said = [f"The mean {measure} is {words.listing(errors, 11)}."]
    clear = []
    for pair in result.comparisons:
        if pair.corrected_se and abs(pair.difference.mean or 0) > 2 * pair.corrected_se:
            names = [CRITERIA[pair.first], CRITERIA[pair.second]]
            clear.append(" beats ".join(names if (pair.difference.mean or 0) < 0 else names[::-1]))
    if clear:
        said.append(f"By more than two standard errors, {words.listing(clear)}.")
    elif result.comparisons and result.replicates > 1:
        said.append("These rows cannot show that one criterion predicts better than another.")
    return said


def _by_deviance(result: Stability) -> bool:
    """Return whether the response has no mean, so that deviances are its only test errors."""
    own = next(iter(result.criteria.values()))
    return own.test_mse.mean is None and result.mean_only.mean is not None


def _error_title(result: Stability) -> str:
    return f"Mean {'deviance' if _by_deviance(result) else 'squared error'} on the test rows"


def _errors(result: Stability) -> dict[str, Spread]:
    errors = {}
    for name, own in result.criteria.items():
        deviance = own.test_deviance if _by_deviance(result) else None
        errors[CRITERIA[name]] = deviance or own.test_mse
    if result.full_model:
        errors[FULL_MODEL] = result.full_model
    return errors | {baseline_name(not _by_deviance(result)): result.mean_only}


def _tables(job: Job) -> dict[str, Table]:
    result, criteria = job.result, job.result.criteria
    kept = words.listing(map(label, job.spec.keep), empty="")
    tables = {
        "term_frequency": by_term(
            "How often each term was chosen",
            {name: own.term_frequency for name, own in criteria.items()},
            Column("", "The share of replicates in which that criterion chose it.", "percent"),
            f"Every model had to hold {kept}." * bool(kept),
        ),
        "models": model_shares(
            {name: own.models for name, own in criteria.items()}, _has_intercept(job.spec)
        ),
        "test_error": Table(
            _error_title(result),
            lambda: frames.keyed(_errors(result), "model"),
            columns={
                "model": Column("Model, or what chose it"),
                "sd": Column("Standard deviation", "From one replicate to the next."),
                "se": Column("Standard error", "Of the mean, from the resampling alone."),
            },
        ),
    }
    if result.comparisons:
        tables["comparisons"] = Table(
            "The criteria against each other",
            lambda: frames.records(result.comparisons),
            columns=_COMPARISONS,
            shown=[name for name in _COMPARISONS if name not in ("difference_sd", "difference_se")],
        )
    if any(own.coefficients for own in criteria.values()):
        tables["coefficients"] = Table(
            "Coefficients, with intervals that include the search",
            lambda: frames.records(
                {"criterion": name, **dict(coefficient)}
                for name, own in criteria.items()
                for coefficient in own.coefficients or []
            ),
            "A replicate whose model lacks a column counts as 0.",
            interval(job.spec.confidence),
        )
    aliased = Column("Lost a column", "Whether its rows left one constant or collinear.")
    tables["replicates"] = Table(
        "Every replicate", lambda: job.tables["replicates"], "", {"aliased": aliased}, detail=True
    )
    return tables


def _charts(result: Stability, stored: Mapping[str, pl.DataFrame]) -> dict[str, Chart]:
    shares = {name: own.term_frequency for name, own in result.criteria.items()}
    offered = {
        "term_frequency": Chart(
            "The terms' shares of the replicates", lambda figure: draw_term_shares(figure, shares)
        ),
        "model_size": Chart(
            "How many terms were chosen",
            lambda figure: _draw_sizes(figure, result, stored["replicates"]),
        ),
        "test_error": Chart(
            "Test error over the replicates",
            lambda figure: _draw_errors(figure, result, stored["replicates"]),
            "A box holds the middle half of the replicates, and its whiskers the middle 95%.",
        ),
    }
    if result.comparisons:
        offered["comparisons"] = Chart(
            "Paired differences in test error",
            lambda figure: _draw_comparisons(figure, result),
            "Left of zero the first criterion does better. Lines span two corrected standard "
            "errors either side.",
        )
    name, own = next(iter(result.criteria.items()))
    if slopes := [c for c in own.coefficients or [] if c.name != "intercept"]:
        offered["coefficients"] = Chart(
            f"Bootstrap intervals by {CRITERIA[name]}",
            lambda figure: _draw_intervals(figure, slopes),
            "Each is divided by its own standard deviation, so that all fit on one scale.",
        )
    return offered


def _draw_sizes(figure: "Figure", result: Stability, replicates: pl.DataFrame) -> None:
    sizes = {CRITERIA[name]: replicates[f"{name}_n_terms"].to_numpy() for name in result.criteria}
    low, high = min(s.min() for s in sizes.values()), max(s.max() for s in sizes.values())
    levels = np.arange(max(low - 1, 0), high + 1)
    shares = {
        name: 100 * np.bincount(own, minlength=high + 1)[levels] / len(own)
        for name, own in sizes.items()
    }
    axes = charts.lines(figure, levels, shares, xlabel="Terms", ylabel="Percent of replicates")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)


def _draw_errors(figure: "Figure", result: Stability, replicates: pl.DataFrame) -> None:
    measure = "deviance" if _by_deviance(result) else "mse"
    errors = replicates.select(f"{name}_test_{measure}" for name in result.criteria).drop_nulls()
    if errors.is_empty():
        charts.message(figure, "No replicate had rows to test on.")
        return
    quantiles = np.quantile(errors.to_numpy(), [0.025, 0.25, 0.5, 0.75, 0.975], axis=0)
    names = [CRITERIA[name] for name in result.criteria]
    boxes = [charts.Box(*own) for own in quantiles.T]
    charts.boxes(figure, names, boxes, xlabel=_error_title(result))


def _draw_comparisons(figure: "Figure", result: Stability) -> None:
    pairs = result.comparisons
    names = [f"{CRITERIA[pair.first]} − {CRITERIA[pair.second]}" for pair in pairs]
    mean, se = np.array([(p.difference.mean, p.corrected_se or 0) for p in pairs], np.float64).T
    xlabel = "Difference in test error"
    charts.intervals(
        figure, names, mean, mean - 2 * se, mean + 2 * se, reference=0, limit=36, xlabel=xlabel
    )


def _draw_intervals(figure: "Figure", slopes: list[BootstrapCoefficient]) -> None:
    values = np.array([(c.mean, c.lower, c.upper, c.sd or None) for c in slopes], np.float64)
    scaled = values[:, :3] / values[:, 3:]
    order = np.argsort(-np.abs(scaled[:, 0]))
    names, (mean, lower, upper) = [slopes[k].name for k in order], scaled[order].T
    xlabel = "Coefficient over its standard deviation"
    charts.intervals(figure, names, mean, lower, upper, reference=0, xlabel=xlabel)
