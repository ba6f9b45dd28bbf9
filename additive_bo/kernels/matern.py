"""The full kernel that the builders use."""

from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf
from gpflow.base import TensorType
from numpy.typing import ArrayLike

from additive_bo import checks
from additive_bo.kernels.base import ActiveDims, FixedWidthKernel, per_input_lengthscales
from additive_bo.kernels.capabilities import PriorSampler
from additive_bo.kernels.draws import FourierSampler, active_columns, matern_spectrum
from additive_bo.kernels.measures import level_codes
from additive_bo.kernels.transforms import positive_parameter
from additive_bo.ops.distances import squared_distances
from additive_bo.ops.gradients import custom_gradient


class MixedMatern52(FixedWidthKernel):
    """k = σ² (1 + √5 r + 5r²/3) exp(-√5 r), with r² = Σ_d δ_d² / ℓ_d², over mixed inputs.

    δ_d is the difference for a numeric input. For a categorical one, which has `levels[d]` > 0, it
    is 1 between different levels. `lengthscales`, `levels` and `centre` are [D].

    Rasmussen and Williams, "Gaussian Processes for Machine Learning", 2006, section 4.2.

    Distances come from a matrix product, so `centre` must lie near the data. It does not
    change the formula.
    """

    def __init__(
        self,
        lengthscales: ArrayLike,
        variance: ArrayLike = 1.0,
        levels: ArrayLike | None = None,
        centre: ArrayLike | None = None,
        active_dims: ActiveDims = None,
    ) -> None:
        lengthscales = per_input_lengthscales(lengthscales, active_dims)
        super().__init__(len(lengthscales), active_dims)
        zeros = np.zeros(self.dimension)
        self.lengthscales = positive_parameter(lengthscales)
        self.variance = positive_parameter(checks.positive("variance", variance, ()))
        self.levels = np.array(zeros if levels is None else levels, int)
        self.centre = checks.finite("centre", zeros if centre is None else centre, zeros.shape)

    def embed(self, X: tf.Tensor) -> tf.Tensor:
        """Points between which the plain distance is r."""
        lengthscales = tf.convert_to_tensor(self.lengthscales)
        scaled = (X - tf.constant(self.centre, X.dtype)) / lengthscales
        categorical = np.flatnonzero(self.levels)
        if not len(categorical):
            return scaled
        counts = self.levels[categorical]
        codes = level_codes(tf.gather(X, categorical, axis=-1), counts)
        levels = np.concatenate([np.arange(count, dtype=np.int32) for count in counts])
        corners = tf.cast(tf.repeat(codes, counts, axis=-1) == levels, X.dtype)
        edges = tf.gather(lengthscales[None], np.repeat(categorical, counts), axis=1) * np.sqrt(2)
        numeric = tf.gather(scaled, np.flatnonzero(self.levels == 0), axis=-1)
        return tf.concat([numeric, corners / edges], -1)

    def _matrix(self, X: tf.Tensor, X2: tf.Tensor | None) -> tf.Tensor:
        a = np.sqrt(5) * self.embed(X)
        b = a if X2 is None else np.sqrt(5) * self.embed(X2)
        return self.variance * _profile(squared_distances(a, b))

    def _diagonal(self, X: tf.Tensor) -> tf.Tensor:
        return tf.convert_to_tensor(self.variance)

    def prior_sampler(self, origin: np.ndarray) -> PriorSampler:
        width = self._embed_active(origin).shape[-1]
        spectrum = partial(matern_spectrum, self.variance, 5 / 2, width)
        return FourierSampler(spectrum, self._embed_active)

    def _embed_active(self, X: TensorType) -> tf.Tensor:
        return self.embed(active_columns(self, X))


@custom_gradient
def _profile(s: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    """(1 + t + t²/3) exp(-t) at t = √s. Its derivative in s is -(1 + t) exp(-t) / 6."""

    def parts() -> tuple[tf.Tensor, tf.Tensor]:
        t = tf.sqrt(tf.maximum(s, 1e-30))
        return 1 + t, tf.exp(-t)

    def gradient(cotangent: tf.Tensor) -> tf.Tensor:
        rise, decay = parts()
        return (-1 / 6) * cotangent * rise * decay

    rise, decay = parts()
    return (rise + s * (1 / 3)) * decay, gradient
