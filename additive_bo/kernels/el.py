"""ExtendoLengthscalo: an additive kernel whose higher orders are smoother."""

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from additive_bo.kernels.base import ActiveDims, FixedWidthKernel, per_input_lengthscales
from additive_bo.kernels.orders import order_parameter, sample_subsets, subset_totals
from additive_bo.kernels.transforms import positive_parameter
from additive_bo.ops.primitive import additive_matrix


class EL(FixedWidthKernel):
    """k = σ_0² + Σ_{r=1..R} σ_r² e_r(k_1^(1/r), …, k_D^(1/r)), over RBFs k_d.

    The arguments are those of `Additive`.

    Sharma and Moss.

    The root of an underflowed value has no gradient, so the lengthscales are stretched by √r.
    """

    def __init__(
        self,
        lengthscales: ArrayLike,
        max_order: int | None = None,
        order_variances: ArrayLike | None = None,
        active_dims: ActiveDims = None,
    ) -> None:
        lengthscales = per_input_lengthscales(lengthscales, active_dims)
        super().__init__(len(lengthscales), active_dims)
        self.lengthscales = positive_parameter(lengthscales)
        self.order_variances = order_parameter(np.ones(self.dimension), max_order, order_variances)
        self.max_order = self.order_variances.shape[0] - 1

    def _matrix(self, X: tf.Tensor, X2: tf.Tensor | None) -> tf.Tensor:
        precisions, ones = self.lengthscales**-2, tf.ones(self.dimension, self._dtype)
        constant, *variances = tf.unstack(self.order_variances)
        terms = [
            additive_matrix(X, X2, precisions / r, ones, tf.pad(variance[None], [[r, 0]]))
            for r, variance in enumerate(variances, 1)
        ]
        return constant + tf.add_n(terms)

    def _diagonal(self, X: tf.Tensor) -> tf.Tensor:
        counts = subset_totals(np.ones(self.dimension), self.max_order)[-1]
        return tf.reduce_sum(self.order_variances * tf.constant(counts, self._dtype))

    def sample_spectrum(
        self, rng: np.random.Generator, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `Additive.sample_spectrum`."""
        variances = self.order_variances.numpy()
        masks, shares = sample_subsets(rng, variances, np.ones(self.dimension), shape)
        stretch = np.sqrt(np.maximum(masks.sum(-1, keepdims=True), 1))
        spreads = masks / (stretch * self.lengthscales.numpy())
        return spreads * rng.standard_normal(masks.shape), shares
