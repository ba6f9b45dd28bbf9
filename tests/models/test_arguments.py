"""Supplied kernels, known noise, float32 and samplers: what GPflow's users bring."""

import gpflow
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from scipy import stats
from trieste.space import Box

import additive_bo as abo
from additive_bo import kernels as K
from tests.problems import NAMES, wavy
from tests.references import assert_close

stock = gpflow.kernels
SUPPLIED = {
    "Matern52": lambda: stock.Matern52(lengthscales=[1.0, 1.0, 1.0]),
    "a sum of products": lambda: (
        stock.RBF(active_dims=[0]) * stock.Matern32(lengthscales=[1, 1], active_dims=[1, 2])
        + stock.White()
    ),
    "ours": lambda: K.Additive(np.ones(3), 2),
    "ours, from bases": lambda: K.Additive.from_kernels([stock.RBF() for _ in range(3)], 2),
}


def fit_gpr(data, kernel):
    abo.fit(model := abo.build_gpr(data, kernel=kernel), seed=0, num_starts=3)
    return model.predict_f


def fit_stock(data, kernel):
    likelihood = gpflow.likelihoods.Gaussian(variance_lower_bound=0.0)
    abo.fit(model := gpflow.models.GPR(data, kernel, likelihood=likelihood), seed=0, num_starts=3)
    return model.predict_f


def fit_sparse(data, kernel):
    abo.fit(model := abo.build_sparse(data, kernel=kernel), seed=0, num_starts=3)
    return model.predict_f


def fit_surrogate(data, kernel):
    model = abo.build_model(data, None, kernel, seed=0)
    model.optimize(data)
    return model.predict


@pytest.mark.parametrize(
    ("name", "fit"),
    [*((name, fit_gpr) for name in SUPPLIED)]
    + [("Matern52", fit) for fit in (fit_stock, fit_sparse, fit_surrogate)],
)
def test_a_supplied_kernel_finds_the_same_model_in_any_units(name, fit):
    (X, Y), (T, truth), results = wavy(40), wavy(100, 1, noise=0), []
    for x_unit, y_unit in [(1.0, 1.0), (np.array([1e4, 1e-3, 50.0]), 1e6), (1e-5, 1e-7)]:
        predict = fit((X * x_unit, Y * y_unit), SUPPLIED[name]())
        results.append(predict(T * x_unit)[0] / y_unit)
        assert np.mean((results[-1] - truth) ** 2) < 0.05 * truth.var()
        assert np.std(results[-1] - results[0]) < 0.05 * truth.std()


@pytest.mark.parametrize(
    "kernel",
    [stock.Polynomial(5), stock.ArcCosine(1), stock.Periodic(stock.RBF(), period=[2.0, 2.0])],
    ids=lambda kernel: type(kernel).__name__,
)
def test_so_do_kernels_without_lengthscales_of_their_own(kernel, rng):
    X = rng.random((140, 2))
    y = np.sin(6 * X[:, 0]) + X[:, 1] ** 2
    data = X[:40], y[:40] + 0.03 * rng.normal(size=40)
    for unit in (1e-3, 1e3):
        predict = fit_gpr((unit * data[0], data[1]), gpflow.utilities.deepcopy(kernel))
        assert np.mean((predict(unit * X[40:])[0][:, 0] - y[40:]) ** 2) < 0.05 * y.var()


def test_gpflows_noise_floor_is_named_when_it_hides_the_data():
    X, Y = wavy(10)
    with pytest.warns(RuntimeWarning, match="variance_lower_bound"):
        abo.fit(gpflow.models.GPR((X, 1e-6 * Y), stock.RBF()), num_starts=1)


def test_arguments_for_named_kernels_are_not_dropped():
    with pytest.raises(ValueError, match="max_order"):
        abo.build_gpr(wavy(5), kernel=stock.RBF(), max_order=2)


def test_known_noise_for_each_row_replicates_included(rng):
    X, Y = wavy(12)
    X[8:], variances = X[:4], rng.uniform(0.01, 1, 12)
    T, _ = wavy(5, seed=1)
    sparse = abo.build_sparse((X, Y), kernel="matern", noise_variance=variances)
    surrogate = abo.build_model((X, Y), None, "matern", noise_variance=variances[:, None])
    for model in (abo.build_gpr((X, Y), noise_variance=list(variances)), sparse, surrogate.model):
        weights = np.linalg.solve(model.kernel(X) + np.diag(variances), Y - Y.mean())
        mean, variance = model.predict_f(T)
        assert_close(mean, Y.mean() + model.kernel(T, X) @ weights, 1e-4)
        assert_close(model.posterior().predict_f(T)[0], mean, 1e-4)
        assert_close(model.predict_y(T)[1] - variance, np.full((5, 1), variances.mean()), 1e-4)
    grown = tf.constant(np.vstack([T[:1], X[5:8], X[:1], X[:1], X[:1]]))
    expected = [variances.mean(), *variances[[5, 6, 7, 0, 8]], variances.mean()]
    assert_close(surrogate.model.likelihood.variance_at(grown)[:, 0], expected)
    with pytest.raises(ValueError, match="noise_variance must be one number, or one for each of"):
        abo.build_gpr((X, Y), noise_variance=variances[:5])


