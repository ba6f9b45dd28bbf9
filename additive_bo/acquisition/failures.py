"""Trieste's convention for failures: a model under the tag "FAILURE", of 1 for success, else 0."""

from typing import NamedTuple, Self

import gpflow
import numpy as np
import tensorflow as tf
from gpflow.base import MeanAndVariance
from trieste.data import Dataset
from trieste.models import ProbabilisticModel

from additive_bo.acquisition.predictors import Predictor, predictors_of
from additive_bo.models.outputs import IdentityLink, Link
from additive_bo.space.discrete import among

FAILURE = "FAILURE"


class _Regression(NamedTuple):
    """A model of the labels themselves, measured from half way between them."""

    labels: Predictor
    sign: float  # 1 if the label 1 is a failure, and -1 if it is a success
    link: Link = IdentityLink()

    def latent_moments(self, X: tf.Tensor) -> MeanAndVariance:
        mean, variance = self.labels.latent_moments(X)
        half_way = tf.reduce_mean(self.labels.link.to_latent(tf.constant([0, 1], mean.dtype)))
        return self.sign * (mean - half_way), variance

    def noise_at(self, z: tf.Tensor) -> tf.Tensor:
        return tf.zeros_like(z)

    def given_pending(self, points: np.ndarray) -> Self:
        return self  # a pending point has no label


class _Classifier(NamedTuple):
    """A model of the chance of the label 1, as a normal that lies below 0 with that of success."""

    model: ProbabilisticModel
    sign: float
    link: Link = IdentityLink()

    def latent_moments(self, X: tf.Tensor) -> MeanAndVariance:
        chance, _ = self.model.predict_y(X)  # type: ignore[attr-defined]
        return self.sign * tf.math.ndtri(chance), tf.ones_like(chance)

    def noise_at(self, z: tf.Tensor) -> tf.Tensor:
        return tf.zeros_like(z)

    def given_pending(self, points: np.ndarray) -> Self:
        return self


def failure_predictors(
    model: ProbabilisticModel, labelled: Dataset | None, succeeded: np.ndarray
) -> list[Predictor]:
    """Each lies above 0 where an evaluation would fail. `succeeded` are points with a result."""
    labels = np.zeros(0) if labelled is None else np.ravel(labelled.observations)
    likelihood = getattr(getattr(model, "model", None), "likelihood", None)
    is_classifier = isinstance(likelihood, gpflow.likelihoods.Bernoulli)
    if not is_classifier and not np.isin(labels, [0, 1]).all():
        return predictors_of(model)  # like any constraint, it is met at or below zero
    sign = -1.0
    if labelled is not None:
        # The name suggests 1 for a failure. The points that have results show if that was meant.
        has_result = among(np.asarray(labelled.query_points, float), succeeded)
        if has_result.any() and not np.any(labels[has_result] == 1):
            sign = 1.0
    if is_classifier:
        return [_Classifier(model, sign)]
    return [_Regression(predictor, sign) for predictor in predictors_of(model)]
