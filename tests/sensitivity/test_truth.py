"""Reports describe the results as they were told, and know when they have learned nothing."""

import gc

import gpflow
import numpy as np
import pandas as pd
import psutil
import pytest
from matplotlib import pyplot
from trieste.space import Box

import additive_bo as abo
from additive_bo.fitting.recipes import recipes_of
from additive_bo.fitting.validation import without_refitting
from additive_bo.models.conditioning import posterior_of
from additive_bo.models.inputs import Inputs
from benchmarks.trust import noise_score
from tests.problems import wavy

CUBE = dict.fromkeys("xyz", abo.Real(0, 1))
CENTRE = np.array([0.3, 0.6, 0.45])
PARTS = 1 / 180 + (CENTRE - 0.5) ** 2 / 3  # the variance of (u - c)², for a uniform u


def bowl(p):
    return np.sum(([p[name] for name in "xyz"] - CENTRE) ** 2)


@pytest.fixture(scope="module")
def optimised():
    return abo.minimize(bowl, CUBE, 30, seed=0, progress=False)


def assert_describes_the_bowl(report, unit=1.0):
    assert report.mean / unit == pytest.approx(0.3025, rel=0.02)
    shares = dict(zip(report.names, report.shapley, strict=True))
    np.testing.assert_allclose([shares[n] for n in "xyz"], PARTS / PARTS.sum(), atol=0.02)


def test_an_optimisers_points_give_the_true_figures(optimised):
    data = optimised.asker.history().points, optimised.to_dataframe().value
    model = abo.build_model(data, Box([0.0] * 3, [1.0] * 3), seed=0)
    model.optimize(data)
    for report in (optimised.explain(), abo.explain(model, "xyz")):
        assert_describes_the_bowl(report)
        assert report.variance == pytest.approx(PARTS.sum(), rel=0.05)


@pytest.mark.parametrize(("unit", "order"), [(1e-300, "xyz"), (-1e300, "zxy"), (-37.0, "yzx")])
def test_units_signs_and_order_change_nothing(optimised, unit, order):
    """The optimum is left out, so that there is something to suggest."""
    table = optimised.to_dataframe().query("value > 0.003")
    space = {name: abo.Real(5, 5 + 1e4) if name == "x" else CUBE[name] for name in order}
    study = abo.Study(space, "minimize" if unit > 0 else "maximize", seed=0)
    study.add(table.assign(x=5 + 1e4 * table.x, value=unit * table.value))
    assert_describes_the_bowl(study.explain(), unit)
    best = study.recommend()
    assert best.number == table.value.argmin()
    assert best.value / unit == pytest.approx(table.value.min(), abs=1e-3)
    point = study.ask().params
    assert bowl(point | {"x": (point["x"] - 5) / 1e4}) < 0.01


@pytest.mark.parametrize("kernel", ["auto", "orthogonal"])
def test_a_penalty_is_reported_as_it_was_told(kernel, rng):
    levels = ["a", "b", "c", "bad"]
    study = abo.Study({"x": abo.Real(0, 1), "c": abo.Categorical(levels)}, seed=0, kernel=kernel)
    table = pd.DataFrame({"x": rng.random(40), "c": levels * 10})
    study.add(table.assign(value=table.x + 2000 * (table.c == "bad")))
    report = study.explain()
    assert (report.mean, report.variance**0.5) == pytest.approx((500.5, 866), rel=0.01)
    np.testing.assert_allclose(report.shapley, [0, 1], atol=0.01)
    np.testing.assert_allclose(report.effect("c").mean, [-500, -500, -500, 1500], rtol=0.02)
    np.testing.assert_allclose(report.contributions(table.loc[3, ["c", "x"]])[1], 1500, rtol=0.02)


def test_one_factor():
    study = abo.Study({"T": abo.Real(20, 100)}, "maximize", seed=0)
    study.add(pd.DataFrame({"T": [20, 40, 60, 80, 100], "value": [10, 50, 80, 60, 20]}))
    report = study.explain()
    assert "1.000 [1.000, 1.000]" in repr(report) and report.strongest_pairs() == []
    (temperatures,), effect, _ = report.effect("T")
    assert temperatures[effect.argmax()] == pytest.approx(62, abs=5)
    for draw in (abo.plots.effects, abo.plots.pairs, abo.plots.importances):
        draw(report)
    pyplot.close("all")


@pytest.mark.parametrize(("points", "inputs", "replicates"), [(16, 6, 1), (30, 3, 2)])
def test_noise_is_not_trusted(points, inputs, replicates):
    assert max(noise_score(points, inputs, replicates, seed) for seed in range(2)) < 0.3


