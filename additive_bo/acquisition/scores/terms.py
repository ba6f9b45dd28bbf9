"""Acquisition values on a log scale, as sums of terms that are each traced once for their model."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gpflow
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from additive_bo.ops.runtime.graphs import traced
from additive_bo.surrogate.model import Surrogate

_POINTS_PER_CALL = 1024
_TAIL = -30.0


def latent_marginals(model: Any, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Means and variances [N, 1], on the scale where the model is Gaussian."""
    if isinstance(model, Surrogate):
        return model.posterior.few_marginals(points)
    return model.predict(points)


def log_improvement(model: Any, points: tf.Tensor, settings: tf.Tensor) -> tf.Tensor:
    """LogEI. The settings are the best value, a scale for the standard deviation, and a margin.

    The margin lowers the value to beat by so many standard deviations of the noise there.
    """
    best, scale, margin = tf.unstack(settings)
    if isinstance(model, Surrogate):
        best -= margin * tf.sqrt(model.model.noise_at(best))
    mean, variance = latent_marginals(model, points)
    deviation = scale * tf.sqrt(variance)
    u = tf.cast((best - mean) / deviation, tf.float64)
    return tf.cast(log_unit_improvement(u), mean.dtype) + tf.math.log(deviation)


def log_unit_improvement(u: tf.Tensor) -> tf.Tensor:
    """log(φ(u) + u Φ(u)), with an asymptotic series where that would underflow.

    It equals Trieste's `log_ei_helper`, whose graph is larger than the whole model's and makes
    TensorFlow's optimiser print warnings.
    """
    near, far = tf.maximum(u, _TAIL), tf.minimum(u, _TAIL)
    density = tf.exp(-0.5 * tf.square(near)) / np.sqrt(2 * np.pi)
    direct = tf.math.log(density + 0.5 * near * tf.math.erfc(-near / np.sqrt(2)))
    t = 1 / tf.square(far)
    series = tf.math.log(t * (1 + t * (-3 + t * (15 - 105 * t))) / np.sqrt(2 * np.pi)) - 0.5 / t
    return tf.where(u > _TAIL, direct, series)


def log_feasibility(model: Any, points: tf.Tensor, settings: tf.Tensor) -> tf.Tensor:
    """log P(model ≤ 0), plus `settings[0]` times the log odds where they are against."""
    mean, variance = latent_marginals(model, points)
    zero = tf.zeros([], mean.dtype)
    limit = model.model.to_latent(zero) if isinstance(model, Surrogate) else zero
    log_chance = tfp.distributions.Normal(mean, tf.sqrt(variance)).log_cdf(limit)
    return log_chance + settings[0] * tf.minimum(log_chance - np.log(0.5), 0.0)


def log_of(function: Any, points: tf.Tensor, settings: tf.Tensor) -> tf.Tensor:
    """The log of one of Trieste's non-negative acquisition functions."""
    return tf.math.log(tf.maximum(function.__call__(points[:, None]), 1e-300))


def latent_mean(model: Any, points: tf.Tensor, settings: tf.Tensor) -> tf.Tensor:
    return latent_marginals(model, points)[0]


class Term(NamedTuple):
    """`formula(owner, points, settings)`, which maps [N, D] to [N, 1]."""

    formula: Callable[..., tf.Tensor]
    owner: Any
    settings: Sequence[float] = (0.0,)


class _WithGradient(NamedTuple):
    formula: Callable[..., tf.Tensor]

    def __call__(self, owner: Any, points: tf.Tensor, settings: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(points)
            values = self.formula(owner, points, settings)
        return tf.concat([values, tape.gradient(values, points, unconnected_gradients="zero")], 1)


class Sum:
    """A score for `maximise`."""

    def __init__(self, *terms: Term) -> None:
        self._dtype = tf.as_dtype(gpflow.default_float())
        self.terms = [t._replace(settings=tf.constant(t.settings, self._dtype)) for t in terms]

    def _evaluate(self, points: np.ndarray, gradient: bool) -> np.ndarray:
        total = np.zeros((len(points), 1 + gradient * points.shape[1]))
        for formula, owner, settings in self.terms:
            shapes: list[Any] = [[None, points.shape[1]], [len(settings)]]
            function: Any = _WithGradient(formula) if gradient else formula
            graph = traced(function, owner, shapes, self._dtype)
            for start in range(0, len(points), _POINTS_PER_CALL):
                rows = slice(start, start + _POINTS_PER_CALL)
                total[rows] += graph(points[rows], settings).numpy()
        return total

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self._evaluate(points, False)[:, 0]

    def with_gradient(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        result = self._evaluate(points, True)
        return result[:, 0], result[:, 1:]
