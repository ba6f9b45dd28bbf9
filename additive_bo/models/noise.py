"""Gaussian noise: fitted, known, or known for each row."""

import gpflow
import numpy as np
import tensorflow as tf
from gpflow.base import TensorType
from numpy.typing import ArrayLike

from additive_bo import checks
from additive_bo.kernels.transforms import Positive
from additive_bo.models.priors import Normal
from additive_bo.models.scale import LatentScale

# GPflow's floor, but as a share of var(y).
NOISE_FLOOR = 1e-6
# Regression data are usually noisy, and a fit that starts from little noise tends to interpolate.
REGRESSION_NOISE = Normal(-3.5, 3.0)
_LEAST_RATIO = 1e-9  # of one row's noise to the mean: none at all cannot be divided by


class RowNoise(gpflow.likelihoods.Gaussian):
    """Known noise for each of the rows X, as a multiple of `variance`. New points have that mean.

    Data are replaced and taken in parts, so a row is known by its point, and among replicates by
    its turn.
    """

    def __init__(self, X: np.ndarray, variances: np.ndarray) -> None:
        super().__init__(variance_lower_bound=0.0)
        self._multipliers = np.random.default_rng(0).integers(2**62, size=X.shape[1]) | 1
        keys = self._keys_of(tf.constant(X, gpflow.default_float())).numpy()
        order = np.argsort(keys, kind="stable")
        self._keys = keys[order]
        self._ratios = np.maximum(variances[order] / variances.mean(), _LEAST_RATIO)

    def _keys_of(self, X: tf.Tensor) -> tf.Tensor:
        """A hash of each row. Whole numbers add up alike in any order, unlike floats."""
        bits = tf.bitcast(tf.cast(tf.stop_gradient(X), tf.float64), tf.int64)
        mixed = tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, 32))
        return tf.reduce_sum(mixed * self._multipliers, -1)

    def ratios(self, X: tf.Tensor) -> tf.Tensor:
        """[N, 1]"""
        keys = self._keys_of(X)
        order = tf.argsort(keys, stable=True)
        ranked = tf.gather(keys, order)
        turns = tf.range(tf.size(keys)) - tf.searchsorted(ranked, ranked)
        places = tf.searchsorted(self._keys, ranked) + turns
        within = tf.minimum(places, len(self._keys) - 1)
        is_known = (places == within) & (tf.gather(self._keys, within) == ranked)
        ratios = tf.where(is_known, tf.gather(tf.constant(self._ratios, X.dtype), within), 1.0)
        return tf.gather(ratios, tf.math.invert_permutation(order))[:, None]

    def variance_at(self, X: TensorType) -> tf.Tensor:
        return self.variance * self.ratios(tf.convert_to_tensor(X))


def known_variances(noise_variance: ArrayLike | None, rows: int) -> np.ndarray | None:
    """The argument `noise_variance`, as one number or one for each row."""
    if noise_variance is None:
        return None
    variances = checks.non_negative("noise_variance", noise_variance)
    if (variances.size > 1 and variances.shape not in ((rows,), (rows, 1))) or not variances.size:
        raise ValueError(
            f"noise_variance must be one number, or one for each of the {rows} rows, got the shape "
            f"{list(variances.shape)}"
        )
    return variances.ravel()


def gaussian_likelihood(
    scale: LatentScale,
    prior: Normal,
    X: np.ndarray,
    known: np.ndarray | None,
    floor: float = NOISE_FLOOR,
    is_warped: bool = False,
) -> gpflow.likelihoods.Gaussian:
    """Trainable noise, or else the `known` variances. A warp carries those, but for the floor."""
    floor = max(floor, 100 * float(np.finfo(gpflow.default_float()).eps))
    if known is not None and np.ptp(known) > 0:
        likelihood = RowNoise(X, known)
    else:
        likelihood = gpflow.likelihoods.Gaussian(variance_lower_bound=0.0)
    if known is None:
        likelihood.variance = scale.variance_parameter(prior, floor=floor)
    elif is_warped or not known.any():
        transform = Positive(1.0, scale.variance)
        least = floor * scale.variance
        likelihood.variance = gpflow.Parameter(least, transform=transform, trainable=False)
    else:
        mean = float(known.mean())
        likelihood.variance = gpflow.Parameter(mean, transform=Positive(), trainable=False)
    return likelihood