@pytest.mark.parametrize(("dosing_error", "days"), [(0.01, [1, 1, 1]), (0.0, [1, 2])])
def test_noise_is_not_trusted_if_replicates_differ_a_little(dosing_error, days, rng):
    table = pd.DataFrame(rng.random((15, 3)), columns=["a", "b", "value"])
    table = pd.concat([table.assign(day=day) for day in days])
    table[["a", "b", "value"]] += dosing_error * rng.normal(size=(len(table), 3))
    study = abo.Study({"a": CUBE["x"], "b": CUBE["x"], "day": abo.Categorical([1, 2])}, seed=0)
    study.add(table)
    assert "too little to trust" in str(study.explain())


def test_the_cells_of_a_factorial_design_are_recipes():
    X = np.stack(np.meshgrid(range(10), range(4), range(2)), -1).reshape(-1, 3).astype(float)
    assert recipes_of(X, Inputs(X, None)).max() + 1 == 80


def test_noise_is_not_trusted_in_a_fitted_gpflow_model(rng):
    X, Y = np.tile(rng.random((12, 4)), (2, 1)), np.tile(rng.normal(size=(12, 1)), (2, 1))
    data = X + 1e-3 * rng.normal(size=X.shape), Y + 0.05 * rng.normal(size=Y.shape)
    own = gpflow.models.GPR(data, gpflow.kernels.RBF(lengthscales=np.ones(4)))
    for model in (own, abo.build_gpr(data), abo.build_sparse(data, kernel="matern")):
        abo.fit(model, seed=0, num_starts=2)
        assert abo.explain(model).loo_r2 < 0.3


@pytest.mark.parametrize("build", [abo.build_gpr, abo.build_sparse])
def test_leaving_out_recipes_in_closed_form_equals_conditioning_on_the_rest(build, rng):
    X = wavy(9)[0][rng.integers(9, size=20)]
    Y = np.sin(4 * X[:, :1]) + 0.3 * rng.normal(size=(20, 1))
    model, misses = build((X, Y), kernel="matern", noise_variance=0.1), []
    recipes = recipes_of(X, model.inputs)
    for recipe in set(recipes):
        out = recipes == recipe
        rest = gpflow.models.GPR((X[~out], Y[~out]), model.kernel, model.mean_function, 0.1)
        misses += list(rest.predict_f(X[out])[0] - Y[out])
    score, count = without_refitting(posterior_of(model), model.inputs)
    assert count == len(np.unique(X, axis=0))
    assert score == pytest.approx(1 - np.mean(np.square(misses)) / Y.var(), abs=1e-3)


def test_looking_changes_neither_the_run_nor_later_answers():
    plain, watched = (abo.Study({"x": CUBE["x"], "y": CUBE["y"]}, seed=3) for _ in range(2))
    for step in range(9):
        for study in (plain, watched):
            trial = study.ask()
            study.tell(trial, np.sin(7 * trial.params["x"]) + trial.params["y"])
        if step >= 2:
            watched.recommend()
        if step == 6:
            watched.explain()
    assert watched.trials == plain.trials
    assert watched.recommend() == plain.recommend()


def test_many_levels_stay_legible_and_a_low_yield_leaves_the_axis_linear(rng):
    levels = {k: [f"{k} with a long name {i}" for i in range(n)] for k, n in [("a", 22), ("b", 60)]}
    study = abo.Study(
        {k: abo.Categorical(v) for k, v in levels.items()}, "maximize", 0, kernel="orthogonal"
    )
    table = pd.DataFrame({name: rng.choice(choices, 30) for name, choices in levels.items()})
    study.add(table.assign(value=[0.6, *rng.uniform(60, 98, 29)]))
    assert abo.plots.convergence(study).get_yscale() == "linear"
    for ax in abo.plots.effects(study.explain()):
        ax.figure.canvas.draw()
        boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
        assert not any(box.count_overlaps(boxes) > 1 for box in boxes)
        assert all(ax.figure.bbox.contains(*box.p0) for box in boxes)
    pyplot.close("all")


def test_a_loss_on_its_way_to_zero_gets_a_log_axis(optimised):
    assert abo.plots.convergence(optimised).get_yscale() == "log"
    pyplot.close("all")


@pytest.mark.parametrize("count", [3, pytest.param(50, marks=pytest.mark.slow)])
def test_dropped_studies_leave_nothing_behind(count):
    graphs, megabytes = [], []
    for seed in range(count):
        study = abo.minimize(lambda p: p["x"] ** 2, {"x": CUBE["x"]}, 6, seed, progress=False)
        study.explain().effect("x")
        del study
        gc.collect()
        gc.collect()  # a graph goes only after the model that owned it
        graphs.append(sum(type(o).__name__ == "FuncGraph" for o in gc.get_objects()))
        megabytes.append(psutil.Process().memory_info().rss / 2**20)
    print(np.round(megabytes))
    assert graphs[-1] <= graphs[0]
    assert count < 10 or megabytes[-1] - megabytes[9] < 40
