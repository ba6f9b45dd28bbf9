"""The default surrogate's mean function."""

import gpflow
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from additive_bo.models.inputs import Inputs
from additive_bo.models.priors import Normal, parameter
from additive_bo.models.scale import LatentScale

# The mean and the variance of u², for u uniform on [-½, ½].
_MEAN_SQUARE, _VARIANCE_OF_SQUARE = 1 / 12, 1 / 180


class Bowl(gpflow.functions.MeanFunction):
    """c + curvature · Σ_d (x_d - centre_d)², standardised over the numeric inputs.

    With a constant mean, the corners of a box are far from all data, look promising, and use up the
    budget. One shared curvature is learned from a few points, and may have either sign.
    """

    def __init__(self, inputs: Inputs, scale: LatentScale) -> None:
        super().__init__()
        self.c = scale.constant_mean().c
        self.curvature = parameter(Normal(0.0, 1.0), tfp.bijectors.Scale(scale.spread), ())
        weight = np.sqrt(1 / _VARIANCE_OF_SQUARE / len(inputs))
        weights = np.where(inputs.levels == 0, weight, 0.0)
        self._centres, self._scales = inputs.centres, np.sqrt(weights) / inputs.spans
        self._average = weights.sum() * _MEAN_SQUARE

    def __call__(self, X: tf.Tensor) -> tf.Tensor:
        squares = tf.square((X - self._centres) * self._scales)
        return self.c + self.curvature * (tf.reduce_sum(squares, -1, keepdims=True) - self._average)
