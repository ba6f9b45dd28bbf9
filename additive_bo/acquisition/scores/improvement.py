"""LogEI for one objective, on the latent scale, over the lowest mean at a known point.

Ament et al., "Unexpected Improvements to Expected Improvement for Bayesian Optimization", 2023.
"""

import numpy as np
import tensorflow as tf

from additive_bo.acquisition.predictors import Predictor
from additive_bo.acquisition.situation import Situation
from additive_bo.acquisition.terms import Term

# Under noise, LogEI keeps measuring next to the incumbent, where it learns almost nothing. So a
# step seeks a gain of this many standard deviations of the noise.
_MARGIN = 2.0
# LogEI alone is slow to cash in on a good model. So some steps have no margin, and trust the
# model as if its standard deviation were smaller by a factor.
_GREEDY_EVERY = 3
_GREEDY_FACTOR = 0.1
_TAIL = -30.0  # standard deviations, below which the closed form nears underflow


def score(situation: Situation, margin: float = _MARGIN) -> list[Term]:
    if situation.num_objectives > 1 or not len(situation.incumbents):
        return []
    (objective,), best = situation.predictors.objectives, situation.incumbent_means.min()
    if len(situation.known) % _GREEDY_EVERY == 0:
        return [Term(_log_improvement, objective, best, _GREEDY_FACTOR, 0.0)]
    return [Term(_log_improvement, objective, best, 1.0, margin)]


def _log_improvement(
    objective: Predictor, best: tf.Tensor, factor: tf.Tensor, margin: tf.Tensor, points: tf.Tensor
) -> tf.Tensor:
    to_beat = best - margin * tf.sqrt(objective.noise_at(best))
    mean, variance = objective.latent_moments(points)
    deviation = factor * tf.sqrt(variance)
    u = tf.cast((to_beat - mean) / deviation, tf.float64)
    return tf.cast(log_unit_improvement(u), mean.dtype) + tf.math.log(deviation)


def unit_improvement(u: tf.Tensor) -> tf.Tensor:
    """E max(u - z, 0) for a standard normal z, which is φ(u) + u Φ(u)."""
    density = tf.exp(-0.5 * tf.square(u)) / np.sqrt(2 * np.pi)
    return density + 0.5 * u * tf.math.erfc(-u / np.sqrt(2))


def log_unit_improvement(u: tf.Tensor) -> tf.Tensor:
    """The log of `unit_improvement`, with an asymptotic series where that would underflow.

    It equals Trieste's `log_ei_helper`, whose graph is larger than the whole model's and makes
    TensorFlow's optimiser print warnings.
    """
    direct = tf.math.log(unit_improvement(tf.maximum(u, _TAIL)))
    t = 1 / tf.square(tf.minimum(u, _TAIL))
    series = tf.math.log(t * (1 + t * (-3 + t * (15 - 105 * t))) / np.sqrt(2 * np.pi)) - 0.5 / t
    return tf.where(u > _TAIL, direct, series)
