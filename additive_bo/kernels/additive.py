"""The additive kernel, over RBFs or over any GPflow kernels."""

from collections.abc import Sequence

import gpflow
import numpy as np
import tensorflow as tf
from check_shapes import inherit_check_shapes
from gpflow.base import TensorType
from numpy.typing import ArrayLike

from additive_bo import checks
from additive_bo.kernels.base import ActiveDims, FixedWidthKernel, per_input_lengthscales
from additive_bo.kernels.capabilities import PriorSampler, measures_within
from additive_bo.kernels.draws import PolynomialSampler, active_columns
from additive_bo.kernels.measures import Measure
from additive_bo.kernels.orders import order_parameter, sample_subsets
from additive_bo.kernels.transforms import positive_parameter
from additive_bo.ops import polynomials
from additive_bo.ops.primitive import additive_matrix


class Additive(FixedWidthKernel):
    """k = Σ_{r=0..R} σ_r² e_r(w_1 k_1, …, w_D k_D), with k_d = exp(-(x_d - x'_d)² / 2ℓ_d²).

    e_r is the sum of the products of r distinct factors. `lengthscales` and `weights` are [D].
    `order_variances` is [R + 1] and starts with the constant; its default makes k(x, x) = 1.
    `max_order` is R, and None means D. Without `weights`, every w_d is fixed at 1.

    Duvenaud, Nickisch and Rasmussen, "Additive Gaussian Processes", 2011.

    Newton's identities cancel badly as r nears D, so only low orders use them.
    """

    def __init__(
        self,
        lengthscales: ArrayLike,
        max_order: int | None = None,
        order_variances: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        active_dims: ActiveDims = None,
    ) -> None:
        lengthscales = per_input_lengthscales(lengthscales, active_dims)
        super().__init__(len(lengthscales), active_dims)
        sizes = np.ones(self.dimension)
        if weights is not None:
            sizes = checks.non_negative("weights", weights, (self.dimension,))
        self.lengthscales = positive_parameter(lengthscales)
        self.weights = None if weights is None else positive_parameter(sizes)
        self.order_variances = order_parameter(sizes, max_order, order_variances)
        self.max_order = self.order_variances.shape[0] - 1

    @staticmethod
    def from_kernels(
        kernels: Sequence[gpflow.kernels.Kernel],
        max_order: int | None = None,
        order_variances: ArrayLike | None = None,
    ) -> "AdditiveCombination":
        """The same sum over any base kernels. See `AdditiveCombination`."""
        return AdditiveCombination(kernels, max_order, order_variances)

    def _weights(self) -> tf.Tensor:
        if self.weights is None:
            return tf.ones(self.dimension, self._dtype)
        return tf.convert_to_tensor(self.weights)

    def _matrix(self, X: tf.Tensor, X2: tf.Tensor | None) -> tf.Tensor:
        coefficients = tf.convert_to_tensor(self.order_variances)
        return additive_matrix(X, X2, self.lengthscales**-2, self._weights(), coefficients)

    def _diagonal(self, X: tf.Tensor) -> tf.Tensor:
        return polynomials.symmetric_sum(self.order_variances, self._weights())

    def sample_spectrum(
        self, rng: np.random.Generator, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Frequencies ω [G, F, D] and shares c [G, F], such that E Σ_f c_f cos(ω_f·τ) = k(τ)."""
        variances, weights = self.order_variances.numpy(), self._weights().numpy()
        masks, shares = sample_subsets(rng, variances, weights, shape)
        return masks * rng.standard_normal(masks.shape) / self.lengthscales.numpy(), shares


class AdditiveCombination(gpflow.kernels.Kernel):
    """k = Σ_{r=0..R} σ_r² e_r(k_1, …, k_D), for any GPflow kernels k_d.

    A base with `active_dims` sees those columns, and one without sees column d alone. The default
    `order_variances` make k(x, x) = 1 when every base has unit variance.

    Duvenaud, Nickisch and Rasmussen, "Additive Gaussian Processes", 2011.

    Bases may differ greatly in size, so they are added one at a time, which cancels nothing.
    """

    def __init__(
        self,
        kernels: Sequence[gpflow.kernels.Kernel],
        max_order: int | None = None,
        order_variances: ArrayLike | None = None,
        active_dims: ActiveDims = None,
    ) -> None:
        super().__init__(active_dims=active_dims)
        self.kernels = list(kernels)
        if not self.kernels or not all(isinstance(k, gpflow.kernels.Kernel) for k in self.kernels):
            raise ValueError(f"kernels must be one or more GPflow kernels, got {kernels!r}")
        for d, base in enumerate(self.kernels):
            if not _picks_columns(base) and np.size(getattr(base, "lengthscales", 1)) > 1:
                raise ValueError(f"kernels[{d}] has several lengthscales, so it needs active_dims")
        self.order_variances = order_parameter(np.ones(len(kernels)), max_order, order_variances)
        self.max_order = self.order_variances.shape[0] - 1

    def columns_for(self, d: int, X: tf.Tensor) -> tf.Tensor:
        """The part of X that base d is called on."""
        if _picks_columns(self.kernels[d]):
            return X
        width = X.shape[-1]
        if width is not None:
            one_column_each = not any(map(_picks_columns, self.kernels))
            if d >= width or (one_column_each and width != len(self.kernels)):
                raise ValueError(f"X must have {len(self.kernels)} columns, got shape {X.shape}")
        return X[..., d : d + 1]

    def _combine(self, *inputs: ArrayLike, full_cov: bool) -> tf.Tensor:
        dtype = self.order_variances.dtype
        tensors = [tf.cast(tf.convert_to_tensor(X, dtype_hint=dtype), dtype) for X in inputs]
        e: list[tf.Tensor] = []
        for d, base in enumerate(self.kernels):
            factor = base(*(self.columns_for(d, X) for X in tensors), full_cov=full_cov)
            e = polynomials.add_factor(e, factor, self.max_order)
        return polynomials.combine(self.order_variances, e)

    @inherit_check_shapes
    def K(self, X: TensorType, X2: TensorType | None = None) -> tf.Tensor:
        return self._combine(*((X,) if X2 is None else (X, X2)), full_cov=True)

    @inherit_check_shapes
    def K_diag(self, X: TensorType) -> tf.Tensor:
        return self._combine(X, full_cov=False)

    def prior_sampler(self, origin: np.ndarray) -> PriorSampler:
        return PolynomialSampler(self.kernels, self.order_variances, self._base_columns, origin)

    def _base_columns(self, d: int, X: TensorType) -> tf.Tensor:
        return self.columns_for(d, active_columns(self, X))

    def measures_by_column(self, columns: np.ndarray) -> dict[int, Measure]:
        found: dict[int, Measure] = {}
        for d, base in enumerate(self.kernels):
            found |= measures_within(base, self.columns_for(d, columns[self.active_dims]))
        return found


def _picks_columns(kernel: gpflow.kernels.Kernel) -> bool:
    dims = kernel.active_dims
    everything = isinstance(dims, slice) and dims == slice(None)
    return not everything or any(map(_picks_columns, getattr(kernel, "kernels", ())))
