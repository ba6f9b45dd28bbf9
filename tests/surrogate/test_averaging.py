"""The average over structures and over uncertain parameters, and the coverage that it buys."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from trieste.space import Box

import additive_bo as abo
from additive_bo.fitting.laplace import posterior_variances
from additive_bo.fitting.vector import VectorPrior
from additive_bo.models.warp import NO_WARP, WEAK_WARP
from additive_bo.surrogate.averaging import average, shares_of

CUBE = Box([0.0] * 5, [1.0] * 5)


def rugged(X):
    """A kink, a step and a long upper tail, none of which any structure expects."""
    return np.exp(3 * np.abs(X[:, :1] - X[:, 1:2]) + (X[:, 2:3] > 0.6) * X[:, 3:4] + X[:, 4:] ** 4)


@pytest.fixture(scope="module")
def model():
    X = np.random.default_rng(0).random((15, 5))
    model = abo.build_model((X, rugged(X)), CUBE, seed=0)
    model.optimize(model.get_internal_data())
    return model


class QuadraticLoss(SimpleNamespace):
    def __call__(self, vector):
        gradient = (self.prior.precision + np.diag(self.curvatures)) @ vector
        return gradient @ vector / 2, gradient


@pytest.mark.parametrize("size", [3, 40])
def test_laplaces_variances_are_exact_for_a_normal_posterior(size, rng):
    covariance, curvatures = np.eye(size) + 0.5, rng.lognormal(0, 3, size)
    prior = VectorPrior(np.zeros(size), np.linalg.inv(covariance), np.ones(size, bool))
    found = posterior_variances(QuadraticLoss(prior=prior, curvatures=curvatures), prior.mean, rng)
    gain = covariance @ np.linalg.inv(covariance + np.diag(1 / curvatures))
    np.testing.assert_allclose(found, np.diag(covariance - gain @ covariance), rtol=1e-6)


def test_a_variance_is_the_priors_where_the_loss_bends_down_and_zero_without_a_prior(rng):
    prior = VectorPrior(np.zeros(3), np.diag([4.0, 0, 0]), np.array([True, True, False]))
    loss = QuadraticLoss(prior=prior, curvatures=[-9.0, 1.0, 1.0])
    np.testing.assert_allclose(posterior_variances(loss, prior.mean, rng), [0.25, 0, 0])


def test_shares_follow_the_losses_and_leave_out_the_hopeless():
    shares = shares_of({"a": 100.0, "b": 104.0, "far": 130.0, "failed": np.inf})
    assert shares == pytest.approx({"a": 1 / (1 + np.exp(-1)), "b": 1 / (1 + np.e)})


def test_the_average_kernel_is_the_weighted_sum_of_the_structures_kernels(model, rng):
    fits = [replace(model.refitter.fits[name], variances=0.0) for name in ("separable", "matern")]
    at, X = fits[0].parameters.model_at, rng.random((8, 5))
    averaged = at(average(model.model, fits, [0.3, 0.7]))
    expected = 0.3 * at(fits[0].vector).kernel(X) + 0.7 * at(fits[1].vector).kernel(X)
    np.testing.assert_allclose(averaged.kernel(X), expected, atol=1e-9)
    own = np.log(at(fits[1].vector).outputs.offset)
    assert np.log(averaged.outputs.offset) == pytest.approx(0.3 * WEAK_WARP + 0.7 * own)
    assert np.log(at(average(model.model, fits[:1], [1.0])).outputs.offset) == NO_WARP


def test_uncertain_parameters_give_the_mean_variance_and_the_mean_slope(model, rng):
    fit = replace(model.refitter.fits["matern"], variances=0.3)
    at_mode, averaged = (
        fit.parameters.model_at(vector).kernel.kernels[1]
        for vector in (fit.vector, average(model.model, [fit], [1.0]))
    )
    factors = rng.lognormal(0, np.sqrt(0.3), 1_000_000)
    np.testing.assert_allclose(averaged.variance, at_mode.variance * factors.mean(), rtol=0.01)
    expected = at_mode.lengthscales**-2 * np.mean(factors**-2)
    np.testing.assert_allclose(averaged.lengthscales**-2, expected, rtol=0.01)


def test_the_search_takes_the_best_fit_and_predictions_the_average(model, rng):
    X, best = tf.constant(rng.random((50, 5))), model.refitter.fits[model.refitter.leader]
    mean, variance = model.posterior_for_search.latent_moments(X)
    np.testing.assert_allclose((mean, variance), best.posterior().latent_moments(X), atol=1e-6)
    assert np.mean(model.posterior.latent_moments(X)[1]) > 1.2 * np.mean(variance)


def test_intervals_from_a_few_points_hold_most_unseen_results():
    coverage, model = {True: [], False: []}, None
    for seed in range(8):
        X, unseen = np.split(np.random.default_rng(seed).random((215, 5)), [15])
        model = model or abo.build_model((X, rugged(X)), CUBE, seed=0)
        for averages, shares in coverage.items():
            model.refitter.fits, model.refitter.averages = {}, averages
            model.optimize((X, rugged(X)))
            mean, variance = model.predict_y(unseen)
            shares.append(np.mean(np.abs(rugged(unseen) - mean) < 1.96 * np.sqrt(variance)))
    assert np.mean(coverage[False]) + 0.1 < np.mean(coverage[True])
    assert 0.85 < np.mean(coverage[True]) < 0.99
