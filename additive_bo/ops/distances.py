"""Squared distances by matrix products."""

import math

import numpy as np
import tensorflow as tf


def squared_distances(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """|a_i - b_j|², from [..., N, D] and [..., M, D] to [..., N, M].

    Its error is about 1e-16 |a|², so the points must lie within a few hundred units of the origin.
    """
    return _sums_less_products(_dot(a, a), a, _dot(b, b), b)


def wide_squared_distances(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """`squared_distances` with about a millionth of its error, for two matrix products.

    Each point is split as h + l, with h on a grid so coarse that |h_i - h_j|² is computed without
    rounding. What remains is 2 (h_i - h_j)·(l_i - l_j) + |l_i - l_j|², and l is small.
    """
    bits = (np.finfo(a.dtype.as_numpy_dtype).nmant - 2 - math.ceil(math.log2(a.shape[-1]))) // 2
    extent = tf.reduce_max(tf.abs(tf.concat([a, b], -2)), [-2, -1], keepdims=True)
    exponent = tf.math.ceil(tf.math.log(tf.maximum(extent, 1.0)) / math.log(2))
    grid = tf.round(tf.exp(exponent * math.log(2))) / 2.0**bits
    high_a, high_b = (tf.stop_gradient(tf.round(t / grid) * grid) for t in (a, b))
    low_a, low_b = a - high_a, b - high_b
    return squared_distances(high_a, high_b) + _sums_less_products(
        _dot(low_a, a + high_a),
        tf.concat([low_a, high_a], -1),
        _dot(low_b, b + high_b),
        tf.concat([b, low_b], -1),
    )


def _dot(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(a * b, -1, keepdims=True)


def _sums_less_products(p: tf.Tensor, a: tf.Tensor, q: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """p_i + q_j - 2 a_i·b_j, as one matrix product."""
    left = tf.concat([-2 * a, p, tf.ones_like(p)], -1)
    return tf.matmul(left, tf.concat([b, tf.ones_like(q), q], -1), transpose_b=True)
