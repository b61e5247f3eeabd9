"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from modelsieve.errors import ModelsieveError
from modelsieve.threads import ONE_THREAD

if TYPE_CHECKING:
    from modelsieve.settings import Settings

app = typer.Typer(
    help="Which variables matter, which model to use, and how far to trust that choice.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Url = Annotated[str | None, Option(help="A running service. Without it, none is needed.")]
Read = Annotated[list[str] | None, Option(help="A reading option, such as sheet=Data. Repeatable.")]
Derive = Annotated[
    list[str] | None,
    Option(help="A new column in SQL, such as 'per_head=sales / staff'. Repeatable."),
]
Key = Annotated[str | None, Option(envvar="MODELSIEVE_API_KEY", help="That service's API key.")]

# An OSError is the operator's to mend only while a port or the store is being opened.
_OPENING_ERRORS = (ModelsieveError, OSError)


@app.callback()
def _prepare_process() -> None:
    # Imports make lasting objects, and looking for garbage after every 700 slows each start.
    gc.set_threshold(50_000)
    os.environ.update(ONE_THREAD)


@app.command()
def serve(
    host: Annotated[str, Option(help="Any but loopback needs API keys.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
) -> None:
    """Serve the API and the web page. Without Redis, jobs run in local processes."""
    settings = _settings()
    from modelsieve.service.server import Server

    with _refusing(_OPENING_ERRORS):
        server = Server(settings, host, port)
    typer.echo(f"modelsieve is at {server.url} (API reference: /docs)")
    server.run([server.listener])


@app.command()
def worker(
    concurrency: Annotated[
        int | None, Option(min=1, help="Processes. The default is MODELSIEVE_WORKERS.")
    ] = None,
) -> None:
    """Run a Celery worker. Needs MODELSIEVE_REDIS_URL."""
    settings = _settings()
    if not settings.redis_url:
        raise _refusal("Set MODELSIEVE_REDIS_URL. Without Redis, `serve` runs its own workers.")
    from modelsieve.workers.celery_worker import run_worker

    with _refusing():
        asked_to_stop = run_worker(settings, settings.redis_url, concurrency or settings.workers)
    raise typer.Exit(0 if asked_to_stop else 1)


@app.command()
def owners() -> None:
    """List who has data in the store, and whose no key of MODELSIEVE_API_KEYS can reach."""
    settings = _settings()
    from modelsieve.cli.owners import list_owners

    with _refusing(_OPENING_ERRORS):
        holdings = list_owners(settings)
    typer.echo(holdings)


@app.command()
def adopt(
    owner: Annotated[str, Argument(help="A name in MODELSIEVE_API_KEYS.")],
    formers: Annotated[
        list[str] | None,
        Option("--from", help="An owner as `modelsieve owners` lists it. Repeatable."),
    ] = None,
) -> None:
    """Give an owner the data of a service that ran without keys, or of a key that is gone."""
    settings = _settings()
    from modelsieve.cli.owners import give_stranded

    with _refusing(_OPENING_ERRORS):
        given = give_stranded(settings, owner, formers or [])
    typer.echo(given)


@app.command()
def run(
    spec: Annotated[Path, Argument(exists=True, dir_okay=False, help="A job's spec, in JSON.")],
    data: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="The table to run it on.")
    ] = None,
    read: Read = None,
    derive: Derive = None,
    url: Url = None,
    key: Key = None,
    out: Annotated[
        Path | None, Option(file_okay=False, help="The folder for the result and report.")
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print the job as JSON, and only that.")
    ] = False,
    report: Annotated[bool, Option(help="Also save the HTML report.")] = True,
    save_model: Annotated[
        Path | None, Option(dir_okay=False, help="Also save the model, for `predict`.")
    ] = None,
) -> None:
    """Upload a file, run a spec on it, print the answer, and save the result and report.

    Exits with 0 on success, 1 if the job failed, 2 for bad input, and 3 if the service cannot be
    reached or used.
    """
    from modelsieve.cli.run import run_spec

    run_spec(spec, data, read or [], derive or [], url, key, out, as_json, report, save_model)


@app.command()
def predict(
    job: Annotated[
        str,
        Argument(help="A saved model, a spec's file, or a job's id or result.json at --url."),
    ],
    data: Annotated[Path, Option(exists=True, dir_okay=False, help="The rows to predict.")],
    train: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="The table to run the spec on first.")
    ] = None,
    read: Read = None,
    derive: Derive = None,
    model: Annotated[
        str | None, Option(help="After `select`: a criterion whose winner to use, or `average`.")
    ] = None,
    confidence: Annotated[float | None, Option(help="The intervals' coverage.")] = None,
    interval: Annotated[str, Option(help="For a `prediction`, or for the `mean`.")] = "prediction",
    horizon: Annotated[float | None, Option(help="The time by which an event may come.")] = None,
    url: Url = None,
    key: Key = None,
    out: Annotated[Path, Option(dir_okay=False, help="A .csv, .parquet or .json file.")] = Path(
        "predictions.csv"
    ),
) -> None:
    """Save a file's rows with a model's predictions and intervals beside them.

    Exits as `run` does.
    """
    from modelsieve.cli.predict import predict_file

    options = {"model": model, "confidence": confidence, "interval": interval, "horizon": horizon}
    predict_file(job, data, train, read or [], derive or [], options, url, key, out)


@app.command()
def table(
    source: Annotated[str, Argument(help="A file, or a dataset's id on the service at --url.")],
    read: Read = None,
    derive: Derive = None,
    where: Annotated[
        list[str] | None,
        Option(help='A condition, such as {"column": "region", "not_in": ["north"]}. Repeatable.'),
    ] = None,
    name: Annotated[
        str | None, Option(help="Keep the table on the service at --url, under this name.")
    ] = None,
    url: Url = None,
    key: Key = None,
    out: Annotated[
        Path | None, Option(dir_okay=False, help="A .csv, .parquet or .xlsx file.")
    ] = None,
) -> None:
    """Read a table, add columns, keep some rows, and save or name the result.

    Exits as `run` does.
    """
    from modelsieve.cli.table import make_table

    make_table(source, read or [], derive or [], where or [], name, url, key, out)


@app.command()
def demo(
    url: Url = None,
    key: Key = None,
    out: Annotated[Path, Option(file_okay=False, help="The folder for the reports.")] = Path(
        "modelsieve-demo"
    ),
) -> None:
    """Run the wage study on the bundled data, from upload to report."""
    from modelsieve.cli.demo import run_demo

    run_demo(url, key, out)


@app.command("compile")
def compile_kernels() -> None:
    """Compile the numeric kernels now, so that the first start is as quick as any other."""
    from modelsieve.service.processes.fork_server import warm_up

    warm_up()


def _settings() -> "Settings":
    from modelsieve import logs
    from modelsieve.settings import load_settings

    with _refusing():
        settings = load_settings()
    logs.configure(settings.log_level)
    return settings


@contextmanager
def _refusing(errors: tuple[type[Exception], ...] = (ModelsieveError,)) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise _refusal(str(error)) from error


def _refusal(message: str) -> typer.Exit:
    typer.echo(f"Error: {message}", err=True)
    return typer.Exit(2)
