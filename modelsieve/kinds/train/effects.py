"""A model's effects as a caller reads them: how much each matters, and its shape and band."""

from typing import Any

import numpy as np

from modelsieve.design import Design
from modelsieve.schemas.train import Effect
from modelsieve.stats.additive.axes import Axis, axes_of
from modelsieve.stats.additive.fitting import Band
from modelsieve.stats.additive.model import AdditiveModel, Shape
from modelsieve.stats.families.family import stacked
from modelsieve.stats.kernel import Floats
from modelsieve.stats.linear.matrix import SplitMatrix
from modelsieve.stats.training import Training

MOST_EFFECTS = 100
_SURFACE_POINTS = 17
_SURFACE_LEVELS = 30
_MOST_CODES = 10


class EffectSummary:
    """An EffectSummary describes a model's effects. `importance` has their falling shares."""

    def __init__(self, design: Design, training: Training, model: AdditiveModel) -> None:
        self._design, encoding = design, design.encoding
        self._encoding, self._training, self._model = encoding, training, model
        owners, labels = encoding.owners, encoding.labels
        self._shapes = {tuple(int(owners[c]) for c, _ in s.columns): s for s in model.shapes}
        variances = self._variances()
        total = sum(variances.values()) or 1.0
        self._shares = {
            k: variances[k] / total for k in sorted(variances, key=lambda k: -variances[k])
        }
        self.importance: dict[str, float] = {}
        for terms, share in self._shares.items():
            label = ":".join([labels[t] for t in terms])
            self.importance[label] = self.importance.get(label, 0.0) + share
        self.importance |= dict.fromkeys((x for x in labels if x not in self.importance), 0.0)

    def described(
        self, bands: dict[int, Band], width: float, probabilities: Floats | None
    ) -> list[Effect]:
        """Return the most important effects, in bands of ± `width` standard deviations."""
        effects = []
        for terms, share in list(self._shares.items())[:MOST_EFFECTS]:
            names = [self._encoding.labels[t] for t in terms]
            if len(terms) == 2:
                fields = {"pair": names, **self._surface(terms)}
            else:
                fields = self._line(terms[0], bands, width)
                fields["probability"] = None if probabilities is None else probabilities[terms[0]]
            dates = [name for name, t in zip(names, terms, strict=True) if self._is_date(t)]
            effects.append(Effect(term=":".join(names), importance=share, dates=dates, **fields))
        return effects

    def _variances(self) -> dict[tuple[int, ...], float]:
        """Return the variance over the rows of each effect that has any, by its one term or two."""
        training, slopes = self._training.sample, self._model.coefficients
        x, shares = training.x, training.weights / training.weights.sum()

        def variance(effects: Floats) -> Any:
            return ((effects - (effects @ shares)[..., None]) ** 2 @ shares).tolist()

        widths, used = np.diff(training.starts), np.unique(self._encoding.owners[slopes != 0])
        alone = used[widths[used] == 1]
        columns = training.starts[alone]
        lines = variance(slopes[columns, None] * x.columns(columns).whole().T)
        found: dict[tuple[int, ...], float] = dict(zip(zip(alone.tolist()), lines, strict=True))
        for term in used[widths[used] > 1].tolist():
            own = training.columns(term)
            found[term,] = variance(x.columns(own).times(slopes[own]))
        found |= {terms: variance(shape.at(x)) for terms, shape in self._shapes.items()}
        return {terms: value for terms, value in found.items() if value > 0}

    def _line(self, term: int, bands: dict[int, Band], width: float) -> dict[str, Any]:
        """Return the fields of one term's `Effect`: its shape, its centred values and its band."""
        training = self._training
        own, axes = training.columns(term), axes_of(training, term)
        if not axes or not (training.factors[term] or own.stop - own.start == 1):
            return {"shape": "several"}
        (axis,), slopes = axes, self._model.coefficients[own]
        if (term,) in self._shapes:
            effect = self._shapes[term,].values
            shape = (
                "levels" if not self._is_date(term) and _acts_as_levels(axis, effect) else "curved"
            )
        elif axis.nodes is None:
            shape, effect = "levels", np.append(0.0, slopes)
        else:
            shape, effect = "straight", slopes * (axis.nodes - axis.nodes[0])
        effect = effect - effect @ axis.shares
        fields = {"shape": shape, "at": self._points(axis), "effect": effect.tolist()}
        if shape == "levels" and axis.nodes is not None:
            fields["at"] = [f"{node:.0f}" for node in axis.nodes]
        if band := bands.get(axis.column):
            fields["lower"] = np.minimum(band.mean - width * band.sd, effect).tolist()
            fields["upper"] = np.maximum(band.mean + width * band.sd, effect).tolist()
        return fields | {"density": axis.shares.tolist()}

    def _surface(self, terms: tuple[int, ...]) -> dict[str, Any]:
        """Return the fields of a pair's `Effect`, at the commonest levels or at even quantiles."""
        shape: Shape = self._shapes[terms]
        points, kept = [], []
        for term, (column, _) in zip(terms, shape.columns, strict=True):
            axis = next(axis for axis in axes_of(self._training, term) if axis.column == column)
            if axis.nodes is None:
                own = np.sort(np.argsort(-axis.shares, kind="stable")[:_SURFACE_LEVELS])
            elif axis.size <= _SURFACE_POINTS:
                own = np.arange(axis.size)
            else:
                ranks = np.linspace(0.02, 0.98, _SURFACE_POINTS)
                own = np.unique(np.searchsorted(np.cumsum(axis.shares), ranks))
            every = self._points(axis)
            points.append([every[k] for k in own])
            kept.append(own)
        surface = shape.values[np.ix_(*kept)].tolist()
        return {"shape": "pair", "at": points[0], "by": points[1], "surface": surface}

    def _is_date(self, term: int) -> bool:
        first, *rest = self._encoding.terms[term]
        return bool(first.date) and not rest and first.levels is None and not first.indicator

    def _points(self, axis: Axis) -> list[Any]:
        if axis.nodes is None:
            return list(self._encoding.terms[axis.term][0].levels or ())
        return list(axis.nodes.tolist())


