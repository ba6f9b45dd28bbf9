"""Gaussians on the latent scale, as GPflow and Trieste want them: in the user's units."""

import gpflow
import tensorflow as tf
from gpflow.base import MeanAndVariance, TensorType
from gpflow.utilities import assert_params_false

from additive_bo.models.inputs import Inputs
from additive_bo.models.outputs import Link, marginals_to_user
from additive_bo.models.posterior import Posterior
from additive_bo.ops.rounding import posterior_cholesky

_JITTER = 1e-11  # of the latent variance: enough for repeated points, and far below any noise


def noisy_to_user(posterior: Posterior, mean: tf.Tensor, variance: tf.Tensor) -> MeanAndVariance:
    """`marginals_to_user`, for a new observation."""
    return marginals_to_user(posterior.link, mean, variance + posterior.noise_at(mean))


def joint_to_user(link: Link, mean: tf.Tensor, covariance: tf.Tensor) -> MeanAndVariance:
    """Medians [..., N, 1], and covariances [..., 1, N, N] from the link's slopes there."""
    median, slope = link.to_user(mean)
    return median, (slope * covariance * tf.linalg.matrix_transpose(slope))[..., None, :, :]


def moments(posterior: Posterior, X: tf.Tensor, full_cov: bool) -> MeanAndVariance:
    """What GPflow's `predict_f` returns."""
    if full_cov:
        return joint_to_user(posterior.link, *posterior.joint(X))
    return marginals_to_user(posterior.link, *posterior.marginals(X))


def normal_samples(
    mean: tf.Tensor, covariance: tf.Tensor, jitter: tf.Tensor | float, count: int
) -> tf.Tensor:
    """Draws [..., S, N, 1], given a mean [..., N, 1] and a covariance [..., N, N]."""
    factor = posterior_cholesky(covariance, jitter)
    white = tf.random.normal(tf.concat([tf.shape(mean)[:-1], [count]], 0), dtype=mean.dtype)
    return tf.linalg.matrix_transpose(mean + factor @ white)[..., None]


def user_samples(
    posterior: Posterior, mean: tf.Tensor, covariance: tf.Tensor, count: int
) -> tf.Tensor:
    """Draws [..., S, N, 1] in the user's units, given joint moments on the latent scale."""
    jitter = _JITTER * posterior.model.outputs.scale.variance
    return posterior.link.to_user(normal_samples(mean, covariance, jitter, count))[0]


class CachedPredictions:
    """What `GPR.posterior()` returns. GPflow's own class would read warped parts as unwarped."""

    def __init__(self, model: gpflow.models.GPR, inputs: Inputs) -> None:
        self._model, self._inputs = model, inputs
        self.update_cache()

    def update_cache(self, precompute_cache: object = None) -> None:
        """Follow the model's present data and parameters."""
        self._posterior = self._model.latent_posterior()

    def predict_f(
        self, Xnew: TensorType, full_cov: bool = False, full_output_cov: bool = False
    ) -> MeanAndVariance:
        assert_params_false(self.predict_f, full_output_cov=full_output_cov)
        return moments(self._posterior, self._inputs.query(Xnew), full_cov)

    def fused_predict_f(self, Xnew: TensorType, *args: bool, **kwargs: bool) -> MeanAndVariance:
        return self._model.predict_f(Xnew, *args, **kwargs)
