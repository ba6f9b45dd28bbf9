"""One form of the posterior for exact and sparse models."""

from typing import Any, NamedTuple

import gpflow
import numpy as np
import tensorflow as tf

from additive_bo.ops.gaussian import cholesky
from additive_bo.ops.tiling import length, map_rows

# Entries of the cross-covariance that exist at one time.
TILE_ENTRIES = 2**21
# Below this share of the prior variance, a posterior variance is rounding error.
_RESOLUTION = 50


class Factors(NamedTuple):
    """With k = k(basis, x), the mean is kᵀ weights and the variance is k(x, x) - |whitener k|².

    In a draw, the weights vary by whitenerᵀ (whitener f(basis) + noise_root ξ), where f is a draw
    from the prior and ξ is white.
    """

    basis: Any  # [N, D]
    weights: Any  # [N, 1]
    whitener: Any  # [N, N]
    noise_root: Any  # [N, N]


def exact_factors(
    kernel: gpflow.kernels.Kernel, X: tf.Tensor, residuals: tf.Tensor, noise: tf.Tensor
) -> tuple[Factors, tf.Tensor]:
    """The factors given noisy observations, and the jitter that they needed."""
    factor, jitter = cholesky(kernel(X), noise)
    whitener = tf.linalg.triangular_solve(factor, tf.eye(length(X), dtype=factor.dtype))
    weights = tf.linalg.cholesky_solve(factor, residuals)
    return Factors(X, weights, whitener, whitener * tf.sqrt(noise)), jitter


class Posterior:
    """The latent function's posterior. Its `factors` may be tensors or variables."""

    def __init__(
        self, kernel: gpflow.kernels.Kernel, mean_function: gpflow.functions.Function, factors: Any
    ) -> None:
        self.kernel, self.mean_function, self.factors = kernel, mean_function, factors

    @property
    def rows_per_tile(self) -> Any:
        """How many points to take at a time, so that memory is bounded."""
        return TILE_ENTRIES // length(self.factors.basis)

    def cross(self, X: tf.Tensor) -> tf.Tensor:
        """k(X, basis), from [..., M, D] to [..., M, N]."""
        return self.kernel(X, tf.convert_to_tensor(self.factors.basis))

    def _project(self, X: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        cross = self.cross(X)
        mean = self.mean_function(X) + cross @ self.factors.weights
        return mean, tf.matmul(cross, self.factors.whitener, transpose_b=True)

    def mean(self, X: tf.Tensor) -> tf.Tensor:
        """The mean, from [M, D] to [M, 1], for less than the cost of `marginals`."""

        def tile(index: tf.Tensor) -> tf.Tensor:
            rows = tf.gather(X, index)
            return self.mean_function(rows) + self.cross(rows) @ self.factors.weights

        return map_rows(tile, length(X), self.rows_per_tile, X.dtype)

    def few_marginals(self, X: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """`marginals` of [M, D] in one piece."""
        mean, white = self._project(X)
        prior = self.kernel(X, full_cov=False)
        return mean, resolved(prior - tf.reduce_sum(tf.square(white), -1), prior)[:, None]

    def marginals(self, X: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Means and variances, from [..., D] to [..., 1], in bounded memory."""
        flat = tf.reshape(X, [-1, X.shape[-1]])

        def tile(index: tf.Tensor) -> tf.Tensor:
            rows = tf.gather(flat[None], index, axis=1)[0]  # off axis 0, the gradient is dense
            return tf.concat(self.few_marginals(rows), -1)

        rows = length(flat)
        few = isinstance(rows, int) and rows <= 1024
        both = map_rows(tile, rows, rows if few else self.rows_per_tile, X.dtype)
        both = tf.reshape(both, tf.concat([tf.shape(X)[:-1], [2]], 0))
        both = tf.ensure_shape(both, [*X.shape[:-1], 2])
        return both[..., :1], both[..., 1:]

    def joint(self, X: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Means [..., B, 1] and covariances [..., B, B], from [..., B, D]."""
        mean, white = self._project(X)
        prior = self.kernel(X)
        covariance = prior - tf.matmul(white, white, transpose_b=True)
        variances = resolved(tf.linalg.diag_part(covariance), tf.linalg.diag_part(prior))
        return mean, tf.linalg.set_diag(covariance, variances)

    def covariance(self, X: tf.Tensor, X2: tf.Tensor) -> tf.Tensor:
        """The covariance [..., N, M] between [..., N, D] and [M, D]."""
        explained = tf.matmul(self._project(X)[1], self._project(X2)[1], transpose_b=True)
        return self.kernel(X, X2) - explained


class StoredPosterior(Posterior):
    """A posterior in variables, so that graphs which read it follow it as the data grow."""

    def __init__(
        self,
        kernel: gpflow.kernels.Kernel,
        mean_function: gpflow.functions.Function,
        dimension: int,
    ) -> None:
        self._widths = (dimension, 1, None, None)
        zeros = [tf.zeros([1, width or 1], gpflow.default_float()) for width in self._widths]
        super().__init__(kernel, mean_function, self._variables(zeros))

    def _variables(self, values: Any) -> Factors:
        pairs = zip(values, self._widths, strict=True)
        return Factors(
            *(tf.Variable(v, trainable=False, shape=[None, width]) for v, width in pairs)
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copied variable forgets that its shape may change."""
        self.__dict__.update(state)
        self.factors = self._variables(self.factors)

    def store(self, factors: Factors) -> None:
        for variable, value in zip(self.factors, factors, strict=True):
            variable.assign(value)


def resolved(variance: tf.Tensor, prior: tf.Tensor) -> tf.Tensor:
    """A variance that was found by subtraction from `prior`, kept above its rounding error."""
    limits = np.finfo(variance.dtype.as_numpy_dtype)
    return tf.maximum(variance, _RESOLUTION * limits.eps * prior + limits.tiny)
