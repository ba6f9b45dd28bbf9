"""Inducing-point models in the user's units."""

from typing import Any

import gpflow
import numpy as np
import tensorflow as tf
from gpflow.covariances import Kuu

from additive_bo.models.base import UserUnits
from additive_bo.models.inputs import Inputs
from additive_bo.models.outputs import OutputScale
from additive_bo.models.posterior import TILE_ENTRIES, Factors, Posterior
from additive_bo.ops.runtime.graphs import layout, traced

_POOL = 10_000  # rows that inducing points are chosen from


class RelativeInducingPoints(gpflow.inducing_variables.InducingPoints):
    """Inducing points whose jitter is a share of their variance, where GPflow's is absolute."""


@Kuu.register(RelativeInducingPoints, gpflow.kernels.Kernel)
def _relative_kuu(
    points: RelativeInducingPoints, kernel: gpflow.kernels.Kernel, *, jitter: float = 0.0
) -> tf.Tensor:
    matrix = kernel(points.Z)
    diagonal = tf.linalg.diag_part(matrix)
    return tf.linalg.set_diag(matrix, diagonal + jitter * tf.reduce_mean(diagonal))


# Without this entry, GPflow's dispatcher warns that the one above is ambiguous.
Kuu.add(
    (RelativeInducingPoints, gpflow.kernels.MultioutputKernel),
    Kuu.dispatch(gpflow.inducing_variables.InducingPoints, gpflow.kernels.MultioutputKernel),
)


def _covariance(kernel: gpflow.kernels.Kernel, X: tf.Tensor, X2: tf.Tensor) -> tf.Tensor:
    return kernel(X, X2)


def choose_inducing_points(kernel: gpflow.kernels.Kernel, X: np.ndarray, count: int) -> np.ndarray:
    """Rows of X, each the one that those before it explain least (a pivoted Cholesky factor).

    Burt, Rasmussen and van der Wilk, "Convergence of Sparse Variational Inference in Gaussian
    Processes Regression", 2020. Rows of the data are valid points even where inputs are categories.
    """
    pool = X[np.linspace(0, len(X) - 1, min(len(X), max(_POOL, count))).astype(int)]
    column = traced(
        _covariance,
        kernel,
        [[None, X.shape[1]]] * 2,
        tf.as_dtype(X.dtype),
        layout(kernel.parameters),
    )
    unexplained = kernel(pool, full_cov=False).numpy()
    floor = 1e-9 * unexplained.max()
    rows, chosen, points = np.zeros((count, len(pool))), [], tf.constant(pool)
    for m in range(count):
        pick = int(np.argmax(unexplained))
        chosen.append(pick)
        if unexplained[pick] > floor:
            covariance = column(points[pick : pick + 1], points).numpy()[0]
            rows[m] = (covariance - rows[:m, pick] @ rows[:m]) / np.sqrt(unexplained[pick])
            unexplained -= rows[m] ** 2
        unexplained[pick] = -np.inf
    return pool[chosen]


def _inducing_variable(
    kernel: gpflow.kernels.Kernel, X: np.ndarray, count: int
) -> RelativeInducingPoints:
    Z = choose_inducing_points(kernel, X.astype(gpflow.default_float()), min(count, len(X)))
    points = RelativeInducingPoints(Z)
    gpflow.set_trainable(points, False)
    return points


