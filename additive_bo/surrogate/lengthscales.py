"""Lengthscales for TuRBO, which shapes its region by them, from a kernel that has none."""

import gpflow
import numpy as np
import tensorflow as tf

from additive_bo.models.base import ScaledModel

_STEP = 0.02  # of a span
_POINTS = 16  # of the data, over which the kernel's slope is averaged
_LONGEST = 100.0  # times the shortest, in spans, so that an idle input does not flatten the region


class WithLengthscales(gpflow.kernels.Sum):
    """A model's kernel, whose `lengthscales` say how fast the whole of it falls along each input.

    For an RBF they are its own. A part that is switched off has no say in them.
    """

    def __init__(self, model: ScaledModel) -> None:
        is_sum = isinstance(model.kernel, gpflow.kernels.Sum)
        super().__init__(model.kernel.kernels if is_sum else [model.kernel])
        self._points = model.data[0].numpy()[:_POINTS]
        self._spans, self._levels = model.inputs.spans, model.inputs.levels

    @property
    def lengthscales(self) -> tf.Tensor:
        X, spans = self._points, self._spans
        steps = np.where(self._levels > 0, 1.0, _STEP)
        variance, squared_slopes = np.mean(self(X, full_cov=False)), []
        for d, step in enumerate(steps):
            moved = X.copy()
            moved[:, d] += step * spans[d]
            if self._levels[d]:
                moved[:, d] %= self._levels[d]
            ends = self(X, full_cov=False) + self(moved, full_cov=False)
            change = np.mean(ends - 2 * tf.linalg.diag_part(self(X, moved)))
            squared_slopes.append(change / step**2 / variance)
        least = max(squared_slopes) / _LONGEST**2 or 1.0
        return tf.constant(spans / np.sqrt(np.maximum(squared_slopes, least)), X.dtype)
