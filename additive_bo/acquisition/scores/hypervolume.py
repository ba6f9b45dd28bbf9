"""The log of the expected hypervolume improvement, for several objectives in any units.

Trieste chooses the reference point, and cuts the region that the front does not dominate into
boxes. Its own acquisition function keeps those in variables and reads one fixed model, so the
expectation is taken here.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from gpflow.base import MeanAndVariance
from trieste.acquisition.multi_objective.pareto import get_reference_point
from trieste.acquisition.multi_objective.partition import (
    prepare_default_non_dominated_partition_bounds,
)

from additive_bo.acquisition.predictors import Predictor
from additive_bo.acquisition.scores.improvement import unit_improvement
from additive_bo.acquisition.situation import Situation
from additive_bo.acquisition.terms import Term
from additive_bo.pareto import non_dominated

_LEAST_IMPROVEMENT = 1e-300  # keeps the logarithm finite


def score(situation: Situation) -> list[Term]:
    if situation.num_objectives == 1 or not len(situation.incumbents):
        return []
    objectives = situation.predictors.objectives
    means = Term(_means, objectives).evaluate(situation.incumbents)
    # Trieste refuses values below -1e10, so it sees objectives that span 0 to 1.
    lowest, ranges = means.min(0), np.ptp(means, 0)
    ranges = np.where(ranges > 0, ranges, np.abs(lowest) + 1)
    front = tf.constant((means[non_dominated(means)] - lowest) / ranges)
    boxes = prepare_default_non_dominated_partition_bounds(get_reference_point(front), front)
    return [Term(_log_improvement, objectives, lowest, ranges, *boxes)]


def _moments(objectives: Sequence[Predictor], points: tf.Tensor) -> MeanAndVariance:
    """[N, M] each, in the user's units, but with penalties just above the other results."""
    moments = [_closed_moments(objective, points) for objective in objectives]
    return tf.concat([m for m, _ in moments], 1), tf.concat([v for _, v in moments], 1)


def _closed_moments(objective: Predictor, points: tf.Tensor) -> MeanAndVariance:
    mean, variance = objective.latent_moments(points)
    median, slope = objective.link.to_closed(mean)
    return median, tf.square(slope) * variance


def _means(objectives: Sequence[Predictor], points: tf.Tensor) -> tf.Tensor:
    return _moments(objectives, points)[0]


def _log_improvement(
    objectives: Sequence[Predictor],
    lowest: tf.Tensor,
    ranges: tf.Tensor,
    lower: tf.Tensor,
    upper: tf.Tensor,
    points: tf.Tensor,
) -> tf.Tensor:
    """For boxes from `lower` to `upper` [B, M].

    Along one objective, y dominates the length max(upper - y, 0) - max(lower - y, 0) of a box. The
    objectives are independent, so the expected volume is the product of the expected lengths.
    """
    mean, variance = _moments(objectives, points)
    mean, deviation = ((mean - lowest) / ranges)[:, None], (tf.sqrt(variance) / ranges)[:, None]
    lengths = deviation * (
        unit_improvement((upper - mean) / deviation) - unit_improvement((lower - mean) / deviation)
    )
    volume = tf.reduce_sum(tf.reduce_prod(tf.maximum(lengths, 0.0), 2), 1, keepdims=True)
    return tf.math.log(tf.maximum(volume, _LEAST_IMPROVEMENT))
