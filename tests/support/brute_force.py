"""Every criterion from its definition, one `lstsq` at a time. It shares only the random splits."""

import math
from itertools import combinations

import numpy as np
from scipy.linalg import block_diag

from modelsieve.stats.resampling import fold_labels, random_rows

CRITERIA = ["aic", "aicc", "bic", "ebic", "eaicc", "cp", "adj_r2", "loo", "kfold", "mccv"]
WAGE = {
    "response": "lwage",
    "predictors": [
        *("hours", "IQ", "KWW", "educ", "exper", "tenure"),
        *("age", "married", "black", "south", "urban"),
    ],
}


def gaussian(n, p, seed=0, *, rho=0.0, signal=(), noise=1.0):
    """Draw columns x0, x1, ... with correlation ρ^|i − j|, and a y that the first few explain."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((n, p))
    for j in range(1, p):
        x[:, j] = rho * x[:, j - 1] + math.sqrt(1 - rho**2) * x[:, j]
    y = x[:, : len(signal)] @ np.array(signal, float) + noise * random.standard_normal(n)
    return {f"x{j}": x[:, j] for j in range(p)} | {"y": y}


class Oracle:
    def __init__(self, table, predictors, weights=None, response="y"):
        self.y = np.asarray(table[response], float)
        self.n = len(self.y)
        self.w = np.ones(self.n) if weights is None else np.asarray(table[weights], float)
        self.blocks = {}
        for term in predictors:
            parts = [term] if isinstance(term, str) else term["interact"]
            block = np.ones((self.n, 1))
            for values in (np.asarray(table[part]) for part in parts):
                if values.dtype.kind in "UO":
                    values = values[:, None] == np.unique(values)[1:]
                block = (block[:, :, None] * values.reshape(self.n, 1, -1)).reshape(self.n, -1)
            self.blocks[":".join(parts)] = block

    def models(self, keep=(), max_terms=None):
        names = list(self.blocks)
        for size in range(min(len(names), 10**6 if max_terms is None else max_terms) + 1):
            for model in combinations(names, size):
                parents = {part for term in model for part in term.split(":") if part in names}
                if {*keep, *parents} <= set(model):
                    yield list(model)

    def matrix(self, model):
        return np.column_stack([np.ones(self.n), *(self.blocks[term] for term in model)])

    def fit(self, model, rows=slice(None)):
        """Fit on these rows. Return coefficients, rank, and all rows' weighted squared errors."""
        x, root = self.matrix(model), np.sqrt(self.w)
        b, _, rank, _ = np.linalg.lstsq((x.T * root).T[rows], (self.y * root)[rows], rcond=1e-11)
        return b, rank, self.w * (self.y - x @ b) ** 2

    def left_out(self, model, row):
        """Return a left-out row's squared error, under a vanishing ridge on each centred term."""
        x, root = self.matrix(model), np.sqrt(self.w)
        blocks = [self.blocks[term] for term in model]
        centred = [(b - np.average(b, 0, self.w)) * root[:, None] for b in blocks]
        ridge = 1e-5 * block_diag([[0.0]], *(np.linalg.qr(block, "r") for block in centred))
        others = np.arange(self.n) != row
        target = np.append((self.y * root)[others], np.zeros(len(ridge)))
        b = np.linalg.lstsq(np.vstack(((x.T * root).T[others], ridge)), target)[0]
        return self.w[row] * (self.y[row] - x[row] @ b) ** 2

    def held_out(self, model, training_sets):
        """Return the summed error, or None where it depends on how an aliased column is treated."""
        total, rank = 0.0, self.fit(model)[1]
        for rows in training_sets:
            _, own_rank, squares = self.fit(model, rows)
            if own_rank < rank:
                return None
            total += np.delete(squares, rows).sum()
        return total

    def score(self, model, name, *, folds=10, splits=None, validation_size=None, seed=0):
        n, (_, q, squares) = self.n, self.fit(model)
        rss, k = squares.sum(), q + 1
        deviance = n * math.log(2 * math.pi * rss / n) + n - np.log(self.w).sum()
        match name:
            case "aic":
                return deviance + 2 * k
            case "aicc":
                return deviance + 2 * k + 2 * k * (k + 1) / (n - k - 1) if n > k + 1 else None
            case "bic":
                return deviance + k * math.log(n)
            case "ebic":
                subsets = math.comb(len(self.blocks), len(model))
                return deviance + k * math.log(n) + 2 * math.log(subsets)
            case "eaicc" if n > k + 1:
                charge = 2 * math.log(math.comb(len(self.blocks), len(model)))
                return deviance + 2 * k * n / (n - k - 1) + charge * n / (n - len(model) - 3)
            case "cp":
                _, rank, full = self.fit(self.blocks)
                return rss / (full.sum() / (n - rank)) - n + 2 * q
            case "adj_r2":
                return 1 - rss / (n - q) / (self.fit([])[2].sum() / (n - 1))
            case "loo":
                basis = np.linalg.svd((self.matrix(model).T * np.sqrt(self.w)).T, False)[0][:, :q]
                spare = 1 - np.square(basis).sum(axis=1)
                alone = np.flatnonzero(spare <= 1e-9)
                spare[alone] = np.inf
                return (squares / spare**2).sum() + sum(self.left_out(model, i) for i in alone)
            case "kfold":
                labels = fold_labels(n, folds, seed)
                return self.held_out(model, [np.flatnonzero(labels != f) for f in range(folds)])
        sets = random_rows(n, n - validation_size, seed, range(splits), sequence=1)
        total = self.held_out(model, sets)
        return total and total / (splits * validation_size)
