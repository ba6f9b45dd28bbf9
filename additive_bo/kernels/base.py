"""What all the kernels share: input conversion and GPflow's broadcasting."""

from abc import abstractmethod
from collections.abc import Sequence

import gpflow
import numpy as np
import tensorflow as tf
from gpflow.base import TensorType
from numpy.typing import ArrayLike

from additive_bo import checks

type ActiveDims = slice | Sequence[int] | None
# Between whole-number levels, an RBF with this lengthscale is the "same level or not" kernel.
LEVEL_LENGTHSCALE = 1e-3


class FixedWidthKernel(gpflow.kernels.Kernel):
    """A kernel on a fixed number of inputs, `dimension`."""

    def __init__(self, dimension: int, active_dims: ActiveDims) -> None:
        super().__init__(active_dims=active_dims)
        self.dimension = dimension
        self._dtype = tf.as_dtype(gpflow.default_float())
        if isinstance(self.active_dims, np.ndarray) and self.active_dims.size != dimension:
            raise ValueError(
                f"active_dims must name {dimension} inputs, got {self.active_dims.tolist()}"
            )

    @abstractmethod
    def _matrix(self, X: tf.Tensor, X2: tf.Tensor | None) -> tf.Tensor:
        """[N, D] and [M, D] to [N, M], or [..., N, D] alone to [..., N, N]."""

    def _diagonal(self, X: tf.Tensor) -> tf.Tensor:
        """k(x, x), or anything that broadcasts to [..., N]."""
        raise NotImplementedError

    def _inputs(self, name: str, X: TensorType) -> tf.Tensor:
        X = tf.cast(tf.convert_to_tensor(X, dtype_hint=self._dtype), self._dtype)
        if X.shape[-1] not in (None, self.dimension):
            raise ValueError(
                f"{name} must have {self.dimension} columns for this {type(self).__name__}, "
                f"got shape {X.shape}"
            )
        return tf.ensure_shape(X, [*X.shape[:-1], self.dimension])

    @tf.autograph.experimental.do_not_convert
    def K(self, X: TensorType, X2: TensorType | None = None) -> tf.Tensor:
        X = self._inputs("X", X)
        if X2 is None:
            return self._matrix(X, None)
        X2 = self._inputs("X2", X2)
        if X.shape.rank == X2.shape.rank == 2:
            return self._matrix(X, X2)
        flat = self._matrix(*(tf.reshape(t, [-1, self.dimension]) for t in (X, X2)))
        matrix = tf.reshape(flat, tf.concat([tf.shape(X)[:-1], tf.shape(X2)[:-1]], 0))
        return tf.ensure_shape(matrix, X.shape[:-1].concatenate(X2.shape[:-1]))

    @tf.autograph.experimental.do_not_convert
    def K_diag(self, X: TensorType) -> tf.Tensor:
        X = self._inputs("X", X)
        return self._diagonal(X) + tf.zeros_like(X[..., 0])


def per_input_lengthscales(lengthscales: ArrayLike, active_dims: ActiveDims) -> np.ndarray:
    """One lengthscale for each input. A single number is repeated over the `active_dims`."""
    values = checks.positive("lengthscales", lengthscales)
    if values.ndim == 0:
        listed = active_dims is not None and not isinstance(active_dims, slice)
        values = np.full(np.size(np.array(active_dims)) if listed else 1, values)
    return checks.positive("lengthscales", values, (None,))
