import numpy as np
import pytest
import tensorflow as tf
from trieste.ask_tell_optimization import AskTellOptimizer
from trieste.bayesian_optimizer import BayesianOptimizer
from trieste.models import ModelStack
from trieste.models.gpflow import GaussianProcessRegression, build_gpr
from trieste.space import (
    Box,
    CategoricalSearchSpace,
    DiscreteSearchSpace,
    LinearConstraint,
    NonlinearConstraint,
)

import additive_bo as abo
from additive_bo.acquisition.search import maximise
from additive_bo.space.from_trieste import from_trieste
from additive_bo.space.sampling import sample
from tests.problems import BOX, SPAN, observe, points


def run(space, function, X, steps, batch_size=1, **options):
    data = observe(X, function)
    model = abo.build_model(data, space, seed=0, **options)
    optimizer = BayesianOptimizer(lambda X: observe(X.numpy(), function), space)
    rule = abo.build_rule(space, batch_size, seed=0)
    result = optimizer.optimize(steps, data, model, rule, track_state=False)
    assert result.is_ok, result.final_result
    return [t.numpy() for t in result.try_get_final_dataset().astuple()]


def grid(*values):
    return DiscreteSearchSpace(tf.constant(values, tf.float64)[:, None])


def test_the_search_solves_a_separable_score_with_many_peaks(rng):
    class Ripples:
        def __call__(self, X):
            return self.with_gradient(X)[0]

        def with_gradient(self, X):
            t = X - np.linspace(0.1, 0.9, 30)
            return (0.2 * np.cos(15 * t) - 4 * t**2).sum(1), -3 * np.sin(15 * t) - 8 * t

    none = np.empty((0, 30))
    best = maximise(Ripples(), from_trieste(Box([0.0] * 30, [1.0] * 30)), none, none, rng)
    np.testing.assert_allclose(best, np.linspace(0.1, 0.9, 30), atol=1e-3)


def test_additive_structure_is_found_and_used(rng):
    def separable(X):
        x = 10 * X - 5
        return np.sum(0.5 * (x**4 - 16 * x**2 + 5 * x) + 39.16617, 1, keepdims=True)

    _, Y = run(Box([0.0] * 5, [1.0] * 5), separable, rng.random((10, 5)), 55)
    assert Y.min() < 1


def test_mixed_inputs(rng):
    space = Box([0.0], [1.0]) * grid(*range(20)) * CategoricalSearchSpace([4, 3])

    def cost(X):
        return ((X[:, 0] - 0.7) ** 2 + (X[:, 1] - 13) ** 2 / 200 + 0.3 * (X[:, 2] != 2))[:, None]

    X, Y = run(space, cost, sample(from_trieste(space), 8, rng), 8, batch_size=3)
    assert np.all(space.contains(X))
    assert len(np.unique(X, axis=0)) == 32
    assert Y.min() < 1e-3


@pytest.mark.parametrize(
    ("constraint", "best"),
    [
        (LinearConstraint(np.ones((1, 3)), np.ones(1), np.ones(1)), 1 / 3),
        (NonlinearConstraint(lambda x: tf.reduce_sum(x**2, -1, keepdims=True), 0.0, 0.75), 0.5),
    ],
)
def test_known_constraints(constraint, best, rng):
    space = Box([0.0] * 3, [1.0] * 3, [constraint])
    X, _ = run(
        space,
        lambda X: ((X - 0.9) ** 2).sum(1, keepdims=True),
        sample(from_trieste(space), 30, rng)[:6],
        10,
        kernel="matern",
    )
    assert np.all(space.is_feasible(X))
    assert np.abs(X - best).max(1).min() < 0.03


def test_a_finite_space_is_covered_before_anything_repeats():
    X, _ = run(
        grid(0, 1, 2, 3, 4), lambda X: (X - 1) ** 2, np.array([[0.0], [1.0]]), 5, kernel="matern"
    )
    assert sorted(X[:5, 0]) == [0, 1, 2, 3, 4]


def test_a_constant_objective_is_explored():
    X, _ = run(BOX, lambda X: np.full((len(X), 1), 3.0), np.repeat(points(1), 2, 0), 8)
    gaps = np.linalg.norm((X[2:, None] - X[2:]) / SPAN, axis=-1) + np.eye(8)
    assert gaps.min() > 0.15


def test_suggestions_stay_pending_until_a_result_arrives():
    data, rule = observe(points(4)), abo.build_rule(BOX, seed=0)
    loop = AskTellOptimizer(BOX, data, abo.build_model(data, BOX, "matern", seed=0), rule)
    first, second = loop.ask().numpy(), loop.ask().numpy()
    assert np.abs((first - second) / SPAN).max() > 0.01
    loop.tell(observe(first + 1e-4 * SPAN))  # measured a little off the suggestion
    third = loop.ask().numpy()
    np.testing.assert_array_equal(rule._pending, np.vstack([second, third]))


def test_a_lucky_observation_is_not_the_incumbent(rng):
    space, X = Box([0.0], [1.0]), np.repeat(np.linspace(0, 1, 9), 8)[:, None]
    Y = 4 * (X - 0.3) ** 2 + 0.3 * rng.normal(size=X.shape)
    Y[50] = -0.9  # at x = 0.75
    data = observe(X, lambda _: Y)
    model = abo.build_model(data, space, seed=0)
    model.optimize(data)
    assert abs(abo.build_rule(space, seed=0).acquire_single(space, model, data) - 0.3) < 0.2


def test_noise_does_not_stall_the_search(rng):
    def sphere(X):
        return np.sum((X - np.linspace(0.2, 0.8, 8)) ** 2, 1, keepdims=True)

    def noisy(X):
        return sphere(X) + 0.04 * rng.standard_normal((len(X), 1))

    X, _ = run(Box([0.0] * 8, [1.0] * 8), noisy, rng.random((10, 8)), 50)
    assert np.std(X[-20:], 0).mean() > 0.05
    assert sphere(X).min() < 0.015


def test_works_with_triestes_own_model():
    data = observe(points(6))
    model = GaussianProcessRegression(build_gpr(data, BOX))
    assert abo.build_rule(BOX, seed=0).acquire_single(BOX, model, data)[0] in BOX
    with pytest.raises(ValueError, match="needs models from build_model"):
        abo.build_rule(BOX, 2).acquire_single(BOX, model, data)


class Upturned(ModelStack):
    """It negates its member in Python, so that a graph knows nothing of the result's shape."""

    def predict(self, query_points):
        mean, variance = tf.py_function(super().predict, [query_points], [tf.float64] * 2)
        return -mean, variance


def test_a_models_own_predict_is_honoured():
    space, data = grid(*range(10)), observe(np.arange(1.0, 9)[:, None], lambda X: X)
    model = abo.build_model(data, space, "matern", seed=0)
    model.optimize(data)
    assert abo.build_rule(space, seed=0).acquire_single(space, Upturned((model, 1)), data) == 9
