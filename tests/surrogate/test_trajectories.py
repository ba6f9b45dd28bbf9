import gpflow
import numpy as np
import pytest
import tensorflow as tf
from trieste.space import Box, CategoricalSearchSpace

import additive_bo as abo
from additive_bo import kernels as K
from additive_bo.kernels.draws import prior_sampler
from tests.kernels.cases import CASES
from tests.problems import NAMES, wavy
from tests.references import assert_close, finite_difference

stock = gpflow.kernels
KERNELS = {name: make for name, (_, make) in CASES.items()} | {
    "orthogonal_rbf": lambda: K.OrthogonalRBF(K.UniformMeasure(0, 1), 0.3, active_dims=[2]),
    "haad_at_zero": lambda: K.HAAD([0.2, 0.3, 0.4], 0.0),
    "stock": lambda: stock.Matern12(active_dims=[1]) * stock.RBF(2.0, 0.5) + stock.Constant(),
}


@pytest.mark.parametrize("name", KERNELS)
def test_prior_draws_have_the_kernels_covariance(name, rng):
    kernel, X = KERNELS[name](), rng.random((5, 3))
    sampler = prior_sampler(kernel, X[:1])
    state = tf.nest.map_structure(tf.constant, sampler.draw(rng, 200, 30))
    draws = np.transpose(sampler.evaluate(state, tf.constant(X[None])), [1, 0, 2]).reshape(5, -1)
    assert_close(draws @ draws.T / 6000, kernel(X), 0.07)


@pytest.mark.parametrize("name", [*NAMES, "auto", "sparse"])
def test_trajectories_have_the_posteriors_moments(name, rng):
    X, Y = wavy(20)
    X[:, 2] = rng.integers(0, 3, 20)
    space = Box([0.0, 0.0], [1.0, 1.0]) * CategoricalSearchSpace(3)
    options = {"sparse": True} if name == "sparse" else {"kernel": name, "warp": False}
    model = abo.build_model((X, 1e4 * Y), space, noise_variance=1e6, seed=0, **options)
    T = np.column_stack([rng.random((4, 2)), [0, 1, 2, 2]])
    trajectory = model.trajectory_sampler().get_trajectory()
    draws = trajectory(tf.constant(np.repeat(T[:, None], 2000, 1))).numpy()[..., 0]
    mean, covariance = (t.numpy().squeeze() for t in model.predict_joint(T))
    scales = np.sqrt(covariance.diagonal())
    assert np.abs((draws.mean(1) - mean) / scales).max() < 0.1
    assert np.abs((np.cov(draws) - covariance) / np.outer(scales, scales)).max() < 0.17


def test_a_trajectory_is_a_fixed_smooth_function_that_updates_in_place(rng):
    X, Y = wavy(30, noise=0)
    model = abo.build_model((X[:10], Y[:10]), Box([0.0] * 3, [1.0] * 3), seed=0)
    sampler, x = model.trajectory_sampler(), tf.constant(rng.random((2, 3, 3)))
    trajectory = sampler.get_trajectory()
    traced = tf.function(trajectory.__call__)
    before = traced(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        values = trajectory(x)
    expected = finite_difference(lambda x: np.sum(traced(tf.constant(x))), x.numpy())
    assert_close(tape.gradient(values, x), expected, 1e-6)
    assert_close(trajectory(tf.tile(x, [400, 1, 1]))[-2:], before)

    model.update(abo.build_model((X, Y), None, "matern").get_internal_data())
    assert sampler.update_trajectory(trajectory) is trajectory
    at_data = tf.constant(np.repeat(X[-2:, None], 3, 1))
    assert np.abs(traced(at_data)[..., 0] - Y[-2:]).max() < 0.25
    assert traced.experimental_get_tracing_count() <= 2  # the first call, which makes variables
    with pytest.raises(ValueError, match="batch size 3"):
        trajectory(x[:, :2])


def test_an_unknown_kernel_is_named():
    model = abo.build_model(wavy(5), None, stock.ArcCosine())
    with pytest.raises(NotImplementedError, match="ArcCosine"):
        model.trajectory_sampler().get_trajectory()
