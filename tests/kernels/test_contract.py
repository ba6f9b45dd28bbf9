"""What every kernel must do, whatever its formula."""

import copy
import pickle

import gpflow
import numpy as np
import pytest
import tensorflow as tf

import additive_bo as abo
from additive_bo import kernels as K
from tests.kernels.cases import CASES
from tests.references import assert_close


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


@pytest.fixture
def kernel(case):
    return case[1]()


@pytest.fixture
def X(case, rng):
    return rng.random((12, case[0]))


def test_every_kernel_class_has_a_case():
    public = [getattr(K, name) for name in K.__all__]
    classes = {c for c in public if issubclass(c, gpflow.kernels.Kernel)}
    assert classes == {type(make()) for _, make in CASES.values()}


def test_is_a_covariance(kernel, X, backend):
    matrix = kernel(X).numpy()
    assert_close(matrix, matrix.T, 1e-13)
    assert np.linalg.eigvalsh(matrix)[0] > -1e-12
    assert_close(kernel(X, full_cov=False), matrix.diagonal())
    assert_close(kernel(X[:5], X), matrix[:5])
    assert_close(kernel(X, X[:1]), matrix[:, :1])
    assert kernel(X[:0], X).shape == (0, 12)
    assert kernel(X, X[:0]).shape == (12, 0)


def test_broadcasts_like_gpflow(kernel, X):
    matrix, batches = kernel(X).numpy(), X.reshape(2, 2, 3, -1)
    assert_close(kernel(batches, X.reshape(12, 1, -1)), matrix.reshape(2, 2, 3, 12, 1))
    blocks = np.array([matrix[i : i + 3, i : i + 3] for i in range(0, 12, 3)])
    assert_close(kernel(batches), blocks.reshape(2, 2, 3, 3))
    assert_close(kernel(batches, full_cov=False), matrix.diagonal().reshape(2, 2, 3))


def test_active_dims(case, kernel, rng):
    dims, wide = [4, 0, 2][: case[0]], rng.random((6, 5))
    sliced, expected = case[1](active_dims=dims), kernel(wide[:, dims])
    assert_close(sliced(wide), expected)
    assert_close(sliced(wide, wide), expected)
    assert_close(sliced.K(wide[:, dims]), expected)
    assert_close(sliced(wide, full_cov=False), np.diag(expected))


def test_combines_with_stock_kernels(kernel, X):
    other = gpflow.kernels.Matern32()
    assert_close((kernel + other)(X), kernel(X) + other(X))
    assert_close((other * kernel)(X, X[:3]), kernel(X, X[:3]) * other(X, X[:3]))


def test_float32(case, kernel, X, backend):
    with gpflow.config.as_context(gpflow.config.Config(float=np.float32)):
        single = case[1]()
        with tf.GradientTape() as tape:
            matrix = single(X.astype(np.float32))
    assert matrix.dtype == tf.float32
    assert_close(matrix, kernel(X), 1e-5)
    assert all(np.isfinite(g).all() for g in tape.gradient(matrix, single.trainable_variables))


def test_converts_inputs_and_refuses_the_wrong_width(kernel, X):
    whole = np.round(3 * X)
    assert_close(kernel(whole.astype(int)), kernel(whole))
    assert_close(kernel(whole.astype(np.float32)), kernel(whole))
    with pytest.raises(ValueError, match=f"X must have {X.shape[1]} columns"):
        kernel(np.ones((2, 7)))


def value_and_gradients(kernel, X):
    with tf.GradientTape() as tape:
        tape.watch(X)
        parts = [kernel(X), kernel(X[:4], X), kernel(X, full_cov=False)]
        value = sum(tf.reduce_sum(tf.sin(3 * part)) for part in parts)
    return [
        value,
        *map(tf.convert_to_tensor, tape.gradient(value, [X, *kernel.trainable_variables])),
    ]


@pytest.mark.parametrize("jit_compile", [False, True])
def test_traces_with_an_unknown_number_of_rows(kernel, X, jit_compile):
    traced = tf.function(
        lambda X: value_and_gradients(kernel, X),
        input_signature=[tf.TensorSpec([None, X.shape[1]], tf.float64)],
        jit_compile=jit_compile,
    )
    for actual, expected in zip(
        traced(X), value_and_gradients(kernel, tf.constant(X)), strict=True
    ):
        assert_close(actual, expected)


def test_gradients_match_finite_differences(kernel, X, rng):
    X = tf.Variable(X)
    _, *gradients = value_and_gradients(kernel, X)
    for variable, gradient in zip([X, *kernel.trainable_variables], gradients, strict=True):
        start, direction = variable.numpy(), rng.standard_normal(variable.shape)
        values = []
        for step in (1e-6, -1e-6, 0):
            variable.assign(start + step * direction)
            values.append(value_and_gradients(kernel, X)[0])
        slope = (values[0] - values[1]) / 2e-6
        np.testing.assert_allclose(np.sum(gradient * direction), slope, rtol=1e-5, atol=1e-6)


def test_back_ends_agree_to_the_second_derivative(kernel, X):
    X, results = tf.Variable(X), []
    for name in ("compiled", "tensorflow"):
        with abo.backend(name), tf.GradientTape() as tape:
            first = value_and_gradients(kernel, X)
            size = sum(tf.reduce_sum(tf.square(g)) for g in first[1:])
        second = tape.gradient(size, [X, *kernel.trainable_variables])
        results.append([*first, *map(tf.convert_to_tensor, second)])
    for actual, expected in zip(*results, strict=True):
        assert_close(actual, expected)


@pytest.mark.parametrize("shift", [0.0, 1e7])
def test_coincident_points_have_finite_gradients(kernel, X, shift, backend):
    points = shift + np.vstack([X[:2], X[:2], X[:2] + 1e-9])
    assert all(np.isfinite(t).all() for t in value_and_gradients(kernel, tf.constant(points)))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda k: pickle.loads(pickle.dumps(k))])
def test_copies_are_equal_and_independent(kernel, X, clone):
    before, twin = kernel(X), clone(kernel)
    for variable in kernel.trainable_variables:
        variable.assign(variable + 0.3)
    assert not np.allclose(kernel(X), before)
    assert_close(twin(X), before, 1e-14)
