"""Finding the shape of each term's effect, and putting the shapes that are found into a design.

Each round fits the likeliest model so far, screens every shape on its residuals, and weighs the
shortlist together with the listed terms. Rounds go on until the model's shapes settle.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Literal

import numpy as np

from modelsieve.design import Design, Variable
from modelsieve.design.encoding import encoding_of
from modelsieve.kinds.fit.estimating.estimation import estimate
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.shortlist import MOST_TRIED, Pair, PossibleShapes, Shortlist
from modelsieve.kinds.select.study import SearchData, is_dependent, whole
from modelsieve.schemas.evidence import TermShapes
from modelsieve.schemas.terms import Factor
from modelsieve.stats.averaging.evidence import Evidence, weigh_evidence
from modelsieve.stats.averaging.posterior import Precision
from modelsieve.stats.averaging.screening import Screen, orthonormal
from modelsieve.stats.averaging.steadying import Steadied, steadied
from modelsieve.stats.kernel import Bools, Ints
from modelsieve.stats.linear.data import Data
from modelsieve.stats.linear.matrix import LARGE_FACTOR
from modelsieve.stats.resampling import Split
from modelsieve.stats.search.candidates import Candidates
from modelsieve.stats.search.fitter import Tick
from modelsieve.stats.search.plan import Plan
from modelsieve.stats.search.scoring import Scorer
from modelsieve.stats.search.stepwise import greedy_models
from modelsieve.stats.search.study import Study
from modelsieve.tables.cells import spread_over

_MOST_ROUNDS = 4
_MOST_TEMPERING = 100.0
"""Near a model that all but separates the classes, a quadratic says nothing of further shapes."""
_FOR_A_ROUND = Precision(enumerated=0, fewest_sweeps=20, most_sweeps=40, flops=5e7)
_FOR_THE_LAST = Precision(enumerated=10, fewest_sweeps=300, most_sweeps=600, flops=1e9)
_TO_REPORT, _TO_JOIN = -4.0, -1.0
"""The screen's least log odds for a shape that is reported, and for one that may join."""
_LEAST_ROWS = 24
_LEAST_REPORTED = 0.01
_ESTABLISHED, _ESTABLISHED_FOR_CODES = 0.8, 0.5
"""The probability from which a shape is established. A line through codes has no prior claim."""
_SCREENED_CELLS, _SCREENED_ROWS = 5_000_000, (2_000, 20_000)
"""A larger table is screened on a sample of its rows."""


@dataclass(frozen=True)
class FoundShapes:
    """FoundShapes holds the shapes that are established, by their listed terms' labels.

    A curve or levels take the place of a line, with a label and a variable. `pairs` are new terms,
    with the labels of each one's `partners`, and its chance of mattering.
    """

    reshaped: Mapping[str, tuple[str, Variable]] = field(default_factory=dict)
    pairs: Sequence[Pair] = ()
    partners: Sequence[tuple[str, ...]] = ()
    chances: Sequence[float] = ()
    shares: Mapping[str, Sequence[float]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.reshaped or self.pairs)

    @property
    def labels(self) -> list[str]:
        return [*(label for label, _ in self.reshaped.values()), *(p.label for p in self.pairs)]

    def design(self, listed: Design) -> Design:
        """Return a design with these shapes. Its terms keep their places, and the pairs follow."""
        if not self:
            return listed
        labels, terms = list(listed.labels), list(listed.encoding.terms)
        for t, label in enumerate(listed.labels):
            if label in self.reshaped:
                labels[t], terms[t] = self.reshaped[label][0], self.reshaped[label][1:]
        encoding = replace(
            listed.encoding,
            labels=(*labels, *(pair.label for pair in self.pairs)),
            terms=(*terms, *(pair.variables for pair in self.pairs)),
            shares=self.shares,
        )
        return replace(listed, encoding=encoding)

    def candidates(self, listed: Candidates, shaped: Design) -> Candidates:
        """Return the candidates of the `shaped` design, whose terms are in the search's order."""
        most = listed.most + len(self.pairs) * (listed.most == len(listed))
        return replace(listed, starts=np.add(shaped.encoding.starts, 1), most=most)

    def procedure(self, listed: Procedure) -> Procedure:
        if not self:
            return listed
        design = self.design(listed.design)
        order = [*listed.order, *range(len(listed.order), len(design.labels))]
        candidates = self.candidates(listed.candidates, design.subset(order))
        return replace(listed, design=design, order=order, candidates=candidates)

    def paid_for(self, evidence: Evidence) -> Evidence:
        """Return the evidence over these terms, with no pair surer than it was among all pairs."""
        limits = np.append(np.ones(len(evidence.probabilities) - len(self.pairs)), self.chances)
        return replace(evidence, probabilities=np.minimum(evidence.probabilities, limits))

    def search_data(self, listed: SearchData) -> SearchData:
        if not self:
            return listed
        design = self.design(listed.design)
        candidates = self.candidates(listed.candidates, design)
        if listed.pilot:
            return SearchData.of(design, candidates, listed.tick)
        return replace(listed, design=design, candidates=candidates)

    def as_listed(self, models: Bools, labels: Sequence[str]) -> Bools:
        """Return which of the listed terms, of these labels, some models hold in any shape."""
        listed = models[..., : len(labels)].copy()
        for term, partners in enumerate(self.partners, len(labels)):
            listed[..., [labels.index(label) for label in partners]] |= models[..., term, None]
        return listed


