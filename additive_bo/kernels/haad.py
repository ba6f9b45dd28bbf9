"""Hölder automatic additivity determination."""

import gpflow
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from additive_bo import checks
from additive_bo.kernels.base import ActiveDims, FixedWidthKernel, per_input_lengthscales
from additive_bo.kernels.orders import sample_terms
from additive_bo.kernels.transforms import UnitInterval, positive_parameter
from additive_bo.ops.primitive import additive_matrix

# H_m differs from its limit by O(1/m), so the limit is H_m at _LIMIT. Past _LAST_KNOT, neighbouring
# H_m differ by rounding alone, and one line in p, off by O(p²), runs to the limit.
_LIMIT, _LAST_KNOT = 1e16, 1e6


class HAAD(FixedWidthKernel):
    """k = σ² (mean_d k_d^p)^(1/p) at p = 1, ½, ⅓, …, and linear in 1/p between them.

    That is σ² [(1 - t) H_m + t H_{m+1}], with m = floor(1/p), t = 1/p - m and
    H_m = (mean_d k_d^(1/m))^m, over RBFs k_d with `lengthscales` [D]. It is additive at p = 1,
    and a product at p = 0. p is trainable over all of [0, 1].

    Sharma and Moss.

    The power mean itself is not positive semi-definite unless 1/p is whole, hence the mixture.
    For large m the mean is near 1, so its offset from 1 is what is computed.
    """

    def __init__(
        self,
        lengthscales: ArrayLike,
        p: ArrayLike = 0.5,
        variance: ArrayLike = 1.0,
        active_dims: ActiveDims = None,
    ) -> None:
        lengthscales = per_input_lengthscales(lengthscales, active_dims)
        super().__init__(len(lengthscales), active_dims)
        p = checks.finite("p", p, ())
        checks.require("p", p, (p >= 0) & (p <= 1), "between 0 and 1")
        self.lengthscales = positive_parameter(lengthscales)
        self.p = gpflow.Parameter(p.astype(gpflow.default_float()), transform=UnitInterval())
        self.variance = positive_parameter(checks.positive("variance", variance, ()))

    def _mixture(self) -> tuple[tf.Tensor, tf.Tensor]:
        """The two powers m, and their variances."""
        p = tf.convert_to_tensor(self.p)
        last = _LAST_KNOT if self._dtype == tf.float64 else _LAST_KNOT**0.5
        inverse = 1 / tf.maximum(p, 1 / last)
        m = tf.stop_gradient(tf.floor(inverse))
        near_zero = p < 1 / last
        powers = tf.where(near_zero, tf.constant([last, _LIMIT], p.dtype), tf.stack([m, m + 1]))
        t = tf.where(near_zero, 1 - p * last, inverse - m)
        return powers, self.variance * tf.stack([1 - t, t])

    def _matrix(self, X: tf.Tensor, X2: tf.Tensor | None) -> tf.Tensor:
        mean = tf.fill([self.dimension], tf.constant(1 / self.dimension, self._dtype))
        first_order = tf.constant([0, 1], self._dtype)
        zeros = tf.zeros_like(X), None if X2 is None else tf.zeros_like(X2)
        precisions = self.lengthscales**-2
        lowest = np.finfo(self._dtype.as_numpy_dtype).epsneg - 1  # keeps log1p's gradient finite
        terms = []
        for m, variance in zip(*map(tf.unstack, self._mixture()), strict=True):
            offset = additive_matrix(X, X2, precisions / m, mean, first_order, zeros)
            terms.append(variance * tf.exp(m * tf.math.log1p(tf.maximum(offset, lowest))))
        return tf.add_n(terms)

    def _diagonal(self, X: tf.Tensor) -> tf.Tensor:
        return tf.convert_to_tensor(self.variance)

    def sample_spectrum(
        self, rng: np.random.Generator, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `Additive.sample_spectrum`. H_m is a product of m kernels that each pick an input."""
        powers, variances = (t.numpy() for t in self._mixture())
        terms, shares = sample_terms(rng, variances, shape)
        m = powers[terms].astype(np.int64)
        picks = rng.multinomial(m, np.full(self.dimension, 1 / self.dimension))
        spreads = np.sqrt(picks / m[..., None]) / self.lengthscales.numpy()
        return spreads * rng.standard_normal(picks.shape), shares
