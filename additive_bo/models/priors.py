"""Gaussian priors on unconstrained values, and parameters that start at their mode."""

from typing import Any, NamedTuple

import gpflow
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp


class Belief(NamedTuple):
    """A normal over unconstrained values: each has its own `spread` about a common level.

    The level has the spread `pooled` about `mean`. Pooling lets inputs that are well determined
    set the scale for the others.
    """

    mean: Any
    spread: Any
    pooled: float = 0.0

    def moments(self, shape: Any) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance of the flattened parameter."""
        mean, spread = (np.broadcast_to(np.array(v, float), shape).ravel() for v in self[:2])
        return mean, np.diag(spread**2) + self.pooled**2


class UnconstrainedNormal(tfp.distributions.Distribution):
    """A `Belief` as a GPflow prior. Its density is that of the unconstrained value.

    A log-normal density of the parameter itself, which is what GPflow's `prior_on` gives either
    way, would move the mode of D pooled log parameters by about -D.
    """

    def __init__(self, belief: Belief, transform: tfp.bijectors.Bijector, shape: Any) -> None:
        super().__init__(
            dtype=tf.as_dtype(gpflow.default_float()),
            reparameterization_type=tfp.distributions.FULLY_REPARAMETERIZED,
            validate_args=False,
            allow_nan_stats=True,
            parameters={"belief": belief, "transform": transform, "shape": shape},
            name="UnconstrainedNormal",
        )
        self.transform, self._shape = transform, tf.TensorShape(shape)
        self.loc, covariance = belief.moments(shape)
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

    def _sample_n(self, n: Any, seed: Any = None) -> tf.Tensor:
        white = tfp.distributions.Normal(tf.zeros(len(self.loc), self.dtype), 1).sample(n, seed)
        draws = self.loc + white @ tf.constant(self._root.T, self.dtype)
        return self.transform.forward(tf.reshape(draws, [n, *self._shape]))


def parameter(belief: Belief, transform: tfp.bijectors.Bijector, shape: Any) -> gpflow.Parameter:
    """A parameter with this prior, at its mode."""
    prior = UnconstrainedNormal(belief, transform, tuple(shape))
    mode = transform.forward(tf.constant(prior.loc.reshape(shape), prior.dtype))
    return gpflow.Parameter(mode, transform=transform, prior=prior)
