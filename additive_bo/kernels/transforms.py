"""Bijectors from the unconstrained variables that optimisers see to parameters."""

import gpflow
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from numpy.typing import ArrayLike

LOG_ZERO = -1000.0  # exp gives exactly 0 here, and GPflow wants a finite value


class Positive(tfp.bijectors.Bijector):
    """unit · scale · (exp(u) + floor).

    A step in u is a ratio, so optimisers behave the same in any units. Zero is allowed, and stays
    zero in training. `scale` may be a variable, which then rescales the parameter.
    """

    def __init__(self, unit: ArrayLike = 1.0, scale: tf.Variable | None = None, floor: float = 0.0):
        super().__init__(forward_min_event_ndims=0, name="positive")
        self.unit, self.scale, self.floor = np.asarray(unit, np.float64), scale, floor

    def _unit(self, dtype: tf.DType) -> tf.Tensor:
        unit = tf.constant(self.unit, dtype)
        return unit if self.scale is None else unit * self.scale

    def _forward(self, x: tf.Tensor) -> tf.Tensor:
        return self._unit(x.dtype) * (tf.exp(x) + self.floor if self.floor else tf.exp(x))

    def _inverse(self, y: tf.Tensor) -> tf.Tensor:
        excess = y / self._unit(y.dtype) - self.floor
        # Rounding must not push a value that sits on the floor below it.
        excess = tf.where(tf.abs(excess) <= 1e-6 * self.floor, tf.zeros_like(y), excess)
        return tf.where(excess == 0, tf.constant(LOG_ZERO, y.dtype), tf.math.log(excess))

    def _forward_log_det_jacobian(self, x: tf.Tensor) -> tf.Tensor:
        return x + tf.math.log(self._unit(x.dtype))


class PositiveLogMeasure(Positive):
    """The same map, for densities that are already of the logarithm: it adds no Jacobian."""

    def _forward_log_det_jacobian(self, x: tf.Tensor) -> tf.Tensor:
        return tf.zeros_like(x)


class UnitInterval(tfp.bijectors.Bijector):
    """clip(½ + u/4, 0, 1): a sigmoid's slope, with both ends reached, and left, at u = ±2."""

    bounds = (-2.0, 2.0)

    def __init__(self) -> None:
        super().__init__(forward_min_event_ndims=0, name="unit_interval")

    def _forward(self, x: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value(0.5 + x / 4, 0.0, 1.0)

    def _inverse(self, y: tf.Tensor) -> tf.Tensor:
        return tf.where((y >= 0) & (y <= 1), 4 * y - 2, tf.constant(np.nan, y.dtype))

    def _forward_log_det_jacobian(self, x: tf.Tensor) -> tf.Tensor:
        return tf.zeros_like(x) - np.log(4)


def positive_parameter(value: np.ndarray) -> gpflow.Parameter:
    """A parameter that is optimised on a log scale."""
    return gpflow.Parameter(np.asarray(value, gpflow.default_float()), transform=Positive())
