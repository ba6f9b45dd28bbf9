"""Each score against Trieste's or SciPy's version of it."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import stats
from trieste.acquisition import ExpectedHypervolumeImprovement, LogExpectedImprovement
from trieste.acquisition.function.function import log_ei_helper
from trieste.acquisition.multi_objective import non_dominated as triestes_non_dominated
from trieste.data import Dataset
from trieste.models import ModelStack

import additive_bo as abo
from additive_bo.acquisition.predictors import OtherModel, Predictors
from additive_bo.acquisition.propose import propose
from additive_bo.acquisition.scores import SCORES, feasibility, hypervolume, improvement
from additive_bo.acquisition.situation import Situation
from additive_bo.acquisition.terms import Term, Total
from additive_bo.pareto import non_dominated
from additive_bo.space.from_trieste import from_trieste
from tests.problems import BOX, LOWER, SPAN, bowl, points
from tests.references import assert_close

SPACE, X, QUERIES = from_trieste(BOX), points(7), points(40, 1)


def model_of(Y):
    return abo.build_model((X, Y), BOX, "matern", seed=0)


def total(score, predictors):
    means = np.hstack([p.latent_moments(tf.constant(X))[0] for p in predictors.objectives])
    return Total(score(Situation(SPACE, predictors, X, X, means)), 2)


def test_log_unit_improvement_equals_triestes():
    u = tf.constant([-1e5, -100, -30.1, -29.9, -5, -1, 0, 3, 1e4], tf.float64)
    np.testing.assert_allclose(improvement.log_unit_improvement(u), log_ei_helper(u), rtol=1e-10)


def test_improvement_without_its_margin_is_triestes_log_ei():
    model = model_of(bowl(X))
    theirs = LogExpectedImprovement().prepare_acquisition_function(model, model.get_internal_data())
    ours = total(lambda s: improvement.score(s, margin=0.0), Predictors([model.posterior]))
    assert_close(ours(QUERIES), theirs(QUERIES[:, None])[:, 0], 1e-8)


def test_feasibility_is_the_log_chance_of_meeting_every_constraint():
    models = [model_of(X[:, 0] - 1250), model_of(np.sin(3000 * X[:, 1]))]
    moments = [model.predict(QUERIES) for model in models]
    expected = sum(stats.norm(mean, np.sqrt(variance)).logcdf(0) for mean, variance in moments)
    posteriors = [model.posterior for model in models]
    ours = total(feasibility.score, Predictors(posteriors[:1], posteriors))
    assert_close(ours(QUERIES), expected[:, 0], 1e-6)


@pytest.mark.parametrize("count", [2, 3])
def test_hypervolume_equals_triestes_up_to_its_units(count):
    models = [model_of(bowl(X - shift * SPAN)) for shift in (0.0, 0.5, [-0.3, 0.3])[:count]]
    stack = ModelStack(*((model, 1) for model in models))
    means = stack.predict(X)[0]
    builder = ExpectedHypervolumeImprovement()
    theirs = builder.prepare_acquisition_function(stack, Dataset(tf.constant(X), means))
    expected = theirs(tf.constant(QUERIES[:, None]))[:, 0] / np.prod(np.ptp(means, 0))
    for objectives in ([model.posterior for model in models], [OtherModel(stack)]):
        ours = total(hypervolume.score, Predictors(objectives))
        assert_close(np.exp(ours(QUERIES)), expected, 1e-7)
        step = 1e-6 * SPAN * [1, 0]
        best = QUERIES[[np.argmax(expected)]]
        slope = (ours(best + step) - ours(best - step)) / (2 * step[0])
        assert_close(ours.with_gradient(best)[1][:, 0], slope, 1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_the_front_equals_triestes_with_ties_and_repeats(seed):
    values = np.random.default_rng(seed).integers(0, 5, (60, 1 + seed)).astype(float)
    np.testing.assert_array_equal(non_dominated(values), triestes_non_dominated(values)[1])


def near(target, points):
    return -1e4 * tf.reduce_sum(tf.square((points - target) / SPAN), 1, keepdims=True)


def test_a_new_score_steers_the_search(rng):
    predictors = Predictors([model_of(bowl(X)).posterior])
    for share in (0.2, 0.7):
        target = LOWER + share * SPAN
        scores = [*SCORES, lambda situation, target=target: [Term(near, target)]]
        point = propose(SPACE, predictors, X, X[:0], X, rng, scores)
        np.testing.assert_allclose((point - LOWER) / SPAN, share, atol=0.02)


def log_of_first_input(points):
    return tf.math.log(points[:, :1] - 1250)


def unchanged(points):
    return points


def test_slips_in_a_formula_are_named():
    with pytest.warns(RuntimeWarning, match="log_of_first_input> is NaN"):
        Total([Term(log_of_first_input)], 2)(QUERIES)
    with pytest.raises(ValueError, match=r"unchanged> must give shape \(40, 1\), got \(40, 2\)"):
        Total([Term(unchanged)], 2)(QUERIES)
    with pytest.raises(TypeError, match="module-level function"):
        Term(lambda points: points)
