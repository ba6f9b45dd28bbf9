import copy
import pickle
import warnings

import gpflow
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from scipy import stats
from trieste.space import Box, CategoricalSearchSpace, DiscreteSearchSpace

import additive_bo as abo
from additive_bo import kernels as K
from additive_bo.fitting.evidence import log_evidence
from additive_bo.fitting.loss import Loss
from additive_bo.fitting.vector import ParameterVector
from additive_bo.models.gpr import padded_size
from tests.problems import NAMES, wavy
from tests.references import assert_close


def loss_and_gradient(model):
    with tf.GradientTape() as tape:
        loss = model.training_loss()
    gradients = tape.gradient(loss, model.trainable_variables)
    return np.concatenate([np.ravel(t) for t in (loss, *gradients)])


@pytest.mark.parametrize("name", NAMES)
def test_equals_a_stock_gpr(name, backend, rng):
    data = wavy(20)
    model = abo.build_gpr(data, kernel=name, num_components=2, seed=0)
    stock = gpflow.models.GPR(data, model.kernel, model.mean_function, likelihood=model.likelihood)
    assert isinstance(model, gpflow.models.GPR)
    assert_close(loss_and_gradient(model), loss_and_gradient(stock))
    X = rng.uniform(-1, 2, (4, 2, 3))  # partly outside the measures
    for full_cov in (False, True):
        for ours, theirs in zip(*(m.predict_f(X, full_cov) for m in (model, stock)), strict=True):
            assert_close(ours, theirs)


@pytest.mark.parametrize("name", NAMES)
def test_fits_and_generalises(name):
    model, (X, Y) = abo.build_gpr(wavy(60), kernel=name, num_components=3, seed=0), wavy(200, 1)
    abo.fit(model, seed=0, num_starts=3)
    mean, variance = model.predict_y(X)
    assert np.sqrt(np.mean((mean - Y) ** 2)) < 0.12
    assert 0.3 < np.mean((mean - Y) ** 2 / variance) < 3
    assert model.kernel.lengthscales.shape == (3,)


@pytest.mark.parametrize("name", ["orthogonal", "matern"])
def test_units_do_not_matter(name):
    (X, Y), results = wavy(30), []
    for x_unit, y_unit in [(1.0, 1.0), (1e-9, 1e12), (1e9, 1e-12)]:
        model = abo.build_gpr((x_unit * (X + 100), y_unit * (Y - 50)), kernel=name)
        abo.fit(model, seed=0, num_starts=2)
        query = x_unit * (X[:5] + 100.1)
        mean, variance = model.predict_y(query)
        results.append(np.hstack([mean / y_unit + 50, np.sqrt(variance) / y_unit]))
        samples = model.predict_f_samples(query, 2000)
        np.testing.assert_allclose(np.var(samples, 0), model.predict_f(query)[1], rtol=0.2)
    assert_close(results[1], results[0], 1e-3)
    assert_close(results[2], results[0], 1e-3)


def test_the_loss_is_the_training_loss_up_to_a_constant(rng):
    model = abo.build_gpr(wavy(15), kernel="haad")
    model.kernel.variance.prior = tfp.distributions.Gamma(np.float64(2), np.float64(1))
    parameters, gaps = ParameterVector(model), []
    loss = Loss(parameters, parameters.prior())
    for _ in range(2):
        start = loss.prior.random_start(parameters.read(), rng)
        gaps.append(loss.minimise(start, steps=0).loss - model.training_loss())
    assert gaps[0].numpy() == pytest.approx(gaps[1].numpy())


def test_a_pooled_prior_is_normal_on_the_logarithm():
    scales = abo.build_gpr(wavy(9), Box([0.0] * 3, [2.0] * 3)).kernel.lengthscales
    scales.assign([0.5, 1.0, 3.0])
    normal = stats.multivariate_normal(scales.prior.loc, np.linalg.inv(scales.prior.precision))
    assert scales.log_prior_density().numpy() == pytest.approx(
        normal.logpdf(np.log([0.25, 0.5, 1.5]))
    )
    assert_close(np.cov(np.log(scales.prior.sample(20000, seed=1)).T), normal.cov, 0.05)


def test_evidence_is_exact_where_the_model_is_linear():
    X, Y = wavy(12)
    model = abo.build_gpr((X, Y), noise_variance=0.1)
    gpflow.set_trainable(model.kernel, False)
    abo.fit(model, seed=0, num_starts=1)
    covariance = model.kernel(X).numpy() + 0.1 * np.eye(12) + 4 * Y.var()
    expected = stats.multivariate_normal(np.full(12, Y.mean()), covariance).logpdf(Y[:, 0])
    assert log_evidence(ParameterVector(model)) == pytest.approx(expected, abs=1e-4)


def test_a_supplied_kernel_keeps_its_priors_and_later_changes_count():
    kernel = gpflow.kernels.RBF(lengthscales=np.ones(3))
    prior = tfp.distributions.LogNormal(np.log([0.2] * 3), np.float64(1e-3))
    model = abo.build_gpr(wavy(20), kernel=kernel)
    abo.fit(model, seed=0, num_starts=1)
    kernel.lengthscales.prior = prior
    abo.fit(model, seed=0, num_starts=2)
    assert model.kernel is kernel
    np.testing.assert_allclose(kernel.lengthscales.numpy(), 0.2, rtol=0.01)


def test_fits_a_stock_model():
    model = gpflow.models.GPR(wavy(40), K.Additive(np.ones(3), 2))
    abo.fit(model, seed=0, num_starts=2)
    assert 1e-3 < model.likelihood.variance.numpy() < 1e-2


