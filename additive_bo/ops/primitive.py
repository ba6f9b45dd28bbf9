"""The operation under every additive-family kernel, and its definition in TensorFlow."""

from functools import partial

import tensorflow as tf

from additive_bo.ops import polynomials
from additive_bo.ops.gradients import Tensors, call_numpy, with_reverse_pass
from additive_bo.ops.runtime.backend import current_backend
from additive_bo.ops.tiling import length, recomputed_rows

# Entries in one [D, rows, M] tile, unless the result is so large that a share of it is more.
_TILE_ENTRIES = 2**20


def additive_matrix(
    x: tf.Tensor,
    y: tf.Tensor | None,
    precisions: tf.Tensor,
    weights: tf.Tensor,
    coefficients: tf.Tensor,
    offsets: tuple[tf.Tensor, tf.Tensor | None] | None = None,
) -> tf.Tensor:
    """Σ_r coefficients[r] e_r(z_1, …, z_D) for every pair of rows of x and y.

    With g_d = exp(-½ precisions[d] (x_d - y_d)²), the factor z_d is weights[d] g_d. Given
    `offsets` (u, v), shaped like x and y, it is weights[d] (g_d - (1 + u_d)(1 + v_d)).

    [N, D] and [M, D] give [N, M]. With y and v None, x is [..., N, D] and gives [..., N, N].

    Differences are taken before scaling, so distance from the origin costs no accuracy. At long
    lengthscales both terms of the factor near 1, so it is formed from their offsets from 1.
    """
    centred, symmetric = offsets is not None, y is None
    u, v = offsets or (tf.zeros_like(x), None if symmetric else tf.zeros_like(y))
    args = [precisions, weights, coefficients, x, u, *(() if symmetric else (y, v))]
    definition = partial(_definition, centred)
    if current_backend() != "compiled" or x.shape.rank > 2:
        return definition(*args)

    from additive_bo.ops import compiled  # importing Numba takes a while

    def forward(*args: tf.Tensor) -> Tensors:
        (matrix,) = call_numpy(partial(compiled.forward, centred), args, 1)
        return [tf.ensure_shape(matrix, [x.shape[0], args[-1].shape[0]])]

    def reverse(cotangent: tf.Tensor, args: Tensors, _: Tensors) -> Tensors:
        return call_numpy(partial(compiled.reverse, centred), [cotangent, *args], len(args))

    return with_reverse_pass(definition, forward, reverse, args)


def diagonal_factors(weights: tf.Tensor, u: tf.Tensor) -> tf.Tensor:
    """The factors [..., D] of `additive_matrix` where x = y, given the offsets."""
    return -weights * u * (2 + u)


def _definition(centred: bool, *args: tf.Tensor) -> tf.Tensor:
    precisions, weights, coefficients, x, u = args[:5]
    y, v = args[5:] or (x, u)
    dimension, order = x.shape[-1], coefficients.shape[0] - 1
    batched = x.shape.rank > 2
    columns = length(y, -2)
    shape = tf.concat([tf.shape(x)[:-1], [columns]], 0)
    static_shape = x.shape[:-1].concatenate(y.shape[-2:-1])

    x, u = (tf.reshape(t, [-1, dimension]) for t in (x, u))
    if batched:
        y, v = (tf.reshape(t, [-1, columns, dimension]) for t in (y, v))
    newton = order <= polynomials.NEWTON_MAX_ORDER and order < dimension
    if newton:
        sizes = tf.reduce_sum(tf.abs(diagonal_factors(weights, u)), 0) if centred else weights
        largest_first = tf.math.top_k(tf.stop_gradient(sizes), dimension).indices
        # A product with a permutation matrix is exact, and its gradient is dense.
        permutation = tf.one_hot(largest_first, dimension, dtype=x.dtype)
        precisions, weights, x, u, y, v = (
            tf.einsum("...j,ij->...i", t, permutation) for t in (precisions, weights, x, u, y, v)
        )

    def tile(index: tf.Tensor, *args: tf.Tensor) -> tf.Tensor:
        precisions, weights, coefficients, x, u, y, v = args
        x, u = (tf.transpose(tf.gather(t, index))[:, :, None] for t in (x, u))
        y, v = (
            tf.transpose(tf.gather(t, index // columns) if batched else t[None], [2, 0, 1])
            for t in (y, v)
        )
        exponent = -0.5 * precisions[:, None, None] * tf.square(x - y)
        factors = tf.math.expm1(exponent) - (u + v + u * v) if centred else tf.exp(exponent)
        expand = polynomials.by_newton if newton else polynomials.by_recurrence
        return polynomials.combine(coefficients, expand(weights[:, None, None] * factors, order))

    rows, depth = length(x), dimension * (1 if newton else order)
    floor = _TILE_ENTRIES // depth // (columns + 1)
    per_tile = floor + rows // (4 * depth)
    matrix = recomputed_rows(tile, [precisions, weights, coefficients, x, u, y, v], rows, per_tile)
    return tf.ensure_shape(tf.reshape(matrix, shape), static_shape)
