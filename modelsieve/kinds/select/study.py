"""From a design to the fitters of its family."""

import numpy as np

from modelsieve.design import Design
from modelsieve.stats.families.gaussian.fitter import GaussianFitter
from modelsieve.stats.families.gaussian.problem import Problem
from modelsieve.stats.families.gaussian.workload import GaussianWorkload
from modelsieve.stats.resampling import splitter_for
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.fitter import Tick
from modelsieve.stats.search.samples import Samples
from modelsieve.stats.search.study import Study
from modelsieve.stats.search.workload import Workload


def workload_of(design: Design, n: int, candidates: Candidates) -> Workload:
    return GaussianWorkload(n, candidates)


def study_of(design: Design, candidates: Candidates, tick: Tick) -> Study:
    problem = Problem.of(design.data, candidates, lambda *_: tick())
    fitter = GaussianFitter.of(problem, Samples(splitter_for(design.n_rows)), tick)
    return Study(
        fitter, fitter, np.ones(design.n_rows) if design.weights is None else design.weights
    )