class SGPR(UserUnits, gpflow.models.SGPR):
    """GPflow's SGPR on raw data."""

    def __init__(
        self,
        data: tuple[np.ndarray, np.ndarray],
        kernel: gpflow.kernels.Kernel,
        likelihood: gpflow.likelihoods.Gaussian,
        inputs: Inputs,
        outputs: OutputScale,
        num_inducing: int,
    ) -> None:
        self.outputs, self.inputs = outputs, inputs
        points = _inducing_variable(kernel, data[0], num_inducing)
        mean = outputs.constant_mean()
        super().__init__(data, kernel, points, mean_function=mean, likelihood=likelihood)
        self.set_data(data)

    def log_likelihood(self, X: tf.Tensor, Y: tf.Tensor) -> tf.Tensor:
        """The lower bound on the log marginal likelihood of any data."""
        parts = {"mean_function": self.mean_function, "likelihood": self.likelihood}
        return gpflow.models.SGPR((X, Y), self.kernel, self.inducing_variable, **parts).elbo()

    def predict_f(
        self, Xnew: Any, full_cov: bool = False, full_output_cov: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        Xnew = self.inputs.query(Xnew)
        if full_cov or full_output_cov or not tf.executing_eagerly():
            return super().predict_f(Xnew, full_cov, full_output_cov)
        # GPflow's method holds k(Z, X) for all the data and all the queries at once.
        posterior = Posterior(self.kernel, self.mean_function, sparse_factors(self))
        return posterior.marginals(Xnew)


class SVGP(UserUnits, gpflow.models.SVGP):
    """GPflow's SVGP, which also keeps its raw `data` for `fit`."""

    def __init__(
        self,
        data: tuple[np.ndarray, np.ndarray],
        kernel: gpflow.kernels.Kernel,
        likelihood: gpflow.likelihoods.Likelihood,
        inputs: Inputs,
        outputs: OutputScale,
        num_inducing: int,
    ) -> None:
        self.outputs, self.inputs = outputs, inputs
        points = _inducing_variable(kernel, data[0], num_inducing)
        latents = getattr(likelihood, "num_classes", None) or likelihood.latent_dim or 1
        mean = outputs.constant_mean()
        super().__init__(kernel, likelihood, points, mean_function=mean, num_latent_gps=latents)
        self.set_data(data)

    def _absorb(self, Y: np.ndarray) -> np.ndarray:
        return super()._absorb(Y) if observes_latent(self.likelihood) else Y

    def predict_f(self, Xnew: Any, *args: bool, **kwargs: bool) -> tuple[tf.Tensor, tf.Tensor]:
        return super().predict_f(self.inputs.query(Xnew), *args, **kwargs)


def observes_latent(likelihood: gpflow.likelihoods.Likelihood | None) -> bool:
    """Whether the latent function has the units of y. Behind a link function it has none."""
    direct = (gpflow.likelihoods.Gaussian, gpflow.likelihoods.StudentT)
    return likelihood is None or isinstance(likelihood, direct)


def _inverse_root(model: gpflow.models.SGPR | gpflow.models.SVGP) -> tf.Tensor:
    prior = Kuu(model.inducing_variable, model.kernel, jitter=gpflow.default_jitter())
    identity = tf.eye(prior.shape[0], dtype=prior.dtype)
    return tf.linalg.triangular_solve(tf.linalg.cholesky(prior), identity)


def leverages(
    model: gpflow.models.SGPR | gpflow.models.SVGP, posterior: Posterior, X: tf.Tensor
) -> tf.Tensor:
    """How much [N, 1] of the prediction at each training point is its own observation."""
    cross = posterior.cross(X)
    carried, explained = (
        tf.reduce_sum(tf.square(tf.matmul(cross, root, transpose_b=True)), 1, keepdims=True)
        for root in (_inverse_root(model), posterior.factors.whitener)
    )
    return tf.clip_by_value((carried - explained) / model.likelihood.variance_at(X), 0.0, 0.999)


def sparse_factors(model: gpflow.models.SGPR | gpflow.models.SVGP) -> Factors:
    """The posterior's factors, from the mean and covariance S of the whitened inducing values.

    With L Lᵀ = k(Z, Z) and S = U diag(s) Uᵀ, the whitener is diag(√(1 - s)) Uᵀ L⁻¹.
    """
    Z = tf.convert_to_tensor(model.inducing_variable.Z)
    identity = tf.eye(Z.shape[0], dtype=Z.dtype)
    inverse = _inverse_root(model)
    if isinstance(model, gpflow.models.SVGP):
        mean = tf.convert_to_tensor(model.q_mu)
        root = (
            tf.linalg.diag(model.q_sqrt[:, 0]) if model.q_sqrt.shape.rank == 2 else model.q_sqrt[0]
        )
        if not model.whiten:
            mean, root = inverse @ mean, inverse @ root
        s, U = tf.linalg.eigh(tf.matmul(root, root, transpose_b=True))
    else:
        X, Y = map(tf.convert_to_tensor, model.data)
        gram, pull, step = identity, 0.0, TILE_ENTRIES // Z.shape[0]
        for start in range(0, X.shape[0], step):
            x, y = X[start : start + step], Y[start : start + step]
            scales = tf.math.rsqrt(model.likelihood.variance_at(x))
            features = tf.matmul(model.kernel(x, Z), inverse, transpose_b=True) * scales
            gram += tf.matmul(features, features, transpose_a=True)
            pull += tf.matmul(features, (y - model.mean_function(x)) * scales, transpose_a=True)
        precisions, U = tf.linalg.eigh(gram)
        s = 1 / precisions
        mean = (U * s) @ tf.matmul(U, pull, transpose_a=True)
    s = tf.clip_by_value(s, 0.0, 1.0)
    whitener = tf.matmul(U * tf.sqrt(1 - s), inverse, transpose_a=True)
    return Factors(
        Z, tf.matmul(inverse, mean, transpose_a=True), whitener, tf.linalg.diag(tf.sqrt(s))
    )
