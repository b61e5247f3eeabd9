"""Cluster-robust covariances: CR1 for many clusters, and CR2 for few.

CR2 (Bell and McCaffrey, 2002) undoes the shrinking of a cluster's residuals by (I − H_gg)^-½. With
T = Q_gᵀQ_g = V·diag(λ)·Vᵀ that turns its score s into V·diag(1 − λ)^-½·Vᵀs, so no matrix of rows by
rows is ever formed. The degrees of freedom are Satterthwaite's, and for a joint test those of
Pustejovsky and Tipton's (2018) approximation to Hotelling's T², on the rows scaled by √weight.

Where λ = 1 a direction is fitted by one cluster alone, whose residuals say nothing of its variance.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelsieve.stats.inference.sandwich import Meat, score_sums
from modelsieve.stats.kernel import Bools, Floats, Ints, Progress
from modelsieve.stats.linear.diagnostics import Residuals, basis_blocks
from modelsieve.stats.linear.least_squares import Data, Solution, row_squares

FEW_CLUSTERS = 50
_MOST_CELLS = 2e7
_WHOLE = 1 - 1e-8


class _Spectrum(NamedTuple):
    """Q_gᵀQ_g = axesᵀ · diag(shares) · axes."""

    shares: Floats
    axes: Floats


def cluster_meat(
    data: Data,
    solution: Solution,
    rows: Residuals,
    clusters: Ints,
    *,
    parameters: int | None,
    effects: Floats | None,
    progress: Progress,
) -> Meat:
    """`clusters` are numbered from 0 with no gap.

    CR1 is scaled by G/(G − 1), and by (n − 1)/(n − `parameters`) if those are given. `effects` is
    an orthonormal basis of the absorbed effects that cut across clusters, or None if it is too
    large to form, which rules out CR2.
    """
    sizes, rank = np.bincount(clusters), solution.rank
    count = len(sizes)
    width = rank + (0 if effects is None else effects.shape[1])
    cells = np.minimum(sizes, width) * width
    if count <= FEW_CLUSTERS and effects is not None and cells.sum() <= _MOST_CELLS:
        return _bias_reduced(data, solution, rows, clusters, effects, progress)

    scores = score_sums(data, solution, rows.weighted, clusters, progress)
    scale = count / (count - 1)
    if parameters is not None:
        scale *= (data.n_rows - 1) / max(data.n_rows - parameters, 1)
    blind, heavy = None, np.bincount(clusters, rows.own_leverage) >= _WHOLE
    if heavy.any() and cells[heavy].sum() <= _MOST_CELLS:
        blocks = ((at, q) for at, q, _ in basis_blocks(data, solution, progress))
        blind = _blind(_spectra(blocks, clusters, heavy))
    return Meat(scale * scores.T @ scores, blind, df=count - 1)


def _bias_reduced(
    data: Data,
    solution: Solution,
    rows: Residuals,
    clusters: Ints,
    effects: Floats,
    progress: Progress,
) -> Meat:
    rank, count = solution.rank, int(clusters.max()) + 1
    scores = np.zeros((count, rank + effects.shape[1]))

    def blocks() -> Iterator[tuple[slice, Floats]]:
        for at, q, _ in basis_blocks(data, solution, progress):
            whole = np.hstack((q, effects[at]))
            members = clusters[at] == np.arange(count)[:, None]
            scores[:] += (members * rows.weighted[at]) @ whole
            yield at, whole

    spectra = _spectra(blocks(), clusters, np.ones(count, bool))
    for score, (shares, axes) in zip(scores, spectra, strict=True):
        score[:] = (axes @ score * _inflation(shares)) @ axes
    matrix = scores[:, :rank].T @ scores[:, :rank]
    return Meat(matrix, _blind(spectra)[:, :rank], count - 1, _Satterthwaite(spectra))


@dataclass(frozen=True)
class _Satterthwaite:
    """A contrast's variance estimate is Σ(p_gᵀε)², and P_gh = p_gᵀp_h = δ_gh·d_gᵀd_g − u_gᵀu_h."""

    spectra: list[_Spectrum]

    def df(self, contrasts: Floats) -> Floats:
        """(tr P)² / ΣP², for each contrast."""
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
        """Hotelling's η, for contrasts that are orthonormal."""
        d, u = self._parts(contrasts)
        total = 0.0
        for g, own in enumerate(d):
            p = -u[g] @ u.transpose(0, 2, 1)
            p[g] += own @ own.T
            total += np.einsum("hst,hts->", p, p) + (np.trace(p, axis1=1, axis2=2) ** 2).sum()
        return len(contrasts) * (len(contrasts) + 1) / total

    def _parts(self, contrasts: Floats) -> tuple[list[Floats], Floats]:
        d, u = [], []
        for shares, axes in self.spectra:
            along = contrasts @ axes[:, : contrasts.shape[1]].T * _inflation(shares)
            d.append(along * np.sqrt(shares))
            u.append(along * shares @ axes)
        return d, np.array(u)


def _spectra(
    blocks: Iterator[tuple[slice, Floats]], clusters: Ints, wanted: Bools
) -> list[_Spectrum]:
    """Of each wanted cluster. Its rows are condensed whenever they outnumber the columns."""
    held: dict[int, Floats] = {}
    for at, q in blocks:
        present = clusters[at]
        order = np.flatnonzero(wanted[present])
        order = order[np.argsort(present[order], kind="stable")]
        found, starts = np.unique(present[order], return_index=True)
        for cluster, own in zip(found.tolist(), np.split(order, starts)[1:], strict=True):
            root = np.vstack((held.get(cluster, q[:0]), q[own]))
            if len(root) > q.shape[1]:
                shares, axes = np.linalg.eigh(root.T @ root)
                root = (axes * np.sqrt(shares.clip(min=0))).T
            held[cluster] = root
    roots = (np.linalg.svd(held[cluster], full_matrices=False) for cluster in sorted(held))
    return [_Spectrum(singular**2, axes) for _, singular, axes in roots]


def _inflation(shares: Floats) -> Floats:
    return 1 / np.sqrt(np.where(shares < _WHOLE, 1 - shares, np.inf))


def _blind(spectra: list[_Spectrum]) -> Floats:
    return np.vstack([axes[shares >= _WHOLE] for shares, axes in spectra])
