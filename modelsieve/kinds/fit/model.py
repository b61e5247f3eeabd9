"""The stored linear model, and predictions from it."""

import numpy as np
import polars as pl

from modelsieve.design import Design, Encoding, apply_encoding
from modelsieve.errors import InputError
from modelsieve.kinds.base import Model
from modelsieve.kinds.predictions import lacking, placed, with_intervals
from modelsieve.schemas.base import Predictions, PredictOptions
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.linear.diagnostics import Residuals
from modelsieve.stats.linear.inference import Inference, critical_t
from modelsieve.stats.linear.least_squares import Data, Triangle, row_squares
from modelsieve.tables.columns import find_column, numbers
from modelsieve.words import listing


def store(
    design: Design, triangle: Triangle, inference: Inference, rows: Residuals, confidence: float
) -> Model:
    assert design.response is not None
    solution, weights = inference.solution, design.weights
    values = {
        "encoding": design.encoding.to_json(),
        "log_response": design.response.log,
        "weights": design.weights_column,
        "typical_weight": 1.0 if weights is None else float(1 / np.mean(1 / weights)),
        "reach": float((rows.leverage if weights is None else rows.leverage / weights).max()),
        "df": solution.df,
        "confidence": confidence,
    }
    with np.errstate(over="ignore"):
        smearing = np.exp(rows.raw).mean() if design.response.log else 1.0
    arrays = {
        "kept": solution.kept,
        "shift": triangle.shift,
        "shifted": solution.shifted,
        "r_inverse": solution.r_inverse,
        "aliases": solution.aliases,
        "variance": np.array([inference.variance]),
        "smearing": np.array([smearing]),
    }
    return Model(values, arrays if rows.meat is None else {**arrays, "meat": rows.meat})


def predict(model: Model, table: pl.DataFrame, options: PredictOptions) -> Predictions:
    """Each row's prediction, with the interval in which a new response should fall."""
    if table.is_empty():
        return Predictions(predictions=[], lower=[], upper=[])
    values, arrays = model.values, model.arrays
    design = apply_encoding(Encoding.from_json(values["encoding"]), table)
    warnings = []

    def flag(chosen: Bools, message: str) -> None:
        if chosen.any():
            rows = (design.rows[chosen] + 1).tolist()
            warnings.append(f"{'Row' if len(rows) == 1 else 'Rows'} {listing(rows)}: {message}")

    if design.n_dropped:
        warnings.append(
            f"The prediction is null in {design.n_dropped:,} of the rows, for a missing input."
        )
    with np.errstate(over="ignore", invalid="ignore"):
        centre, leverage, uncertainty, estimable = _evaluate(model, design)
        noise = arrays["variance"][0] / _weights(model, table, warnings)[design.rows]
        margin = critical_t(values["confidence"], values["df"]) * np.sqrt(noise + uncertainty)
        smearing = arrays["smearing"][0] if values["log_response"] else None
        bands = with_intervals(centre, margin, smearing)
    flag(
        leverage > values["reach"] * (1 + 1e-6),
        "the inputs lie further out than those of any fitted row, so this is extrapolation.",
    )
    flag(
        ~estimable,
        "the inputs break a relation that held in every fitted row, so the prediction leaves out "
        "whatever an aliased column would add.",
    )
    flag(
        lacking(bands),
        "a value is null, since it is too large to hold or the fit left no error to estimate.",
    )
    return placed(bands, design.rows, table.height, warnings)


def _evaluate(model: Model, design: Design) -> tuple[Floats, Floats, Floats, Bools]:
    """Per row: the fitted value, its leverage and variance, and whether the fit determines it."""
    arrays, n = model.arrays, design.n_rows
    kept, shift, aliases = arrays["kept"], arrays["shift"], arrays["aliases"]
    centre, leverage, variance, estimable = np.empty(n), np.empty(n), np.empty(n), np.ones(n, bool)
    data = Data(n, design.n_columns, design.fill, intercept=design.encoding.intercept)
    for rows, block in data.blocks():
        every = block[:, :-1] - shift[:-1]
        z, aliased = every[:, kept], every[:, ~kept]
        centre[rows] = z @ arrays["shifted"] + shift[-1]
        q = z @ arrays["r_inverse"]
        leverage[rows] = row_squares(q)
        if "meat" in arrays:
            variance[rows] = np.einsum("ij,ij->i", q @ arrays["meat"], q)
        else:
            variance[rows] = arrays["variance"][0] * leverage[rows]
        slack = 1e-7 * (np.abs(z) @ np.abs(aliases)) + 1e-12 * np.abs(shift[:-1][~kept])
        estimable[rows] = (np.abs(aliased - z @ aliases) <= slack).all(axis=1)
    return centre, leverage, variance, estimable


def _weights(model: Model, table: pl.DataFrame, warnings: list[str]) -> Floats:
    """New rows' weights. One that is not given is taken as that of a row of average variance."""
    name, typical = model.values["weights"], model.values["typical_weight"]
    if name is None:
        return np.ones(table.height)
    try:
        column = find_column(table, name, "rows")
    except InputError:
        column = pl.repeat(None, table.height, eager=True)
    weights = numbers(column if column.count() else column.cast(pl.Float64), "rows")
    if not (weights > 0).all():
        warnings.append(
            f"Where {name!r} gives no positive weight, the interval is for a weight of "
            f"{typical:.4g}, that of a fitted row of average variance."
        )
    return np.where(weights > 0, weights, typical)
