"""The effects of the kept terms, by double selection (Belloni, Chernozhukov and Hansen, 2014).

A search drops a confounder that explains a kept column well and the response only a little. So the
controls are every candidate where the rows allow, and else those that are at all probable for the
response or for a kept column. Either way they come with the shapes that are probable for either.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from modelsieve.design import Design, Encoding, Variable
from modelsieve.design.centring import centring
from modelsieve.design.sampling import sample_size
from modelsieve.kinds.fit.estimating.coefficients import at_means, effects
from modelsieve.kinds.fit.estimating.covariance import default_errors, infer, named_dependence
from modelsieve.kinds.fit.estimating.estimation import estimate
from modelsieve.kinds.fit.estimating.meanings import Meanings
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.shapes import WeighedShapes, weigh_shapes
from modelsieve.kinds.select.study import SearchData, sparse_model
from modelsieve.responses.registry import response_of
from modelsieve.schemas.select import KeptEffect, SelectSpec
from modelsieve.stats.averaging.evidence import weigh_evidence
from modelsieve.stats.kernel import Floats
from modelsieve.stats.search.candidates import Candidates
from modelsieve.tables.cells import Cells, LazyColumns, spread_over

Term = tuple[Variable, ...]

_ROWS_A_COLUMN = 10
_AT_ALL_PROBABLE = 0.1
_MOST_EXPLAINED = 20
"""Each kept column takes a search of its own. Of more, the leading components stand in."""
_TARGET, _WEIGHT = "\0kept", "\0information"


def kept_effects(
    spec: SelectSpec, listed: Procedure, rows: SearchData, weighed: WeighedShapes | None
) -> tuple[list[KeptEffect] | None, list[str] | None]:
    """Return the kept columns' effects and the labels of their controls, if any term is kept.

    `weighed` is the evidence for the response, if it was weighed in all shapes.
    """
    design, n_kept = rows.design, listed.candidates.kept
    if not n_kept:
        return None, None
    own = {variable.column for term in design.encoding.terms[:n_kept] for variable in term}
    # A product with a kept term is part of its effect, and no confounder.
    free = [
        t
        for t, term in enumerate(design.encoding.terms)
        if t >= n_kept and own.isdisjoint(variable.column for variable in term)
    ]
    shaped = spec.shapes == "auto"
    probable = {
        term: found
        for term, found in _probable(rows, weighed, spec.seed).items()
        if own.isdisjoint(variable.column for variable in term)
    }
    if design.family.sample_size(design.y) >= _ROWS_A_COLUMN * design.n_columns:
        probable |= {design.encoding.terms[t]: (design.labels[t], 1.0) for t in free}
    needs_more = shaped or len(probable) < len(free)
    for explained in _kept_columns(rows, probable, free) if free and needs_more else ():
        others = weigh_shapes(explained, spec.seed) if shaped else None
        probable = _probable(explained, others, spec.seed) | probable

    controlled = _with_controls(design, n_kept, probable)
    fitted = estimate(controlled, progress=lambda *_: rows.tick())
    kind = default_errors(design) if spec.standard_errors == "auto" else spec.standard_errors
    if kind == "classical" and spec.standard_errors == "auto":
        kind = "hc3"
    residuals = fitted.residuals(hc3=kind == "hc3")
    inference = infer(fitted, residuals, kind, named_dependence(design), spec.lags, lambda *_: None)
    lines = effects(at_means(Meanings(fitted, inference, spec.confidence), centring(controlled)))
    names = ["intercept", *np.array(controlled.encoding.names, object)[fitted.kept]]
    found, has_ratio = dict(zip(names, lines, strict=True)), design.response.wording.ratio
    kept = []
    for name in design.encoding.names[: design.encoding.starts[n_kept]]:
        if line := found.get(name):
            ratio = float(np.exp(min(line["estimate"], 700))) if has_ratio else None
            kept.append(KeptEffect.model_validate(line | {"name": name, "ratio": ratio}))
    controls = dict.fromkeys(controlled.labels[n_kept:])
    return kept, [label for label in controls if f"curve({label})" not in controls]


def _probable(
    rows: SearchData, weighed: WeighedShapes | None, seed: int
) -> dict[Term, tuple[str, float]]:
    """Return the free terms and shapes that are at all probable, with their labels and chances."""
    if weighed is None:
        evidence = weigh_evidence(rows.study, sparse_model(rows.study.chooser)[None], seed)
        encoding = rows.design.encoding
    else:
        evidence, encoding = weighed.evidence, weighed.shortlist.encoding
    # A doubt about a term's evidence is no reason to leave it out of the controls.
    chances = np.maximum(
        evidence.probabilities, evidence.posterior.weights @ evidence.posterior.models
    )
    return {
        term: (label or f"curve({term[0].column})", float(chance))
        for term, label, chance in zip(encoding.terms, encoding.labels, chances, strict=True)
        if chance >= _AT_ALL_PROBABLE
    }


def _with_controls(design: Design, n_kept: int, controls: dict[Term, tuple[str, float]]) -> Design:
    """Return the design of the likeliest controls that leave half the rows, and the kept terms."""
    listed, terms = design.encoding, sorted(controls, key=lambda term: -controls[term][1])
    room = max(design.n_rows // 2 - listed.plain.starts[n_kept], 0)
    widths = np.diff(Encoding(("",) * len(terms), tuple(terms)).starts)
    terms = [term for term, fits in zip(terms, widths.cumsum() <= room, strict=True) if fits]
    # A product of listed terms is coded against its parents, so they come too.
    parents = (listed.parents[t] for t, term in enumerate(listed.terms) if term in terms)
    labels = {listed.terms[t]: listed.labels[t] for own in parents for t in own}
    labels |= {term: controls[term][0] for term in terms}
    shares = dict(listed.shares)
    for variable in (variable for term in labels for variable in term):
        if variable.levels and variable.subject not in shares:  # It is a part of a date.
            codes = design.cells.codes(variable.subject, variable.levels)
            shares[variable.subject] = (np.bincount(codes) / len(codes)).tolist()
    encoding = replace(
        listed,
        labels=(*listed.labels[:n_kept], *labels.values()),
        terms=(*listed.terms[:n_kept], *labels),
        shares=shares,
    )
    return replace(design, encoding=encoding)


def _kept_columns(
    rows: SearchData, probable: dict[Term, tuple[str, float]], free: list[int]
) -> list[SearchData]:
    """Return the regression of each kept column on the free terms, weighted by the information."""
    n_kept, at = rows.candidates.kept, spread_over(rows.design.n_rows, sample_size(rows.design))
    design = rows.design.take(at)
    weights = design.prior_weights
    if design.encoding.classes:
        design, weights = design.plain, design.plain.prior_weights
    elif not design.family.is_least_squares:
        likely = {term: found for term, found in probable.items() if found[1] > 0.5}
        weights = estimate(_with_controls(design, n_kept, likely)).data.weights
    x = design.subset(range(n_kept)).x
    if x.shape[1] > _MOST_EXPLAINED:
        x = np.linalg.svd(x - x.mean(axis=0), full_matrices=False).U[:, :_MOST_EXPLAINED]
    controls = design.subset(free)
    widths = np.diff(controls.encoding.starts).tolist()
    # As in any search of more columns than rows, since the largest models all fit perfectly.
    is_wide = controls.n_columns + 1 >= design.n_rows
    most = int(design.n_rows / np.log(design.n_rows)) if is_wide else None
    candidates = Candidates.of(widths, controls.encoding.parents, 0, most)
    return [
        SearchData.of(_explaining(controls, column, weights), candidates, rows.tick)
        for column in x.T
        if np.ptp(column)
    ]


def _explaining(design: Design, target: Floats, weights: Floats | None) -> Design:
    """Return the least-squares design of these values on the same terms and rows."""
    added = {_TARGET: target}
    if weights is not None:
        added[_WEIGHT] = np.maximum(weights, 1e-6 * weights.mean())
    table = pl.DataFrame({name: design.cells.column(name) for name in design.columns} | added)
    cells = Cells(LazyColumns(table, table.columns), np.arange(design.n_rows))
    return replace(
        design,
        cells=cells,
        rows=cells.rows,
        response=response_of("gaussian", label=_TARGET),
        weights_column=None if weights is None else _WEIGHT,
        weight_type="precision",
    )
