"""Choosing among structures, and each structure's own fit and posterior."""

from itertools import pairwise

import gpflow
import numpy as np
import pytest
import tensorflow as tf
from scipy import stats
from trieste.space import Box

import additive_bo as abo
from additive_bo.fitting.vector import ParameterVector
from additive_bo.surrogate import structures
from additive_bo.surrogate.contest import Contest
from additive_bo.surrogate.structure_fit import StructureFit
from additive_bo.surrogate.structures import STRUCTURES, MaternSummand, Structure, Summand

CUBE = Box([0.0] * 4, [1.0] * 4)


def sum_of_waves(X):
    return np.sin(14 * X + np.arange(4)).sum(1)


def rotated_ridge(X):
    return np.exp(np.sin(X @ [2.0, -1.5, 1.0, 2.5]))


def fitted(function, rows=70, **options):
    X = np.random.default_rng(0).random((rows, 4))
    model = abo.build_model((X, function(X)), CUBE, seed=0, **options)
    model.optimize(model.get_internal_data())
    return model


@pytest.fixture(scope="module")
def ridge():
    return fitted(rotated_ridge)


def test_a_sum_of_waves_is_found_to_be_separable():
    contest = fitted(sum_of_waves).refitter
    assert contest.leader == "separable"
    assert contest.fits["matern"].loss > contest.fits[contest.leader].loss + 10


def test_a_rotated_ridge_is_not(ridge):
    contest = ridge.refitter
    assert contest.leader in ("matern", "sum")
    assert contest.fits["separable"].loss > contest.fits[contest.leader].loss + 10
    assert "separable" not in contest.shares


def test_all_structures_predict_at_once_and_leave_the_model_alone(ridge, rng):
    X = tf.constant(rng.random((50, 4)))
    before = ridge.predict(X)
    posteriors = {name: fit.posterior() for name, fit in ridge.refitter.fits.items()}
    medians = tf.function(
        lambda: {name: p.link.to_user(p.mean(X))[0][:, 0] for name, p in posteriors.items()}
    )()
    errors = {name: np.std(median - rotated_ridge(X.numpy())) for name, median in medians.items()}
    assert errors["separable"] > 2 * errors["matern"]
    error_of_average = np.std(before[0][:, 0] - rotated_ridge(X.numpy()))
    assert error_of_average < 2 * errors[ridge.refitter.leader]
    np.testing.assert_array_equal(ridge.predict(X), before)


def test_a_separable_structure_has_no_interaction_and_no_warp(ridge):
    posterior = ridge.refitter.fits["separable"].posterior()
    corners = tf.constant([[a, b, 0.5, 0.5] for a in (0.1, 0.8) for b in (0.3, 0.9)], tf.float64)
    values = posterior.link.to_user(posterior.mean(corners))[0].numpy()[:, 0]
    assert abs(values @ [1, -1, -1, 1]) < 1e-6 * np.ptp(values)


@pytest.mark.parametrize("name", [structure.name for structure in STRUCTURES])
def test_a_structures_loss_is_its_penalised_likelihood_in_the_users_units(ridge, name):
    fit, (X, Y) = ridge.refitter.fits[name], ridge.model.data
    model, link, _ = posterior = fit.posterior()
    z = link.to_latent(Y)
    covariance = model.kernel(X) + np.diag(posterior.noise_at(z)[:, 0])
    normal = stats.Covariance.from_cholesky(np.linalg.cholesky(covariance))
    log_density = stats.multivariate_normal(model.mean_function(X)[:, 0], normal).logpdf(z[:, 0])
    second_lowest, second_highest = np.sort(z[:, 0])[[1, -2]]
    log_density -= np.log(link.to_user(tf.clip_by_value(z, second_lowest, second_highest))[1]).sum()
    offset = fit.vector - fit.prior.mean
    expected = 0.5 * offset @ fit.prior.precision @ offset - log_density
    assert fit.loss == pytest.approx(expected, abs=1e-3)


