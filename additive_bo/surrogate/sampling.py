"""Joint samples at finitely many points, with jitter that is relative to var(y)."""

from typing import Protocol, runtime_checkable

import numpy as np
import tensorflow as tf
from gpflow.base import MeanAndVariance
from trieste.data import Dataset
from trieste.models.gpflow import BatchReparametrizationSampler
from trieste.models.interfaces import SupportsPredictJoint
from trieste.utils import DEFAULTS

from additive_bo.models.posterior import Posterior
from additive_bo.models.views import normal_samples
from additive_bo.ops.rounding import add_to_diagonal, rounding_lift

# Of the jitter that Trieste asks for, which would swamp the variance near a well-known optimum.
_JITTER_SHARE = 1e-6


@runtime_checkable
class Sampled(Protocol):
    """What a sampler needs of a surrogate."""

    rng: np.random.Generator

    @property
    def posterior(self) -> Posterior: ...


class _Standardised(SupportsPredictJoint):
    """A surrogate's latent function in units of its spread, as the model that a sampler needs."""

    def __init__(self, surrogate: Sampled) -> None:
        self._surrogate, self._scale = surrogate, surrogate.posterior.model.outputs.scale

    def to_user(self, samples: tf.Tensor) -> tf.Tensor:
        return self._surrogate.posterior.link.to_user(self._scale.spread * samples)[0]

    @tf.autograph.experimental.do_not_convert
    def predict_joint(self, query_points: tf.Tensor) -> MeanAndVariance:
        mean, covariance = self._surrogate.posterior.joint(query_points)
        covariance = add_to_diagonal(covariance, rounding_lift(covariance))
        return mean / self._scale.spread, covariance[..., None, :, :] / self._scale.variance

    def predict(self, query_points: tf.Tensor) -> MeanAndVariance:
        mean, variance = self._surrogate.posterior.marginals(query_points)
        return mean / self._scale.spread, variance / self._scale.variance

    def sample(self, query_points: tf.Tensor, num_samples: int) -> tf.Tensor:
        mean, covariance = self.predict_joint(query_points)
        return normal_samples(mean, covariance[..., 0, :, :], 0.0, num_samples)

    def log(self, dataset: Dataset | None = None) -> None:
        """The surrogate does the logging."""


class LatentReparametrizationSampler(BatchReparametrizationSampler):
    """Trieste's sampler, run on the latent scale and mapped to the user's units.

    A model stack builds its members' sampler class on itself, and then gets Trieste's behaviour.
    """

    def __init__(self, sample_size: int, model: SupportsPredictJoint) -> None:
        super().__init__(sample_size, _Standardised(model) if isinstance(model, Sampled) else model)

    @tf.autograph.experimental.do_not_convert
    def _to_user(self, samples: tf.Tensor) -> tf.Tensor:
        return self._model.to_user(samples) if isinstance(self._model, _Standardised) else samples

    def sample(self, at: tf.Tensor, *, jitter: float = DEFAULTS.JITTER) -> tf.Tensor:
        share = _JITTER_SHARE if isinstance(self._model, _Standardised) else 1.0
        return self._to_user(super().sample(at, jitter=share * jitter))