@dataclass(frozen=True)
class WeighedShapes:
    """WeighedShapes holds a shortlist, and the evidence over the terms of its design."""

    shortlist: Shortlist
    evidence: Evidence

    @cached_property
    def likely(self) -> Bools:
        """The likely model, with only the shapes that are established."""
        shortlist, likely = self.shortlist, self.evidence.likely.copy()
        ladders = [
            (shortlist.ladder(j), shortlist.possible.may_be_levels[j]) for j in shortlist.offered
        ]
        for terms, is_coded in ladders + [(range(t, t + 1), False) for t in shortlist.pair_terms]:
            least = _ESTABLISHED_FOR_CODES if is_coded else _ESTABLISHED
            if likely[terms[0]] and self.evidence.with_near_copies(terms[0]) < least:
                likely[terms] = False
        return likely

    def shape_of(self, t: int) -> Literal["factor", "line", "curve", "levels"]:
        """Return the likely shape of a listed term."""
        possible, (j, modes) = self.shortlist.possible, self._curve_of(t)
        if not modes:
            return "factor" if possible.listed.encoding.terms[t][0].levels else "line"
        return (
            "levels" if possible.may_be_levels[j] and modes == possible.most_modes[j] else "curve"
        )

    def _curve_of(self, t: int) -> tuple[int, int]:
        """Return a listed term's place among the numbers, and the modes of its likely curve."""
        possible, shapes = self.shortlist.possible, self.evidence.shapes
        depth = np.count_nonzero(self.likely[shapes.first_rung[t] :][: shapes.n_rungs[t]])
        j = int(possible.numbers.searchsorted(t))
        return j, possible.rungs(j)[depth - 1] if depth else 0

    def by_term(self) -> dict[str, TermShapes]:
        """Return each listed term's chance of not being straight, and of being in each pair."""
        shortlist, chances, shapes = (
            self.shortlist,
            self.evidence.probabilities,
            self.evidence.shapes,
        )
        labels = shortlist.possible.listed.labels
        curved = np.where(shapes.n_rungs > 0, chances[shapes.first_rung], 0.0)
        partners: list[dict[str, float]] = [{} for _ in labels]
        for (a, b), term in zip(
            shapes.partners[shortlist.pair_terms], shortlist.pair_terms, strict=True
        ):
            if a == b:
                curved[a] = max(curved[a], chances[term])
            elif chances[term] >= _LEAST_REPORTED:
                partners[a][labels[b]] = partners[b][labels[a]] = float(chances[term])
        return {
            label: TermShapes.model_validate({"curved": curved[t], "with": partners[t]})
            for t, label in enumerate(labels)
        }

    def found(self) -> FoundShapes:
        """Return the established shapes. A term that is kept or needed stays as listed."""
        shortlist, evidence = self.shortlist, self.evidence
        possible, design = shortlist.possible, shortlist.possible.listed
        reshaped, shares = {}, dict(possible.shares)
        for t in possible.numbers[list(shortlist.offered)].tolist():
            label, variable, (j, modes) = (
                design.labels[t],
                design.encoding.terms[t][0],
                self._curve_of(t),
            )
            if not modes or shortlist.listed.needed[t] or f"curve({label})" in design.labels:
                continue
            has_gaps = design.columns[variable.column].has_nulls() and design.imputes
            if self.shape_of(t) == "levels" and not (variable.log or variable.date or has_gaps):
                factor = encoding_of([Factor(factor=variable.column)], design.cells, intercept=True)
                reshaped[label] = label, factor.terms[0][0]
                shares |= factor.shares
            else:
                reshaped[label] = f"curve({label})", possible.curve(j, range(modes), has_line=True)
        is_likely = self.likely[shortlist.pair_terms]
        pairs = list(compress(shortlist.pairs, is_likely))
        partners = [tuple(design.labels[t] for t in pair.terms) for pair in pairs]
        chances = evidence.probabilities[shortlist.pair_terms][is_likely].tolist()
        found = FoundShapes(reshaped, pairs, partners, chances, shares)
        # The model of all the terms must still leave a residual, where it did.
        room = evidence.fitter.n // possible.encoding.lines - 2
        return FoundShapes() if design.n_columns < room <= found.design(design).n_columns else found


