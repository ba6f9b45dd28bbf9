"""Bounded memory: compute the rows of a result a tile at a time."""

from collections.abc import Callable

import tensorflow as tf

from additive_bo.ops.gradients import Tensors, pull_back, with_reverse_pass
from additive_bo.ops.runtime.backend import is_saving

type Size = int | tf.Tensor


def length(tensor: tf.Tensor, axis: int = 0) -> Size:
    """The length of an axis, as a Python number where it is known."""
    known = tensor.shape[axis]
    return tf.shape(tensor)[axis] if known is None else known


def ceiling_divide(numerator: Size, denominator: Size) -> Size:
    """The quotient of whole numbers, rounded up."""
    return (numerator + denominator - 1) // denominator


def _fits(rows: Size, per_tile: Size) -> bool:
    return isinstance(rows, int) and isinstance(per_tile, int) and rows <= max(per_tile, 1)


def _tiles(rows: Size, per_tile: Size) -> tf.Tensor:
    """Row numbers [tiles, size]. XLA needs equal tiles, so the last may run past the end."""
    count = tf.maximum(ceiling_divide(rows, tf.maximum(per_tile, 1)), 1)
    size = ceiling_divide(rows, count)
    return tf.reshape(tf.range(count * size), [count, size])


def map_rows(
    function: Callable[[tf.Tensor], tf.Tensor], rows: Size, per_tile: Size, dtype: tf.DType
) -> tf.Tensor:
    """The matrix `function(range(rows))`, at most `per_tile` rows at a time."""
    if _fits(rows, per_tile):
        return function(tf.range(rows))
    tiles = tf.minimum(_tiles(rows, per_tile), rows - 1)
    stacked = tf.map_fn(function, tiles, fn_output_signature=dtype, parallel_iterations=1)
    result = tf.reshape(stacked, [tf.size(tiles), length(stacked, 2)])[:rows]
    return tf.ensure_shape(result, [rows if isinstance(rows, int) else None, stacked.shape[2]])


def recomputed_rows(
    function: Callable[..., tf.Tensor], args: Tensors, rows: Size, per_tile: Size
) -> tf.Tensor:
    """`function(range(rows), *args)` by tiles, which the reverse pass recomputes, not stores."""

    def whole(*args: tf.Tensor) -> tf.Tensor:
        return function(tf.range(rows), *args)

    def forward(*args: tf.Tensor) -> Tensors:
        return [map_rows(lambda index: function(index, *args), rows, per_tile, args[0].dtype)]

    def reverse(cotangent: tf.Tensor, args: Tensors, _: Tensors) -> Tensors:
        def add_tile(totals: Tensors, tile: tf.Tensor) -> Tensors:
            index = tf.minimum(tile, rows - 1)
            share = tf.gather(cotangent, index) * tf.cast(tile < rows, cotangent.dtype)[:, None]
            parts = pull_back(lambda *at: function(index, *at), args, share)
            return [tf.ensure_shape(t + p, t.shape) for t, p in zip(totals, parts, strict=True)]

        zeros = [tf.zeros_like(arg) for arg in args]
        return tf.foldl(add_tile, _tiles(rows, per_tile), zeros, parallel_iterations=1)

    if _fits(rows, per_tile):
        return whole(*args)
    if is_saving():  # a SavedModel cannot keep a custom gradient that has one of its own
        return forward(*args)[0]
    return with_reverse_pass(whole, forward, reverse, args)
