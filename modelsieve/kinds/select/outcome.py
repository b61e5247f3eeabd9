"""From a `select` spec to the result that a caller reads."""

from collections.abc import Callable

import numpy as np

from modelsieve.design import Design
from modelsieve.kinds.base import Arrays, Outcome
from modelsieve.kinds.fit.estimating.coefficients import adjusted
from modelsieve.kinds.fit.estimating.held_out import Method, method_of
from modelsieve.kinds.fit.model.record import LinearModel
from modelsieve.kinds.fit.outcome import fit_design
from modelsieve.kinds.select.cautions import cautions
from modelsieve.kinds.select.effects import EFFECTS, effects_table
from modelsieve.kinds.select.evidence import describe_averaging, with_intervals
from modelsieve.kinds.select.kept import kept_effects
from modelsieve.kinds.select.models import best_by_size, describe_search
from modelsieve.kinds.select.predictor import default_predictor
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.record import AVERAGE, to_model
from modelsieve.kinds.select.recording import average_record, calibrated_record, winner_record
from modelsieve.kinds.select.shapes import FoundShapes, weigh_shapes
from modelsieve.kinds.select.study import SearchData
from modelsieve.kinds.select.validation import ValidatedSearch, describe_validation, outer_folds
from modelsieve.options import Criterion
from modelsieve.schemas.select import SelectedFit, Selection, SelectSpec
from modelsieve.stats.averaging.evidence import Evidence, weigh_evidence
from modelsieve.stats.fitters.gaussian.fitter import GaussianFitter
from modelsieve.stats.kernel import Bools, Floats, Progress
from modelsieve.stats.linear.least_squares import Triangle
from modelsieve.stats.progress import stages
from modelsieve.stats.search.exhaustive import Exhaustive
from modelsieve.stats.search.scoring import Scorer
from modelsieve.stats.search.strategy import search
from modelsieve.stats.validation import OutOfFold

_NOTE = (
    "The intervals allow for the search. Standard errors, tests and all that is `unadjusted` "
    "ignore it, and overstate the evidence."
)


