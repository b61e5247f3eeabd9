"""Each coefficient's effective number of clusters (Carter, Schnepel and Steigerwald, 2017).

A coefficient is a weighted sum of the responses. If the rows of a cluster share half their
variance, cluster g holds a share γ_g of the sum's, and 1/Σγ² clusters of equal shares would tell as
much. With few, the usual sandwich is too small by the factor 1 − Σγ², since the fit draws a heavy
cluster's residuals to 0, and it has the degrees of freedom of Satterthwaite's approximation for P =
diag(γ) − γγᵀ.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modelsieve.stats.inference.sandwich import SmallSample
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.linear.basis import FitBasis
from modelsieve.stats.linear.diagnostics import Residuals
from modelsieve.stats.linear.matrix import summing

FEW_EFFECTIVE = 16
"""With more, the usual interval covers 93% or better, and stays as other tools give it."""
_ALONE = 0.8
"""A cluster with this share decides the estimate, and no others can show how such clusters vary."""
_AT_ONCE = 16


@dataclass(frozen=True)
class EffectiveClusters(SmallSample):
    """EffectiveClusters corrects the tests that rest on few clusters, in any of the `ways`.

    Other tests have the usual `degrees`. So does a joint test of them with one way of clusters, and
    with two it is Hotelling's T² on as many (Hansen, 2007). Unless it `widens`, the errors stay as
    other tools give them, and the degrees of freedom alone make the intervals cover.
    """

    basis: FitBasis
    ways: Sequence[Ints]
    degrees: int
    widens: bool = True

    @classmethod
    def may_be_few(cls, rows: Residuals, clusters: Ints) -> bool:
        """Say whether a coefficient could rest on few, as only one of high leverage can."""
        return bool(np.bincount(clusters, rows.own_leverage).max() > 1 / FEW_EFFECTIVE)

    def df(self, contrasts: Floats) -> Floats:
        df = np.full(len(contrasts), float(self.degrees))
        for _, squares, cubes in self._shares(contrasts):
            few = (squares > 1 / FEW_EFFECTIVE) & (squares < _ALONE)
            own = (1 - squares[few]) ** 2 / (squares - 2 * cubes + squares**2)[few]
            df[few] = np.minimum(df[few], own)
        return df

    def joint_df(self, contrasts: Floats) -> float:
        df = self.df(contrasts)
        is_usual = len(self.ways) == 1 and (df == self.degrees).all()
        return (
            np.inf
            if is_usual
            else float(np.sqrt(len(df) / np.mean(df**-2.0)).clip(max=self.degrees))
        )

    def widening(self, contrasts: Floats) -> Floats:
        factor = np.ones(len(contrasts))
        for largest, squares, _ in self._shares(contrasts):
            own = np.where(squares > 1 / FEW_EFFECTIVE, squares * self.widens, 0.0)
            factor = np.maximum(factor, 1 / (1 - np.where(largest > _ALONE, np.nan, own)))
        return factor

    def _shares(self, contrasts: Floats) -> Floats:
        """Return for each way the contrasts' largest γ, Σγ² and Σγ³."""
        found = np.empty((len(self.ways), 3, len(contrasts)))
        for first in range(0, len(contrasts), _AT_ONCE):
            some = slice(first, first + _AT_ONCE)
            amounts = self.basis.on_blocks(contrasts[some].T)
            sums = [np.zeros((2, codes.max() + 1, amounts.shape[1])) for codes in self.ways]
            for at, u, _ in self.basis.blocks():
                weights = u.times(amounts)
                for (plain, squared), codes in zip(sums, self.ways, strict=True):
                    by_cluster = summing(codes[at], np.ones(len(weights)), len(plain))
                    plain += by_cluster @ weights
                    squared += by_cluster @ np.square(weights)
            for way, (plain, squared) in enumerate(sums):
                shares = (plain**2 + squared) / (plain**2 + squared).sum(axis=0)
                found[way, :, some] = shares.max(0), (shares**2).sum(0), (shares**3).sum(0)
        return found
