"""Gaussian priors on unconstrained values, and parameters that start at their mode."""

from typing import NamedTuple

import gpflow
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from numpy.typing import ArrayLike

from additive_bo.kernels.transforms import Positive, PositiveLogMeasure

type Shape = tuple[int, ...] | tf.TensorShape


class Normal(NamedTuple):
    """A normal over unconstrained values: each has its own `spread` about a common level.

    The level has the spread `pooled` about `mean`. Pooling lets inputs that are well determined
    set the scale for the others. With no spread at all, a value is fixed.
    """

    mean: ArrayLike
    spread: ArrayLike
    pooled: float = 0.0

    def moments(self, shape: Shape) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance of the flattened parameter."""
        mean = np.full(shape, self.mean, float).ravel()
        spread = np.full(shape, self.spread, float).ravel()
        return mean, np.diag(spread**2) + self.pooled**2


def fixed_at(value: ArrayLike) -> Normal:
    """The prior that allows a single unconstrained value."""
    return Normal(value, 0.0)


class UnconstrainedNormal(tfp.distributions.Distribution):
    """A `Normal` as a GPflow prior. Its density is that of the unconstrained value.

    A log-normal density of the parameter itself, which is what GPflow's `prior_on` gives either
    way, would move the mode of D pooled log parameters by about -D.
    """

    def __init__(self, prior: Normal, transform: tfp.bijectors.Bijector, shape: Shape) -> None:
        super().__init__(
            dtype=tf.as_dtype(gpflow.default_float()),
            reparameterization_type=tfp.distributions.FULLY_REPARAMETERIZED,
            validate_args=False,
            allow_nan_stats=True,
            parameters={"prior": prior, "transform": transform, "shape": shape},
            name="UnconstrainedNormal",
        )
        self.transform, self._shape = transform, tf.TensorShape(shape)
        self.loc, covariance = prior.moments(shape)
        self._root = np.linalg.cholesky(covariance)
        self.precision = np.linalg.inv(covariance)

    def _event_shape(self) -> tf.TensorShape:
        return self._shape

    def _batch_shape(self) -> tf.TensorShape:
        return tf.TensorShape([])

    def _log_prob(self, value: tf.Tensor) -> tf.Tensor:
        offset = tf.reshape(self.transform.inverse(value), [-1, len(self.loc)]) - self.loc
        scaled = offset @ tf.constant(-0.5 * self.precision, self.dtype)
        normaliser = np.log(np.sqrt(2 * np.pi) * self._root.diagonal()).sum()
        batch = value.shape[: value.shape.rank - self._shape.rank]
        return tf.reshape(tf.reduce_sum(scaled * offset, 1) - normaliser, batch)

    def _sample_n(self, n: int | tf.Tensor, seed: int | tf.Tensor | None = None) -> tf.Tensor:
        white = tfp.distributions.Normal(tf.zeros(len(self.loc), self.dtype), 1).sample(n, seed)
        draws = self.loc + white @ tf.constant(self._root.T, self.dtype)
        return self.transform.forward(tf.reshape(draws, [n, *self._shape]))


class _Parameter(gpflow.Parameter):
    """GPflow's samplers add the transform's Jacobian to the prior, which would count it twice.

    So there is none for as long as the parameter keeps its `UnconstrainedNormal`.
    """

    @property
    def transform(self) -> tfp.bijectors.Bijector:
        bijector = self.bijector
        if isinstance(bijector, Positive) and isinstance(self.prior, UnconstrainedNormal):
            return PositiveLogMeasure(bijector.unit, bijector.scale, bijector.floor)
        return bijector


def parameter(prior: Normal, transform: tfp.bijectors.Bijector, shape: Shape) -> gpflow.Parameter:
    """A parameter with this prior, at its mode."""
    density = UnconstrainedNormal(prior, transform, tuple(shape))
    mode = transform.forward(tf.constant(density.loc.reshape(shape), density.dtype))
    return _Parameter(mode, transform=transform, prior=density)


def own_prior(parameter: gpflow.Parameter) -> UnconstrainedNormal | None:
    """Its prior, if that is a normal on its unconstrained value, as the package's own are."""
    prior = parameter.prior
    is_own = isinstance(prior, UnconstrainedNormal) and prior.transform is parameter.bijector
    return prior if is_own else None
