"""Short versions of Trieste's tutorials, with our model and our rule in place of its own."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.spatial.distance import pdist
from trieste.acquisition import (
    EfficientGlobalOptimization,
    ExpectedConstrainedImprovement,
    ExpectedFeasibility,
    IntegratedVarianceReduction,
    ProbabilityOfFeasibility,
)
from trieste.acquisition.optimizer import generate_random_search_optimizer
from trieste.acquisition.rule import (
    BatchTrustRegionBox,
    SingleObjectiveTrustRegionBox,
    TREGOBox,
    TURBOBox,
)
from trieste.acquisition.utils import copy_to_local_models
from trieste.ask_tell_optimization import AskTellOptimizer
from trieste.bayesian_optimizer import BayesianOptimizer
from trieste.data import Dataset, add_fidelity_column, split_dataset_by_fidelity
from trieste.models.gpflow import (
    MultifidelityAutoregressive,
    VariationalGaussianProcess,
    build_vgp_classifier,
)
from trieste.objectives import mk_observer
from trieste.objectives.utils import mk_batch_observer
from trieste.space import Box, LinearConstraint, NonlinearConstraint, SearchSpace

import additive_bo as abo

SQUARE = Box([0.0, 0.0], [1.0, 1.0])
GRID = SQUARE.sample_sobol(256, skip=100)


@pytest.fixture(autouse=True)
def seeded():
    tf.random.set_seed(0)


def bowl(X):
    return 500 + 80 * tf.reduce_sum((X - [0.7, 0.6]) ** 2, -1, keepdims=True)


def sampled(function):
    return EfficientGlobalOptimization(function, generate_random_search_optimizer(1000))


def run(observer, steps, rule, models=None, start=None, space=SQUARE):
    data = observer(space.sample_sobol(8, skip=0) if start is None else start)
    models = {tag: abo.build_model(d, space, seed=0) for tag, d in data.items()} | (models or {})
    result = BayesianOptimizer(observer, space).optimize(
        steps, data, models, rule, track_state=False
    )
    return result.try_get_final_datasets(), result.try_get_final_models()


@pytest.mark.parametrize("ours", [True, False])
def test_an_inequality_constraint(ours):
    def observer(X):
        overshoot = 10 * tf.nn.relu(tf.reduce_sum(X, 1, keepdims=True) - 0.9) - 1  # met up to 1
        return {"OBJECTIVE": Dataset(X, bowl(X)), "CONSTRAINT": Dataset(X, overshoot)}

    chance = ProbabilityOfFeasibility(0.0).using("CONSTRAINT")
    theirs = sampled(ExpectedConstrainedImprovement("OBJECTIVE", chance))
    data, _ = run(observer, 12, abo.build_rule(SQUARE, seed=0) if ours else theirs)
    violations = data["CONSTRAINT"].observations.numpy()[:, 0]
    assert np.min(data["OBJECTIVE"].observations[violations <= 0]) < 503.6 + 0.5
    # The free optimum violates it by 3. A few of the 12 steps go there, to make sure.
    assert np.sum(violations[8:] > 1) <= 4


def test_a_violation_at_the_optimum_is_not_run_again():
    def observer(X):
        is_inside = tf.norm(X - [0.7, 0.6], axis=1, keepdims=True) < 0.1
        limit = 0.3 * X[:, :1] - 1 + 2.5 * tf.cast(is_inside, X.dtype)
        return {"OBJECTIVE": Dataset(X, bowl(X)), "CONSTRAINT": Dataset(X, limit)}

    start = SQUARE.sample_sobol(15, skip=1)
    data, _ = run(observer, 4, abo.build_rule(SQUARE, seed=0), start=start)
    measured = data["CONSTRAINT"]
    assert measured.observations[15, 0] > 0 and pdist(measured.query_points[15:]).min() > 0.01


@pytest.mark.parametrize("kind", ["classifier", "regression", "1 for a failure"])
def test_a_failure_region(kind):
    def observer(X):
        works = X[:, 0] < 0.6
        labels = tf.cast(works != (kind == "1 for a failure"), tf.float64)[:, None]
        return {"OBJECTIVE": Dataset(X[works], bowl(X[works])), "FAILURE": Dataset(X, labels)}

    start, models = SQUARE.sample_sobol(16, skip=0), {}
    if kind == "classifier":
        classifier = build_vgp_classifier(observer(start)["FAILURE"], SQUARE, noise_free=True)
        models = {"FAILURE": VariationalGaussianProcess(classifier)}
    data, _ = run(observer, 5, abo.build_rule(SQUARE, 2, seed=0), models, start)
    asked = data["FAILURE"].query_points.numpy()
    assert len(np.unique(asked, axis=0)) == 26
    assert np.sum(asked[16:, 0] < 0.6) >= 3 and asked[16:, 0].max() < 0.7  # the best is on the edge
    assert np.min(data["OBJECTIVE"].observations) < 500.8 + 1


REGIONS = {
    "TREGO": lambda space: [TREGOBox(space)],
    "TuRBO": lambda space: [TURBOBox(space) for _ in range(3)],
    "small, and at first empty": lambda space: [
        SingleObjectiveTrustRegionBox(space, zeta=0.15) for _ in range(3)
    ],
}


@pytest.mark.parametrize(
    ("kind", "local"), [*((kind, False) for kind in REGIONS), ("small, and at first empty", True)]
)
def test_trust_regions(kind, local):
    observer, regions = mk_observer(bowl), REGIONS[kind](SQUARE)
    data = observer(SQUARE.sample_sobol(5, skip=0))
    model = abo.build_model(data, SQUARE, "matern" if local else "auto", seed=0)
    rule = BatchTrustRegionBox(regions, abo.build_rule(SQUARE, seed=0))
    loop = AskTellOptimizer(SQUARE, data, copy_to_local_models(model, 3) if local else model, rule)
    for _ in range(6):
        points = loop.ask()
        assert len(np.unique(points[0], axis=0)) == len(regions)
        loop.tell(mk_batch_observer(observer)(points))
    assert np.min(loop.dataset.observations) - 500 < (np.min(data.observations) - 500) / 10


def test_a_trust_region_keeps_the_constraints_of_its_space():
    space = Box([0.0, 0.0], [1.0, 1.0], [LinearConstraint([[1.0, 1.0]], [0.0], [1.0])])
    data = mk_observer(bowl)(space.sample_sobol_feasible(8, skip=0))
    rule = BatchTrustRegionBox([TURBOBox(space)], abo.build_rule(space, seed=0))
    point = AskTellOptimizer(space, data, abo.build_model(data, space, "matern"), rule).ask()
    assert space.is_feasible(point[0])


def test_a_spaces_tolerance_is_honoured(tmp_path):
    ring = NonlinearConstraint(lambda x: tf.reduce_sum(x**2, -1, keepdims=True), 1.0, 1.0)
    line = LinearConstraint([[1.0, 1.0]], [0.0], [1.37])
    for constraint in (ring, line):
        space = Box([0.0, 0.0], [1.0, 1.0], [constraint], ctol=0.05)
        study = abo.Study(space, seed=0, storage=tmp_path / f"{constraint is ring}.db")
        study.add({"x0": 0.7, "x1": 0.7}, 1.0)
        study.add({"x0": 0.8, "x1": 0.8}, 0.0)
        assert study.best_value == 1
        assert space.is_feasible(np.array([list(study.ask().params.values())]))
    assert abo.Study.load(tmp_path / "False.db").best_value == 1


def test_a_space_of_the_users_own_is_refused_by_name():
    members = dict.fromkeys(SearchSpace.__abstractmethods__)
    members |= {"dimension": 2, "has_bounds": True, "lower": SQUARE.lower, "upper": SQUARE.upper}
    with pytest.raises(TypeError, match="cannot search a Disc"):
        abo.build_rule(type("Disc", (SearchSpace,), members)())


def ridge(X):
    return 1e3 + 50 * tf.exp(tf.sin(6 * X[:, :1]) + tf.cos(5 * X[:, 1:]) * X[:, :1])


@pytest.mark.parametrize(
    "function", [IntegratedVarianceReduction(GRID[:64]), ExpectedFeasibility(1060.0, delta=1)]
)
def test_active_learning(function):
    _, models = run(lambda X: {"OBJECTIVE": Dataset(X, ridge(X))}, 14, sampled(function))
    mean, _ = models["OBJECTIVE"].predict(GRID)
    assert np.mean((mean > 1060) == (ridge(GRID) > 1060)) > 0.93
    if isinstance(function, IntegratedVarianceReduction):
        assert np.std(mean - ridge(GRID)) < 0.25 * np.std(ridge(GRID))


@pytest.mark.parametrize(("kernel", "unit"), [("auto", 1e4), ("matern", 1e-3)])
def test_several_fidelities(kernel, unit):
    def level(count, fidelity):
        return add_fidelity_column(tf.constant(np.linspace(0, 1, count)[:, None]), fidelity)

    def simulate(P):
        return unit * ((1 + P[:, 1:]) * tf.sin(12 * P[:, :1]) + 5 * P[:, 1:] * P[:, :1] + 7)

    points, test = tf.concat([level(18, 0), level(6, 1)], 0), level(50, 1)
    data = Dataset(points, simulate(points))
    parts = split_dataset_by_fidelity(data, 2)
    model = MultifidelityAutoregressive([abo.build_model(p, None, kernel, seed=0) for p in parts])
    for _ in range(2):
        model.update(data)
        model.optimize(data)
        assert model.rho[1].numpy() == pytest.approx(2, abs=0.05)
        assert np.std(model.predict(test)[0] - simulate(test)) < 0.05 * unit
