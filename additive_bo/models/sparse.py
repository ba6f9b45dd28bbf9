"""Inducing-point models in the user's units."""

import gpflow
import tensorflow as tf
from gpflow.base import MeanAndVariance, TensorType
from gpflow.covariances import Kuu

from additive_bo.models.arguments import Arrays
from additive_bo.models.base import ScaledModel
from additive_bo.models.inducing import inducing_variable
from additive_bo.models.inputs import Inputs
from additive_bo.models.outputs import IdentityLink, OutputTransform
from additive_bo.models.posterior import TILE_ENTRIES, Factors, Posterior


class SGPR(ScaledModel, gpflow.models.SGPR):
    """GPflow's SGPR on raw data."""

    def __init__(
        self,
        data: Arrays,
        kernel: gpflow.kernels.Kernel,
        likelihood: gpflow.likelihoods.Gaussian,
        inputs: Inputs,
        outputs: OutputTransform,
        num_inducing: int,
    ) -> None:
        self.outputs, self.inputs = outputs, inputs
        points = inducing_variable(kernel, data[0], num_inducing)
        mean = outputs.scale.constant_mean()
        super().__init__(data, kernel, points, mean_function=mean, likelihood=likelihood)
        self.set_data(data)

    def log_likelihood(self, X: tf.Tensor, Y: tf.Tensor) -> tf.Tensor:
        """The lower bound on the log marginal likelihood of any data."""
        parts = {"mean_function": self.mean_function, "likelihood": self.likelihood}
        return gpflow.models.SGPR((X, Y), self.kernel, self.inducing_variable, **parts).elbo()

    def predict_f(
        self, Xnew: TensorType, full_cov: bool = False, full_output_cov: bool = False
    ) -> MeanAndVariance:
        Xnew = self.inputs.query(Xnew)
        if full_cov or full_output_cov or not tf.executing_eagerly():
            return super().predict_f(Xnew, full_cov, full_output_cov)
        # GPflow's method holds k(Z, X) for all the data and all the queries at once.
        return sparse_posterior(self).marginals(Xnew)


class SVGP(ScaledModel, gpflow.models.SVGP):
    """GPflow's SVGP, which also keeps its raw `data` for `fit`."""

    def __init__(
        self,
        data: Arrays,
        kernel: gpflow.kernels.Kernel,
        likelihood: gpflow.likelihoods.Likelihood,
        inputs: Inputs,
        outputs: OutputTransform,
        num_inducing: int,
    ) -> None:
        self.outputs, self.inputs = outputs, inputs
        points = inducing_variable(kernel, data[0], num_inducing)
        latents = getattr(likelihood, "num_classes", None) or likelihood.latent_dim or 1
        mean = outputs.scale.constant_mean()
        super().__init__(kernel, likelihood, points, mean_function=mean, num_latent_gps=latents)
        self.set_data(data)

    def predict_f(self, Xnew: TensorType, *args: bool, **kwargs: bool) -> MeanAndVariance:
        return super().predict_f(self.inputs.query(Xnew), *args, **kwargs)


def _inverse_root(model: gpflow.models.SGPR | gpflow.models.SVGP) -> tf.Tensor:
    prior = Kuu(model.inducing_variable, model.kernel, jitter=gpflow.default_jitter())
    identity = tf.eye(prior.shape[0], dtype=prior.dtype)
    return tf.linalg.triangular_solve(tf.linalg.cholesky(prior), identity)


def leverages(posterior: Posterior, X: tf.Tensor) -> tf.Tensor:
    """How much [N, 1] of a sparse prediction at each training point is its own observation."""
    cross = posterior.cross(X)
    carried, explained = (
        tf.reduce_sum(tf.square(tf.matmul(cross, root, transpose_b=True)), 1, keepdims=True)
        for root in (_inverse_root(posterior.model), posterior.factors.whitener)
    )
    noise = posterior.model.likelihood.variance_at(X)
    return tf.maximum(carried - explained, 0.0) / noise


def sparse_posterior(model: gpflow.models.SGPR | gpflow.models.SVGP) -> Posterior:
    """The posterior, from the mean and the covariance S of the whitened inducing values.

    With L Lᵀ = k(Z, Z) and S = U diag(s) Uᵀ, the whitener is diag(√(1 - s)) Uᵀ L⁻¹.
    """
    inverse = _inverse_root(model)
    moments = _variational_moments if isinstance(model, gpflow.models.SVGP) else _optimal_moments
    mean, s, U = moments(model, inverse)
    s = tf.clip_by_value(s, 0.0, 1.0)
    factors = Factors(
        basis=tf.convert_to_tensor(model.inducing_variable.Z),
        weights=tf.matmul(inverse, mean, transpose_a=True),
        whitener=tf.matmul(U * tf.sqrt(1 - s), inverse, transpose_a=True),
        noise_root=tf.linalg.diag(tf.sqrt(s)),
    )
    return Posterior(model, IdentityLink(), factors)


def _variational_moments(
    model: gpflow.models.SVGP, inverse: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The mean, s and U, as the model has learned them."""
    mean, is_diagonal = tf.convert_to_tensor(model.q_mu), model.q_sqrt.shape.rank == 2
    root = tf.linalg.diag(model.q_sqrt[:, 0]) if is_diagonal else model.q_sqrt[0]
    if not model.whiten:
        mean, root = inverse @ mean, inverse @ root
    s, U = tf.linalg.eigh(tf.matmul(root, root, transpose_b=True))
    return mean, s, U


def _optimal_moments(
    model: gpflow.models.SGPR, inverse: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The mean, s and U, by linear regression on the whitened features, a tile at a time."""
    X, Y, Z = map(tf.convert_to_tensor, (*model.data, model.inducing_variable.Z))
    gram, pull, step = tf.eye(Z.shape[0], dtype=Z.dtype), 0.0, TILE_ENTRIES // Z.shape[0]
    noise = model.likelihood.variance_at(X)
    for start in range(0, X.shape[0], step):
        x, y = X[start : start + step], Y[start : start + step]
        scales = tf.math.rsqrt(noise[start : start + step])
        features = tf.matmul(model.kernel(x, Z), inverse, transpose_b=True) * scales
        gram += tf.matmul(features, features, transpose_a=True)
        pull += tf.matmul(features, (y - model.mean_function(x)) * scales, transpose_a=True)
    precisions, U = tf.linalg.eigh(gram)
    s = 1 / precisions
    return (U * s) @ tf.matmul(U, pull, transpose_a=True), s, U
