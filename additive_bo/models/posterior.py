"""One form of the posterior for exact and sparse models. It is a value: nothing here assigns."""

from typing import NamedTuple

import gpflow
import numpy as np
import tensorflow as tf
from gpflow.base import MeanAndVariance

from additive_bo.models.outputs import Link
from additive_bo.ops.gaussian import cholesky
from additive_bo.ops.rounding import posterior_cholesky
from additive_bo.ops.runtime.graphs import traced
from additive_bo.ops.tiling import Size, length, map_rows

# Entries of the cross-covariance that exist at one time.
TILE_ENTRIES = 2**21
_NEVER_TILED = 1024  # points: so few fit in memory, and a loop would only slow their graph
_RESOLUTION = 50  # times eps times the prior variance: any lower posterior variance is rounding


class Factors(NamedTuple):
    """With k = k(basis, x), the mean is kᵀ weights and the variance is k(x, x) - |whitener k|².

    In a draw, the weights vary by whitenerᵀ (whitener f(basis) + noise_root ξ), where f is a draw
    from the prior and ξ is white.
    """

    basis: tf.Tensor  # [N, D]
    weights: tf.Tensor  # [N, 1]
    whitener: tf.Tensor  # [N, N]
    noise_root: tf.Tensor  # [N, N]


def exact_factors(
    kernel: gpflow.kernels.Kernel, X: tf.Tensor, residuals: tf.Tensor, noise: tf.Tensor
) -> tuple[Factors, tf.Tensor]:
    """The factors given noisy observations, and the jitter that they needed."""
    factor, jitter = cholesky(kernel(X), noise)
    whitener = tf.linalg.triangular_solve(factor, tf.eye(length(X), dtype=factor.dtype))
    weights = tf.linalg.cholesky_solve(factor, residuals)
    return Factors(X, weights, whitener, whitener * tf.sqrt(noise)), jitter


