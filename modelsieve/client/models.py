"""A model from a file, which predicts in the caller's own process and needs no service."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack, cast

import polars as pl

from modelsieve.client import options as keywords
from modelsieve.client.arguments import checked, taking
from modelsieve.client.errors import warn
from modelsieve.client.frames import from_table, to_polars
from modelsieve.client.local import ONE_BLAS_THREAD, require_live_polars
from modelsieve.client.origins import Origin
from modelsieve.client.session import Frame
from modelsieve.errors import InputError
from modelsieve.kinds import predicting, registry
from modelsieve.kinds.base import Finished
from modelsieve.kinds.model_file import ModelFile, read_model_file
from modelsieve.kinds.predict.preparation import Source, prepare_with
from modelsieve.kinds.predictions import prediction_table
from modelsieve.reports.exports import TableFormat, export
from modelsieve.schemas.base import Predictions, PredictOptions
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.predict import PredictSpec
from modelsieve.schemas.reading import ReadOptions
from modelsieve.spool import contents
from modelsieve.stats.kernel import no_progress
from modelsieve.tables.reading import Reading, read_table, table_from_frame, table_from_rows

File = str | os.PathLike[str]


def load_model(file: File) -> "LoadedModel":
    """Load the model that a job's `save_model` wrote. No service is needed, then or later."""
    path = Path(file).expanduser()
    try:
        with path.open("rb") as opened:
            return LoadedModel(read_model_file(opened, str(path)))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error


class LoadedModel:
    """A model that predicts as its job does. It can be pickled, and shared between threads."""

    def __init__(self, stored: ModelFile) -> None:
        self._stored = stored

    @property
    def kind(self) -> str:
        return self._stored.kind

    @property
    def spec(self) -> dict[str, Any]:
        """The filled spec of the job that made it, without its dataset."""
        return dict(self._stored.spec)

    def save(self, file: File) -> None:
        Path(file).write_bytes(self._stored.to_bytes())

    @taking(PredictOptions)
    def predict(
        self,
        data: Frame | File | bytes | Sequence[Mapping[str, Any]],
        **options: Unpack[keywords.PredictOptions],
    ) -> Any:
        """Return what a job's `predict` does, for a frame, a file or a list of rows as dicts."""
        require_live_polars("A model")
        origin = Origin()
        if isinstance(data, str | bytes | os.PathLike):
            table = self._as_written(_read(data, {}))
        elif isinstance(data, Sequence):
            rows = cast(Sequence[Mapping[str, Any]], data)  # mypy keeps text among them.
            table = table_from_rows([dict(row) for row in rows], Limits())
        else:
            frame, origin = to_polars(data)
            reading = table_from_frame(frame, Limits())
            warn(reading.notes)
            table = self._as_written(reading)
        answer = self.answer(table, options)
        warn(answer.warnings)
        return from_table(
            prediction_table(answer), origin.without_index() if answer.ids else origin
        )

    def save_predictions(
        self, data: File, out: File, reading: Mapping[str, Any], options: Mapping[str, Any]
    ) -> list[str]:
        """Save a file's rows beside their predictions, as a job would. Return what to tell."""
        read = _read(data, reading)
        source = Source(registry.kind(self.kind), self._stored.model, self.spec | {"dataset": ""})
        spec = checked(PredictSpec, {**options, "kind": "predict", "job": "", "dataset": ""})
        with ONE_BLAS_THREAD.held():
            outcome = prepare_with(source, spec, self._as_written(read)).run(no_progress)
        by_suffix: dict[str, TableFormat] = {".parquet": "parquet", ".json": "json"}
        format = by_suffix.get(Path(out).suffix.lower(), "csv")
        with export(outcome.tables["predictions"], format) as made:
            Path(out).write_bytes(contents(made))
        report = registry.kind("predict").report(Finished(spec, outcome.result, outcome.tables))
        return [*read.notes, *report.answer(), *(f"Warning: {own}" for own in outcome.warnings)]

    def answer(self, table: pl.DataFrame, options: Mapping[str, Any]) -> Predictions:
        """Predict a table that has been read already, and answer as the API does."""
        kind, asked = registry.kind(self.kind), checked(PredictOptions, options)
        with ONE_BLAS_THREAD.held():
            return predicting.predict(kind, self._stored.model, table, asked)

    def _as_written(self, reading: Reading) -> pl.DataFrame:
        return predicting.as_written(self._stored.model, reading.table, lambda: reading.written)

    def __repr__(self) -> str:
        return f"<{self.kind} model>"


def _read(file: File | bytes, options: Mapping[str, Any]) -> Reading:
    """Read a file of rows to predict, with an upload's reading options."""
    asked = checked(ReadOptions, options)
    if isinstance(file, bytes):
        return read_table(file, "table", asked, Limits())
    path = Path(file).expanduser()
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"data: {path} cannot be read: {error.strerror}.") from error
    return read_table(content, path.name, asked, Limits())
