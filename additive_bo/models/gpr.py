"""Exact regression on the data as given, with the closed-form likelihood gradient."""

import math

import gpflow
import tensorflow as tf
from gpflow.base import MeanAndVariance, TensorType
from gpflow.conditionals.util import sample_mvn
from gpflow.posteriors import GPRPosterior, PrecomputeCacheType
from gpflow.utilities import assert_params_false

from additive_bo.models import views
from additive_bo.models.arguments import Arrays
from additive_bo.models.base import ScaledModel
from additive_bo.models.inputs import Inputs
from additive_bo.models.noise import RowNoise
from additive_bo.models.outputs import OutputTransform, Transformed
from additive_bo.models.posterior import Posterior, exact_factors
from additive_bo.models.warp import LogWarp
from additive_bo.ops.gaussian import log_density, warn_of_jitter
from additive_bo.ops.runtime.backend import current_backend
from additive_bo.ops.runtime.graphs import traced
from additive_bo.ops.tiling import ceiling_divide


class GPR(ScaledModel, gpflow.models.GPR):
    """GPflow's GPR of the transformed `outputs`. Its loss carries the closed-form gradient."""

    max_points = 10_000  # a fit holds about ten matrices of that size, 0.8 GB each

    def __init__(
        self,
        data: Arrays,
        kernel: gpflow.kernels.Kernel,
        likelihood: gpflow.likelihoods.Gaussian,
        inputs: Inputs,
        outputs: OutputTransform,
        mean_function: gpflow.functions.MeanFunction | None = None,
    ) -> None:
        # The scale comes first, so that values copied from another model are read in its units.
        self.outputs, self.inputs = outputs, inputs
        if mean_function is None:
            mean_function = outputs.scale.constant_mean()
        super().__init__(data, kernel, mean_function, likelihood=likelihood)
        self.set_data(data)

    def _residuals_and_noise(self, X: tf.Tensor, seen: Transformed) -> tuple[tf.Tensor, tf.Tensor]:
        """Shaped [N, 1] and [N]."""
        ratios = self.likelihood.ratios(X) if isinstance(self.likelihood, RowNoise) else 1.0
        noise = self.likelihood.variance_at(X) + ratios * seen.extra_noise
        return seen.latent - self.mean_function(X), noise[:, 0]

    def log_likelihood(self, X: tf.Tensor, Y: tf.Tensor) -> tf.Tensor:
        """The log marginal likelihood of some or all of the data."""
        seen = self.outputs.forward(Y)
        residuals, noise = self._residuals_and_noise(X, seen)
        if current_backend() == "xla":
            return self._padded_log_density(X, residuals, noise) + seen.log_jacobian
        return log_density(self.kernel(X), noise, residuals) + seen.log_jacobian

    def _padded_log_density(
        self, X: tf.Tensor, residuals: tf.Tensor, noise: tf.Tensor
    ) -> tf.Tensor:
        """XLA compiles again for each size, so pad with points that are independent of the rest."""
        count = tf.shape(X)[0]
        index = tf.range(padded_size(count))
        mask = tf.cast(index < count, X.dtype)
        X, residuals, noise = (
            tf.gather(t[None], tf.minimum(index, count - 1), axis=1)[0]
            for t in (X, residuals, noise)
        )
        noise = mask * noise + (1 - mask) / (2 * math.pi)  # the padding's log density is then zero
        shapes: list[list[int | None]] = [[None, len(self.inputs)], [None, 1], [None], [None]]
        graph = traced(_masked_log_density, [self], shapes, X.dtype, jit_compile=True)
        return graph(X, mask[:, None] * residuals, noise, mask)

    @tf.autograph.experimental.do_not_convert
    def log_marginal_likelihood(self) -> tf.Tensor:
        return self.log_likelihood(*map(tf.convert_to_tensor, self.data))

    def condition(self, X: tf.Tensor, Y: tf.Tensor) -> tuple[Posterior, tf.Tensor]:
        """The posterior given some or all of the data, and the jitter that it needed."""
        seen = self.outputs.forward(Y)
        factors, jitter = exact_factors(self.kernel, X, *self._residuals_and_noise(X, seen))
        return Posterior(self, seen.link, factors), jitter

    @tf.autograph.experimental.do_not_convert
    def latent_posterior(self) -> Posterior:
        """Given all the data."""
        posterior, jitter = self.condition(*map(tf.convert_to_tensor, self.data))
        if tf.executing_eagerly():
            warn_of_jitter(float(jitter))
        return posterior

    # GPflow's methods, in the user's units. Under a warp, they mean what the Trieste model's do.

    @property
    def is_warped(self) -> bool:
        return isinstance(self.outputs, LogWarp)

    @tf.autograph.experimental.do_not_convert
    def predict_f(
        self, Xnew: TensorType, full_cov: bool = False, full_output_cov: bool = False
    ) -> MeanAndVariance:
        assert_params_false(self.predict_f, full_output_cov=full_output_cov)
        return views.moments(self.latent_posterior(), self.inputs.query(Xnew), full_cov)

    def predict_y(
        self, Xnew: TensorType, full_cov: bool = False, full_output_cov: bool = False
    ) -> MeanAndVariance:
        assert_params_false(self.predict_y, full_cov=full_cov, full_output_cov=full_output_cov)
        if not self.is_warped:
            return super().predict_y(Xnew)
        posterior = self.latent_posterior()
        return views.noisy_to_user(posterior, *posterior.marginals(self.inputs.query(Xnew)))

    def predict_f_samples(
        self,
        Xnew: TensorType,
        num_samples: int | None = None,
        full_cov: bool = True,
        full_output_cov: bool = False,
    ) -> tf.Tensor:
        assert_params_false(self.predict_f_samples, full_output_cov=full_output_cov)
        posterior, X, count = self.latent_posterior(), self.inputs.query(Xnew), num_samples or 1
        mean, covariance = posterior.joint(X) if full_cov else posterior.marginals(X)
        if full_cov:
            samples = views.user_samples(posterior, mean, covariance, count)
        else:
            samples, _ = posterior.link.to_user(sample_mvn(mean, covariance, False, count))
        return samples[..., 0, :, :] if num_samples is None else samples

    def predict_log_density(
        self, data: Arrays, full_cov: bool = False, full_output_cov: bool = False
    ) -> tf.Tensor:
        X = self.inputs.query(data[0])
        Y = tf.cast(tf.convert_to_tensor(data[1], dtype_hint=X.dtype), X.dtype)
        if not self.is_warped or full_cov or full_output_cov:  # GPflow refuses those two
            return super().predict_log_density((X, Y), full_cov, full_output_cov)
        posterior = self.latent_posterior()
        mean, variance = posterior.marginals(X)
        z = posterior.link.to_latent(Y)
        log_density = gpflow.logdensities.gaussian(z, mean, variance + posterior.noise_at(mean))
        return (log_density - tf.math.log(posterior.link.to_user(z)[1]))[..., 0]

    def posterior(  # type: ignore[override]
        self, precompute_cache: PrecomputeCacheType = PrecomputeCacheType.TENSOR
    ) -> GPRPosterior | views.CachedPredictions:
        if self.is_warped:
            return views.CachedPredictions(self, self.inputs)
        return super().posterior(precompute_cache)


def _masked_log_density(
    model: GPR, X: tf.Tensor, residuals: tf.Tensor, noise: tf.Tensor, mask: tf.Tensor
) -> tf.Tensor:
    return log_density(model.kernel(X) * mask * mask[:, None], noise, residuals)


def padded_size(count: tf.Tensor) -> tf.Tensor:
    """The next size from a ladder with four rungs to each doubling, and none under 64 apart."""
    octave = tf.floor(tf.math.log(tf.cast(count, tf.float64)) / math.log(2))
    rung = tf.cast(tf.round(2 ** tf.maximum(octave - 2, 6)), tf.int32)
    return ceiling_divide(count, rung) * rung
