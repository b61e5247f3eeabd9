"""The two clients, which add a method for each kind of job to their cores."""

from collections.abc import Mapping
from typing import Any, Unpack

from modelsieve.client import options as keywords
from modelsieve.client.arguments import taking
from modelsieve.client.asynchronous import AsyncCore
from modelsieve.client.blocking import Core, blocking_job
from modelsieve.client.jobs import AsyncJob, JobFacts
from modelsieve.client.session import Data
from modelsieve.schemas.base import PredictOptions
from modelsieve.schemas.describe import DescribeSpec, Description
from modelsieve.schemas.fam import Fam, FamSpec
from modelsieve.schemas.fit import Fit, FitSpec
from modelsieve.schemas.forecast import ForecastResult, ForecastSpec
from modelsieve.schemas.fpca import Fpca, FpcaSpec
from modelsieve.schemas.index import IndexResult, IndexSpec
from modelsieve.schemas.predict import Predicted, PredictSpec
from modelsieve.schemas.prune import PruneSpec, Pruning
from modelsieve.schemas.screen import ScreenResult, ScreenSpec
from modelsieve.schemas.select import Selection, SelectSpec
from modelsieve.schemas.simulate_functional import FunctionalSimulation, SimulateFunctionalSpec
from modelsieve.schemas.simulate_linear import LinearSimulation, SimulateLinearSpec
from modelsieve.schemas.stability import Stability, StabilitySpec
from modelsieve.schemas.train import Trained, TrainSpec


