"""The schemas' fields as typed keywords. Written by `scripts/client_options.py`."""

from collections.abc import Mapping, Sequence
from typing import Literal, Required, TypeAlias, TypedDict


class ReadOptions(TypedDict, total=False):
    sheet: str | None
    encoding: str | None
    delimiter: str | None
    decimal: Literal[".", ","] | None
    header_row: int | None
    transpose: bool
    date_order: Literal["dmy", "mdy"] | None
    latest_year: int | None
    missing: str | None
    missing_codes: bool
    text: str | None
    dash: Literal["missing", "zero"] | None
    trailing_minus: Literal["negative", "bound"] | None
    times: Literal["local", "utc"] | None
    value_labels: bool


class ReshapeOptions(TypedDict, total=False):
    to: Literal["long", "wide"]
    keys: Sequence[str] | None
    columns: Sequence[str] | None
    names: str | None
    values: str | None
    drop_missing: bool
    name: str | None


class JoinOptions(TypedDict, total=False):
    on: Sequence[str] | None
    right_on: Sequence[str] | None
    how: Literal["left", "inner", "full"]
    suffix: str
    name: str | None


ConditionOptions = TypedDict(
    "ConditionOptions",
    {
        "column": Required[str],
        "in": Sequence[bool | int | float | str | None] | None,
        "not_in": Sequence[bool | int | float | str | None] | None,
        "lower": bool | int | float | str | None,
        "upper": bool | int | float | str | None,
    },
    total=False,
)


class PredictOptions(TypedDict, total=False):
    model: str | None
    confidence: float | None
    interval: Literal["prediction", "mean"]
    horizon: float | None


class IntervalOptions(TypedDict, total=False):
    column: Required[str]
    lower: float | None
    upper: float | None


class DurationOptions(TypedDict, total=False):
    duration: Required[str]
    status: Required[str]
    start: str | None


class DescribeOptions(TypedDict, total=False):
    columns: Sequence[str] | None
    intervals: Sequence[IntervalOptions]
    response: str | DurationOptions | None
    event: bool | int | float | str | None


class LogOptions(TypedDict, total=False):
    log: Required[str]


class PowerOptions(TypedDict, total=False):
    power: Required[str]
    degree: int


class FactorOptions(TypedDict, total=False):
    factor: Required[str]
    baseline: bool | int | float | str | None


class SplineOptions(TypedDict, total=False):
    spline: Required[str]
    df: int


class MissingOptions(TypedDict, total=False):
    missing: Required[str]


class CalendarOptions(TypedDict, total=False):
    calendar: Required[str]
    part: Literal["weekday", "month", "hour"]


SimpleTerm: TypeAlias = (
    str
    | LogOptions
    | PowerOptions
    | FactorOptions
    | SplineOptions
    | MissingOptions
    | CalendarOptions
)


class InteractionOptions(TypedDict, total=False):
    interact: Required[Sequence[SimpleTerm]]


Term: TypeAlias = (
    str
    | LogOptions
    | PowerOptions
    | FactorOptions
    | SplineOptions
    | MissingOptions
    | CalendarOptions
    | InteractionOptions
)


class ResponseModelOptions(TypedDict, total=False):
    family: Required[
        Literal[
            "gaussian",
            "binomial",
            "poisson",
            "negative_binomial",
            "gamma",
            "student",
            "cox",
            "ordinal",
            "multinomial",
        ]
    ]
    scale: Required[Literal["identity", "log"]]
    exposure: str | None
    loss: float | None
    se: float | None
    gain: float | None
    gain_se: float | None
    rmse: float | None
    usable: bool
    chosen: Required[bool]


class ErrorOptions(TypedDict, total=False):
    standard_errors: Literal["auto", "classical", "hc3", "cluster", "hac", "survey"]
    lags: int | None
    confidence: float


class RegressionOptions(TypedDict, total=False):
    response: str | LogOptions | DurationOptions
    predictors: Sequence[Term] | None
    formula: str | None
    exclude: Sequence[str]
    weights: str | None
    weight_type: Literal["auto", "sampling", "frequency", "precision"]
    strata: str | None
    family: Literal[
        "auto",
        "gaussian",
        "binomial",
        "poisson",
        "negative_binomial",
        "gamma",
        "student",
        "cox",
        "ordinal",
        "multinomial",
    ]
    link: Literal["identity", "logit", "probit", "cloglog", "log"] | None
    event: bool | int | float | str | None
    trials: str | None
    exposure: str | None
    missing: Literal["auto", "drop", "impute"]
    wild: Literal["auto", "keep"]
    copies: Literal["auto", "keep"]
    cluster: str | Sequence[str] | Literal[False] | None
    time: str | Literal[False] | None
    absorb: Sequence[str]
    levels: Mapping[str, Sequence[str]]
    response_models: Sequence[ResponseModelOptions] | None


class FitOptions(ErrorOptions, RegressionOptions, total=False):
    intercept: bool
    label: str | None


Criterion: TypeAlias = Literal[
    "aic", "aicc", "bic", "ebic", "eaicc", "cp", "adj_r2", "loo", "kfold", "mccv"
]


class SearchOptions(TypedDict, total=False):
    search: Literal[
        "auto", "nested", "listed", "exhaustive", "forward", "backward", "stepwise", "lasso"
    ]
    models: Sequence[Sequence[Term]] | None
    criteria: Sequence[Criterion] | None
    keep: Sequence[Term]
    max_terms: int | None
    time_limit: float | None
    gamma: float
    folds: int
    validation_size: int | None
    splits: int | None
    seed: int


