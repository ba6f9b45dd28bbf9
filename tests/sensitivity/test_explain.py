from itertools import combinations

import gpflow
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.stats import qmc
from trieste.space import Box

import additive_bo as abo
from additive_bo import kernels as K
from additive_bo.sensitivity.explain import surface_of
from additive_bo.sensitivity.report import Report
from additive_bo.sensitivity.sampled import SampledAnalysis
from tests import references
from tests.problems import wavy
from tests.references import MEASURES, assert_close

SUBSETS = [s for r in range(1, 7) for s in combinations(range(6), r)]


@pytest.fixture(scope="module")
def model():
    rng, measures = np.random.default_rng(0), list(MEASURES.values())
    X = np.column_stack([m.from_uniform(rng.random(25)) for m in measures])
    scales, weights = rng.uniform(0.7, 2, (2, 6))
    kernel = K.OrthogonalAdditive(measures, scales, 6, 0.5 ** np.arange(7), weights)
    mean = gpflow.functions.Constant(3.0)
    return gpflow.models.GPR((X, rng.normal(size=(25, 1))), kernel, mean, noise_variance=0.1)


def factor(model, d, x, x2):
    kernel = model.kernel
    matrix, deficit = references.orthogonal_factor(
        x, x2, kernel.measures[d], kernel.lengthscales.numpy()[d]
    )
    return kernel.weights.numpy()[d] * matrix / deficit


def test_closed_forms_equal_brute_force(model):
    X, Y = map(np.asarray, model.data)
    alpha = np.linalg.solve(model.kernel(X) + 0.1 * np.eye(25), Y[:, 0] - 3)
    L = []
    for d, measure in enumerate(model.kernel.measures):
        s, w = references.nodes(measure)
        L.append(factor(model, d, X[:, d], s) * w @ factor(model, d, s, X[:, d]))
    parts = np.array(
        [0.25 ** len(s) * alpha @ np.prod([L[d] for d in s], 0) @ alpha for s in SUBSETS]
    )
    member = np.array([[d in s for s in SUBSETS] for d in range(6)])
    shares, sizes = parts / parts.sum(), member.sum(0)

    report = abo.explain(model)
    assert report.method == "closed form"
    assert report.variance == pytest.approx(parts.sum(), rel=1e-9)
    assert_close(report.first_order, shares[:6])
    assert_close(report.total, member @ shares)
    assert_close(report.shapley, member @ (shares / sizes))
    assert_close(report.by_order, np.bincount(sizes, shares)[1:])
    assert_close(report.pairs[np.triu_indices(6, 1)], shares[6:21])
    assert_close([report.index(*s) for s in SUBSETS], shares)


def test_components_and_contributions_add_up_to_the_prediction(model):
    report, x = abo.explain(model), [0.3, -0.2, 1.1, 0.5, 0.7, 2]
    effects = [report.effect(*s, values=[[x[d]] for d in s]) for s in SUBSETS]
    means = np.array([effect.mean.item() for effect in effects])
    assert report.mean + means.sum() == pytest.approx(
        model.predict_f(np.array([x]))[0].numpy().item()
    )
    shared = [
        sum(m / len(s) for m, s in zip(means, SUBSETS, strict=True) if d in s) for d in range(6)
    ]
    assert_close(report.contributions(x), shared)

    X = model.data[0].numpy()
    cross, prior = (
        0.5 * factor(model, 0, np.array(x[:1]), t)[0] for t in (X[:, 0], np.array(x[:1]))
    )
    expected = prior - cross @ np.linalg.solve(model.kernel(X) + 0.1 * np.eye(25), cross)
    assert_close(effects[0].variance, expected)


def test_sampling_agrees_with_the_closed_forms(model, rng):
    exact, surface, x = abo.explain(model), surface_of(model), [0.3, -0.2, 1.1, 0.5, 0.7, 2]
    sampled = Report(surface, SampledAnalysis(surface, rng), 0)
    assert sampled.by_order is None
    for name in ("first_order", "total", "shapley", "pairs"):
        np.testing.assert_allclose(getattr(sampled, name), getattr(exact, name), atol=0.015)
    assert_close(sampled.contributions(x), exact.contributions(x), 0.05)
    assert_close(sampled.effect(0).mean, exact.effect(0).mean, 0.15)
    assert 0.6 < np.mean(sampled.effect(0).variance / exact.effect(0).variance) < 1.8


