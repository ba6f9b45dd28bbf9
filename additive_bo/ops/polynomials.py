"""Elementary symmetric polynomials e_r, in TensorFlow operations. Factors lie along axis 0."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

# Newton's identities alternate in sign. Up to this order they lose about one digit.
NEWTON_MAX_ORDER = 4
# A product with a triangle of ones is up to twice as fast as a scan, but its cost grows as D².
_TRIANGLE_MAX_FACTORS = 50


def add_factor(e: Sequence[tf.Tensor], z: tf.Tensor, order: int) -> list[tf.Tensor]:
    """[e_1, e_2, …] with one more factor, by e_r ← e_r + z e_{r-1}, up to `order`."""
    raised = [z, *(z * term for term in e[: order - 1])]
    return [old + new for old, new in zip(e, raised, strict=False)] + raised[len(e) :]


def by_recurrence(z: tf.Tensor, order: int) -> list[tf.Tensor]:
    """[e_1, …, e_order]: `add_factor` over all factors as cumulative sums. Nothing cancels."""
    terms = z
    e = [tf.reduce_sum(terms, 0)]
    for _ in range(1, order):
        terms = z * _sums_before(terms)
        e.append(tf.reduce_sum(terms, 0))
    return e


def _sums_before(terms: tf.Tensor) -> tf.Tensor:
    """For each factor, the sum of the terms before it."""
    count = terms.shape[0]
    # Vectors are too small to gain, and a GPU would round a float32 product to three digits.
    if terms.shape.rank > 2 and terms.dtype == tf.float64 and count <= _TRIANGLE_MAX_FACTORS:
        return tf.tensordot(np.tri(count, k=-1), terms, 1)
    return tf.cumsum(terms, exclusive=True)


def by_newton(z: tf.Tensor, order: int) -> list[tf.Tensor]:
    """[e_1, …, e_order] from power sums p_i: e_r = (1/r) Σ_i (-1)^(i-1) e_{r-i} p_i.

    It needs only sums over the factors, which XLA fuses. Its error is relative to the r-th power
    of the largest factor, so the `order` largest, which must come first, are added one by one.
    """
    largest, rest = tf.split(z, [order, z.shape[0] - order])
    e: list[tf.Tensor] = []
    signed_sums: list[tf.Tensor] = []
    power = rest
    for r in range(1, order + 1):
        signed_sums.append(tf.reduce_sum(power, 0))
        e.append(sum((signed_sums[i] * e[-1 - i] for i in range(r - 1)), signed_sums[-1]) / r)
        power = -power * rest
    for factor in tf.unstack(largest):
        e = add_factor(e, factor, order)
    return e


def combine(coefficients: tf.Tensor, e: Sequence[tf.Tensor]) -> tf.Tensor:
    """Σ_r coefficients[r] e_r, given [e_1, …, e_R] and with e_0 = 1."""
    constant, *rest = tf.unstack(coefficients)
    return constant + tf.add_n([s * term for s, term in zip(rest, e, strict=True)])


def symmetric_sum(coefficients: tf.Tensor, z: tf.Tensor) -> tf.Tensor:
    """Σ_r coefficients[r] e_r(z), for factors in any order."""
    return combine(coefficients, by_recurrence(z, coefficients.shape[0] - 1))