def test_measures_follow_the_space():
    space = (
        Box([0.0], [2.0])
        * CategoricalSearchSpace(3)
        * DiscreteSearchSpace(tf.constant([[1.0], [4.0]], tf.float64))
    )
    measures = abo.build_gpr(([[1, 2, 4]], [0]), space, "orthogonal").kernel.measures
    assert [type(m) for m in measures] == [
        K.UniformMeasure,
        K.CategoricalMeasure,
        K.EmpiricalMeasure,
    ]
    assert [m.mean for m in measures] == pytest.approx([1, 1, 2.5])


@pytest.mark.parametrize("name", ["additive", "orthogonal", "haad", "el", "matern"])
def test_categories_have_no_order(name):
    model = abo.build_gpr(([0, 1], [0, 1]), CategoricalSearchSpace(4), name)
    row = model.kernel(np.arange(4.0)[:, None]).numpy()[0]
    np.testing.assert_allclose(row[1:], row[1], atol=1e-12)
    assert row[0] > row[1]


@pytest.mark.parametrize("name", ["additive", "orthogonal", "spectral_mixture"])
def test_degenerate_data_give_finite_predictions(name):
    X, Y = wavy(6)
    model = abo.build_gpr((X[:1], Y[:1]), kernel=name, num_components=3)
    for data in [(X[:1], Y[:1]), (X, 0 * Y + 7), (np.tile(X, (3, 1)), np.tile(Y, (3, 1)))]:
        model.set_data(data)
        abo.fit(model, seed=0, num_starts=2)
        mean, variance = model.predict_f(X + 0.1)
        assert np.isfinite(mean).all() and np.all(variance > 0)


def test_a_failed_factorisation_warns_and_the_next_fit_recovers():
    X, Y = wavy(40)
    model = abo.build_gpr((X, Y), kernel="additive", max_order=2)
    model.kernel.lengthscales.assign([1e5] * 3)
    model.kernel.order_variances.assign([1e16] * 3)
    with pytest.warns(RuntimeWarning, match="singular"):
        assert np.isfinite(model.predict_f(X)).all()
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        abo.fit(model, seed=0)
        assert np.std(model.predict_f(X)[0] - Y) < 0.1


def test_data_are_converted():
    X, y = np.array([[0, 1], [2, 0], [3, 3]]), [1, 0, 2]
    expected = abo.build_gpr((X * 1.0, np.array(y, float)[:, None])).predict_y(X * 1.0)
    for data in [(X.tolist(), y), (X.astype(np.float32), y), (pd.DataFrame(X), pd.Series(y))]:
        assert_close(abo.build_gpr(data).predict_y(data[0]), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((([[0, np.nan]], [1]),), r"X must be finite, got nan at index \[0, 1\]"),
        ((([[0], [1]], [1, np.inf]),), "Y must be finite, got inf"),
        ((([[0], [1]], [1]),), r"Y must have shape \[2, 1\]"),
        ((([["a"]], [1]),), "X must hold numbers only"),
        ((([], []),), "at least one observation"),
        ((([[0, 1]], [1]), Box([0.0], [1.0])), "X must have 1 columns"),
        ((([[5]], [1]), CategoricalSearchSpace(3)), "known category .* got 5.0"),
        ((([[0]], [1]), None, "rbf"), "one of .* got 'rbf'"),
        (((np.zeros((10001, 1)), np.zeros(10001)),), "at most 10000 points"),
    ],
)
def test_bad_data_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        abo.build_gpr(*arguments)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_fitted_model_can_be_copied(clone):
    X, Y = wavy(15)
    model = abo.build_gpr((X, Y), kernel="orthogonal")
    abo.fit(model, seed=0, num_starts=1)
    twin, before = clone(model), model.predict_y(X)
    model.set_data((X, 100 * Y))
    assert_close(twin.predict_y(X), before)


def test_padding_for_xla_changes_nothing():
    model = abo.build_gpr(wavy(20), kernel="orthogonal", max_order=2)
    parameters = ParameterVector(model)
    for rows in (20, 23):
        model.set_data(wavy(rows))
        start = parameters.read()
        expected = Loss(parameters, parameters.prior()).minimise(start, steps=3)
        with abo.backend("xla"):
            actual = Loss(parameters, parameters.prior()).minimise(start, steps=3)
        assert_close(actual.vector, expected.vector, 1e-7)
    sizes = padded_size(tf.range(1, 8001)).numpy()
    assert len(set(sizes)) < 25
    assert np.all(sizes >= np.arange(1, 8001))


def test_haad_recovers_additivity(rng):
    X, found = rng.random((80, 3)), []
    for y in (np.sin(5 * X).sum(1), np.sin(3 * X + 1).prod(1)):
        model = abo.build_gpr((X, y + 0.01 * rng.normal(size=80)), kernel="haad")
        abo.fit(model, seed=0)
        found.append(model.kernel.p.numpy())
    assert found[0] > 0.95 and found[1] < 0.4


def test_compare_kernels_finds_the_better_one(rng):
    X = rng.random((40, 4))
    linear = gpflow.kernels.Linear()
    data = X, np.sin(6 * X).sum(1)
    table = abo.compare_kernels(data, ["additive", linear], seed=0, folds=3, repeats=1)
    assert list(table.index) == ["additive", "Linear"]
    assert table.log_evidence.is_monotonic_decreasing and table.rmse.is_monotonic_increasing
    assert table.rmse["Linear"] == pytest.approx(1.0, abs=0.5)
    assert (table[["rmse_se", "log_density_se"]] > 0).all(axis=None)
    assert linear.variance.numpy() == pytest.approx(1)
