"""Factorising a posterior covariance.

It is a difference of far larger matrices, so rounding can make it indefinite by more than any share
of its own diagonal. Its lowest eigenvalue says how much to add.
"""

import numpy as np
import tensorflow as tf

_MARGIN = 100  # times eps times the largest eigenvalue


def add_to_diagonal(covariance: tf.Tensor, amount: tf.Tensor | float) -> tf.Tensor:
    return tf.linalg.set_diag(covariance, tf.linalg.diag_part(covariance) + amount)


def rounding_lift(covariance: tf.Tensor) -> tf.Tensor:
    """What the diagonal of each matrix [..., N, N] needs for it to factorise, as [..., 1]."""
    eigenvalues = tf.linalg.eigvalsh(tf.stop_gradient(covariance))
    margin = _MARGIN * np.finfo(covariance.dtype.as_numpy_dtype).eps * eigenvalues[..., -1:]
    return 2 * tf.nn.relu(-eigenvalues[..., :1]) + margin


def posterior_cholesky(covariance: tf.Tensor, noise: tf.Tensor | float) -> tf.Tensor:
    """The factor of covariance + diag(noise). Eigenvalues are dear, so they are a last resort."""
    covariance = add_to_diagonal(covariance, noise)
    probe = tf.linalg.diag_part(tf.linalg.cholesky(tf.stop_gradient(covariance)))
    lift = tf.cond(
        tf.reduce_all(probe > 0) | ~tf.reduce_all(tf.math.is_finite(covariance)),
        lambda: tf.zeros_like(probe[..., :1]),
        lambda: rounding_lift(covariance),
    )
    return tf.linalg.cholesky(add_to_diagonal(covariance, tf.stop_gradient(lift)))
