"""`modelsieve demo`: the wage study, through the real API."""

from pathlib import Path

from modelsieve.cli import output
from modelsieve.cli.session import connected, require_success, run_job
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
_STEPS = (
    ("Which of the 12 nested models?", {"kind": "select"}),
    (
        "Would other rows choose the same? 1000 random splits",
        {"kind": "stability", "replicates": 1000, "train_size": 500},
    ),
)


def run_demo(url: str | None, key: str | None, out: Path) -> None:
    wage = EXAMPLES["example-wage"]
    with connected(url, key) as client:
        output.console.print(wage.description, wage.credit)
        dataset = client.upload(wage.path.read_bytes(), wage.path.name)
        output.print_dataset(dataset)
        for title, options in _STEPS:
            output.console.rule(title)
            job = require_success(
                run_job(client, {"dataset": dataset["id"], **WAGE_STUDY, **options})
            )
            output.print_summary(client, job)
            for name in job["tables"][:2]:
                output.print_table(client, job, name)
            saved = output.save(client, job, out / job["kind"])
            output.console.print(f"Report: {saved[-1]}\n", soft_wrap=True)
