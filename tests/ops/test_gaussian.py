import numpy as np
import pytest
import tensorflow as tf
from scipy import stats

from additive_bo.ops.gaussian import cholesky, log_density
from additive_bo.ops.gradients import pull_back
from tests.references import assert_close, finite_difference

PADDING = 130


def density(root, noise, residuals):
    """The padding has a log density of zero, and makes the matrix large enough for LAPACK."""
    root, residuals = (tf.pad(t, [[0, PADDING], [0, 0]]) for t in (root, residuals))
    noise = tf.pad(noise, [[0, PADDING]], constant_values=np.float64(0.5 / np.pi))
    return 3 * log_density(root @ tf.transpose(root), noise, residuals)


def test_value_and_two_derivatives(rng, backend):
    root, noise, residuals = values = [rng.normal(size=(5, 5)), rng.random(5), rng.random((5, 2))]
    args = list(map(tf.constant, values))
    normal = stats.multivariate_normal(cov=root @ root.T + np.diag(noise))
    assert_close(density(*args), 3 * normal.logpdf(residuals.T).sum())

    def steepness(*args):
        return sum(tf.reduce_sum(tf.square(g)) for g in pull_back(density, args, None))

    for function in (density, steepness):
        for i, gradient in enumerate(pull_back(function, args, None)):

            def along(value, i=i, function=function):
                return function(*args[:i], tf.constant(value), *args[i + 1 :])

            assert_close(gradient, finite_difference(along, values[i]), 1e-6)


@pytest.mark.parametrize("size", [6, 130])
def test_a_singular_matrix_gets_the_least_jitter(size, backend):
    ones, zeros = tf.ones((size, size), tf.float64), tf.zeros(size, tf.float64)
    factor, jitter = cholesky(ones, zeros)
    assert float(jitter) == 1e-13
    assert_close(factor @ tf.transpose(factor), ones)
    assert np.isfinite(log_density(ones, zeros, ones[:, :1]))
