from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import additive_bo as abo
from additive_bo.ops.gradients import pull_back
from additive_bo.ops.primitive import additive_matrix
from tests.references import assert_close, finite_difference


def arguments(rng, N, M, D, R):
    shapes = [(N, D), (M, D), (D,), (D,), (R + 1,), (N, D), (M, D)]
    return [tf.constant(rng.random(shape)) for shape in shapes]


def cross(x, y, p, w, s, u, v):
    return additive_matrix(x, y, p, w, s, (-u, -v))


def symmetric(x, y, p, w, s, u, v):
    return additive_matrix(x, None, p, w, s, (-u, None))


@pytest.mark.parametrize("function", [cross, symmetric])
@pytest.mark.parametrize(
    "size", [(1, 1, 1, 1), (65, 3, 4, 4), (301, 257, 20, 3), (130, 190, 12, 9)]
)
def test_back_ends_agree_across_blocks_tiles_and_threads(function, size, rng):
    args, results = arguments(rng, *size), []
    cotangent = tf.constant(rng.normal(size=function(*args).shape))
    for name in ("compiled", "tensorflow"):
        with abo.backend(name):
            results.append([function(*args), *pull_back(function, args, cotangent)])
    for actual, expected in zip(*results, strict=True):
        assert_close(actual, expected, 1e-11)


def test_second_derivatives_match_finite_differences_in_a_graph(rng, backend):
    x, *rest = arguments(rng, 4, 3, 3, 2)

    def slope(x):
        gradient = pull_back(lambda x: tf.sin(cross(x, *rest)), [x], None)[0]
        return tf.reduce_sum(tf.square(gradient))

    signature = [tf.TensorSpec([None, 3], tf.float64)]
    curvature = tf.function(lambda x: pull_back(slope, [x], None)[0], input_signature=signature)
    expected = finite_difference(lambda x: slope(tf.constant(x)), x.numpy())
    assert_close(curvature(x), expected, 1e-7)


def test_many_threads_may_call_at_once(rng):
    args = arguments(rng, 300, 300, 10, 3)
    with ThreadPoolExecutor(6) as pool:
        for result in pool.map(lambda _: cross(*args), range(12)):
            np.testing.assert_array_equal(result, cross(*args))


def test_nan_inputs_are_not_hidden(backend):
    one = tf.ones(1, tf.float64)
    x = tf.constant([[np.nan], [0.0]], tf.float64)
    matrix = additive_matrix(x, None, one, one, tf.ones(2, tf.float64))
    assert np.isnan(matrix).tolist() == [[True, True], [True, False]]


def test_an_unknown_back_end_is_refused():
    with pytest.raises(ValueError, match="got 'gpu'"), abo.backend("gpu"):
        pass
