from itertools import product

import numpy as np
import pytest
import tensorflow as tf

from additive_bo import kernels as K
from tests.references import assert_close, rbf_factors, subset_sum

SCALES = np.array([0.3, 0.5, 0.9, 1.4])


def power_mean(factors, p):
    return np.mean(np.power(factors, p), 0) ** (1 / p)


@pytest.mark.parametrize("p", [1.0, 0.75, 0.5, 0.4, 1 / 3, 0.013, 1e-3])
def test_haad_mixes_the_neighbouring_power_means(p, rng, backend):
    X = rng.random((8, 4))
    factors, (m, t) = rbf_factors(X, X, SCALES), divmod(1 / p, 1)
    expected = (1 - t) * power_mean(factors, 1 / m) + t * power_mean(factors, 1 / (m + 1))
    assert_close(K.HAAD(SCALES, p, 2.0)(X), 2 * expected)


@pytest.mark.parametrize("p", [0.0, 1e-12])
def test_haad_tends_to_the_geometric_mean(p, rng, backend):
    X = rng.random((8, 4))
    assert_close(K.HAAD(SCALES, p)(X), np.prod(rbf_factors(X, X, SCALES), 0) ** 0.25)


def test_haad_is_a_covariance_where_the_power_mean_is_not():
    X, scales = np.array(list(product(np.linspace(0, 1, 7), repeat=3))), [0.2] * 3
    assert np.linalg.eigvalsh(power_mean(rbf_factors(X, X, scales), 0.75))[0] < -0.5
    for p in (0, 0.1, 0.37, 0.6, 0.75, 0.9, 1):
        assert np.linalg.eigvalsh(K.HAAD(scales, p)(X))[0] > -1e-11


@pytest.mark.parametrize("p", [0.0, 1.0])
def test_haad_can_be_trained_away_from_either_end(p, rng):
    kernel, X = K.HAAD(SCALES, p), np.vstack([rng.random((5, 4)), np.full(4, 1e3)])
    assert kernel.p.numpy() == p
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(kernel(X))
    assert 0.01 < tape.gradient(total, kernel.p.unconstrained_variable) < 100


@pytest.mark.parametrize("order", [1, 2, 4])
def test_el_takes_roots_of_the_factors(order, rng, backend):
    X, variances = rng.random((8, 4)), rng.random(order + 1)
    factors = np.array(rbf_factors(X, X, SCALES))
    terms = [variances[r] * subset_sum(factors ** (1 / r), r) for r in range(1, order + 1)]
    assert_close(K.EL(SCALES, order, variances)(X), variances[0] + sum(terms))


def test_el_has_a_gradient_where_factors_underflow(backend):
    kernel = K.EL([1e-3, 1e-3])
    with tf.GradientTape() as tape:
        matrix = kernel(np.array([[0.0, 0.0], [5.0, 5.0]]))
    assert all(np.isfinite(g).all() for g in tape.gradient(matrix, kernel.trainable_variables))
