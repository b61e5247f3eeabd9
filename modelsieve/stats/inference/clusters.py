"""Cluster-robust covariances: CR1 for many clusters or two ways, and CR2 for few.

CR2 (Bell and McCaffrey, 2002) undoes the shrinking of a cluster's residuals by (I − H_gg)^-½. With
T = Q_gᵀQ_g = V·diag(λ)·Vᵀ that turns its score s into V·diag(1 − λ)^-½·Vᵀs, so no matrix of rows by
rows is ever formed. The degrees of freedom are Satterthwaite's, and for a joint test those of
Pustejovsky and Tipton's (2018) approximation to Hotelling's T², on the rows scaled by √weight.

Where λ = 1 a direction is fitted by one cluster alone, whose residuals say nothing of its variance.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, orth

from modelsieve.stats.inference.effective import EffectiveClusters
from modelsieve.stats.inference.sandwich import Meat, SmallSample, score_sums
from modelsieve.stats.inference.wald import square_root
from modelsieve.stats.kernel import Floats, Ints, Progress
from modelsieve.stats.linear.basis import FitBasis
from modelsieve.stats.linear.diagnostics import Residuals
from modelsieve.stats.linear.matrix import SplitMatrix, gram_of, row_squares, summing

FEW_CLUSTERS = 50
"""Up to this many clusters get CR2."""
_MOST_CELLS = 2e7
"""The memory that CR2 may take for the clusters' axes, in numbers."""
_WHOLE = 1 - 1e-8
"""A cluster that has this share of a direction fits it alone."""
_ROUNDING = 1e-12


class _Spectrum(NamedTuple):
    """A cluster's part of the basis: Q_gᵀQ_g = axesᵀ · diag(shares) · axes."""

    shares: Floats
    axes: Floats


def cluster_meat(
    basis: FitBasis,
    rows: Residuals,
    clusters: Ints,
    *,
    parameters: int | None,
    effects: Floats | None,
    progress: Progress,
) -> Meat:
    """Return the meat for one way of clusters, which are numbered from 0 with no gap.

    CR1 is scaled by G/(G − 1), and by (n − 1)/(n − `parameters`) if those are given. `effects` is
    an orthonormal basis of the absorbed effects that cut across clusters, or None if it is too
    large to form, which rules out CR2.
    """
    sizes, n = np.bincount(clusters), len(clusters)
    count = len(sizes)
    if effects is not None and reduces_bias(sizes, basis.width + effects.shape[1]):
        return _bias_reduced(basis, rows, clusters, effects, progress)

    scale = count / (count - 1)
    if parameters is not None:
        scale *= (n - 1) / max(n - parameters, 1)
    matrix = scale * _summed(basis, rows, clusters, progress)
    may_be_few = EffectiveClusters.may_be_few(rows, clusters)
    few = EffectiveClusters(basis, [clusters], count - 1) if may_be_few else None
    return Meat(matrix, _within_one_cluster(basis, rows, clusters, progress), count - 1, few)


def two_way_meat(
    basis: FitBasis,
    rows: Residuals,
    ways: list[Ints],
    *,
    parameters: int,
    swept: bool,
    progress: Progress,
) -> Meat:
    """Return one way's meat plus the other's, less that of the cells where they cross.

    That is Cameron, Gelbach and Miller's (2011), scaled as CR1 by the way of fewer clusters, as in
    fixest. Such a difference can be negative along some direction. They set it to 0 there, in the
    columns' own units. Here it gets the cells' variance, and in Q's basis no unit matters.
    Columns that are `swept` of absorbed effects leave the intercept no variance of its own.
    """
    ones, others = ways
    n, count = len(ones), int(min(ones.max(), others.max())) + 1
    cells = np.unique(ones * (others.max() + 1) + others, return_inverse=True)[1]
    first, second, both = (_summed(basis, rows, codes, progress) for codes in (ones, others, cells))
    matrix = first + second - both
    unseen = [_within_one_cluster(basis, rows, clusters, progress) for clusters in ways]
    blind = np.vstack([*unseen, np.eye(int(swept), len(matrix))])
    if len(blind):  # What the difference holds there is noise, and must call for no repair.
        blind = orth(blind.T, 1e-6).T
        matrix -= blind.T @ (blind @ matrix)
        matrix -= (matrix @ blind.T) @ blind
    spread, axes = np.linalg.eigh(matrix)
    negative = spread < -_ROUNDING * (first + second).trace()
    axes = axes[:, negative]
    matrix += axes * (np.einsum("ij,ij->j", axes, both @ axes) - spread[negative]) @ axes.T
    matrix *= count / (count - 1) * (n - 1) / max(n - parameters, 1)
    few = EffectiveClusters(basis, ways, count - 1, widens=False)
    return Meat(matrix, blind, count - 1, few, repaired=bool(negative.any()))