def run(
    spec: SelectSpec, listed: Procedure, folds: Callable[[Progress], Arrays], progress: Progress
) -> Outcome[Selection]:
    plan, done, steps = listed.plan, 0, 3 + spec.by_size
    choosing, validating, closing = stages(progress, [steps, plan.folds * bool(spec.validate_), 1])

    def tick(advance: int = 0) -> None:
        nonlocal done
        done += advance
        choosing(done, steps)

    listed_rows = SearchData.of(listed.searched, listed.candidates, tick)
    weighed = weigh_shapes(listed_rows, spec.seed) if spec.shapes == "auto" else None
    shapes = weighed.found() if weighed and plan.joins_shapes else FoundShapes()
    procedure, rows = shapes.procedure(listed), shapes.search_data(listed_rows)
    design, candidates = procedure.design, procedure.candidates
    sizes = range(candidates.kept, candidates.most + 1) if spec.by_size else range(0)
    scorer = Scorer(rows.study.chooser, plan)
    tick(1)
    exhaustive = Exhaustive(scorer, 1 + len(sizes))
    found = search(scorer, exhaustive)
    tick(1)
    by_size = best_by_size(procedure, exhaustive, sizes) if sizes else None
    tick(bool(sizes))

    scored = [name for name in plan.criteria if found.ranking[name]]
    winners: dict[Criterion, Bools] = {n: found.scored.models[found.ranking[n][0]] for n in scored}
    winners = winners or {plan.criteria[0]: candidates.smallest}
    evidence, averaging, tables = None, None, {}
    if spec.evidence and scored:
        evidence = shapes.paid_for(weigh_evidence(rows.study, _starts(winners), spec.seed))
        averaging = describe_averaging(
            spec, procedure, scorer, found, scored[0], evidence, listed, weighed
        )
        if weighed and averaging.established:
            tables[EFFECTS] = effects_table(weighed, averaging.established, spec.confidence)
    kept, controls = kept_effects(spec, listed, listed_rows, weighed)
    tick(1)

    chosen, triangle = _narrowed(procedure, rows, next(iter(winners.values())))
    validated = None
    if spec.validate_:
        validated = ValidatedSearch.of(outer_folds(listed), folds(validating))

    def holding_out(*_: object) -> tuple[Method, Floats]:
        assert validated is not None
        eta = validated.held_out.by_row(next(iter(winners)), design.n_rows)
        return method_of(rows.samples.splitter), eta

    fitted = fit_design(
        chosen,
        triangle=triangle,
        standard_errors=spec.standard_errors,
        lags=spec.lags,
        confidence=spec.confidence,
        candidates=design,
        holding_out=holding_out if validated else None,
        progress=closing,
    )
    assert fitted.model is not None
    lead, fit = LinearModel.from_model(fitted.model), fitted.result
    if evidence is None or averaging is None:
        fit = adjusted(fit, {}, design.response.wording)
    else:
        fit = with_intervals(procedure, evidence, fit, averaging.term_weights)

    validation = None
    if validated:
        validation = describe_validation(procedure, rows, found, validated, lead.family)
    keys = {name: model.tobytes() for name, model in winners.items()}
    predictor = default_predictor(validation, keys, is_free=plan.joins_shapes)
    selection = Selection(
        **describe_search(procedure, scorer, found),
        n_rows=design.n_rows,
        n_dropped=design.n_dropped,
        n_imputed=design.n_imputed,
        vetting=design.vetting,
        joined=shapes.labels,
        by_size=by_size,
        fit=SelectedFit(**vars(fit), note=_NOTE),
        averaging=averaging,
        kept=kept,
        controls=controls,
        validation=validation,
        response_models=spec.response_models,
        default_model=predictor,
    )
    warnings = [*fitted.warnings, *cautions(procedure, rows, scorer, found, selection)]
    warnings += validated.warnings if validated else []
    held_out = validated.held_out if validated else None
    model = to_model(_records(procedure, rows, winners, lead, evidence, held_out), predictor)
    return Outcome(selection, warnings, {**fitted.tables, **tables}, model, fitted.settled)


def _starts(winners: dict[Criterion, Bools]) -> Bools:
    """Return the different winners, the first criterion's first."""
    return np.array(list({model.tobytes(): model for model in winners.values()}.values()))


def _narrowed(
    procedure: Procedure, rows: SearchData, model: Bools
) -> tuple[Design, Triangle | None]:
    """Return a model's design in the caller's order of terms, and its triangle if known."""
    design, chosen = procedure.design, np.flatnonzero(model[procedure.places]).tolist()
    fitter, triangle = rows.study.predictor, None
    if design.family.is_least_squares and isinstance(fitter, GaussianFitter):
        columns = procedure.column_places[design.encoding.columns(chosen) + 1] - 1
        triangle = fitter.problem.triangle.subset(columns)
    return design.subset(chosen), triangle


def _records(
    procedure: Procedure,
    rows: SearchData,
    winners: dict[Criterion, Bools],
    lead: LinearModel,
    evidence: Evidence | None,
    held_out: OutOfFold | None,
) -> dict[str, LinearModel]:
    by_model = {next(iter(winners.values())).tobytes(): lead}
    found: dict[str, tuple[LinearModel, Design]] = {}
    for name, model in winners.items():
        design, triangle = _narrowed(procedure, rows, model)
        if model.tobytes() not in by_model:
            by_model[model.tobytes()] = winner_record(
                design, triangle, lead, lambda *_: rows.tick()
            )
        found[name] = by_model[model.tobytes()], design
    if evidence is not None:
        design = rows.design.subset(np.flatnonzero(evidence.posterior.terms).tolist())
        found[AVERAGE] = average_record(rows, evidence, lead), design
    return {
        name: calibrated_record(record, design, held_out, name) if held_out else record
        for name, (record, design) in found.items()
    }
