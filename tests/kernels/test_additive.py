import gpflow
import numpy as np
import pytest

from additive_bo import kernels as K
from tests.references import additive, assert_close, rbf_factors, subset_sum


@pytest.mark.parametrize("seed", range(8))
def test_equals_the_sum_over_subsets(seed, backend):
    rng = np.random.default_rng(seed)
    D = rng.integers(1, 9)
    R = rng.integers(1, D + 1)
    X, X2 = rng.normal(size=(70, D)), rng.normal(size=(rng.integers(1, 140), D))
    scales, weights, variances = (np.exp(rng.normal(size=n)) for n in (D, D, R + 1))
    factors = [w * k for w, k in zip(weights, rbf_factors(X, X2, scales), strict=True)]
    assert_close(K.Additive(scales, R, variances, weights)(X, X2), additive(factors, variances))


@pytest.mark.parametrize(("D", "order"), [(50, 49), (50, 50), (70, 69), (70, 70)])
def test_the_highest_orders_are_accurate_entry_by_entry(D, order, rng, backend):
    X, scales = rng.random((20, D)), np.full(D, 0.5)
    kernel = K.Additive(scales, order_variances=np.eye(D + 1)[order])
    np.testing.assert_allclose(kernel(X), subset_sum(rbf_factors(X, X, scales), order), rtol=1e-9)


def test_one_dominant_weight_does_not_swamp_the_higher_orders(rng, backend):
    X, scales, weights = rng.random((9, 8)), np.ones(8), np.array([1e-3] * 7 + [1e6])
    factors = [w * k for w, k in zip(weights, rbf_factors(X, X, scales), strict=True)]
    assert_close(K.Additive(scales, 4, np.eye(5)[4], weights)(X), subset_sum(factors, 4))


@pytest.mark.parametrize("kind", [K.Additive, K.EL])
@pytest.mark.parametrize(("D", "R"), [(1, 1), (10, 3), (70, 70), (200, 100)])
def test_the_default_variance_is_one(kind, D, R):
    assert_close(kind(np.ones(D), R)(np.zeros((1, D)), full_cov=False), [1.0])


@pytest.mark.parametrize("kind", [K.Additive, K.EL, K.HAAD])
def test_a_shift_changes_nothing(kind, rng, backend):
    kernel, X = kind([0.01, 0.5, 2.0]), rng.random((30, 3))
    assert_close(kernel(X + 1e7), kernel(X), 1e-6)


def test_from_kernels_gives_each_base_its_column(rng):
    stock = gpflow.kernels
    bases = [stock.Matern32(), stock.Periodic(stock.RBF()), stock.Linear(1e6)]
    X, variances = rng.random((6, 3)), [0.1, 0.2, 0.3, 0.4]
    factors = [k(X[:, d : d + 1]).numpy() for d, k in enumerate(bases)]
    assert_close(K.Additive.from_kernels(bases, 3, variances)(X), additive(factors, variances))


def test_from_kernels_respects_active_dims(rng):
    rbf = gpflow.kernels.RBF
    bases = [rbf(active_dims=[2, 3]), rbf(active_dims=[1]) + rbf(2.0, active_dims=[0])]
    X = rng.random((6, 4))
    expected = additive([k(X).numpy() for k in bases], [1, 2, 3])
    assert_close(K.Additive.from_kernels(bases, 2, [1, 2, 3])(X), expected)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: K.Additive([1.0, -2.0]),
            r"lengthscales must be positive, got -2.0 at index \[1\]",
        ),
        (lambda: K.Additive([1.0, np.nan]), "lengthscales must be finite, got nan"),
        (lambda: K.Additive([1.0, 1.0], 3), "max_order must be a whole number from 1 to 2, got 3"),
        (lambda: K.Additive([1.0, 1.0], 2, [1, 1]), r"order_variances must have shape \[3\]"),
        (lambda: K.Additive([1.0, 1.0], active_dims=[0]), "active_dims must name 2 inputs"),
        (lambda: K.Additive(np.ones(1100)), "max_order 1100 is too high"),
        (lambda: K.Additive.from_kernels([]), "kernels must be one or more"),
        (
            lambda: K.Additive.from_kernels([gpflow.kernels.RBF(lengthscales=[1, 1])]),
            "needs active_dims",
        ),
        (lambda: K.HAAD([1.0], p=1.5), "p must be between 0 and 1, got 1.5"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
