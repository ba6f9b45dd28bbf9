"""Inducing points: which rows of the data, and with what jitter."""

import gpflow
import numpy as np
import tensorflow as tf
from gpflow.covariances import Kuu

from additive_bo.ops.runtime.graphs import traced

_POOL = 10_000  # rows that inducing points are chosen from
_EXPLAINED = 1e-9  # of the largest variance: a row with less left would only add rounding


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
    column = traced(_covariance, [kernel], [[None, X.shape[1]]] * 2, tf.as_dtype(X.dtype))
    unexplained = kernel(pool, full_cov=False).numpy()
    floor = _EXPLAINED * unexplained.max()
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


def inducing_variable(
    kernel: gpflow.kernels.Kernel, X: np.ndarray, count: int
) -> RelativeInducingPoints:
    """At most `count` rows of X, which are not trained."""
    Z = choose_inducing_points(kernel, X.astype(gpflow.default_float()), min(count, len(X)))
    points = RelativeInducingPoints(Z)
    gpflow.set_trainable(points, False)
    return points
