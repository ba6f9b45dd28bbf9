import numpy as np
import pytest
import tensorflow as tf

from additive_bo import kernels as K
from tests import references
from tests.references import MEASURES, assert_close

NUMERIC = [name for name in MEASURES if name != "categorical"]


def points(measure, rng, count=7):
    if isinstance(measure, K.CategoricalMeasure):
        return rng.integers(0, 3, count).astype(float)
    return rng.uniform(-2, 3, count)  # partly outside the uniform measure's box


@pytest.mark.parametrize("name", MEASURES)
def test_equals_quadrature_and_integrates_to_zero(name, rng, backend):
    measure = MEASURES[name]
    x, kernel = points(measure, rng), K.OrthogonalRBF(measure, 0.6, 2.0)
    assert_close(kernel(x[:, None]), 2 * references.orthogonal_factor(x, x, measure, 0.6)[0])
    s, w = references.nodes(measure)
    np.testing.assert_allclose(kernel(x[:, None], s[:, None]).numpy() @ w, 0, atol=1e-12)


@pytest.mark.parametrize("name", NUMERIC)
def test_is_accurate_at_extreme_lengthscales(name, rng, backend):
    measure = MEASURES[name]
    x = np.append(points(measure, rng), [0.2, 0.2005])
    for ratio in (1e-3, 0.1, 10, 100, 130, 1e4, 1e6):
        scale = ratio * measure.spread
        expected = references.precise_orthogonal_factor(x, measure, scale)
        if ratio < 1e5:  # beyond, the reference feels that the weights sum to 1 ± 1e-16
            assert_close(K.OrthogonalRBF(measure, scale)(x[:, None]), expected, 1e-7)
    linear = np.outer(x - measure.mean, x - measure.mean) / scale**2
    assert_close(K.OrthogonalRBF(measure, scale)(x[:, None]), linear, 1e-8)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("order", [2, 6])
def test_additive_over_mixed_measures(weighted, order, rng, backend):
    measures = [MEASURES[name] for name in rng.permutation(list(MEASURES))]
    X, X2 = (np.column_stack([points(m, rng, n) for m in measures]) for n in (5, 8))
    scales, weights, variances = (rng.uniform(0.5, 2, n) for n in (6, 6, order + 1))
    factors = []
    for d, measure in enumerate(measures):
        factor, deficit = references.orthogonal_factor(X[:, d], X2[:, d], measure, scales[d])
        factors.append(factor * weights[d] / deficit if weighted else factor)
    kernel = K.OrthogonalAdditive(measures, scales, order, variances, weights if weighted else None)
    assert_close(kernel(X, X2), references.additive(factors, variances))


def test_order_70_of_70(rng, backend):
    X, measure = rng.random((5, 70)), K.UniformMeasure(0, 1)
    factors = [references.precise_orthogonal_factor(x, measure, 0.3) for x in X.T]
    kernel = K.OrthogonalAdditive([measure] * 70, 0.3, order_variances=np.eye(71)[70])
    np.testing.assert_allclose(kernel(X), np.prod(factors, 0), rtol=1e-9)


def test_a_shift_changes_nothing(rng, backend):
    def matrix(c):
        measures = [
            K.UniformMeasure(c, c + 1),
            K.GaussianMeasure(c, 1),
            K.EmpiricalMeasure(c + np.arange(3)),
        ]
        return K.OrthogonalAdditive(measures)(X + c)

    X = rng.random((9, 3))
    assert_close(matrix(1e7), matrix(0), 1e-7)


def test_the_default_variance_is_one_on_average(rng):
    kernel = K.OrthogonalAdditive([K.UniformMeasure(0, 1)] * 30)
    assert np.mean(kernel(rng.random((4000, 30)), full_cov=False)) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("value", [3.0, -1.0, 0.5])
def test_an_unknown_category_is_named(value):
    kernel, X = K.OrthogonalRBF(MEASURES["categorical"]), np.array([[0.0], [value]])
    with pytest.raises(ValueError, match=f"X must be a known category .* got {value}"):
        kernel(X)
    with pytest.raises(tf.errors.InvalidArgumentError, match="X must be a known category"):
        tf.function(kernel)(X)


@pytest.mark.parametrize("name", MEASURES)
def test_a_measure_agrees_with_itself(name):
    measure = MEASURES[name]
    s, w = references.nodes(measure)
    for scale in (0.4, 2.5, 30.0):
        nodes, weights = measure.quadrature(scale)
        ours, dense = (np.exp(-(((t - 0.3) / scale) ** 2)) for t in (nodes, s))
        assert weights @ ours == pytest.approx(w @ dense, abs=1e-11)
    assert measure.characteristic(np.array([1.7]))[0] == pytest.approx(
        w @ np.exp(1.7j * (s - measure.mean))
    )
    draws = measure.from_uniform((np.arange(20000) + 0.5) / 20000)
    assert (draws.mean(), draws.std()) == pytest.approx((w @ s, measure.spread), abs=2e-3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: K.UniformMeasure(1, 1), "lower must be below upper"),
        (lambda: K.GaussianMeasure(0, -1), "variance must be positive, got -1"),
        (lambda: K.EmpiricalMeasure([]), "points must have shape"),
        (lambda: K.CategoricalMeasure([0, 0]), "the sum of probabilities must be positive"),
        (lambda: K.OrthogonalAdditive([1.0]), "measures must be one Measure for each input"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
