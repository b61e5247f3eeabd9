"""The `simulate` kind with a functional design."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from modelsieve.schemas.base import Number, Request, Result, Seed, Spec, Spread
from modelsieve.schemas.fam import BasisSize, ComponentCount, FoldCount, Method

Shape = Literal["a", "b", "c", "d", "linear", "score", "sine", "bump", "vee", "step"]
Size = Annotated[float, Field(ge=-1e9, le=1e9)]


class TrueEffect(Request):
    """One component's effect, as a `shape` or as spline `coefficients`."""

    component: ComponentCount
    """Its number, from 1."""
    shape: Shape | None = None
    """A function of ζ: `a` is ζe^ζ − 1, `b` cos 2πζ, `c` 3(ζ − ¼)² − 7/16 and `d`
    4 sin 2πζ/(2 − sin 2πζ). `linear` is straight in ζ, and `score` in the standardised score."""
    coefficients: list[Size] | None = Field(None, min_length=4, max_length=100)
    """Of cubic B-splines with equally spaced knots on [0, 1]."""
    scale: Size = 1.0
    """A multiplier."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if (self.shape is None) == (self.coefficients is None):
            raise ValueError("give either `shape` or `coefficients`")
        return self


class FunctionalDesign(Request):
    """X(t) = t + sin t + Σ ξₖφₖ(t) + noise on [0, 10], with Fourier φₖ, and y = Σ fₖ(ζₖ) + ε."""

    type: Literal["functional"] = "functional"
    model: Literal[1, 2, 3] | None = None
    """A design of Chen, Wang and Feng (2024). By default 1, unless `components` are given."""
    components: list[TrueEffect] | None = Field(None, max_length=50)
    """Effects of your own, in place of a `model`."""
    n: int = Field(300, ge=15, le=1_000_000)
    """The curves of a replicate. Two thirds are for training and the rest for testing."""
    sigma: float | None = Field(None, ge=0, le=1e12)
    """The standard deviation of ε. By default 0.48 in model 1, 0.85 in model 2, that of a ratio of
    14 in model 3, and otherwise 1."""
    snr: float | None = Field(None, ge=1e-6, le=1e12)
    """In place of `sigma`: the variance of the signal, for normal scores, over that of ε."""
    eigenvalues: list[Annotated[float, Field(ge=1e-9, le=1e9)]] | None = Field(
        None, min_length=1, max_length=100
    )
    """The variances of the scores, from the largest down. By default 31.5·0.6ᵏ for k to 20."""
    scores: Literal["normal", "uniform", "heavy", "skewed"] = "normal"
    """Their distribution. `heavy` is Student's t with 5 degrees of freedom, `skewed` a gamma."""
    noise_variance: float = Field(0.2, ge=0, le=1e9)
    """The variance of a reading's measurement error."""
    points: int = Field(200, ge=5, le=5000)
    """The equally spaced readings of a curve."""


class SimulateFunctionalSpec(Spec):
    """Draw curves and responses from a known model, and fit every method to the same draws."""

    kind: Literal["simulate"] = "simulate"
    design: FunctionalDesign
    """The truth to draw from."""
    methods: list[Method] = Field(list(get_args(Method)), min_length=1, max_length=20)
    """The methods to compare."""
    replicates: int = Field(100, ge=1, le=10**9)
    """How many samples to draw."""
    components: ComponentCount = 20
    """How many components each method chooses from."""
    basis_size: BasisSize | None = None
    """Basis functions per component. By default each method's own."""
    folds: FoldCount = 5
    """The folds of the tuning."""
    seed: Seed = 0


class MethodRecord(Result):
    exact_rate: float
    """The share of replicates that selected exactly the true components."""
    tpr: Spread
    """The share of the true components that were selected; 1 if there are none."""
    fpr: Spread
    """The false picks, divided by the number of components to choose from."""
    rmse: Spread
    """The root mean squared error on the training curves."""
    rmspe: Spread
    """The same on the test curves."""
    ise: Spread
    """Σₖ ∫(f̂ₖ − fₖ)² dζ, with both centred and the eigenfunctions' signs aligned."""
    ise_by_component: dict[int, Spread]
    """The terms of that sum."""
    band_coverage: Spread | None = None
    """The share of the true effects' points inside their 95% bands, selected or not. Null if
    there are no effects."""
    band_width: Spread | None = None
    """The mean width of those bands."""
    selected_counts: dict[int, int]
    """How many replicates selected each component."""


class FunctionalSimulation(Result):
    """Its table `replicates` has a line per replicate and method."""

    replicates: int
    """The number of replicates."""
    n_train: int
    """The training curves of each."""
    n_test: int
    """The test curves of each."""
    true_components: list[int]
    """The components with an effect."""
    sigma: float
    """The standard deviation of ε."""
    snr: Number
    """The variance of the signal over that of ε; null without noise."""
    methods: dict[Method, MethodRecord]
    """How each method did."""
    oracle_rmspe: Spread
    """The `rmspe` of the true effects and eigenfunctions, applied to the noisy curves."""
