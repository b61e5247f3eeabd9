"""`modelsieve demo`: the wage study, through the real API."""

from pathlib import Path
from typing import Any

from modelsieve.cli import output
from modelsieve.cli.session import connected, require_success
from modelsieve.examples import EXAMPLES

WAGE_STUDY = {
    "response": "lwage",
    "predictors": [
        *("hours", "IQ", "KWW", "educ", "exper", "tenure"),
        *("age", "married", "black", "south", "urban"),
    ],
    "search": "nested",
    "criteria": ["aic", "bic", "loo"],
}
# Each step's title, the rest of its spec, and the tables to print with their columns.
_STEPS: list[tuple[str, dict[str, Any], dict[str, list[str]]]] = [
    (
        "Which of the 12 nested models?",
        {"kind": "select"},
        {
            "models": ["n_terms", "aic", "bic", "loo"],
            "coefficients": ["name", "estimate", "lower", "upper"],
        },
    ),
    (
        "Would other rows choose the same?",
        {"kind": "stability", "replicates": 1000, "train_size": 500},
        {"models": ["criterion", "n_terms", "frequency"]},
    ),
]


def run_demo(url: str | None, key: str | None, out: Path) -> None:
    wage = EXAMPLES["example-wage"]
    with connected(url, key) as client:
        output.say(f"{wage.description} {wage.credit}")
        dataset = client.upload(wage.path)
        output.print_dataset(dataset)
        for title, options, tables in _STEPS:
            output.console.rule(title)
            job = require_success(client.submit(WAGE_STUDY | options, dataset, check=False))
            output.print_summary(job)
            for name, columns in tables.items():
                output.print_table(job, name, columns)
            saved = output.save(job, out / job.kind)
            output.console.print(f"Report: {saved[-1]}\n", soft_wrap=True)
