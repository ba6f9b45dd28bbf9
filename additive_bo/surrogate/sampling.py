"""Joint samples at finitely many points, with jitter that is relative to var(y)."""

from typing import Any

import tensorflow as tf
from trieste.models.gpflow import BatchReparametrizationSampler
from trieste.models.interfaces import SupportsPredictJoint
from trieste.utils import DEFAULTS

from additive_bo.models.posterior import Posterior
from additive_bo.ops.gaussian import cholesky


def normal_samples(mean: tf.Tensor, covariance: tf.Tensor, jitter: Any, count: int) -> tf.Tensor:
    """Draws [..., S, N, 1], given a mean [..., N, 1] and a covariance [..., N, N]."""
    factor, _ = cholesky(covariance, jitter)
    white = tf.random.normal(tf.concat([tf.shape(mean)[:-1], [count]], 0), dtype=mean.dtype)
    return tf.linalg.matrix_transpose(mean + factor @ white)[..., None]


class _Standardised(SupportsPredictJoint):
    """A surrogate's latent function in units of its spread, as the model that a sampler needs."""

    def __init__(self, surrogate: Any) -> None:
        self._posterior, self._outputs = surrogate.posterior, surrogate.model.outputs

    @tf.autograph.experimental.do_not_convert
    def predict_joint(self, query_points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        mean, covariance = self._posterior.joint(query_points)
        return mean / self._outputs.spread, covariance[..., None, :, :] / self._outputs.variance

    def predict(self, query_points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        mean, variance = self._posterior.marginals(query_points)
        return mean / self._outputs.spread, variance / self._outputs.variance

    def sample(self, query_points: tf.Tensor, num_samples: int) -> tf.Tensor:
        mean, covariance = self.predict_joint(query_points)
        return normal_samples(mean, covariance[..., 0, :, :], 0.0, num_samples)

    def log(self, dataset: Any = None) -> None:
        """The surrogate does the logging."""


class LatentReparametrizationSampler(BatchReparametrizationSampler):
    """Trieste's sampler, run on the latent scale and mapped to the user's units.

    A model stack builds its members' sampler class on itself, and then gets Trieste's behaviour.
    """

    def __init__(self, sample_size: int, model: Any) -> None:
        own = isinstance(getattr(model, "posterior", None), Posterior)
        super().__init__(sample_size, _Standardised(model) if own else model)
        self._units = model.model if own else None

    def sample(self, at: tf.Tensor, *, jitter: float = DEFAULTS.JITTER) -> tf.Tensor:
        samples = super().sample(at, jitter=jitter)
        if self._units is None:
            return samples
        return self._units.to_user(self._units.outputs.spread * samples)[0]
