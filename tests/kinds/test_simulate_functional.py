import numpy as np
import pytest

from modelsieve.errors import InputError
from modelsieve.kinds.simulate_functional.outcome import truth_of
from modelsieve.schemas.limits import Limits
from modelsieve.stats.functional.simulation import MODELS, signal_variance
from modelsieve.stats.kernel import no_progress
from tests.support.analysis import checked, result, run


def spec_of(design, methods=("ssefam",), replicates=3, **more):
    design = {"type": "functional", **design}
    return {
        "kind": "simulate",
        "design": design,
        "methods": methods,
        "replicates": replicates,
        **more,
    }


def test_the_published_design_has_the_published_noise():
    assert signal_variance(MODELS[1]) / 0.48**2 == pytest.approx(20, rel=0.02)
    truth = truth_of(checked(spec_of({"model": 1}))[1].design)
    curves, y = truth.draw(10_000, np.random.default_rng(0))
    assert np.std(y - truth.oracle(curves)) == pytest.approx(0.80, abs=0.025)
    assert result(spec_of({"model": 3, "n": 30}, replicates=1))["snr"] == pytest.approx(14)


def test_ssefam_is_near_its_published_error_and_auto_far_below():
    published = result(spec_of({"model": 1, "n": 300}, replicates=25))["methods"]["ssefam"]
    assert published["rmspe"]["mean"] == pytest.approx(1.340, rel=0.08)
    assert (
        result(spec_of({"model": 1, "n": 300}, ["auto"]))["methods"]["auto"]["rmspe"]["mean"] < 1.13
    )


def test_a_replicate_depends_on_neither_its_range_nor_the_other_methods():
    analysis, spec, table = checked(spec_of({"n": 45}, ["gbefam", "cssfam"], 4, components=5))
    whole = analysis.prepare(spec, table, Limits()).run.draw(range(4), no_progress)
    alone = spec.model_copy(update={"methods": ["cssfam"]})
    part = analysis.prepare(alone, table, Limits()).run.draw(range(2, 4), no_progress)
    for name in ("rmspe", "ise", "selected"):
        assert np.array_equal(whole[name][2:, 1], part[name][:, 0])


def test_own_design_and_its_metrics():
    components = [
        {"component": 1, "shape": "a", "scale": 2},
        {"component": 3, "coefficients": [0, 0, 0, 1, 3, 2]},
    ]
    design = {
        "components": components,
        "eigenvalues": [27, 9, 3, 1],
        "sigma": 0.1,
        "points": 30,
        "n": 1500,
    }
    outcome = run(spec_of(design | {"noise_variance": 0.001}, ["cssfam", "fam"], 6, components=4))
    found, rows = outcome.result, outcome.tables["replicates"]
    assert (found.n_train, found.n_test, found.true_components) == (1000, 500, [1, 3])
    everything, chosen = found.methods["fam"], found.methods["cssfam"]
    assert (everything.tpr.mean, everything.fpr.mean, everything.exact_rate) == (1, 0.5, 0)
    assert everything.selected_counts == dict.fromkeys(range(1, 5), 6)
    # Neither effect is symmetric, so a sign that was not aligned would cost more than 1.
    assert chosen.ise.mean < 0.02
    assert chosen.ise.mean == pytest.approx(sum(s.mean for s in chosen.ise_by_component.values()))
    assert chosen.exact_rate == (rows["selected"][::2] == "1, 3").mean()
    assert chosen.rmspe.sd == pytest.approx(rows["rmspe"][::2].std())


def test_an_effect_beyond_the_components_offered_counts_as_missed():
    outcome = run(spec_of({"n": 150}, ["fam"], components=5))
    record = outcome.result.methods["fam"]
    assert record.band_coverage.mean <= 0.5
    assert record.tpr.mean == 0.5 and "Component 9" in outcome.warnings[0]
    assert record.ise_by_component[9].mean == pytest.approx(
        signal_variance({9: MODELS[1][9]}), rel=0.01
    )


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"model": 1, "components": []}, "not both"),
        ({"sigma": 1, "snr": 2}, "not both"),
        ({"eigenvalues": [1, 2]}, "largest down"),
        ({"eigenvalues": [2, 1]}, "component 9 has an effect"),
        ({"points": 10}, "at least 23 points"),
        ({"components": [{"component": 1, "shape": "a"}] * 2}, "twice"),
        ({"components": [], "snr": 2}, "positive `sigma`"),
    ],
)
def test_a_bad_design_is_refused(design, message):
    with pytest.raises(InputError, match=message):
        checked(spec_of(design))


def shapes(*names):
    return [{"component": 2 * i + 1, "shape": name} for i, name in enumerate(names)]


@pytest.mark.parametrize(
    "design",
    [
        {"model": 1},
        {"components": shapes("vee", "sine"), "snr": 0.3},
        {"components": shapes("b", "d"), "points": 25, "noise_variance": 3, "snr": 20},
    ],
)
def test_bands_cover_the_true_effects_and_are_not_idly_wide(design):
    found = result(spec_of(design, ["auto", "fam", "cssfam"], 5, components=10))
    for record in found["methods"].values():
        errors = [record["ise_by_component"][str(k)]["mean"] for k in found["true_components"]]
        assert record["band_coverage"]["mean"] >= 0.92
        assert record["band_width"]["mean"] / 2 < 3 * np.sqrt(np.mean(errors))


def test_no_effects_have_no_coverage():
    found = result(spec_of({"components": [], "n": 30}, components=3))
    assert found["methods"]["ssefam"]["band_coverage"] is None
