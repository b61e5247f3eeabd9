"""Fitting the additive model: straight lines, then curves, then rounds of pairs and steps.

Each stage adds what the residuals ask for, learns all the priors again, and drops what the data
do not support. A small table gets the mean of two such fits, which make their doubtful choices
differently.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, get_args

import numpy as np

from modelsieve.stats.additive import candidates, rivals
from modelsieve.stats.additive.axes import Axis, axes_of
from modelsieve.stats.additive.blocks import Bases, Block, BlockKind, first_block, values_block
from modelsieve.stats.additive.learning import Learner
from modelsieve.stats.additive.model import AdditiveModel, Shape, blend
from modelsieve.stats.additive.rows import WorkingRows
from modelsieve.stats.families.family import Family
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.training import Training

SEARCHED_ROWS = 30_000
"""The blocks are chosen on about this many rows, and then fitted to all."""
_AVERAGED_ROWS = 10_000
"""Up to this many rows, two fits are averaged."""

# These bound the number of functions, with whose cube the work grows.
_TERMS_AT_ONCE, _MOST_TERMS = 150, 600
_MOST_CURVES = 30
_MOST_PAIRED, _PAIRS_A_ROUND, _ROUNDS = 40, 12, 3

_LEAST_FOR_STEP, _STEP_OVER_CURVE = 3.5, 2.0
"""The log Bayes factors that a step needs: over no step, and to enter as early as the curve."""
_LEAST_FOR_VALUES = 2.0
"""The log Bayes factor that a number needs for its values to have effects of their own."""
_LEAST_BEND = 1.5
"""The χ² of a curve's distance from its best line, below which it is straight."""
_HOPELESS = dict.fromkeys(get_args(BlockKind), 0.05)
"""The probability below which a block is dropped on the way."""
_OUT = {kind: 0.4 if kind == "curve" else 0.5 for kind in get_args(BlockKind)}
"""The probability below which a block is dropped at the end."""
_FEW_PAIRS, _SURE_PAIR = 3, 0.9
"""Where pairs are this few, each is read as a finding, and so must be this probable."""


class _Variant(NamedTuple):
    """A _Variant settles two choices that the data cannot: see `Bases` and `Learner`."""

    rank_share: float
    reweighting: float


_SINGLE_VARIANT = _Variant(rank_share=0.6, reweighting=0.25)
_AVERAGED_VARIANTS = (
    _Variant(rank_share=0.85, reweighting=0.5),
    _Variant(rank_share=0.4, reweighting=0.15),
)
"""They lie on either side of the single one, so that their errors differ and partly cancel."""


@dataclass(frozen=True)
class Band:
    """A Band holds the posterior mean and standard deviation of one effect, at its nodes."""

    nodes: Floats | None
    mean: Floats
    sd: Floats


@dataclass(frozen=True)
class AdditiveFit:
    """An AdditiveFit holds a model and how sure it is.

    `bands` are keyed by each term's first column. `probabilities` are that each term has an effect,
    alone or paired. `df` are the effective degrees of freedom, and `variance` is the posterior
    variance of a typical row's η. `family` has the estimated θ.
    """

    model: AdditiveModel
    bands: dict[int, Band]
    probabilities: Floats
    df: float
    variance: float
    family: Family


def fit_additive(
    training: Training, most_pairs: int, progress: Progress, *, bands: bool = True
) -> AdditiveFit:
    """Fit the additive model. Without `bands`, they are not widened for the choice of shapes."""
    fits: list[tuple[AdditiveFit, set[tuple[int, ...]]]] = []
    partners: list[int] | None = None if most_pairs else []
    variants = _AVERAGED_VARIANTS if len(training.y) <= _AVERAGED_ROWS else (_SINGLE_VARIANT,)
    for rank_share, reweighting in variants:
        stages = _Stages(training, reweighting, progress)
        stages.straight_lines(bends=True)
        bases = Bases(stages.axes, rank_share, len(stages.learner.rows))
        stages.curves(bases)
        partners = stages.admit_partners(partners)
        earlier = {pair for _, pairs in fits for pair in pairs}
        pairs = stages.pairs_and_steps(bases, most_pairs, earlier, partners)
        stages.straighten()
        least: dict[BlockKind, float] = dict(_OUT)
        if len(pairs) <= _FEW_PAIRS:
            least["pair"] = _SURE_PAIR
        fit = stages.finish(least)
        fits.append((stages.widened(fit) if bands else fit, pairs))
    return _averaged([fit for fit, _ in fits])