def test_the_default_model_discounts_the_rows_that_are_known_to_be_noisy(rng):
    X = np.linspace(0, 1, 24)[:, None]
    variances = np.tile([1e-6, 4.0], 12)
    data = X, np.sin(4 * X) + (np.sqrt(variances) * rng.normal(size=24))[:, None]
    model = abo.build_model(data, None, noise_variance=variances, seed=0)
    model.optimize(data)
    assert np.abs(model.predict(X[:-1])[0] - np.sin(4 * X[:-1])).max() < 0.05


@pytest.fixture
def float32():
    with gpflow.config.as_context(gpflow.config.Config(float=np.float32)):
        yield


@pytest.mark.parametrize("name", NAMES)
def test_models_fit_in_float32(name, float32):
    (X, Y), (T, truth) = wavy(50), wavy(100, 1, noise=0)
    model = abo.build_gpr((X, Y), kernel=name, num_components=3, seed=0)
    abo.fit(model, seed=0, num_starts=2)
    mean, _ = model.predict_y(T)
    assert mean.dtype == tf.float32 and np.mean((mean - truth) ** 2) < 0.05 * truth.var()


@pytest.mark.filterwarnings("ignore:The covariance matrix is singular")
def test_sparse_models_loops_and_reports_work_in_float32(float32):
    X, Y = wavy(50)
    for likelihood in (None, gpflow.likelihoods.StudentT()):
        sparse = abo.build_sparse((X, Y), kernel="matern", likelihood=likelihood, num_inducing=30)
        abo.fit(sparse, seed=0, num_starts=1)
        assert np.std(sparse.predict_f(X)[0] - Y) < 0.2
    box = Box([0.0] * 3, [1.0] * 3)
    model = abo.build_model((X, Y), box, seed=0)
    model.optimize((X, Y))
    point = abo.build_rule(box, 2, seed=0).acquire_single(box, model, model.get_internal_data())
    assert point.dtype == tf.float32 and model.predict(point)[0][0] < np.quantile(Y, 0.1)
    assert model.trajectory_sampler().get_trajectory()(point[None]).dtype == tf.float32
    assert abo.explain(model).loo_r2 > 0.9


def test_hmc_samples_the_stated_prior():
    model = abo.build_gpr(wavy(12), max_order=2)
    for parameter in model.trainable_parameters:
        helper = gpflow.optimizers.SamplingHelper(parameter.log_prior_density, [parameter])
        mode = tf.identity(parameter.unconstrained_variable)
        with tf.GradientTape() as tape:
            tape.watch(mode)
            log_density = helper.target_log_prob_fn(mode)
        np.testing.assert_allclose(tape.gradient(log_density, mode), 0, atol=1e-8)


def test_hmc_samples_a_prior_of_the_users_own():
    variance = abo.build_gpr(wavy(12), kernel="matern").kernel.variance
    variance.prior = tfp.distributions.LogNormal(np.float64(0), np.float64(1))
    helper = gpflow.optimizers.SamplingHelper(variance.log_prior_density, [variance])
    log_density = helper.target_log_prob_fn(variance.unconstrained_variable)
    assert log_density.numpy() == pytest.approx(stats.norm.logpdf(np.log(variance.numpy())))


def test_forward_mode_equals_finite_differences(backend, rng):
    X, direction = (tf.constant(rng.random((4, 3))) for _ in range(2))
    kernel, model = K.Additive([0.5, 0.6, 0.7]), abo.build_model(wavy(12), None, seed=0)

    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            total = tf.reduce_sum(kernel(x, direction) ** 2)
        return tape.gradient(total, x)

    for function in (kernel, lambda x: tf.concat(model.predict(x), 1), gradient):
        expected = (function(X + 1e-5 * direction) - function(X - 1e-5 * direction)) / 2e-5
        with tf.autodiff.ForwardAccumulator(X, direction) as accumulator:
            value = function(X)
        assert_close(accumulator.jvp(value), expected, 1e-5)
