"""Getting an API process ready."""

from modelsieve.reports.base import Chart
from modelsieve.reports.images import render_chart
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.reading import read_table
from modelsieve.workers import warmup


def warm_up() -> None:
    """Beyond a worker's kernels: the reader's tables and the charts' fonts load on first use."""
    read_table(b"x,y\n1,2\n", "", ReadOptions(), Limits())
    render_chart(Chart("", lambda figure: figure.add_subplot()), "svg")
    warmup.warm_up()
