"""The log probability that each measured constraint is met, and that a trial does not fail."""

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from additive_bo.acquisition.predictors import Predictor, Predictors
from additive_bo.acquisition.situation import Situation
from additive_bo.acquisition.terms import Term

_LOG_EVEN_CHANCE = np.log(0.5)
# A failure teaches the objective nothing, so no gain is worth a likely one. Below an even chance
# of success, the score falls this many times faster.
_FAILURE_AVERSION = 100.0


def score(situation: Situation) -> list[Term]:
    return _terms(situation.predictors)


def likely_feasible(predictors: Predictors, points: np.ndarray) -> np.ndarray:
    """Which points have better than an even chance with every constraint, and of success."""
    likely = np.ones(len(points), bool)
    for term in _terms(predictors):
        likely &= term.evaluate(points)[:, 0] > _LOG_EVEN_CHANCE
    return likely


def _terms(predictors: Predictors) -> list[Term]:
    return [
        *(Term(_log_chance, constraint, 0.0) for constraint in predictors.constraints),
        *(Term(_log_chance, failure, _FAILURE_AVERSION) for failure in predictors.failures),
    ]


def _log_chance(predictor: Predictor, aversion: tf.Tensor, points: tf.Tensor) -> tf.Tensor:
    """log P(value ≤ 0), plus `aversion` times its shortfall from an even chance."""
    mean, variance = predictor.latent_moments(points)
    limit = predictor.link.to_latent(tf.zeros([], mean.dtype))
    log_chance = tfp.distributions.Normal(mean, tf.sqrt(variance)).log_cdf(limit)
    return log_chance + aversion * tf.minimum(log_chance - _LOG_EVEN_CHANCE, 0.0)