def weigh_shapes(rows: SearchData, seed: int) -> WeighedShapes | None:
    """Weigh every term in every shape on all the rows, unless those are too few or fit exactly."""
    design = rows.design
    at = spread_over(design.n_rows, _screened_rows(design))
    if len(at) == design.n_rows:
        return _in_rounds(rows, seed, _TO_REPORT, _FOR_THE_LAST)
    # A curve is level beyond the rows that it is learnt from, so those must include the extremes.
    for variable in design.encoding.variables[: len(at) // 4]:
        if variable.numeric:
            values = design.values(variable)
            at = np.append(at, [values.argmin(), values.argmax()])
    sample = SearchData.of(design.take(np.unique(at)), rows.candidates, rows.tick)
    if (screened := _in_rounds(sample, seed, _TO_REPORT, _FOR_A_ROUND)) is None:
        return None
    shortlist, model = screened.shortlist, screened.evidence.likely
    study = _study(rows, shortlist, model, None)
    return WeighedShapes(
        shortlist, weigh_evidence(study, model[None], seed, shortlist.shapes, _FOR_THE_LAST)
    )


def find_shapes(
    design: Design, candidates: Candidates, train: Ints, seed: int, tick: Tick = lambda: None
) -> FoundShapes:
    """Establish shapes on these rows alone, only as precisely as predictions need."""
    at = design.by_row(train)
    sample = design.take(at[spread_over(len(at), _screened_rows(design))])
    if sample.n_rows < _LEAST_ROWS or not np.ptp(sample.y_column):
        return FoundShapes()
    weighed = _in_rounds(SearchData.of(sample, candidates, tick), seed, _TO_JOIN, None)
    return FoundShapes() if weighed is None else weighed.found()


def shapes_in_repeat(listed: SearchData, split: Split, plan: Plan) -> FoundShapes:
    """Find the shapes of a fold or replicate, if the plan lets shapes join its candidates."""
    if not plan.joins_shapes:
        return FoundShapes()
    return find_shapes(listed.design, listed.candidates, split.train, plan.seed, listed.tick)


def shape_seconds(design: Design, n_rows: int) -> float:
    """Estimate `find_shapes` on so many rows: its rounds, its curves and its pairs."""
    cells = min(n_rows, _screened_rows(design)) * min(len(design.labels), MOST_TRIED)
    seconds = 0.005 + cells * (4e-7 + 4e-10 * min(len(design.labels), MOST_TRIED))
    is_plain = design.family.is_least_squares and not (is_dependent(design) or design.absorbed)
    return seconds * (1 if is_plain else 2)


def _screened_rows(design: Design) -> int:
    return int(np.clip(_SCREENED_CELLS // max(len(design.labels), 1), *_SCREENED_ROWS))


def _in_rounds(
    rows: SearchData, seed: int, least_log_odds: float, last: Precision | None
) -> WeighedShapes | None:
    """Screen and weigh until the shapes settle, and then once more if there is a `last` precision.

    Without one, only shapes are wanted, so there is no result if none passes the screen.
    """
    if rows.design.n_rows < _LEAST_ROWS or not len(rows.candidates):
        return None
    shortlist = Shortlist(PossibleShapes.of(rows.design), rows.candidates)
    model, weighed, settled = _first_model(rows.study), None, False
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        rows.tick()
        if (fitted := _residuals(rows, shortlist, model)) is None:
            break
        earlier, (screens, steady) = shortlist, fitted
        shortlist = earlier.screened(screens, model, least_log_odds)
        if last is None and shortlist.is_empty:
            break
        model, is_last = shortlist.carried(model, earlier), settled or not rounds_left
        precision = last if last and is_last else _FOR_A_ROUND
        study = _study(rows, shortlist, model, steady)
        evidence = weigh_evidence(study, model[None], seed, shortlist.shapes, precision)
        if weighed and evidence.tempering > _MOST_TEMPERING:
            break
        weighed = WeighedShapes(shortlist, evidence)
        settled = _shaped(shortlist, model) == _shaped(shortlist, evidence.likely)
        model = evidence.likely
        if is_last or (settled and last is None):
            break
    return weighed


def _shaped(shortlist: Shortlist, model: Bools) -> list[bool]:
    """Return which of the shortlist's curves and pairs a model has, whatever the curves' sizes."""
    firsts = [shortlist.ladder(j)[0] for j in shortlist.offered]
    return list(model[[*firsts, *shortlist.pair_terms]])


def _first_model(study: Study) -> Bools:
    """Return a quick and cautious choice among the listed terms."""
    smallest = study.chooser.candidates.smallest
    scorer = Scorer(study.chooser.linearised(smallest), Plan("auto", ("eaicc",)).for_repeats())
    models = np.vstack((smallest, *greedy_models(scorer, ["eaicc"])))
    scores = scorer.scores(scorer.measure(models, ["eaicc"]), "eaicc")[0]
    return np.asarray(models[scores.argmin()])


def _residuals(
    rows: SearchData, shortlist: Shortlist, model: Bools
) -> tuple[list[Screen], Steadied | None] | None:
    """Fit a model of the shortlist, and return its screens, or None if it fits exactly.

    Least squares on independent rows is steadied too. Any other has its likelihood's own weights.
    """
    encoding = shortlist.encoding.subset(np.flatnonzero(model).tolist())
    design = replace(rows.design, encoding=encoding)
    fitted = estimate(design, roughly=True, progress=lambda *_: rows.tick())
    if fitted.perfect or not fitted.df:
        return None
    errors, weights = fitted.residuals().raw, fitted.data.weights
    if fitted.glm and design.family.couples_rows:
        errors = design.family.working(design.y, fitted.glm.eta, design.prior_weights)[0]
    root = np.ones(design.n_rows) if weights is None else np.sqrt(weights)
    small = np.flatnonzero(np.diff(encoding.plain.starts) < LARGE_FACTOR).tolist()
    x = (design.plain if len(small) == len(encoding.terms) else design.plain.subset(small)).x
    if design.family.is_least_squares and not rows.occasions and design.absorbed is None:
        steady = steadied(design.y, errors, root, x, shortlist.possible.partner_columns.T)
        return [Screen.of(steady.errors, steady.root, steady.basis)], steady
    if rows.occasions:
        errors = whole(rows.whitened(Data.of(x[:, :0], errors, weights))[0])[:, -1]
    lines = zip(*(own.reshape(design.n_rows, -1).T for own in (errors * root, root)), strict=True)
    return [Screen.of(own, roots, orthonormal(x, roots)) for own, roots in lines], None


def _study(rows: SearchData, shortlist: Shortlist, model: Bools, steady: Steadied | None) -> Study:
    """Return the study of the shortlist's terms, near this model of them."""
    design = replace(rows.design, encoding=shortlist.encoding)
    shaped = replace(rows, design=design, candidates=shortlist.candidates)
    if steady is None:
        return (shaped.piloted_by(model) if rows.pilot else shaped).study
    weights = steady.root**2
    fitter = shaped.least_squares(design.regression(steady.response, weights))
    return Study(fitter, fitter, weights)
