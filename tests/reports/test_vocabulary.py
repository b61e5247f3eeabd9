"""No report shows a code name, or a column that it does not explain."""

import re

import pytest

from modelsieve.kinds import registry
from modelsieve.reports.provenance import in_words, options
from modelsieve.reports.typeset import typeset, worded_column
from tests.reports.variants import VARIANTS, finished, table

CODE = re.compile(r"[a-z0-9]_[a-z0-9]|`|\bnull\b|\bNone\b|\bnan\b|n/a|[{}]|/v1/")
STATISTICS = {"p", "t", "z"}
PLAIN = {
    *("Actual", "Chosen in", "Cluster", "Clusters", "Coefficients", "Component", "Distinct"),
    *("Estimate", "Events found", "Forecast", "Forecasts", "From", "Greatest", "Indicators"),
    *("Last period known", "Least", "Lower quartile", "Mean", "Mean curve", "Mean probability"),
    *("Median", "Misclassified", "Missing", "Non-events called events", "Observed", "Period"),
    *("Periods ahead", "Points tried", "Prediction", "Probability of an effect", "Rank"),
    *("Probability of mattering", "Rank in its period", "Replicate", "Residual sum of squares"),
    *("Row", "Rows", "Rows near here", "Rows with both", "Score", "Share of events", "Size"),
    *("Share of rows", "Share of variance", "Standard deviation", "Terms", "Times selected", "To"),
    *("Upper quartile", "Value", "Values", "nm"),
}
"""Headings of numbers that say all there is to say."""


def test_every_kind_has_a_variant():
    kinds = {registry.name_of(spec) for spec in VARIANTS.values()}
    assert kinds | {"predict"} == set(registry.NAMES)


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_column_is_worded_and_explained(variant):
    faults = []
    for name, offered in finished(variant)[0].tables.items():
        for column in typeset(offered, 5_000).columns:
            heading, meaning = column.wording.heading, column.wording.meaning
            if heading in table().columns or re.fullmatch(r"(Component )?\d+", heading):
                continue
            if CODE.search(heading) or (heading.islower() and heading not in STATISTICS | PLAIN):
                faults += [] if heading[0] == "ζ" or "k-m" in heading else [(name, heading)]
            if column.style == "number" and not meaning and heading not in PLAIN:
                faults.append((name, heading, "is not explained"))
            faults += [(name, text) for _, text, _ in column.cells if CODE.search(text)][:1]
    assert not faults


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_workbooks_key_covers_every_column_of_a_download(variant):
    unworded = [
        (name, column)
        for name, offered in finished(variant)[0].tables.items()
        for column in offered.build().columns
        if not offered.verbatim and worded_column(column, offered, {}).heading == column
    ]
    assert {column for _, column in unworded} <= STATISTICS, unworded


@pytest.mark.parametrize("variant", VARIANTS)
def test_sentences_captions_and_options_hold_no_code(variant):
    report, source = finished(variant)
    texts = ["".join(in_words(sentence, source.spec)) for sentence in report.answer()]
    for part in (*report.tables.values(), *report.charts.values()):
        texts += [part.title, part.caption]
    texts += [text.replace("None", "") for line in options(source.spec) for text in line]
    assert not [text for text in texts if CODE.search(text)]
    assert report.rows and not next(iter(report.tables.values())).detail