def test_leave_one_out_equals_refitting(model):
    X, Y = map(np.asarray, model.data)
    misses = []
    for i in range(25):
        rest = np.delete(X, i, 0), np.delete(Y, i, 0)
        others = gpflow.models.GPR(rest, model.kernel, model.mean_function, noise_variance=0.1)
        misses.append(others.predict_f(X[i : i + 1])[0] - Y[i])
    report = abo.explain(model)
    assert report.loo_r2 == pytest.approx(1 - np.mean(np.square(misses)) / Y.var())
    assert "too little to trust" in repr(report)
    low, high = report.interval("total").T
    assert np.mean(high - low) > 0.1
    assert np.all((low <= report.total) & (report.total <= high))


def test_ishigami():
    X = np.pi * (2 * qmc.Sobol(3, seed=0).random(256)[:200] - 1)
    y = np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2
    model = abo.build_gpr((X, y), Box([-np.pi] * 3, [np.pi] * 3), "orthogonal")
    abo.fit(model, seed=0, num_starts=2)
    report = abo.explain(model, "abc")
    assert report.method == "closed form"
    np.testing.assert_allclose(report.first_order, [0.3139, 0.4424, 0], atol=0.01)
    np.testing.assert_allclose(report.total, [0.5576, 0.4424, 0.2437], atol=0.01)
    assert report.strongest_pairs(1) == [("a", "c", pytest.approx(0.2437, abs=0.01))]
    table = report.to_dataframe()
    assert np.all(table.total_high - table.total_low < 0.02)


def test_sparse_and_exact_models_agree():
    data = wavy(150)
    exact = abo.explain(abo.build_gpr(data, kernel="orthogonal"))
    sparse = abo.explain(abo.build_sparse(data, kernel="orthogonal", num_inducing=100))
    np.testing.assert_allclose(sparse.total, exact.total, atol=1e-3)
    assert sparse.loo_r2 == pytest.approx(exact.loo_r2, abs=1e-3)


@pytest.mark.parametrize("kernel", ["orthogonal", "matern"])
def test_a_constant_objective_has_no_shares(kernel):
    report = abo.explain(abo.build_gpr((wavy(5)[0], np.ones(5)), kernel=kernel))
    assert report.mean == pytest.approx(1)
    assert not report.total.any() and not report.shapley.any()


def test_a_study_is_explained_in_its_own_terms(rng):
    space = {
        "rate $_$": abo.Real(1e-4, 1, log=True),
        "kind": abo.Categorical(["a", "b"]),
        "idle": abo.Real(0, 1),
    }
    rate, kind = 10 ** rng.uniform(-4, 0, 40), rng.choice(["a", "b"], 40)
    columns = {"rate $_$": rate, "kind": kind, "idle": rng.random(40)}
    study = abo.Study(space, "maximize", 0)
    study.add(pd.DataFrame({**columns, "value": 100 * (np.log10(rate) + 2 * (kind == "b"))}))
    report = abo.explain(study)
    np.testing.assert_allclose(report.first_order, [4 / 7, 3 / 7, 0], atol=0.01)
    assert report.mean == pytest.approx(-100, abs=1)
    point = {"rate $_$": 0.1, "kind": "a", "idle": 0.5}
    np.testing.assert_allclose(report.contributions(point), [100, -100, 0], atol=2)
    assert "<table" in report._repr_html_()

    _, given = pyplot.subplots()
    assert report.plot(given) is given
    curve, levels, _ = abo.plots.effects(report)
    x, y = curve.lines[0].get_data()
    np.testing.assert_allclose(y, 100 * (np.log10(x) + 2), atol=3)
    assert curve.get_xscale() == "log" and levels.get_xticklabels()[0].get_text().startswith("a")
    best = abo.plots.convergence(study).lines[-1].get_ydata()
    assert best[-1] == study.best_value and np.all(np.diff(best) >= 0)
    for ax in (given, curve, abo.plots.pairs(report)):
        ax.figure.canvas.draw()  # a name read as mathematics would fail here
    pyplot.close("all")


def test_the_spectrum_peaks_at_the_mean():
    kernel = K.SpectralMixture([1.0], [[0.5, -3.0]], [[1e-8, 1e-8]])
    s, density = abo.plots.spectrum(kernel, input=1).lines[0].get_data()
    assert s[np.argmax(density)] == pytest.approx(3)


def test_measures_are_found_inside_combinations():
    bases = [K.OrthogonalRBF(K.UniformMeasure(0, upper)) for upper in (1, 2, 3)]
    kernel = K.Additive.from_kernels(bases) + gpflow.kernels.Constant()
    assert [m.upper for m in surface_of(gpflow.models.GPR(wavy(5), kernel)).measures] == [1, 2, 3]