def survey_meat(scores: SplitMatrix, strata: Ints, parameters: int) -> Meat:
    """Return the meat of a stratified sample drawn with replacement, as R's `survey` does.

    Each unit has a row of `scores` and one of the `strata`. A stratum's only unit is compared with
    the mean of all the units, which is 0.
    """
    sizes = np.bincount(strata)
    scale, width = sizes / np.maximum(sizes - 1, 1), scores.shape[1]
    totals = scores.combined(summing(strata, np.ones(len(strata)), len(sizes)))
    matrix = gram_of([scores.scaled(np.sqrt(scale[strata]))], width)
    matrix -= gram_of([totals.scaled(np.sqrt(scale / sizes * (sizes > 1)))], width)
    df = len(strata) - len(sizes)
    return Meat(matrix, df=df + 1 - parameters if df >= parameters else max(df, 1))


def _summed(basis: FitBasis, rows: Residuals, clusters: Ints, progress: Progress) -> Floats:
    """Return Σ ssᵀ over the clusters' scores s."""
    scores = score_sums(basis, rows.weighted, clusters, progress)
    return basis.of_gram(gram_of([scores], basis.width))


def reduces_bias(sizes: Ints, width: int) -> bool:
    """Say whether clusters of these sizes get CR2, in a model of this many columns."""
    return len(sizes) <= FEW_CLUSTERS and bool(
        np.minimum(sizes, width).sum() * width <= _MOST_CELLS
    )


def _within_one_cluster(
    basis: FitBasis, rows: Residuals, clusters: Ints, progress: Progress
) -> Floats:
    """Find the directions c for which Qc is 0 outside one cluster, whose leverage is 1 or more.

    Give such clusters marks s of their own. Each c is an eigenvector of Qᵀ·diag(s)·Q along which
    the marks do not vary, so one decomposition serves all the clusters.
    """
    heavy = np.bincount(clusters, rows.own_leverage) >= _WHOLE
    if not heavy.any():
        return np.empty((0, basis.solution.rank))
    marks, count = np.zeros(len(heavy)), int(heavy.sum())
    random = np.random.default_rng(0)
    marks[heavy] = 1 + (random.permutation(count) + random.random(count) / 2) / count
    first, second = np.zeros((basis.width,) * 2), np.zeros((basis.width,) * 2)
    for at, u, _ in basis.blocks(progress):
        some = np.flatnonzero(heavy[clusters[at]])
        root = np.sqrt(marks[clusters[at][some]])
        u = u.take(some).scaled(root)
        u.add_gram(first)
        u.scaled(root).add_gram(second)
    first, second = basis.of_gram(first), basis.of_gram(second)
    if not lapack.dpotrf(second - first @ first.T - (1 - _WHOLE) * np.eye(len(first)))[1]:
        return first[:0]  # The marks vary along every direction.
    means, axes = np.linalg.eigh(first)
    squares = np.einsum("ij,ij->j", axes, second @ axes)
    return np.asarray(axes.T[(means > 0.5) & (squares - means**2 < 1 - _WHOLE)])