class AsyncClient(AsyncCore):
    """`Client` for asyncio: the same arguments, and the same methods to await."""

    @taking(DescribeSpec)
    async def describe(
        self, data: Data, *, wait: bool = True, **options: Unpack[keywords.DescribeOptions]
    ) -> AsyncJob[DescribeSpec, Description]:
        """What is in these columns?"""
        return await self.submit({**options, "kind": "describe"}, data, wait=wait)

    @taking(FitSpec)
    async def fit(
        self, data: Data, *, wait: bool = True, **options: Unpack[keywords.FitOptions]
    ) -> AsyncJob[FitSpec, Fit]:
        """What does this regression say, and is it sound?"""
        return await self.submit({**options, "kind": "fit"}, data, wait=wait)

    @taking(SelectSpec)
    async def select(
        self, data: Data, *, wait: bool = True, **options: Unpack[keywords.SelectOptions]
    ) -> AsyncJob[SelectSpec, Selection]:
        """Which terms matter, and which model is best?"""
        return await self.submit({**options, "kind": "select"}, data, wait=wait)

    @taking(StabilitySpec)
    async def stability(
        self, data: Data, *, wait: bool = True, **options: Unpack[keywords.StabilityOptions]
    ) -> AsyncJob[StabilitySpec, Stability]:
        """Would other rows choose the same model?"""
        return await self.submit({**options, "kind": "stability"}, data, wait=wait)

    @taking(PruneSpec)
    async def prune(
        self, data: Data, *, wait: bool = True, **options: Unpack[keywords.PruneOptions]
    ) -> AsyncJob[PruneSpec, Pruning]:
        """What is left of a regression once weak terms and rows are removed?"""
        return await self.submit({**options, "kind": "prune"}, data, wait=wait)

    @taking(TrainSpec)
    async def train(
        self, data: Data, *, wait: bool = True, **options: Unpack[keywords.TrainOptions]
    ) -> AsyncJob[TrainSpec, Trained]:
        """Which readable model predicts best?"""
        return await self.submit({**options, "kind": "train"}, data, wait=wait)

    @taking(ForecastSpec)
    async def forecast(
        self, data: Data, *, wait: bool = True, **options: Unpack[keywords.ForecastOptions]
    ) -> AsyncJob[ForecastSpec, ForecastResult]:
        """What will each unit's value be next?"""
        return await self.submit({**options, "kind": "forecast"}, data, wait=wait)

    @taking(IndexSpec)
    async def index(
        self, data: Data, *, wait: bool = True, **options: Unpack[keywords.IndexOptions]
    ) -> AsyncJob[IndexSpec, IndexResult]:
        """How do the rows rank on these indicators?"""
        return await self.submit({**options, "kind": "index"}, data, wait=wait)

    @taking(ScreenSpec)
    async def screen(
        self, data: Data, *, wait: bool = True, **options: Unpack[keywords.ScreenOptions]
    ) -> AsyncJob[ScreenSpec, ScreenResult]:
        """Which indicators suffice?"""
        return await self.submit({**options, "kind": "screen"}, data, wait=wait)

    @taking(FpcaSpec)
    async def fpca(
        self, data: Data, *, wait: bool = True, **options: Unpack[keywords.FpcaOptions]
    ) -> AsyncJob[FpcaSpec, Fpca]:
        """In which ways do these curves differ?"""
        return await self.submit({**options, "kind": "fpca"}, data, wait=wait)

    @taking(FamSpec)
    async def fam(
        self, data: Data, *, wait: bool = True, **options: Unpack[keywords.FamOptions]
    ) -> AsyncJob[FamSpec, Fam]:
        """Which features of a curve explain a number?"""
        return await self.submit({**options, "kind": "fam"}, data, wait=wait)

    @taking(PredictOptions)
    async def predict(
        self,
        job: JobFacts[Any, Any] | str,
        data: Data,
        *,
        wait: bool = True,
        **options: Unpack[keywords.PredictOptions],
    ) -> AsyncJob[PredictSpec, Predicted]:
        """Predict as a job, whose table `predictions` has the data's columns too."""
        model = job if isinstance(job, str) else job.id
        return await self.submit({**options, "kind": "predict", "job": model}, data, wait=wait)

    @taking(SimulateLinearSpec)
    async def simulate_linear(
        self,
        data: Data | None = None,
        *,
        wait: bool = True,
        **options: Unpack[keywords.SimulateLinearOptions],
    ) -> AsyncJob[SimulateLinearSpec, LinearSimulation]:
        """How often does each criterion find a known model? `data` gives real predictors."""
        return await self.submit(_simulation(options, "linear"), data, wait=wait)

    @taking(SimulateFunctionalSpec)
    async def simulate_functional(
        self, *, wait: bool = True, **options: Unpack[keywords.SimulateFunctionalOptions]
    ) -> AsyncJob[SimulateFunctionalSpec, FunctionalSimulation]:
        """How well does each method recover known effects of a curve?"""
        return await self.submit(_simulation(options, "functional"), wait=wait)

    async def simulate(
        self, /, data: Data | None = None, *, wait: bool = True, **options: Any
    ) -> AsyncJob[Any, Any]:
        """Either simulation, told apart by its design's `type`."""
        return await self.submit({**options, "kind": "simulate"}, data, wait=wait)


class Client(Core):
    """A client of the service at `url`, or with none, of one in this process.

    `key` defaults to `MODELSIEVE_API_KEY`. A progress bar shows in terminals and notebooks, unless
    `progress` says otherwise. An outage is sat out for `patience` seconds.
    """

    describe = blocking_job(AsyncClient.describe)
    fit = blocking_job(AsyncClient.fit)
    select = blocking_job(AsyncClient.select)
    stability = blocking_job(AsyncClient.stability)
    prune = blocking_job(AsyncClient.prune)
    train = blocking_job(AsyncClient.train)
    forecast = blocking_job(AsyncClient.forecast)
    index = blocking_job(AsyncClient.index)
    screen = blocking_job(AsyncClient.screen)
    fpca = blocking_job(AsyncClient.fpca)
    fam = blocking_job(AsyncClient.fam)
    predict = blocking_job(AsyncClient.predict)
    simulate = blocking_job(AsyncClient.simulate)
    simulate_linear = blocking_job(AsyncClient.simulate_linear)
    simulate_functional = blocking_job(AsyncClient.simulate_functional)


def _simulation(options: Mapping[str, Any], design_type: str) -> dict[str, Any]:
    design = {"type": design_type, **dict(options.get("design", {}))}
    return {**options, "kind": "simulate", "design": design}
