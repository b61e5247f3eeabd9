"""A job: its typed result, its tables and report, and predictions from its model."""

import html
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar, Unpack, cast

from modelsieve.client.arguments import taking
from modelsieve.client.connection import Json
from modelsieve.client.errors import warn
from modelsieve.client.links import finish
from modelsieve.client.options import PredictOptions
from modelsieve.client.origins import PREDICTED, Library, Origin
from modelsieve.client.session import Data, Source
from modelsieve.client.work import AsyncWork, File, Units, WorkFacts
from modelsieve.errors import ConflictError
from modelsieve.schemas import base
from modelsieve.schemas.problems import Problem

S = TypeVar("S", bound=base.Spec)
R = TypeVar("R", bound=base.Result)

Rows = Sequence[Mapping[str, Any]]

# Past this, predictions are made by a job and come as Arrow, in place of JSON.
_MOST_ROWS_A_REQUEST = 100_000
_FRAME = (
    '<iframe title="Report" sandbox srcdoc="{}" '
    'style="width: 100%; height: 640px; border: 0; background: white"></iframe>'
)


class JobFacts(WorkFacts, Generic[S, R]):
    _noun = "job"

    @property
    def kind(self) -> str:
        return str(self.json["kind"])

    @cached_property
    def spec(self) -> S:
        """The request, with every default filled in."""
        return cast(S, self._models()[0].model_validate(self.json["spec"]))

    @cached_property
    def result(self) -> R:
        """The typed result. If there is none, this raises the job's error."""
        self._raise_if_unsuccessful()
        if not self.done:
            raise ConflictError(f"Job {self.id} is {self.status}. Call its `wait` first.")
        return cast(R, self._models()[1].model_validate(self.json["result"]))

    @property
    def error(self) -> Problem | None:
        return Problem.model_validate(self.json["error"]) if self.json["error"] else None

    @property
    def warnings(self) -> list[str]:
        """What was dropped or decided, and why any value is None."""
        return list(self.json["warnings"])

    @property
    def charts(self) -> list[str]:
        """The names that `chart` takes."""
        return list(self.json["charts"])

    @property
    def labels(self) -> dict[str, Any]:
        """In a batch, the values of `by` and `each` that are this job's."""
        return dict(self.json.get("labels") or {})

    def _models(self) -> tuple[type[base.Spec], type[base.Result]]:
        # Loaded only now, since the command line needs no kind's schema.
        from modelsieve.client.specs import models_of

        return models_of(self.json["spec"])

    def __repr__(self) -> str:
        return f"<{self.kind} job {self.id}: {self.status}>"


class AsyncJob(JobFacts[S, R], AsyncWork):
    _collection = "jobs"

    async def summary(self) -> str:
        """Return the answer in plain words, a sentence a line."""
        answer = await self._connection.json("GET", self._route("summary"))
        return "\n".join(answer["sentences"])

    async def report(self, file: File | None = None, *, units: Units = ()) -> str:
        """Return the report, a self-contained HTML page. With `file`, it is also saved.

        For a forecast, `units` chooses those that its first chart shows.
        """
        return (await self._download(file, "report", units=units)).decode()

    async def chart(self, name: str, file: File | None = None, *, units: Units = ()) -> bytes:
        """Return one of its `charts` as SVG, or as PNG if `file` ends so.

        For a forecast, `units` chooses those that the chart `forecasts` shows.
        """
        is_png = file is not None and Path(file).suffix.lower() == ".png"
        return await self._download(
            file, "charts", f"{name}.{'png' if is_png else 'svg'}", units=units
        )

    async def workbook(self, file: File | None = None) -> bytes:
        """Return the answer and every table as an Excel file."""
        return await self._download(file, "tables.xlsx")

    async def save_model(self, file: File) -> None:
        """Save its model as a file, from which `modelsieve.load_model` predicts with no service."""
        await self._download(file, "model")

    @taking(base.PredictOptions)
    async def predict(self, data: Data | Rows, **options: Unpack[PredictOptions]) -> Any:
        """Return `prediction`, `lower` and `upper` for each row, with pandas' index kept.

        Each class of a rating or a class adds its probability, named as in `p(good)`.
        A list of rows as dicts is the quickest to send. Warnings are `ModelsieveWarning`s.
        """
        if isinstance(data, Sequence) and not isinstance(data, str | bytes):
            return await self._predict({**options, "rows": data}, self._origin.without_index())
        async with self._session.stored(data, self._origin.without_index()) as source:
            # Curves in long form have fewer predictions than rows, which only the route tells.
            if source.n_rows > _MOST_ROWS_A_REQUEST and self.kind != "fam":
                return await self._predict_by_job(source, options)
            return await self._predict({**options, "dataset": source.id}, source.origin)

    async def _predict(self, body: Json, origin: Origin) -> Any:
        from modelsieve.client.frames import from_columns

        answer = await self._connection.json("POST", self._route("predict"), body=body)
        warn(answer["warnings"])
        answer |= {"prediction": answer["predictions"], "id": answer.get("ids")}
        columns = {
            name: answer[name] for name in ("id", *PREDICTED) if answer.get(name) is not None
        }
        if chances := answer.get("probabilities"):
            if answer.get("mean") is None:
                del columns["lower"], columns["upper"]
            columns |= {f"p({name})": own for name, own in chances.items()}
        return from_columns(columns, origin.without_index() if "id" in columns else origin)

    async def _predict_by_job(self, source: Source, options: Mapping[str, Any]) -> Any:
        from modelsieve.client.frames import predicted_columns

        spec = {**options, "kind": "predict", "job": self.id, "dataset": source.id}
        async with self._submitted(self._session, spec, source.origin, {}) as job:
            try:
                await job.wait()
                content = await self._connection.content(job._route("tables", "predictions.arrows"))
            finally:
                await self._connection.discard(job._route())
        warn(job.warnings)
        return await self._connection.link.compute(
            lambda: predicted_columns(content, source.n_columns, source.origin)
        )

    def _origin_of(self, table: str, library: Library | None) -> Origin:
        is_by_row = self.kind == "predict" and table == "predictions"
        if is_by_row and library in (None, self._origin.library):
            return self._origin
        return super()._origin_of(table, library)

    def _repr_html_(self) -> str | None:
        """Return the report for a notebook, which cannot await, over a blocking connection."""
        if self.status != "succeeded" or self._connection.is_closed:
            return None
        with self._connection.blocking() as connection:
            page = finish(connection.content(self._route("report"))).decode()
        # In a frame of its own, so that its styles and the notebook's keep apart.
        return _FRAME.format(html.escape(page))
