"""Slow, obvious versions of the formulas."""

from itertools import combinations

import mpmath
import numpy as np

from additive_bo import kernels as K


def rbf_factors(X, X2, lengthscales):
    return [
        np.exp(-0.5 * np.subtract.outer(a, b) ** 2 / scale**2)
        for a, b, scale in zip(X.T, X2.T, lengthscales, strict=True)
    ]


def subset_sum(factors, order):
    return sum(np.prod(subset, axis=0) for subset in combinations(factors, order))


def additive(factors, variances):
    return sum(s * subset_sum(factors, r) for r, s in enumerate(variances) if s)


MEASURES = {
    "uniform": K.UniformMeasure(-1.0, 2.5),
    "gaussian": K.GaussianMeasure(0.5, 1.3),
    "mixture": K.GaussianMixtureMeasure([0.3, 0.7], [-1.0, 1.0], [0.2, 0.5]),
    "empirical": K.EmpiricalMeasure([-1.0, 0.2, 0.2, 0.9, 2.0], [1, 2, 1, 3, 1]),
    "many points": K.EmpiricalMeasure(np.linspace(-1, 2, 40) ** 3),
    "categorical": K.CategoricalMeasure([0.2, 0.5, 0.3]),
}


def nodes(measure):
    """A dense rule for the measure, which shares nothing with the package's own."""
    if isinstance(measure, K.EmpiricalMeasure):
        return measure.points, measure.weights
    s, w = np.polynomial.legendre.leggauss(400)
    if isinstance(measure, K.UniformMeasure):
        return measure.lower + (s + 1) / 2 * (measure.upper - measure.lower), w / 2
    s = 12 * s[:, None]
    v = measure.variances
    density = np.exp(-0.5 * (s - measure.means) ** 2 / v) / np.sqrt(2 * np.pi * v)
    return s[:, 0], 12 * w * (density @ measure.weights)


def orthogonal_factor(x, x2, measure, lengthscale):
    """The orthogonal kernel by quadrature, and 1 - M."""

    def k(a, b):
        if isinstance(measure, K.CategoricalMeasure):
            return np.equal.outer(a, b).astype(float)
        return np.exp(-0.5 * np.subtract.outer(a, b) ** 2 / lengthscale**2)

    s, w = nodes(measure)
    M = w @ k(s, s) @ w
    return k(x, x2) - np.outer(k(x, s) @ w, k(x2, s) @ w) / M, 1 - M


def precise_orthogonal_factor(x, measure, lengthscale):
    """The textbook closed forms, in 60-digit arithmetic."""
    with mpmath.workdps(60):
        x, scale = [mpmath.mpf(value) for value in x], mpmath.mpf(lengthscale)

        def blurred(distance, variance=0):
            total = scale**2 + variance
            return scale / mpmath.sqrt(total) * mpmath.exp(-(distance**2) / (2 * total))

        if isinstance(measure, K.UniformMeasure):
            a, b = mpmath.mpf(measure.lower), mpmath.mpf(measure.upper)

            def area(t):
                return scale * mpmath.sqrt(mpmath.pi / 2) * mpmath.erf(t / scale / mpmath.sqrt(2))

            m = [(area(b - t) - area(a - t)) / (b - a) for t in x]
            M = 2 * area(b - a) / (b - a) + 2 * scale**2 * (blurred(b - a) - 1) / (b - a) ** 2
        else:
            columns = (measure.weights, measure.means, measure.variances)
            parts = [[mpmath.mpf(value) for value in row] for row in zip(*columns, strict=True)]
            m = [sum(w * blurred(t - mu, v) for w, mu, v in parts) for t in x]
            M = sum(w * p * blurred(mu - nu, v + u) for w, mu, v in parts for p, nu, u in parts)
        pairs = list(zip(x, m, strict=True))
        return np.array([[float(blurred(s - t) - p * q / M) for t, q in pairs] for s, p in pairs])


def finite_difference(function, value, step=1e-6):
    gradient = np.zeros(np.shape(value))
    for index in np.ndindex(gradient.shape):
        change = np.zeros(gradient.shape)
        change[index] = step
        gradient[index] = (function(value + change) - function(value - change)) / (2 * step)
    return gradient


def assert_close(actual, expected, tolerance=1e-9):
    """Equal shapes, and equal values relative to the largest."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    assert np.isfinite(actual).all()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())