class SelectionOptions(SearchOptions, RegressionOptions, total=False):
    shapes: Literal["auto", "straight"]


class SelectOptions(ErrorOptions, SelectionOptions, total=False):
    top: int
    by_size: bool
    fdr: float
    evidence: bool
    validate: bool | None


class StabilityOptions(SelectionOptions, total=False):
    replicates: int
    train_size: float
    resample: Literal["split", "bootstrap"]
    confidence: float


class SharedPruneOptions(TypedDict, total=False):
    log_ratio: float | None
    max_cook: float | None
    max_vif: float | None
    min_t: float | None


class EvidenceOptions(TypedDict, total=False):
    fdr: float
    seed: int
    keep_established: bool


class PruneOptions(
    SharedPruneOptions, EvidenceOptions, ErrorOptions, RegressionOptions, total=False
):
    label: str | None


class TrainOptions(RegressionOptions, total=False):
    method: Literal["auto", "subset", "lasso", "elastic_net", "ridge", "additive"]
    folds: int | None
    interactions: int | bool
    validate: bool
    alpha: float
    relax: bool
    lambdas: Sequence[float] | None
    standard_errors: Literal["auto", "classical", "hc3", "cluster", "hac", "survey"]
    confidence: float
    seed: int


class ForecastOptions(SharedPruneOptions, total=False):
    unit: str | None
    period: Required[str]
    response: Required[str | LogOptions]
    predictors: Sequence[Term] | None
    label: str | None
    horizon: int
    season_length: int | None
    method: Literal[
        "auto",
        "regression",
        "common_residual",
        "last_value",
        "drift",
        "seasonal_naive",
        "ets",
        "theta",
    ]
    confidence: float
    origins: int | None


class IndicatorOptions(TypedDict, total=False):
    indicators: Sequence[str] | None
    label: str | None
    period: str | None
    normalize: Literal["mean", "minmax", "initial"] | None
    lower_is_better: Sequence[str]
    missing: Literal["refuse", "drop_rows", "drop_indicators"]


class IndexOptions(IndicatorOptions, total=False):
    method: Literal["cv_weights", "global_pca", "entropy", "equal", "given"] | None
    weights: Mapping[str, float] | None
    variance: float
    weight_noise: float
    seed: int


class ScreenOptions(IndicatorOptions, total=False):
    references: Required[Sequence[str]]
    method: Literal["wmse", "grey"]
    rho: float
    min_correlation: float | None
    clusters: Literal["auto"] | int
    linkage: Literal["ward", "average", "complete", "single", "centroid", "weighted"]
    distance: Literal["euclidean", "cityblock", "chebyshev", "cosine", "correlation", "mahalanobis"]
    seed: int


class CurveSourceOptions(TypedDict, total=False):
    columns: Sequence[str] | None
    first: str | None
    last: str | None
    grid: Sequence[float] | None
    span: Sequence[float] | None
    label: str | None
    id: str | None
    t: str | None
    value: str | None
    transform: Literal["none", "log", "derivative", "second_derivative", "log_hazard"] | None


class FpcaOptions(TypedDict, total=False):
    curves: Required[CurveSourceOptions]
    components: int | None


class FamOptions(TypedDict, total=False):
    curves: Required[CurveSourceOptions]
    response: Required[str | LogOptions]
    family: Literal["auto", "gaussian", "binomial"]
    event: bool | int | float | str | None
    covariates: Sequence[Term]
    method: Literal["auto", "fam", "csefam", "cssfam", "ssefam", "ada_ssefam", "gbefam"]
    components: int
    basis_size: int | None
    folds: int
    lambdas: Sequence[float] | None
    smoothing: Sequence[float] | None
    bounds: Sequence[float] | None
    bandwidths: Sequence[float] | None
    sweeps: int | None
    validate: bool
    confidence: float
    fdr: float
    seed: int


class LinearDesignOptions(TypedDict, total=False):
    type: Literal["linear"]
    dataset: str | None
    predictors: Sequence[Term] | None
    intercept: float | bool
    coefficients: Required[Sequence[float] | Mapping[str, float]]
    sigma: float
    family: Literal[
        "gaussian",
        "binomial",
        "poisson",
        "negative_binomial",
        "gamma",
        "student",
        "cox",
        "ordinal",
        "multinomial",
    ]
    link: Literal["identity", "logit", "probit", "cloglog", "log"] | None
    trials: int | None
    theta: float | None
    shape: float | None
    censored: float | None
    classes: int | None
    n: int | None
    correlation: float
    structure: Literal["autoregressive", "equal"]


class SimulateLinearOptions(SearchOptions, total=False):
    design: Required[LinearDesignOptions]
    replicates: int


class TrueEffectOptions(TypedDict, total=False):
    component: Required[int]
    shape: Literal["a", "b", "c", "d", "linear", "score", "sine", "bump", "vee", "step"] | None
    coefficients: Sequence[float] | None
    scale: float


class FunctionalDesignOptions(TypedDict, total=False):
    type: Literal["functional"]
    model: Literal[1, 2, 3] | None
    components: Sequence[TrueEffectOptions] | None
    n: int
    sigma: float | None
    snr: float | None
    eigenvalues: Sequence[float] | None
    scores: Literal["normal", "uniform", "heavy", "skewed"]
    noise_variance: float
    points: int


class SimulateFunctionalOptions(TypedDict, total=False):
    design: Required[FunctionalDesignOptions]
    methods: Sequence[Literal["auto", "fam", "csefam", "cssfam", "ssefam", "ada_ssefam", "gbefam"]]
    replicates: int
    components: int
    basis_size: int | None
    folds: int
    seed: int
