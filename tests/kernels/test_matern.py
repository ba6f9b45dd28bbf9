import gpflow
import numpy as np

from additive_bo import kernels as K
from tests.references import assert_close


def test_equals_gpflow_on_numbers_far_from_the_origin(rng):
    X, scales = rng.random((9, 2)), [0.3, 2.0]
    kernel = K.MixedMatern52(scales, 1.5, centre=[1e7, 1e7])
    assert_close(kernel(X + 1e7), gpflow.kernels.Matern52(1.5, scales)(X), 1e-7)


def test_all_levels_are_equally_far_apart(rng):
    X = np.column_stack([rng.integers(0, 4, 9), rng.random(9), rng.integers(0, 2, 9)])
    steps = X[:, None] - X
    steps[..., [0, 2]] = steps[..., [0, 2]] != 0
    r = np.sqrt(5) * np.linalg.norm(steps / [0.7, 0.4, 2.0], axis=-1)
    kernel = K.MixedMatern52([0.7, 0.4, 2.0], levels=[4, 0, 2])
    assert_close(kernel(X), (1 + r + r**2 / 3) * np.exp(-r))
