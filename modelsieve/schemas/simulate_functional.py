"""These are the spec and the result of `simulate` with a functional design."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from modelsieve.schemas.base import Number, Request, Result, Seed, Spec, Spread
from modelsieve.schemas.fam import BasisSize, ComponentCount, FoldCount, Method
from modelsieve.schemas.forms import option
from modelsieve.schemas.labels import METHODS_SPELLED_OUT

Shape = Literal["a", "b", "c", "d", "linear", "score", "sine", "bump", "vee", "step"]
Size = Annotated[float, Field(ge=-1e9, le=1e9)]


class TrueEffect(Request):
    """One component's effect, as a `shape` or as spline `coefficients`."""

    component: ComponentCount = option("Component")
    """Its number, from 1."""
    shape: Shape | None = option("Shape", None, group="main", layout="A named shape")
    """A function of ζ: `a` is ζe^ζ − 1, `b` cos 2πζ, `c` 3(ζ − ¼)² − 7/16 and `d`
    4 sin 2πζ/(2 − sin 2πζ). `linear` is straight in ζ, and `score` in the standardised score."""
    coefficients: list[Size] | None = option(
        "Spline coefficients", None, min_length=4, max_length=100, group="main", layout="A spline"
    )
    """Of cubic B-splines with equally spaced knots on [0, 1]."""
    scale: Size = option("Multiplier", 1.0, group="main")
    """A multiplier."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if (self.shape is None) == (self.coefficients is None):
            raise ValueError("give either `shape` or `coefficients`")
        return self


class FunctionalDesign(Request):
    """X(t) = t + sin t + Σ ξₖφₖ(t) + noise on [0, 10], with Fourier φₖ, and y = Σ fₖ(ζₖ) + ε."""

    type: Literal["functional"] = "functional"
    model: Literal[1, 2, 3] | None = option(
        "Published model",
        None,
        group="main",
        unset="Model 1, or my own effects",
        labels={1: "Model 1", 2: "Model 2", 3: "Model 3"},
    )
    """A design of Chen, Wang and Feng (2024). By default 1, unless `components` are given."""
    components: list[TrueEffect] | None = option("My own effects", None, max_length=50)
    """Effects of your own, in place of a `model`."""
    n: int = option("Curves", 300, ge=15, le=1_000_000, group="main")
    """The curves of a replicate. Two thirds are for training and the rest for testing."""
    sigma: float | None = option(
        "Noise (standard deviation)", None, ge=0, le=1e12, group="main", unset="The model's own"
    )
    """The standard deviation of ε. By default 0.48 in model 1, 0.85 in model 2, that of a ratio of
    14 in model 3, and otherwise 1."""
    snr: float | None = option(
        "Signal-to-noise ratio", None, ge=1e-6, le=1e12, unset="From the noise"
    )
    """In place of `sigma`: the variance of the signal, for normal scores, over that of ε."""
    eigenvalues: list[Annotated[float, Field(ge=1e-9, le=1e9)]] | None = option(
        "Variances of the scores", None, min_length=1, max_length=100, unset="Automatic"
    )
    """The variances of the scores, from the largest down. By default 31.5·0.6ᵏ for k to 20."""
    scores: Literal["normal", "uniform", "heavy", "skewed"] = option(
        "Distribution of the scores", "normal"
    )
    """Their distribution. `heavy` is Student's t with 5 degrees of freedom, `skewed` a gamma."""
    noise_variance: float = option("Variance of measurement error", 0.2, ge=0, le=1e9)
    """The variance of a reading's measurement error."""
    points: int = option("Readings per curve", 200, ge=5, le=5000)
    """The equally spaced readings of a curve."""


class SimulateFunctionalSpec(Spec):
    """Draw curves and responses from a known model, and fit every method to the same draws."""

    kind: Literal["simulate"] = "simulate"
    design: FunctionalDesign = option("True model of the curves")
    """The truth to draw from."""
    methods: list[Method] = option(
        "Methods",
        list(get_args(Method)),
        min_length=1,
        max_length=20,
        group="main",
        labels=METHODS_SPELLED_OUT,
    )
    """The methods to compare."""
    replicates: int = option("Samples to draw", 100, ge=1, le=10**9, group="main")
    """How many samples to draw."""
    components: ComponentCount = option("Components to choose from", 20, group="Tuning")
    """How many components each method chooses from."""
    basis_size: BasisSize | None = option(
        "Basis functions per component", None, group="Tuning", unset="The method's own"
    )
    """Basis functions per component. By default each method's own."""
    folds: FoldCount = option("Folds", 5, group="Tuning")
    """The folds of the tuning."""
    seed: Seed = option("Random seed", 0)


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
    there are no effects. Every method has `auto`'s band, widened to hold its own estimate."""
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
