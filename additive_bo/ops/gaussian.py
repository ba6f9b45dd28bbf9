"""The Gaussian log density with its closed-form gradient, in TensorFlow and in LAPACK."""

import math
import warnings

import numpy as np
import tensorflow as tf
from scipy.linalg import blas, lapack

from additive_bo.ops.gradients import Tensors, call_numpy, with_reverse_pass
from additive_bo.ops.runtime.backend import current_backend
from additive_bo.ops.runtime.threads import blas_threads_for

# Shares of the diagonal to add, in turn, until a matrix can be factorised.
_JITTERS = (0.0, 1e-13, 1e-11, 1e-9, 1e-7, 1e-5, 1e-3)
_LAPACK_FROM = 128  # rows; with fewer, the calls into Python cost more than LAPACK saves


def log_density(covariance: tf.Tensor, noise: tf.Tensor, residuals: tf.Tensor) -> tf.Tensor:
    """log N(residuals | 0, A), A = covariance + diag(noise), summed over the columns.

    Shapes are [N, N], [N] and [N, P]. With α = A⁻¹ residuals, the gradient is ½(ααᵀ - P A⁻¹) for
    A and -α for the residuals, at a fraction of the cost of differentiating the factorisation.
    A matrix that rounding has made indefinite gets the least jitter that mends it.
    """
    args = [covariance, noise, residuals]
    if current_backend() != "compiled" or (covariance.shape[0] or math.inf) < _LAPACK_FROM:
        return with_reverse_pass(_definition, _forward, _reverse, args)

    def forward(*args: tf.Tensor) -> Tensors:
        value, *kept = call_numpy(_lapack_forward, args, 3)
        return [tf.ensure_shape(value, []), *kept]

    def reverse(cotangent: tf.Tensor, _: Tensors, kept: Tensors) -> Tensors:
        return call_numpy(_lapack_reverse, [cotangent, *kept], 3)

    return with_reverse_pass(_definition, forward, reverse, args)


def cholesky(covariance: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The differentiable factor of covariance + diag(noise), and the jitter that it needed."""
    _, jitter = _factorise(tf.stop_gradient(covariance), tf.stop_gradient(noise))
    return _jittered_cholesky(covariance, noise, jitter), jitter


def warn_of_jitter(jitter: float) -> None:
    """Tell the user that a posterior rests on more than the model's own noise."""
    if jitter > 0:
        warnings.warn(
            f"The covariance matrix is singular to rounding; added {jitter:.0e} of its diagonal.",
            RuntimeWarning,
            stacklevel=2,
        )


def _jittered_cholesky(covariance: tf.Tensor, noise: tf.Tensor, jitter: tf.Tensor) -> tf.Tensor:
    diagonal = (tf.linalg.diag_part(covariance) + noise) * (1 + jitter)
    return tf.linalg.cholesky(tf.linalg.set_diag(covariance, diagonal))


def _factorise(covariance: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    jitters = tf.constant(_JITTERS, covariance.dtype)
    step, factor = tf.while_loop(
        lambda step, factor: (
            (step < len(_JITTERS) - 1) & ~tf.reduce_all(tf.linalg.diag_part(factor) > 0)
        ),
        lambda step, _: (step + 1, _jittered_cholesky(covariance, noise, jitters[step + 1])),
        (0, _jittered_cholesky(covariance, noise, jitters[0])),
    )
    return factor, tf.gather(jitters, step)


def _from_factor(factor: tf.Tensor, residuals: tf.Tensor) -> tf.Tensor:
    white = tf.linalg.triangular_solve(factor, residuals)
    log_scales = tf.math.log(tf.linalg.diag_part(factor))[:, None]
    return -tf.reduce_sum(0.5 * tf.square(white) + log_scales + 0.5 * math.log(2 * math.pi))


def _definition(covariance: tf.Tensor, noise: tf.Tensor, residuals: tf.Tensor) -> tf.Tensor:
    return _from_factor(cholesky(covariance, noise)[0], residuals)


def _forward(covariance: tf.Tensor, noise: tf.Tensor, residuals: tf.Tensor) -> Tensors:
    factor, _ = _factorise(covariance, noise)
    return [_from_factor(factor, residuals), factor]


def _reverse(cotangent: tf.Tensor, args: Tensors, kept: Tensors) -> Tensors:
    residuals, factor = args[2], kept[0]
    root = tf.linalg.triangular_solve(factor, tf.eye(tf.shape(factor)[0], dtype=factor.dtype))
    alpha = tf.matmul(root, root @ residuals, transpose_a=True)
    inverse = tf.matmul(root, root, transpose_a=True)
    outputs = tf.cast(tf.shape(residuals)[1], factor.dtype)
    matrix = 0.5 * cotangent * (tf.matmul(alpha, alpha, transpose_b=True) - outputs * inverse)
    return [matrix, tf.linalg.diag_part(matrix), -cotangent * alpha]


def _lapack_forward(covariance: np.ndarray, noise: np.ndarray, residuals: np.ndarray) -> list:
    for jitter in _JITTERS:
        matrix = covariance.copy()
        np.fill_diagonal(matrix, (covariance.diagonal() + noise) * (1 + jitter))
        # The transpose of a symmetric C array is the Fortran array that LAPACK works on in place.
        with blas_threads_for(len(matrix)):
            factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if not failed:
            break
    else:
        factor.fill(np.nan)
    with blas_threads_for(len(matrix)):
        alpha, _ = lapack.dpotrs(factor, residuals, lower=True)
    log_scale = np.log(factor.diagonal() * math.sqrt(2 * math.pi)).sum()
    return [-0.5 * np.vdot(alpha, residuals) - alpha.shape[1] * log_scale, factor.T, alpha]


def _lapack_reverse(cotangent: np.ndarray, factor: np.ndarray, alpha: np.ndarray) -> list:
    """The covariance is symmetric, so one triangle carries the gradient of both."""
    beta = -cotangent * alpha.shape[1]
    with blas_threads_for(len(factor)):
        inverse, _ = lapack.dpotri(factor.T, lower=True)
        matrix = blas.dsyrk(cotangent, alpha, beta, inverse, lower=True, overwrite_c=True).T
    diagonal = 0.5 * matrix.diagonal()
    np.fill_diagonal(matrix, diagonal)
    return [matrix, diagonal, -cotangent * alpha]