class ClassEffects(EffectSummary):
    """ClassEffects describes a model of several linear predictors, class by class."""

    def described(
        self, bands: dict[int, Band], width: float, probabilities: Floats | None
    ) -> list[Effect]:
        effects = []
        for (term,), share in list(self._shares.items())[: MOST_EFFECTS // self._encoding.lines]:
            label, chance = (
                self._encoding.labels[term],
                None if probabilities is None else probabilities[term],
            )
            effects += [
                Effect(term=label, importance=share, probability=chance, **fields)
                for fields in self._by_class(term)
            ]
        return effects

    def _on_lines(self, term: int, x: SplitMatrix) -> Floats:
        own = self._training.columns(term)
        curves = (s for s in self._model.shapes if own.start <= s.columns[0][0] < own.stop)
        effect = x.columns(own).times(self._model.coefficients[own]) + sum(s.at(x) for s in curves)
        return np.asarray(effect).reshape(-1, self._encoding.lines)

    def _variances(self) -> dict[tuple[int, ...], float]:
        x, terms = self._training.sample.x, range(len(self._encoding.terms))
        found = {term: float(self._on_lines(term, x).var(axis=0).sum()) for term in terms}
        return {(term,): value for term, value in found.items() if value > 1e-20}

    def _by_class(self, term: int) -> list[dict[str, Any]]:
        encoding, (variable, *rest) = self._encoding, self._encoding.terms[term]
        if rest or variable.has_basis or variable.date:
            return [{"shape": "several"}]
        at: list[Any]
        if variable.levels:
            at, shape = list(variable.levels), "levels"
            plain, density = np.eye(len(at))[:, variable.skip :], encoding.shares[variable.subject]
        else:
            shares = np.linspace(0.01, 0.99, _SURFACE_POINTS)
            values = np.quantile(self._design.values(variable), shares, method="nearest")
            values, counts = np.unique(values, return_counts=True)
            at, plain, density = values.tolist(), values[:, None], (counts / counts.sum()).tolist()
            shape = "curved" if (term,) in self._shapes else "straight"
        x = np.zeros((len(at) * encoding.lines, encoding.n_columns))
        origin = encoding.origin[encoding.plain.columns([term])]
        x[:, self._training.columns(term)] = stacked(plain - origin, encoding.lines)
        heights = self._on_lines(term, SplitMatrix(x))
        heights = (heights - np.array(density) @ heights).T.tolist()
        fields = {"shape": shape, "at": at, "density": density}
        return [
            fields | {"effect": own, "class": name}
            for name, own in zip(encoding.classes, heights, strict=True)
        ]


def _acts_as_levels(axis: Axis, effect: Floats) -> bool:
    """Say whether a bent effect is of whole values: three, or a few whose order it ignores."""
    assert axis.nodes is not None
    if axis.size > _MOST_CODES or (axis.nodes % 1).any():
        return False
    rises = np.diff(effect)
    against = min(rises.clip(min=0).sum(), -rises.clip(max=0).sum())
    return axis.size == 3 or bool(against > np.ptp(effect) / 4)