class Posterior(NamedTuple):
    """A Gaussian process over the latent function, and the `link` from that to the user's units.

    The `model` supplies the kernel, the mean function and the likelihood, so a posterior holds
    until that model's parameters change. Moments are on the latent scale.
    """

    model: gpflow.models.GPModel
    link: Link
    factors: Factors

    @property
    def dtype(self) -> tf.DType:
        return self.factors.basis.dtype

    @property
    def rows_per_tile(self) -> Size:
        """How many points to take at a time, so that memory is bounded."""
        return TILE_ENTRIES // length(self.factors.basis)

    def noise_at(self, z: tf.Tensor) -> tf.Tensor:
        """The noise variance of an observation, at a latent value."""
        return self.model.likelihood.variance + self.link.extra_noise(z)

    def cross(self, X: tf.Tensor) -> tf.Tensor:
        """k(X, basis), from [..., M, D] to [..., M, N]."""
        return self.model.kernel(X, tf.ensure_shape(self.factors.basis, [None, X.shape[-1]]))

    def _mean_from(self, X: tf.Tensor, cross: tf.Tensor) -> tf.Tensor:
        weights = tf.ensure_shape(self.factors.weights, [None, 1])
        return self.model.mean_function(X) + cross @ weights

    def _project(self, X: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The mean, and the whitened cross-covariance."""
        cross = self.cross(X)
        return self._mean_from(X, cross), tf.matmul(cross, self.factors.whitener, transpose_b=True)

    def mean(self, X: tf.Tensor) -> tf.Tensor:
        """The mean, from [M, D] to [M, 1], for less than the cost of `marginals`."""

        def tile(index: tf.Tensor) -> tf.Tensor:
            rows = tf.gather(X, index)
            return self._mean_from(rows, self.cross(rows))

        return map_rows(tile, length(X), self.rows_per_tile, X.dtype)

    def latent_moments(self, X: tf.Tensor) -> MeanAndVariance:
        """Means and variances, from [M, D] to [M, 1], in one piece."""
        mean, white = self._project(X)
        prior = self.model.kernel(X, full_cov=False)
        return mean, _resolved(prior - tf.reduce_sum(tf.square(white), -1), prior)[:, None]

    def marginals(self, X: tf.Tensor) -> MeanAndVariance:
        """`latent_moments` from [..., D] to [..., 1], in bounded memory."""
        flat = tf.reshape(X, [-1, X.shape[-1]])

        def tile(index: tf.Tensor) -> tf.Tensor:
            rows = tf.gather(flat[None], index, axis=1)[0]  # off axis 0, the gradient is dense
            return tf.concat(self.latent_moments(rows), -1)

        rows = length(flat)
        few = isinstance(rows, int) and rows <= _NEVER_TILED
        both = map_rows(tile, rows, rows if few else self.rows_per_tile, X.dtype)
        both = tf.reshape(both, tf.concat([tf.shape(X)[:-1], [2]], 0))
        both = tf.ensure_shape(both, [*X.shape[:-1], 2])
        return both[..., :1], both[..., 1:]

    def joint(self, X: tf.Tensor) -> MeanAndVariance:
        """Means [..., B, 1] and covariances [..., B, B], from [..., B, D]."""
        mean, white = self._project(X)
        prior = self.model.kernel(X)
        covariance = prior - tf.matmul(white, white, transpose_b=True)
        variances = _resolved(tf.linalg.diag_part(covariance), tf.linalg.diag_part(prior))
        return mean, tf.linalg.set_diag(covariance, variances)

    def covariance(self, X: tf.Tensor, X2: tf.Tensor) -> tf.Tensor:
        """The covariance [..., N, M] between [..., N, D] and [M, D]."""
        explained = tf.matmul(self._project(X)[1], self._project(X2)[1], transpose_b=True)
        return self.model.kernel(X, X2) - explained

    def moments_given(
        self, X: tf.Tensor, extra_X: tf.Tensor, extra_Y: tf.Tensor, joint: bool
    ) -> MeanAndVariance:
        """`joint` or `marginals` at [M, D], for each batch of further data [..., N, D].

        The further observations are in the user's units. No variance depends on them.
        """
        targets = self.link.to_latent(extra_Y)
        expected, covariance = self.joint(extra_X)
        factor = posterior_cholesky(covariance, self.noise_at(expected)[..., 0])
        gain = tf.linalg.triangular_solve(factor, self.covariance(extra_X, X))
        surprise = tf.linalg.triangular_solve(factor, targets - expected)
        mean, before = self.joint(X) if joint else self.marginals(X)
        mean += tf.matmul(gain, surprise, transpose_a=True)
        if joint:
            return mean, before - tf.matmul(gain, gain, transpose_a=True)
        return mean, _resolved(before - tf.reduce_sum(tf.square(gain), -2)[..., None], before)

    def given_pending(self, points: np.ndarray) -> "Posterior":
        """The posterior if `points` [P, D] were observed at their means, which lowers variances.

        This is the kriging believer of Ginsbourger, Le Riche and Carraro, 2010.
        """
        if not len(points):
            return self
        extend = traced(_extended_factors, [self], [[None, points.shape[1]]], self.dtype)
        return self._replace(factors=extend(points))


def _extended_factors(posterior: Posterior, points: tf.Tensor) -> Factors:
    """One more block of the whitener: what is new at the points, over its Cholesky factor."""
    basis, weights, whitener, noise_root = posterior.factors
    count = tf.shape(points)[0]
    mean, covariance = posterior.joint(points)
    noise = posterior.noise_at(mean)[:, 0]
    factor = posterior_cholesky(covariance, noise)
    white = tf.matmul(posterior.cross(points), whitener, transpose_b=True)

    def extended(old: tf.Tensor, diagonal: tf.Tensor) -> tf.Tensor:
        rows = tf.concat([-white @ old, tf.linalg.diag(diagonal)], 1)
        blocks = [tf.pad(old, [[0, 0], [0, count]]), tf.linalg.triangular_solve(factor, rows)]
        return tf.concat(blocks, 0)

    return Factors(
        tf.concat([basis, points], 0),
        tf.pad(weights, [[0, count], [0, 0]]),  # a value at its mean moves no other mean
        extended(whitener, tf.ones_like(noise)),
        extended(noise_root, tf.sqrt(noise)),
    )


def _resolved(variance: tf.Tensor, prior: tf.Tensor) -> tf.Tensor:
    """A variance that was found by subtraction from `prior`, kept above its rounding error."""
    limits = np.finfo(variance.dtype.as_numpy_dtype)
    return tf.maximum(variance, _RESOLUTION * limits.eps * prior + limits.tiny)
