"""What the tests of times, ratings and classes share."""

import json
import re
from pathlib import Path

from modelsieve.kinds.base import Finished
from modelsieve.reports.images import render_chart
from modelsieve.stats.kernel import no_progress
from tests.support.analysis import checked, prepared

R = json.loads((Path(__file__).parents[1] / "fixtures/outcomes.json").read_text())
KINDS = [
    {"kind": "fit"},
    {"kind": "prune"},
    {"kind": "select", "folds": 3},
    {"kind": "stability", "replicates": 3, "resample": "bootstrap"},
    {"kind": "train", "folds": 3},
]


def column(lines, name):
    return [line[name] for line in lines]


def whole_report(spec, table=None):
    """Build every table, draw every chart that is no detail, and return the summary."""
    kind, job = checked(spec, table)[0], prepared(spec, table)
    outcome = job.run(no_progress)
    report = kind.report(Finished(job.spec, outcome.result, outcome.tables))
    assert all(own.view(own.build()).frame.width for own in report.tables.values())
    assert all(render_chart(own, "svg") for own in report.charts.values() if not own.detail)
    summary = " ".join(report.answer())
    assert not re.search(r"\b(nan|n/a|None)\b", summary)
    return summary
