"""Whatever GPflow and Trieste read from our models agrees with `predict`."""

import gpflow
import numpy as np
import pytest
import tensorflow as tf
from scipy import integrate, stats
from trieste.data import Dataset
from trieste.models.gpflow import (
    DecoupledTrajectorySampler,
    GaussianProcessRegression,
    RandomFourierFeatureTrajectorySampler,
)
from trieste.space import Box

import additive_bo as abo
from tests.references import assert_close

SQUARE = Box([0.0, 0.0], [1.0, 1.0])
X, QUERIES = (tf.constant(np.random.default_rng(n).random((n, 2))) for n in (14, 4))
DATA = Dataset(X, 300 + 50 * tf.exp(2 * tf.sin(5 * X[:, :1]) + X[:, 1:]))
MODELS = {
    "auto": lambda: {},
    "auto, unwarped": lambda: {"warp": False},
    "sparse": lambda: {"kernel": "matern", "sparse": True},
    "supplied": lambda: {"kernel": gpflow.kernels.Matern52(lengthscales=[1.0, 1.0])},
    "supplied, warped": lambda: {"kernel": gpflow.kernels.Matern52(), "warp": True},
}


def fitted(data=DATA, **options):
    model = abo.build_model(data, SQUARE, seed=0, **options)
    model.optimize(data)
    return model


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return fitted(**MODELS[request.param]())


def assert_drawn_from(samples, model):
    """Their quartiles, which a warp keeps apart by about the slope."""
    median, variance = (np.ravel(t) for t in model.predict(QUERIES))
    low, middle, high = np.quantile(np.reshape(samples, (-1, len(QUERIES))), [0.25, 0.5, 0.75], 0)
    assert np.all(np.abs(middle - median) < 0.25 * np.sqrt(variance))
    np.testing.assert_allclose((high - low) / 1.349, np.sqrt(variance), rtol=0.3)


def test_gpflows_predictions(model):
    inner, cached = model.model, model.model.posterior()
    for predict in (inner.predict_f, cached.predict_f, cached.fused_predict_f):
        for ours, theirs in [
            (model.predict(QUERIES), predict(QUERIES)),
            (model.predict_joint(QUERIES), predict(QUERIES, full_cov=True)),
        ]:
            assert_close(theirs[0], ours[0], 1e-5)
            assert_close(theirs[1], ours[1], 1e-3)
    assert_close(inner.predict_y(QUERIES)[1], model.predict_y(QUERIES)[1], 1e-3)


def test_every_kind_of_sample(model):
    tf.random.set_seed(0)
    for full_cov in (True, False):
        assert_drawn_from(model.model.predict_f_samples(QUERIES, 1000, full_cov), model)
        assert model.model.predict_f_samples(QUERIES, full_cov=full_cov).shape == (4, 1)
    assert_drawn_from(model.sample(QUERIES, 1000), model)
    assert_drawn_from(model.reparam_sampler(1000).sample(QUERIES, jitter=1e-12), model)


def test_the_log_density_is_a_density_about_the_prediction(model):
    median, variance = (t.numpy().item() for t in model.predict_y(QUERIES[:1]))
    y = median + np.sqrt(variance) * np.sinh(np.linspace(-6, 6, 2001))
    log_density = model.model.predict_log_density((np.repeat(QUERIES[:1], len(y), 0), y[:, None]))
    cumulative = integrate.cumulative_trapezoid(np.exp(log_density), y)
    assert (cumulative[999], cumulative[-1]) == pytest.approx((0.5, 1), abs=0.01)


def test_conditional_variances_ignore_the_observations(model):
    methods = model.conditional_predict_f, model.conditional_predict_y
    for method in (*methods, model.conditional_predict_joint):
        low, high = (method(QUERIES, Dataset(X[:2] / 2, 0 * X[:2, :1] + y))[1] for y in (1, 1e4))
        np.testing.assert_array_equal(low, high)
    after = model.conditional_predict_f(QUERIES, Dataset(X[:2] / 2, X[:2, :1]))[1]
    assert np.all(after <= model.predict(QUERIES)[1] * (1 + 1e-9))


@pytest.mark.parametrize(
    "sampler", [DecoupledTrajectorySampler, RandomFourierFeatureTrajectorySampler]
)
def test_triestes_samplers_are_right_or_refused(sampler):
    model, draws = fitted(**MODELS["supplied"](), noise_variance=100.0), []
    inner = model.model
    stock = gpflow.models.GPR(inner.data, inner.kernel, inner.mean_function, 100.0)
    for either in (model, GaussianProcessRegression(stock)):
        tf.random.set_seed(0)
        draws.append(sampler(either, 100).get_trajectory()(tf.tile(QUERIES[:, None], [1, 3, 1])))
    assert_close(*draws, 1e-6)
    with pytest.raises(NotImplementedError, match="under a warp"):
        sampler(abo.build_model(DATA, SQUARE, **MODELS["supplied, warped"]())).get_trajectory()


def test_a_trajectory_stays_itself_when_the_model_moves_on():
    model = fitted()
    trajectory = model.trajectory_sampler().get_trajectory()
    before = trajectory(QUERIES[:, None])
    model.optimize(DATA + Dataset(QUERIES, 1e3 * QUERIES[:, :1]))
    np.testing.assert_array_equal(trajectory(QUERIES[:, None]), before)


