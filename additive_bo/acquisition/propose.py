"""From fitted models to one point. A study's strategy and Trieste's rule both call this."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from additive_bo.acquisition.predictors import Predictor, Predictors
from additive_bo.acquisition.scores.feasibility import likely_feasible
from additive_bo.acquisition.search import maximise
from additive_bo.acquisition.situation import Score, Situation
from additive_bo.acquisition.terms import Term, Total
from additive_bo.ops.runtime.threads import blas_threads_for
from additive_bo.pareto import non_dominated
from additive_bo.space.space import Space

_ANCHORS = 8  # the search mutates so many of the best known points


def propose(
    space: Space,
    predictors: Predictors,
    observed: np.ndarray,
    pending: np.ndarray,
    excluded: np.ndarray,
    rng: np.random.Generator,
    scores: Sequence[Score],
) -> np.ndarray:
    """The point [D] with the highest sum of `scores`, which is none of the `excluded` ones.

    The objectives were `observed` at some points. The `pending` ones are taken to lie at their
    means, so that the search looks elsewhere.
    """
    known = np.vstack([observed, pending])
    with blas_threads_for(rows=0):  # NumPy's matrices are small: TensorFlow has the large ones
        predictors = predictors.given_pending(pending)
        incumbents = known[
            space.contains(known, recorded=True) & likely_feasible(predictors, known)
        ]
        if len(incumbents) == 0 and not predictors.constraints and not predictors.failures:
            incumbents = known  # they all lie outside the space, but there is nothing else to seek
        means = Term(_latent_means, predictors.objectives).evaluate(incumbents)
        situation = Situation(space, predictors, known, incumbents, means)
        total = Total([term for score in scores for term in score(situation)], space.dimension)
        return maximise(total, space, _best_first(incumbents, means, rng)[:_ANCHORS], excluded, rng)


def _latent_means(objectives: Sequence[Predictor], points: tf.Tensor) -> tf.Tensor:
    return tf.concat([objective.latent_moments(points)[0] for objective in objectives], 1)


def _best_first(points: np.ndarray, means: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With several objectives, the points of the front are all equally good."""
    if means.shape[1] == 1:
        return points[means[:, 0].argsort()]
    return rng.permutation(points[non_dominated(means)])
