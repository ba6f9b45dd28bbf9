import numpy as np
import pytest

from additive_bo import kernels as K
from tests.references import assert_close

WEIGHTS = np.array([0.7, 1.6])
MEANS = np.array([[0.8, -0.5], [0.3, 1.1]])
VARIANCES = np.array([[0.05, 0.2], [0.1, 0.08]])
COVARIANCES = np.array([[[0.05, 0.04], [0.04, 0.2]], [[0.1, -0.06], [-0.06, 0.08]]])
DIAGONAL = np.array([np.diag(v) for v in VARIANCES])
FORMS = [({"variances": VARIANCES}, DIAGONAL), ({"covariances": COVARIANCES}, COVARIANCES)]


def reference(X, X2, covariances):
    tau = X[:, None] - X2
    return sum(
        w * np.cos(2 * np.pi * tau @ mean) * np.exp(-2 * np.pi**2 * np.sum(tau @ cov * tau, -1))
        for w, mean, cov in zip(WEIGHTS, MEANS, covariances, strict=True)
    )


@pytest.mark.parametrize(("form", "covariances"), FORMS)
@pytest.mark.parametrize(
    ("shift", "gap", "tolerance"), [(0, 0, 1e-12), (1e7, 0, 1e-12), (0, 1e4, 1e-10), (0, 1e7, 1e-6)]
)
def test_equals_the_formula_near_and_far(form, covariances, shift, gap, tolerance, rng):
    X = shift + rng.random((20, 2)) + gap * (np.arange(20) % 2)[:, None]
    matrix = K.SpectralMixture(WEIGHTS, MEANS, **form)(X)
    assert_close(matrix, reference(X, X, covariances), tolerance)


def test_large_matrices_are_tiled(rng):
    X, X2 = rng.random((901, 2)), rng.random((700, 2))
    assert_close(K.SpectralMixture(WEIGHTS, MEANS, VARIANCES)(X, X2), reference(X, X2, DIAGONAL))


@pytest.mark.parametrize(("form", "_"), FORMS)
def test_is_the_fourier_transform_of_its_density(form, _, rng):
    kernel, axis = K.SpectralMixture(WEIGHTS, MEANS, **form), np.arange(-5, 5, 0.05)
    s = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    tau = rng.uniform(-1, 1, (6, 2))
    transform = np.cos(2 * np.pi * tau @ s.T) @ kernel.spectral_density(s).numpy() * 0.05**2
    assert_close(kernel(tau, np.zeros((1, 2)))[:, 0], transform)


def test_is_not_the_product_of_cosines():
    kernel, tau = K.SpectralMixture(WEIGHTS, MEANS, VARIANCES), np.array([[0.3, 0.3]])
    factors = np.cos(2 * np.pi * tau * MEANS) * np.exp(-2 * np.pi**2 * tau**2 * VARIANCES)
    assert abs(kernel(tau, 0 * tau)[0, 0] - WEIGHTS @ factors.prod(1)) > 0.1
    assert_close(kernel(tau, full_cov=False), [WEIGHTS.sum()])


@pytest.mark.parametrize("frequency", [[7.0], [0.0, 5.0], [3.0, -2.0], [2.0, 0.0, 3.0]])
@pytest.mark.parametrize("components", [1, 4])
def test_from_data_finds_a_frequency_in_scattered_repeated_data(frequency, components, rng):
    x = np.repeat(rng.random((150, len(frequency))) ** 1.5, 2, axis=0)
    y = np.sin(2 * np.pi * x @ frequency) + x[:, 0] + 0.1 * rng.normal(size=300)
    X = np.column_stack([1e6 + 50 * x, np.full(300, 3.0)])
    means = 50 * K.SpectralMixture.from_data(X, y, components, seed=0).means.numpy()[:, :-1]
    assert np.abs(np.vstack([means, -means]) - frequency).max(1).min() < 0.1


@pytest.mark.parametrize(
    "y", [np.zeros(1), np.ones(20), np.arange(20.0), np.cos(np.arange(20) ** 3)]
)
def test_from_data_returns_every_component_without_a_peak(y):
    X = np.column_stack([np.arange(len(y)), np.zeros(len(y))])
    kernel = K.SpectralMixture.from_data(X, y[:, None], 6, seed=1)
    assert kernel.means.shape == kernel.variances.shape == (6, 2)
    assert np.isfinite(kernel(X)).all()


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="exactly one of variances and covariances"):
        K.SpectralMixture(WEIGHTS, MEANS)
    with pytest.raises(ValueError, match=r"covariances\[0\] must be symmetric and positive"):
        K.SpectralMixture(WEIGHTS, MEANS, covariances=-COVARIANCES)