def test_no_data_give_the_prior_until_there_are_some():
    model = fitted(kernel="matern")
    before = model.predict(QUERIES)
    model.update(empty := Dataset(X[:0], X[:0, :1]))
    model.optimize(empty)
    mean, variance = model.predict(QUERIES)
    assert len(model.get_internal_data()) == 0
    assert_close(mean, model.get_mean_function()(QUERIES))
    assert_close(variance[:, 0], model.get_kernel()(QUERIES, full_cov=False))
    model.update(DATA)
    assert_close(model.predict(QUERIES), before)


def test_turbos_lengthscales_follow_a_separable_fit():
    points = tf.constant(np.random.default_rng(0).random((50, 4)))
    data = Dataset(points, tf.sin(12 * points[:, :1]) + 0.5 * tf.sin(3 * points[:, 1:2]))
    model = abo.build_model(data, Box([0.0] * 4, [1.0] * 4), seed=0)
    model.refitter.structures = model.refitter.structures[:1]
    model.optimize(data)
    quick, slow, *idle = model.get_kernel().lengthscales.numpy()
    assert 2 * quick < slow < min(idle)


@pytest.mark.parametrize("options", [{}, {"warp": False}])
def test_a_measured_violation_is_infeasible(options):
    model = None
    for seed in range(8):
        rng = np.random.default_rng(seed)
        points = tf.constant(rng.random((15, 2)))
        hot_spot = 3 * np.exp(-20 * np.sum((points - points[0] + 0.05) ** 2, 1, keepdims=True)) - 1
        data = Dataset(points, tf.constant(hot_spot))
        model = model or abo.build_model(data, SQUARE, seed=0, **options)
        model.refitter.fits = {}
        model.optimize(data)
        mean, variance = model.predict(points[hot_spot[:, 0] > 0.5])
        assert np.all(stats.norm.cdf(-mean / np.sqrt(variance)) < 0.1)


@pytest.mark.parametrize("warp", [None, False])
def test_a_lone_violation_beside_a_safe_point_is_not_noise(warp, rng):
    points = rng.random((130, 2))
    points[1] = points[0] + 0.003
    c = -1 + 0.3 * points[:, :1] + 0.1 * np.sin(5 * points[:, 1:])
    c[0] = 1.6
    model = fitted(Dataset(tf.constant(points[:30]), tf.constant(c[:30])), warp=warp)
    for _ in range(2):
        mean, variance = model.predict(points)
        assert mean[0] > 2 * np.sqrt(variance[0]) and mean[1] < 0
        assert np.median(abs(mean - c)[30:]) < 0.25
        model.optimize(model.get_internal_data())


def test_the_reparametrised_sampler_is_as_sharp_as_the_model_near_an_optimum(rng):
    points = tf.constant(np.vstack([rng.random((20, 2)), rng.normal(0.7, 0.005, (6, 2))]))
    model = fitted(Dataset(points, 1e4 * tf.reduce_sum((points - 0.7) ** 2, 1, keepdims=True)))
    near = tf.constant(rng.normal(0.7, 0.005, (200, 1, 2)))
    batches = tf.concat([near, near, near + 1e-7], 1)
    spreads = np.std(model.reparam_sampler(200).sample(batches), 1)
    rounding = 2e-5 * np.std(model.get_internal_data().observations)
    assert np.all(spreads < 2 * np.sqrt(model.predict(batches)[1]) + rounding)


def test_a_very_smooth_fit_survives_rounding(rng):
    points = np.vstack([rng.random((80, 2)), rng.normal(0.7, 0.005, (6, 2))])
    model = fitted((points, np.sum((points - 0.7) ** 2, 1)), kernel="matern", warp=True)
    queries = tf.constant(rng.random((400, 2)))
    for sample in (model.sample, tf.function(model.sample)):
        assert np.all(abs(sample(queries, 2) - model.predict(queries)[0]) < 0.05)
    extra, others = tf.concat([queries[:15], rng.normal(0.7, 0.005, (15, 2))], 0), queries[15:20]
    mean, _ = model.conditional_predict_f(others, Dataset(extra, model.predict(extra)[0]))
    np.testing.assert_allclose(mean, model.predict(others)[0], atol=1e-3)
    _, variance = model.posterior.given_pending(extra.numpy()).latent_moments(others)
    assert np.all(variance <= 1.01 * model.posterior.latent_moments(others)[1])


def test_triestes_samplers_are_refused_if_each_row_has_its_own_noise():
    variances = np.linspace(0.1, 9, 14)
    model = abo.build_model(DATA, SQUARE, gpflow.kernels.RBF(), noise_variance=variances)
    with pytest.raises(NotImplementedError, match=r"model.trajectory_sampler\(\)"):
        DecoupledTrajectorySampler(model)


def test_a_kernel_on_some_inputs_gives_a_lengthscale_for_each():
    points = np.random.default_rng(0).random((8, 3))
    kernel = gpflow.kernels.RBF(lengthscales=[0.5, 2.0], active_dims=[2, 0])
    found = abo.build_model((points, points[:, 0]), None, kernel).get_kernel().lengthscales
    assert found[1] > 5 * found[0]
    np.testing.assert_allclose(found.numpy()[[2, 0]], [0.5, 2.0], rtol=0.01)


def test_a_result_that_contradicts_a_sure_model_is_believed_at_once():
    points = np.vstack([SQUARE.sample_sobol(15, skip=1), [0.6, 0.6]])
    values = np.append(5 + 0.3 * points[:15, 0], 7.5)
    model = fitted((points[:15], values[:15]), warp=False)
    model.refitter.heeds_outliers = False
    model.optimize((points, values))
    mean, variance = model.predict_y(points[15:])
    assert abs(mean - 7.5) < 4 * np.sqrt(variance)