def _bias_reduced(
    basis: FitBasis, rows: Residuals, clusters: Ints, effects: Floats, progress: Progress
) -> Meat:
    """Return CR2's meat. Its basis is the absorbed `effects` beside U."""
    rank, count, extra = basis.solution.rank, int(clusters.max()) + 1, effects.shape[1]

    def in_basis(root: Floats) -> Floats:
        return np.hstack((basis.of_rows(root[:, extra:]), root[:, :extra]))

    width = extra + basis.width
    scores, roots = np.zeros((count, width)), [_Root(size, width) for size in np.bincount(clusters)]
    for at, u, _ in basis.blocks(progress):
        is_coded = np.append(np.zeros(extra, np.bool_), u.is_coded)
        whole = replace(u, dense=np.hstack((effects[at], u.dense)), is_coded=is_coded)
        for cluster, root in enumerate(roots):
            own = np.flatnonzero(clusters[at] == cluster)
            part = whole.take(own)
            root.add(part)
            scores[cluster] += part.transposed_times(rows.weighted[at][own])
    spectra: list[_Spectrum] = []
    for root in roots:
        progress(len(spectra), count)
        spectra.append(_spectrum(in_basis(root.matrix())))
    scores = in_basis(scores)
    for score, (shares, axes) in zip(scores, spectra, strict=True):
        score[:] = (axes @ score * _inflation(shares)) @ axes
    blind = np.vstack([axes[shares >= _WHOLE, :rank] for shares, axes in spectra])
    matrix = scores[:, :rank].T @ scores[:, :rank]
    return Meat(matrix, blind, count - 1, _Satterthwaite(spectra), is_bias_reduced=True)


class _Root:
    """A cluster's rows, condensed if they outnumber the columns."""

    def __init__(self, size: int, width: int) -> None:
        self.rows: list[Floats] = []
        self.gram = np.zeros((width, width)) if size > width else None

    def add(self, block: SplitMatrix) -> None:
        if self.gram is None:
            self.rows.append(block.whole())
        else:
            block.add_gram(self.gram)

    def matrix(self) -> Floats:
        return np.vstack(self.rows) if self.gram is None else square_root(self.gram).T


@dataclass(frozen=True)
class _Satterthwaite(SmallSample):
    """A contrast's variance estimate is Σ(p_gᵀε)², and P_gh = p_gᵀp_h = δ_gh·d_gᵀd_g − u_gᵀu_h."""

    spectra: list[_Spectrum]

    def df(self, contrasts: Floats) -> Floats:
        """Return (tr P)² / ΣP² for each contrast."""
        found = []
        for some in np.array_split(contrasts, len(contrasts) // 64 + 1):
            d, u = self._parts(some)
            p = -u.transpose(1, 0, 2) @ u.transpose(1, 2, 0)
            own = np.arange(len(d))
            p[:, own, own] += np.transpose([row_squares(part) for part in d])
            squares = (p * p).sum(axis=(1, 2))
            found.append(np.trace(p, axis1=1, axis2=2) ** 2 / np.where(squares, squares, np.nan))
        return np.concatenate(found)

    def joint_df(self, contrasts: Floats) -> float:
        """Return Hotelling's η, for contrasts that are orthonormal."""
        d, u = self._parts(contrasts)
        total = 0.0
        for g, own in enumerate(d):
            p = -u[g] @ u.transpose(0, 2, 1)
            p[g] += own @ own.T
            total += np.einsum("hst,hts->", p, p) + (np.trace(p, axis1=1, axis2=2) ** 2).sum()
        # Contrasts that single clusters fit alone leave no residuals to estimate η from.
        return len(contrasts) * (len(contrasts) + 1) / total if total > _ROUNDING else np.nan

    def _parts(self, contrasts: Floats) -> tuple[list[Floats], Floats]:
        d, u = [], []
        for shares, axes in self.spectra:
            along = contrasts @ axes[:, : contrasts.shape[1]].T * _inflation(shares)
            d.append(along * np.sqrt(shares))
            u.append(along * shares @ axes)
        return d, np.array(u)


def _spectrum(root: Floats) -> _Spectrum:
    _, singular, axes = np.linalg.svd(root, full_matrices=False)
    return _Spectrum(singular**2, axes)


def _inflation(shares: Floats) -> Floats:
    return 1 / np.sqrt(np.where(shares < _WHOLE, 1 - shares, np.inf))
