"""What the scores need of a model, and how to get that from any Trieste model."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import tensorflow as tf
from gpflow.base import MeanAndVariance
from trieste.models import ModelStack, ProbabilisticModel

from additive_bo.models.outputs import IdentityLink, Link
from additive_bo.surrogate.model import Surrogate


class Predictor(Protocol):
    """A Gaussian over a latent function. Our `Posterior` is one."""

    @property
    def link(self) -> Link:
        """Between the latent scale and the user's units."""

    def latent_moments(self, X: tf.Tensor) -> MeanAndVariance:
        """Means and variances on the latent scale, from [N, D] to [N, 1] each."""

    def noise_at(self, z: tf.Tensor) -> tf.Tensor:
        """The noise variance on the latent scale, at a latent value."""

    def given_pending(self, points: np.ndarray) -> "Predictor":
        """The predictor if these points were observed at their means."""


class OtherModel(NamedTuple):
    """A Trieste model that is not ours. It may have several outputs, and its noise is unknown."""

    model: ProbabilisticModel
    link: Link = IdentityLink()

    def latent_moments(self, X: tf.Tensor) -> MeanAndVariance:
        return self.model.predict(X)

    def noise_at(self, z: tf.Tensor) -> tf.Tensor:
        return tf.zeros_like(z)

    def given_pending(self, points: np.ndarray) -> "OtherModel":
        if len(points):
            raise ValueError("a batch needs models from build_model")
        return self


def predictors_of(model: ProbabilisticModel) -> list[Predictor]:
    """One for a model, or one for each member of a stack."""
    # A subclass with a `predict` of its own is more than its members.
    if isinstance(model, ModelStack) and type(model).predict is ModelStack.predict:
        return [predictor for member in model._models for predictor in predictors_of(member)]
    return [model.posterior if isinstance(model, Surrogate) else OtherModel(model)]


class Predictors(NamedTuple):
    """Everything that is modelled. Objectives are minimised, and constraints met at or below 0."""

    objectives: Sequence[Predictor]
    constraints: Sequence[Predictor] = ()
    failures: Sequence[Predictor] = ()  # of +1 where an evaluation failed, and -1 where it did not

    def given_pending(self, points: np.ndarray) -> "Predictors":
        return Predictors(*([p.given_pending(points) for p in group] for group in self))
