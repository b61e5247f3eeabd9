"""Looking for a cluster or a time that the spec did not name."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from modelsieve.design import candidates
from modelsieve.design.building import role_columns
from modelsieve.design.candidates import Grouping
from modelsieve.design.cells import Cells, groups_of, spread_over
from modelsieve.design.dependence import (
    cluster_codes,
    indexes,
    is_panel,
    shares_periods,
    time_ranks,
)
from modelsieve.design.design import Design
from modelsieve.design.missing import TOLERATED_LOSS
from modelsieve.design.sampling import sample_of, sample_size
from modelsieve.schemas.terms import RegressionSpec
from modelsieve.stats import dependence
from modelsieve.stats.absorption import nested
from modelsieve.stats.dependence import Correlation
from modelsieve.stats.families.family import family_of
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.pilot import Pilot, Sample, fit_pilot
from modelsieve.tables.columns import unnamed

_LEVEL = 0.01
"""How often independent rows are taken for clustered, and again how often for serial."""
_LEAST_ROWS, _LEAST_PERIODS = 20, 8
_LEAST_DESIGN_EFFECT, _LEAST_SERIAL = 1.2, 0.1
_MOST_COLUMNS, _MOST_CELLS, _MOST_TESTS = 200, 20_000_000, 12
_SAMPLED_CLUSTERS = 250


class Found(NamedTuple):
    """`displaced` are those of these columns that stop being default predictors."""

    cluster: str | None = None
    time: str | None = None
    displaced: tuple[str, ...] = ()


def find_dependence(
    spec: RegressionSpec,
    design: Design,
    table: pl.DataFrame,
    movable: Collection[str],
    searching: bool,
) -> Found:
    """Only the fields that the spec omits are looked for. `movable` predictors may be displaced."""
    if design.n_rows < _LEAST_ROWS:
        return Found()
    reduced = design.absorbing(design.absorbable)
    search = _Search(reduced, _open_cells(spec, reduced, table), movable)
    cluster = search.cluster() if spec.cluster is None else None
    units = design.clusters if cluster is None else cluster_codes(search.cells, cluster.name)
    time = search.time(units) if spec.time is None else None
    times = design.times if time is None else time_ranks(search.cells, time)
    if cluster and times is not None and not cluster.named and _are_spans(cluster.codes, times):
        cluster = None  # Blocks of time, such as the months of a daily series.
    group = None if cluster is None or cluster.name == time else cluster.name
    if spec.cluster is None and group is None and spec.time is not False:
        group, time = search.panel(time, times, design.factors if searching else ())
    displaced = [name for name in (group, time) if name and search.displaces(name, name == time)]
    return Found(group, time, tuple(displaced))


def _open_cells(spec: RegressionSpec, design: Design, table: pl.DataFrame) -> Cells:
    """The columns worth a look, those with telling names first."""
    taken, inputs = set(role_columns(spec)), set(design.encoding.inputs)
    names = [name for name in table.columns if name not in taken]
    most = int(np.clip(_MOST_CELLS // design.n_rows, _MOST_TESTS, _MOST_COLUMNS))
    named = candidates.named_among(names)
    if len(names) > most:
        names.sort(key=lambda name: (name not in named, name in inputs))
    columns: dict[str, pl.Series] = {}
    for name in names[:_MOST_COLUMNS]:
        column = table.get_column(name)
        complete = column.null_count() <= TOLERATED_LOSS * len(column)
        if complete and len(columns) < most and (name in named or candidates.could_label(column)):
            columns[name] = unnamed(column)
    absorbed = design.absorbed.columns if design.absorbed else ()
    return design.cells.reading(columns | {name: design.columns[name] for name in absorbed})


@dataclass(frozen=True)
class _Search:
    design: Design
    cells: Cells
    movable: Collection[str]
    _samples: dict[bytes, Sample] = field(default_factory=dict)
    _pilots: dict[tuple[bytes, str | None], Pilot] = field(default_factory=dict)

    def cluster(self) -> Grouping | None:
        """The clearest grouping, or a coarser one that also differs: schools over classes."""
        groupings = sorted(self._groupings(), key=lambda grouping: not grouping.named)[:_MOST_TESTS]
        clear = []
        for grouping in groupings:
            at, codes = self._whole_groups(grouping.codes)
            without = None if grouping.amounts else grouping.name
            sparing = dependence.pilot_sparing(self._sample(at, without), codes)
            pilot = (sparing or self._pilot(at, without)).tamed()
            found = dependence.intraclass(pilot, codes)
            effect = 1 + found.size * (np.bincount(codes)[codes].mean() - 1)
            if not _clear(found, len(groupings)) or (effect < _LEAST_DESIGN_EFFECT):
                continue
            if not grouping.amounts or dependence.are_labels(pilot.residuals, codes):
                clear.append(_Tested(grouping, found.z, at, codes, pilot))
        if not clear:
            return None
        best = max(clear, key=lambda tested: (tested.grouping.named, round(tested.z, 6)))
        coarser = [tested.grouping for tested in clear if best.differs_by(tested.grouping)]
        # A school's size marks nearly the same groups as its id, so amounts must be far coarser.
        return min([best.grouping, *coarser], key=lambda own: own.codes.max() * (1 + own.amounts))

    def time(self, units: Ints | None) -> str | None:
        """The column along which residuals are most clearly serial, within any units.

        Or whose periods bring shocks, where those could mislead: in a panel, or beside a
        predictor that only changes from period to period.
        """
        names, clear = self._period_columns, {}
        for name in names:
            times = self._finest_order(name)
            carries = self._carries_a_predictor(name, times)
            if name in self._predictors and not (carries or indexes(times, units)):
                continue
            tests = [self._serial(times, units)]
            if carries or (units is not None and shares_periods(times, _LEAST_PERIODS)):
                tests.append(self._shocks(times, units))
            if found := [test.z for test in tests if _clear(test, len(names) * len(tests))]:
                clear[name] = max(found)
        return max(clear, key=clear.__getitem__, default=None)

    def panel(
        self, time: str | None, times: Ints | None, factors: Collection[str]
    ) -> tuple[str | None, str | None]:
        """A cluster and a time, given any that is known. Errors can last about a unit's level too.

        A unit that is one of the `factors` stays a term, and is the design's `series`.
        """
        orders = [times] if times is not None else [*map(self._finest_order, self._period_columns)]
        for name in self.cells.columns if orders else ():
            codes, values = self.cells.groups(name)
            if codes.min() < 0 or name in self._period_columns:
                continue
            laid_out = any(is_panel(order, codes) for order in orders)
            if not laid_out and not (times is None and self._is_absorbed_unit(name)):
                continue
            if times is None:
                time = self.time(codes)
            if time if times is None else _clear(self._serial(times, codes), 1):
                stays = (laid_out and name in factors) or len(values) < candidates.LEAST_CLUSTERS
                return None if stays else name, time
        return None, time

    def displaces(self, name: str, is_time: bool) -> bool:
        """Numbers along which the response clearly trends stay, since the model needs them."""
        if name not in self.movable:
            return False
        if name in self._factors:
            return not is_time
        if not is_time and candidates.named_as_id(name):
            return True
        codes = time_ranks(self.cells, name)
        if is_time and self._carries_a_predictor(name, codes):
            return False  # That predictor would stand in for it.
        at = spread_over(len(codes), sample_size(self.design))
        residuals = self._pilot(at, without=name).residuals
        return not dependence.has_trend(residuals, _dense(codes[at]))

    @property
    def _absorbed(self) -> tuple[str, ...]:
        return self.design.absorbed.columns if self.design.absorbed else ()

    @cached_property
    def _period_columns(self) -> list[str]:
        return [name for name in self.cells.columns if self._holds_periods(name)][:_MOST_TESTS]

    @cached_property
    def _predictors(self) -> set[str]:
        return set(self.design.encoding.inputs)

    @cached_property
    def _factors(self) -> set[str]:
        return {variable.column for variable in self.design.encoding.variables if variable.levels}

    def _groupings(self) -> Iterator[Grouping]:
        for name in self.cells.columns:
            # A factor that the caller chose has its own effects, which leave nothing to find.
            if name in self._absorbed or (name in self._factors and name not in self.movable):
                continue
            groups, predictor = self.cells.groups(name), name in self._predictors
            grouping = candidates.grouping(name, groups, predictor, partial(self._head, name))
            if grouping and not (predictor and self._holds_periods(name)):
                yield grouping

    def _is_absorbed_unit(self, name: str) -> bool:
        groups, head = self.cells.groups(name), partial(self._head, name)
        return name in self._absorbed and bool(candidates.grouping(name, groups, False, head))

    def _holds_periods(self, name: str) -> bool:
        values = self.cells.groups(name).values
        return candidates.periods(name, values, name in self._predictors)

    def _finest_order(self, name: str) -> Ints:
        """The ranks of a column's periods, split by any columns such as `quarter` beside `year`."""
        times = time_ranks(self.cells, name)
        if times.max() + 1 < _LEAST_PERIODS:
            return times
        for part in candidates.finer_parts(name, self.cells.columns):
            codes, values = self.cells.groups(part)
            if values.dtype.is_numeric():
                times = groups_of(pl.Series(times * len(values) + codes)).codes
        return times

    def _carries_a_predictor(self, name: str, times: Ints) -> bool:
        """Whether rows share periods, and some other predictor only changes with them."""
        if not shares_periods(times):
            return False
        at = spread_over(len(times), sample_size(self.design))
        return bool(dependence.group_level(self._sample(at, name).x, _dense(times[at])).any())

    def _serial(self, times: Ints, units: Ints | None) -> Correlation:
        found = None
        if units is not None:
            at, codes = self._whole_groups(units, times)
            if len(np.unique(codes * (times.max() + 1) + times[at])) > codes.max() + 1:
                residuals = self._pilot(at).tamed().residuals
                found = dependence.serial_within(residuals, times[at], codes)
        if found is None:
            at = self._first_periods(times)
            found = dependence.serial(self._pilot(at).tamed(), _dense(times[at]))
        return found if found.size >= _LEAST_SERIAL else dependence.NO_CORRELATION

    def _shocks(self, times: Ints, units: Ints | None) -> Correlation:
        at, codes = self._whole_groups(np.zeros_like(times) if units is None else units)
        residuals = self._pilot(at).tamed().residuals
        return dependence.shared_by_period(residuals, _dense(times[at]), codes)

    def _whole_groups(self, codes: Ints, times: Ints | None = None) -> tuple[Ints, Ints]:
        """The rows of some groups, and their new codes. Large groups give their earliest rows."""
        most = sample_size(self.design)
        at = np.flatnonzero(codes >= 0)
        if len(at) > most:
            sizes = np.bincount(codes[at])
            count = max(_SAMPLED_CLUSTERS, int(most / sizes.mean()))
            chosen = np.zeros(len(sizes), bool)
            chosen[spread_over(len(sizes), count)] = True
            at = at[chosen[codes[at]]]
        if len(at) > most:
            at = at[spread_over(len(at), most) if times is None else _earliest(times[at], most)]
        return at, _dense(codes[at])

    def _first_periods(self, times: Ints) -> Ints:
        """Rows of consecutive periods: of all, if that leaves several rows to each."""
        most = sample_size(self.design)
        at = np.flatnonzero(times < most // 4) if len(times) > most else np.arange(len(times))
        return at[spread_over(len(at), most)]

    def _pilot(self, at: Ints, without: str | None = None) -> Pilot:
        key = at.tobytes(), without if without in self._predictors else None
        if key not in self._pilots:
            self._pilots[key] = fit_pilot(self._sample(at, without))
        return self._pilots[key]

    def _sample(self, at: Ints, without: str | None = None) -> Sample:
        design, key = self.design, at.tobytes()
        if key not in self._samples:
            name = "poisson" if design.family == "negative_binomial" else design.family
            self._samples[key] = sample_of(design, at, family_of(name, design.link))
        sample = self._samples[key]
        return sample._replace(x=self._without(sample.x, without))

    def _head(self, without: str) -> Floats:
        return self._first_rows[:, [name != without for name in self.design.encoding.inputs]]

    @cached_property
    def _first_rows(self) -> Floats:
        """Each predictor's own numbers, or the codes of its text."""
        cells, head = self.design.cells, slice(sample_size(self.design))
        columns = [
            cells.groups(name).codes[head] if name in self._factors else _numbers(cells, name, head)
            for name in self.design.encoding.inputs
        ]
        return np.array(columns, np.float64).reshape(len(columns), len(cells.rows[head])).T

    def _without(self, x: Floats, name: str | None) -> Floats:
        if name not in self._predictors:
            return x
        encoding = self.design.encoding
        reads = np.array([any(v.column == name for v in term) for term in encoding.terms])
        return x[:, ~reads[encoding.owners]]


class _Tested(NamedTuple):
    """A grouping's statistic, and the rows, codes and pilot that gave it."""

    grouping: Grouping
    z: float
    at: Ints
    codes: Ints
    pilot: Pilot

    def differs_by(self, coarser: Grouping) -> bool:
        """Whether these groups lie within the coarser ones, between which their means differ."""
        outer = _dense(coarser.codes[self.at])
        if not nested(self.codes, outer):
            return False
        owners = np.empty(self.codes.max() + 1, np.int64)
        owners[self.codes] = outer
        means = np.bincount(self.codes, self.pilot.residuals) / np.bincount(self.codes)
        return dependence.differ_by_group(means, owners) < _LEVEL


def _numbers(cells: Cells, name: str, rows: slice) -> Floats:
    text = cells.columns[name].dtype == pl.String  # Only an indicator reads such a column.
    return cells.empty(name)[rows].astype(np.float64) if text else cells.numbers(name, rows)


def _clear(found: Correlation, tests: int) -> bool:
    return bool(special.ndtr(-found.z) < _LEVEL / tests)


def _dense(codes: Ints) -> Ints:
    return np.unique(codes, return_inverse=True)[1]


def _earliest(times: Ints, count: int) -> Ints:
    return np.sort(np.argpartition(times, count)[:count])


def _are_spans(codes: Ints, times: Ints) -> bool:
    """Whether the groups follow one another in time."""
    in_order = codes[np.argsort(times, kind="stable")]
    return bool(np.count_nonzero(in_order[1:] != in_order[:-1]) <= 1.1 * (codes.max() + 1))