def fit_straight(training: Training, progress: Progress) -> AdditiveFit:
    """Fit the model with no curves or pairs. Its bands serve the linear methods."""
    stages = _Stages(training, 0.5, progress)
    stages.straight_lines(bends=False)
    return stages.finish({})


class _Stages:
    """This takes one fit through its stages, which are its public methods in their order."""

    def __init__(self, training: Training, reweighting: float, progress: Progress) -> None:
        self._training, self._progress = training, progress
        self.axes: list[Axis] = []
        self.learner = Learner(
            training, WorkingRows(training, [], SEARCHED_ROWS, progress), reweighting
        )

    def straight_lines(self, *, bends: bool) -> None:
        """Add every term's line, or among too many terms, the lines that the residuals ask for."""
        learner, waiting = self.learner, np.ones(len(self._training.factors), np.bool_)
        if len(waiting) <= _TERMS_AT_ONCE:
            self._admit(list(range(len(waiting))), learner.priors.spread / len(waiting) / 3)
            learner.learn(2, 2)
            return
        for _ in range(4):
            rows, room = learner.rows, _MOST_TERMS - len(learner.priors.blocks)
            terms = candidates.terms(
                self._training, rows, *learner.residuals(), waiting, bends=bends
            )[:room]
            waiting[terms] = False
            learner.priors.passed_over["straight"] = int(waiting.sum())
            self._admit(terms, 0)
            learner.learn(2, 2, _HOPELESS)

    def curves(self, bases: Bases) -> None:
        """Add the most promising curves, and any plain step before a curve has hidden it."""
        learner = self.learner
        learner.rows.hold_correlation()
        learner.reweight()
        axes, residuals = learner.rows.axes, learner.residuals()
        curves = {a: bases.curve(a) for a, axis in enumerate(axes) if axis.can_bend}
        factors = {a: candidates.main_effect(curves[a], axes[a], *residuals) for a in curves}
        best = sorted(sorted(curves, key=factors.__getitem__)[-_MOST_CURVES:])
        learner.priors.passed_over["curve"] = len(curves) - len(best)
        steps = [
            step.block(a)
            for a, step in self._steps(best, residuals)
            if step.log_factor > max(factors[a] + _STEP_OVER_CURVE, _LEAST_FOR_STEP)
        ]
        learner.add([curves[a] for a in best] + steps)
        learner.learn(2, 3, _HOPELESS)

    def admit_partners(self, known: list[int] | None) -> list[int]:
        """Admit and return the terms that a pair asks for, if too many compete for all to pair.

        They are sought unless an earlier fit has made them `known`.
        """
        learner, training = self.learner, self._training
        if len(training.factors) <= min(_MOST_PAIRED, len(training.y)):
            return []
        if known is None:
            known = candidates.partners(training, learner.rows, *learner.residuals())
        self._admit(sorted(set(known) - {axis.term for axis in self.axes}), 0)
        return known

    def pairs_and_steps(
        self, bases: Bases, most_pairs: int, earlier: set[tuple[int, ...]], partners: list[int]
    ) -> set[tuple[int, ...]]:
        """Add pairs, steps and single values' effects. Return the pairs that are in, by columns.

        Pairs of an `earlier` fit count toward `most_pairs`, since the fits will be averaged. With
        more terms than rows, only `partners` may pair.
        """
        learner, priors, tried = self.learner, self.learner.priors, set[tuple[int, ...]]()
        is_wide = len(self._training.y) < len(self._training.factors)
        bases.effects = {axes[0]: values for axes, values in self._effects().items()}
        waiting = {a for a, axis in enumerate(learner.rows.axes) if axis.may_be_levels}
        for _ in range(_ROUNDS):
            learner.reweight()
            axes, residuals = learner.rows.axes, learner.residuals()
            strongest = self._strongest(partners)
            among = [a for a in strongest if axes[a].term in partners or not is_wide]
            new, allowed = list[Block](), earlier | self._pairs()
            found = candidates.pairs(bases, axes, among, *residuals)
            for pair, factor in found if most_pairs else ():
                fits = self._columns(pair) in allowed or len(allowed) < most_pairs
                if pair not in tried and fits and len(new) < _PAIRS_A_ROUND:
                    new.append(bases.pair(pair, axes, factor))
                    tried.add(pair)
                    allowed.add(self._columns(pair))
            possible = len(among) * (len(among) - 1) // 2
            priors.passed_over["pair"] = max(possible - len(new) - len(self._pairs()), 0)
            steps = self._steps(strongest, residuals)
            new += [step.block(a) for a, step in steps if step.log_factor > _LEAST_FOR_STEP]
            for a in sorted(waiting.intersection(strongest)):
                values = values_block(a, axes[a])
                if candidates.main_effect(values, axes[a], *residuals) > _LEAST_FOR_VALUES:
                    new.append(values)
                    waiting.remove(a)
            if not (new := [block for block in new if block.width]):
                break
            learner.add(new)
            learner.learn(2, 2, _HOPELESS)
        return self._pairs()

    def straighten(self) -> None:
        """Replace by a line each curve whose bend is within noise."""
        learner, flat, lines = self.learner, [], []
        straight = {block.axes for block in learner.priors.blocks if block.kind == "straight"}
        for k, (block, at) in enumerate(learner.priors.placed()):
            if block.kind == "curve":
                axis, values = self.axes[block.axes[0]], block.at_nodes(learner.coefficients[at])
                line = first_block(block.axes[0], axis)
                bend = values**2 @ axis.shares - (line.tables[0][0] * values @ axis.shares) ** 2
                if bend * learner.information < _LEAST_BEND:
                    flat.append(k)
                    lines += [line] * (block.axes not in straight)
        learner.drop(flat)
        learner.add(lines, learner.priors.spread / 10)

    def finish(self, least: dict[BlockKind, float]) -> AdditiveFit:
        """Drop the blocks less probable than `least`, and fit the others to all the rows."""
        learner, training = self.learner, self._training
        learner.learn(1, 3, least)
        if len(learner.rows) < len(training.y):
            learner.turn_to(WorkingRows(training, self.axes, len(training.y), self._progress))
            learner.reweight()
            learner.learn(1, 3)
        chances, bands = np.zeros(len(training.factors)), {}
        for block, probability in zip(
            learner.priors.blocks, learner.priors.probabilities, strict=True
        ):
            for term in (self.axes[a].term for a in block.axes):
                chances[term] = max(chances[term], probability)
        root = learner.posterior.root * np.sqrt(learner.priors.inflation)
        for a, axis in enumerate(self.axes):
            if own := [(block, at) for block, at in learner.priors.placed() if block.axes == (a,)]:
                at = np.r_[*(at for _, at in own)]
                table = np.vstack([block.tables[0] for block, _ in own])
                table -= (table @ axis.shares)[:, None]
                sd = np.linalg.norm(root[:, at] @ table, axis=0)
                bands[axis.column] = Band(axis.nodes, learner.coefficients[at] @ table, sd)
        df = float(np.sum(1 - learner.posterior.variances / learner.priors.variances))
        variance = max(df, 1) / learner.information
        return AdditiveFit(self._model(), bands, chances, df, variance, learner.family)

    def widened(self, fit: AdditiveFit) -> AdditiveFit:
        """Widen the bands for a step that is too slight or misplaced, and for rival shapes."""
        learner, bands, residuals = self.learner, dict(fit.bands), self.learner.residuals()
        for a, own in self._functions(self._strongest()).items():
            axis = learner.rows.axes[a]
            band = bands[axis.column]
            variances = band.sd**2 + candidates.StepScreen(axis, own, *residuals).doubt()
            variances = rivals.widened(axis, own, band.mean, variances, residuals)
            bands[axis.column] = replace(band, sd=np.sqrt(variances))
        return replace(fit, bands=bands)

    def _admit(self, terms: list[int], variance: float) -> None:
        new = [axis for term in terms for axis in axes_of(self._training, term)]
        self.learner.add(
            [first_block(a, axis) for a, axis in enumerate(new, len(self.axes))], variance
        )
        self.learner.rows.extend(new)
        self.axes += new

    def _columns(self, axes: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(self.axes[a].column for a in axes))

    def _pairs(self) -> set[tuple[int, ...]]:
        return {self._columns(b.axes) for b in self.learner.priors.blocks if b.kind == "pair"}

    def _strongest(self, partners: Collection[int] = ()) -> list[int]:
        """Return the axes that may pair or step: those of `partners`, then the strongest.

        A large factor may not, nor a term of several numbers such as the caller's own spline.
        """
        strength = np.array([np.inf if axis.term in partners else 0 for axis in self.axes], float)
        for block, at in self.learner.priors.placed():
            strength[list(block.axes)] += block.variances @ self.learner.coefficients[at] ** 2
        axes_a_term = Counter(axis.term for axis in self.axes)
        order = np.argsort(-strength, kind="stable").tolist()
        plain = [axes_a_term[axis.term] == 1 and not axis.is_large_factor for axis in self.axes]
        return [a for a in order if plain[a]][:_MOST_PAIRED]

    def _steps(
        self, among: list[int], residuals: tuple[Floats, Floats]
    ) -> Iterator[tuple[int, candidates.StepScreen]]:
        for a, own in self._functions(among).items():
            yield a, candidates.StepScreen(self.learner.rows.axes[a], own, *residuals)

    def _functions(self, among: list[int]) -> dict[int, Floats]:
        """Return by axis its functions in the model, times their prior sds, if it can bend."""
        priors, tables = self.learner.priors, defaultdict[int, list[Floats]](list)
        for block, at in priors.placed():
            if block.kind != "pair":
                tables[block.axes[0]].append(block.tables[0] * np.sqrt(priors.variances[at, None]))
        return {a: np.vstack(tables[a]) for a in among if a in tables and self.axes[a].can_bend}

    def _effects(self) -> dict[tuple[int, ...], Floats]:
        """Return each term's and each pair's effect at its nodes, by its axes."""
        learner, effects = self.learner, dict[tuple[int, ...], Floats]()
        for block, at in learner.priors.placed():
            values = block.at_nodes(learner.coefficients[at])
            effects[block.axes] = effects.get(block.axes, 0) + values
        return effects

    def _model(self) -> AdditiveModel:
        """Return the model, with lines and levels as coefficients of the design's columns."""
        learner = self.learner
        curved = {b.axes for b in learner.priors.blocks if b.kind not in ("straight", "levels")}
        intercept, slopes, shapes = learner.coefficients[0], np.zeros(self._training.n_columns), []
        for key, values in self._effects().items():
            axes = [self.axes[a] for a in key]
            columns, nodes = slice(*axes[0].columns), axes[0].nodes
            if key in curved:
                shapes.append(Shape.of(axes, values))
            elif nodes is None:
                slopes[columns], intercept = values[1:] - values[0], intercept + values[0]
            else:
                slopes[columns] = slope = (values[-1] - values[0]) / (nodes[-1] - nodes[0])
                intercept += values[0] - slope * nodes[0]
        return AdditiveModel(float(intercept), slopes, shapes, self._bounds())

    def _bounds(self) -> tuple[float, float]:
        """Return the least and the greatest η that the model may predict.

        A probability is no nearer to 0 or 1 than the rows can show. Any other mean that is not η
        itself is no larger than all the fitted ones, since its link would magnify an error.
        """
        rows, family = self.learner.rows, self.learner.family
        if family.is_least_squares:
            return -np.inf, np.inf
        if family.is_share:
            least = 0.25 / max(rows.weights.sum(), len(rows))
            low, high = family.linear([least, 1 - least])
            return float(low), float(high)
        return -np.inf, float(np.max(rows.eta - rows.offset))


def _averaged(fits: list[AdditiveFit]) -> AdditiveFit:
    """Return the fits' mean, whose bands also hold how far the fits are apart."""
    bands = {}
    for column, band in {key: band for fit in fits for key, band in fit.bands.items()}.items():
        absent = replace(band, mean=0 * band.mean, sd=0 * band.sd)
        each = [fit.bands.get(column, absent) for fit in fits]
        means, variances = [b.mean for b in each], [b.sd**2 for b in each]
        sd = np.sqrt(np.mean(variances, axis=0) + np.var(means, axis=0))
        bands[column] = Band(band.nodes, np.mean(means, axis=0), sd)
    model = blend([fit.model for fit in fits], np.full(len(fits), 1 / len(fits)))
    df, variance = np.mean([(fit.df, fit.variance) for fit in fits], axis=0).tolist()
    probabilities = np.mean([fit.probabilities for fit in fits], axis=0)
    return AdditiveFit(model, bands, probabilities, df, variance, fits[0].family)