def test_trailing_structures_are_refitted_less_often(monkeypatch, rng):
    contest = fitted(rotated_ridge, rows=40).refitter
    names = {id(fit.prior): name for name, fit in contest.fits.items()}
    warm, ages = [], []
    monkeypatch.setattr(StructureFit, "warm", lambda f: warm.append(names[id(f.prior)]) or f)
    monkeypatch.setattr(StructureFit, "fresh", lambda fit, start, rng: fit)
    for _ in range(20):
        contest.refit(rng)
        ages.append({name: fit.age for name, fit in contest.fits.items()})
    assert (warm.count(contest.leader), warm.count("separable")) == (20, 5)
    for name, wait in [(contest.leader, 5), ("separable", 10)]:
        fresh_starts = [step for step, age in enumerate(ages) if age[name] == 0]
        assert {b - a for a, b in pairwise(fresh_starts)} == {wait}


def test_a_failed_refit_keeps_the_last_fit(monkeypatch, rng):
    model = fitted(sum_of_waves, rows=12, kernel="matern")
    fits, before = model.refitter.fits, ParameterVector(model.model).read()
    monkeypatch.setattr("additive_bo.fitting.loss.Loss.__call__", lambda _, v: (np.nan, 0 * v))
    with pytest.warns(RuntimeWarning, match="parameters are unchanged"):
        model.refitter.refit(rng)
    assert model.refitter.fits is fits
    np.testing.assert_array_equal(ParameterVector(model.model).read(), before)


class PlaneSummand(Summand):
    @staticmethod
    def kernel(recipe):
        return gpflow.kernels.Linear()


def test_a_new_structure_with_its_own_kernel_joins_the_contest(monkeypatch):
    monkeypatch.setattr(
        structures, "STRUCTURES", [*STRUCTURES, Structure("plane", [PlaneSummand()])]
    )
    model = fitted(lambda X: X @ [3.0, -2.0, 1.0, 0.5], rows=12)
    assert model.refitter.leader == "plane"
    assert model.predict([[2.0, 2.0, 2.0, 2.0]])[0].numpy() == pytest.approx(5, abs=0.1)
    assert model.refitter.fits["matern"].posterior().model.kernel.kernels[-1].variance < 1e-20


def test_structures_need_different_names(ridge):
    with pytest.raises(ValueError, match="different names"):
        Contest(ridge.model, [STRUCTURES[0]] * 2)


def add_structure(monkeypatch, make_kernel):
    summand = type("Toy", (Summand,), {"kernel": staticmethod(lambda _: make_kernel())})
    monkeypatch.setattr(structures, "STRUCTURES", [*STRUCTURES, Structure("toy", [summand()])])


def test_a_parameter_without_a_prior_starts_and_is_held_where_it_was_built(monkeypatch):
    """The cosine's lengthscales have no transform, and at zero would spoil every structure."""
    frequencies = np.array([4.0, 3.0, 1.0, 2.0])
    add_structure(monkeypatch, lambda: gpflow.kernels.Cosine(lengthscales=1.01 / frequencies))
    contest = fitted(lambda X: np.cos(2 * np.pi * X @ frequencies), rows=25).refitter
    assert contest.leader == "toy"
    assert np.isfinite([fit.loss for fit in contest.fits.values()]).all()


def with_variance(variance):
    kernel = gpflow.kernels.RBF()
    kernel.variance = variance
    return kernel


@pytest.mark.parametrize(
    ("make_kernel", "message"),
    [
        (lambda: gpflow.kernels.RBF() + gpflow.kernels.Linear(), "Toy.kernel returns a Sum"),
        (lambda: gpflow.kernels.Periodic(gpflow.kernels.RBF()), "Toy.variance must return"),
        (lambda: with_variance(gpflow.Parameter(1.0, trainable=False)), "a trainable parameter"),
        (lambda: with_variance(gpflow.Parameter(1.0)), "needs a positive transform"),
    ],
)
def test_a_summand_that_cannot_be_switched_off_is_refused(make_kernel, message, monkeypatch):
    add_structure(monkeypatch, make_kernel)
    with pytest.raises(TypeError, match=message):
        fitted(sum_of_waves)


def test_slips_in_a_list_of_summands_are_named():
    with pytest.raises(TypeError, match="instances of Summand"):
        Structure("toy", [MaternSummand])
    with pytest.raises(ValueError, match="two summands of one class"):
        Structure("toy", [MaternSummand(), MaternSummand()])
