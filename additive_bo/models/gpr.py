"""Exact regression in the user's units, with the closed-form likelihood gradient."""

import math
from typing import Any

import gpflow
import numpy as np
import tensorflow as tf
from gpflow.utilities import assert_params_false

from additive_bo.models.base import UserUnits
from additive_bo.models.inputs import Inputs
from additive_bo.models.outputs import OutputScale
from additive_bo.models.posterior import Factors, Posterior, exact_factors
from additive_bo.ops.gaussian import log_density, warn_of_jitter
from additive_bo.ops.runtime.backend import current_backend
from additive_bo.ops.runtime.graphs import parts


class GPR(UserUnits, gpflow.models.GPR):
    """GPflow's GPR on raw data, whose `training_loss` carries the closed-form gradient."""

    max_points = 10_000  # a fit holds about ten matrices of that size, 0.8 GB each

    def __init__(
        self,
        data: tuple[np.ndarray, np.ndarray],
        kernel: gpflow.kernels.Kernel,
        likelihood: gpflow.likelihoods.Gaussian,
        inputs: Inputs,
        outputs: OutputScale,
    ) -> None:
        # The scale comes first, so that values copied from another model are read in its units.
        self.outputs, self.inputs = outputs, inputs
        super().__init__(data, kernel, outputs.constant_mean(), likelihood=likelihood)
        self.set_data(data)

    def _observed(self, X: tf.Tensor, Y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, Any]:
        """The latent residuals [N, 1], their noise [N], and the log Jacobian from Y to them."""
        return Y - self.mean_function(X), self.likelihood.variance_at(X)[:, 0], 0.0

    def log_likelihood(self, X: tf.Tensor, Y: tf.Tensor) -> tf.Tensor:
        """The log marginal likelihood of any data."""
        residuals, noise, log_jacobian = self._observed(X, Y)
        if current_backend() != "xla":
            return log_density(self.kernel(X), noise, residuals) + log_jacobian
        # XLA compiles again for each size, so pad with points that are independent of the rest.
        count = tf.shape(X)[0]
        index = tf.range(padded_size(count))
        mask = tf.cast(index < count, X.dtype)
        X, residuals, noise = (
            tf.gather(t[None], tf.minimum(index, count - 1), axis=1)[0]
            for t in (X, residuals, noise)
        )
        noise = mask * noise + (1 - mask) / (2 * math.pi)  # the padding's log density is then zero
        density = self._masked_density(X, mask[:, None] * residuals, noise, mask, hash(parts(self)))
        return density + log_jacobian

    @tf.function(jit_compile=True, autograph=False, reduce_retracing=True)
    def _masked_density(
        self, X: tf.Tensor, residuals: tf.Tensor, noise: tf.Tensor, mask: tf.Tensor, variant: int
    ) -> tf.Tensor:
        """A new `variant` makes a new graph."""
        return log_density(self.kernel(X) * mask * mask[:, None], noise, residuals)

    @tf.autograph.experimental.do_not_convert
    def log_marginal_likelihood(self) -> tf.Tensor:
        return self.log_likelihood(*map(tf.convert_to_tensor, self.data))

    def factorise(self, X: tf.Tensor, Y: tf.Tensor) -> tuple[Factors, tf.Tensor]:
        """The posterior's factors given any data, and the jitter that they needed."""
        return exact_factors(self.kernel, X, *self._observed(X, Y)[:2])

    @tf.autograph.experimental.do_not_convert
    def predict_f(
        self, Xnew: Any, full_cov: bool = False, full_output_cov: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        assert_params_false(self.predict_f, full_output_cov=full_output_cov)
        factors, jitter = self.factorise(*map(tf.convert_to_tensor, self.data))
        if tf.executing_eagerly():
            warn_of_jitter(float(jitter))
        posterior = Posterior(self.kernel, self.mean_function, factors)
        Xnew = self.inputs.query(Xnew)
        if not full_cov:
            return posterior.marginals(Xnew)
        mean, covariance = posterior.joint(Xnew)
        return mean, covariance[..., None, :, :]


def padded_size(count: tf.Tensor) -> tf.Tensor:
    """The next size from a ladder with four rungs to each doubling, and none under 64 apart."""
    octave = tf.floor(tf.math.log(tf.cast(count, tf.float64)) / math.log(2))
    rung = tf.cast(tf.round(2 ** tf.maximum(octave - 2, 6)), tf.int32)
    return -(-count // rung) * rung
