"""The spectral mixture kernel, in its corrected form."""

import math
from typing import Self

import gpflow
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from gpflow.base import TensorType
from numpy.typing import ArrayLike

from additive_bo import checks
from additive_bo.kernels.base import ActiveDims, FixedWidthKernel
from additive_bo.kernels.draws import active_columns
from additive_bo.kernels.orders import sample_terms
from additive_bo.kernels.periodogram import find_components
from additive_bo.kernels.transforms import positive_parameter
from additive_bo.ops.distances import wide_squared_distances
from additive_bo.ops.tiling import length, recomputed_rows

_TILE_ENTRIES = 2**19


class SpectralMixture(FixedWidthKernel):
    """k = Σ_q w_q cos(2π τᵀμ_q) exp(-2π² τᵀΣ_q τ), with τ = x - x'.

    `weights` is [Q], and `means` is [Q, D], in cycles per unit of input. Σ_q comes from exactly
    one of `variances` [Q, D], its diagonal, and `covariances` [Q, D, D].

    Wilson and Adams, "Gaussian Process Kernels for Pattern Discovery and Extrapolation", 2013, as
    corrected by Wilson in 2015: one cosine of a dot product, not a product of cosines.

    Phases and matrix products lose digits far from the origin, so the inputs are centred.
    """

    num_starts = 12  # of a fit: the likelihood has a local maximum near every peak in the data

    def __init__(
        self,
        weights: ArrayLike,
        means: ArrayLike,
        variances: ArrayLike | None = None,
        covariances: ArrayLike | None = None,
        active_dims: ActiveDims = None,
    ) -> None:
        weights = checks.non_negative("weights", weights, (None,))
        means = checks.finite("means", means, (len(weights), None))
        super().__init__(means.shape[1], active_dims)
        if (variances is None) == (covariances is None):
            raise ValueError("give exactly one of variances and covariances")
        self.weights = positive_parameter(weights)
        self.means = gpflow.Parameter(means.astype(gpflow.default_float()))
        self.starts_at_zero = np.zeros(len(weights), bool)  # components meant to have no frequency
        self.variances = self.covariances = None
        if variances is not None:
            self.variances = positive_parameter(
                checks.positive("variances", variances, means.shape)
            )
        if covariances is not None:
            self.covariances = _covariance_parameter(covariances, means.shape)

    @classmethod
    def from_data(
        cls,
        X: ArrayLike,
        Y: ArrayLike,
        num_components: int,
        seed: int | np.random.Generator | None = None,
    ) -> Self:
        """A start for fitting: a trend, a broad component, and the strongest frequencies in Y."""
        X, y = checks.finite("X", X), checks.finite("Y", Y)
        X = checks.finite("X", X[:, None] if X.ndim == 1 else X, (None, None))
        y = checks.finite("Y", y[:, 0] if y.shape[1:] == (1,) else y, (len(X),))
        count = checks.count("num_components", num_components)
        return cls(*find_components(X, y, count, np.random.default_rng(seed)))

    def start_from_data(self, X: np.ndarray, Y: np.ndarray, rng: np.random.Generator) -> None:
        X = active_columns(self, X).numpy()
        weights, means, variances = find_components(X, Y[:, 0], len(self.starts_at_zero), rng)
        starts = [
            (self.weights, weights),
            (self.means, np.where(self.starts_at_zero[:, None], 0.0, means)),
            (self.variances, variances),
            (self.covariances, variances[:, None] * np.eye(self.dimension)),
        ]
        for parameter, value in starts:
            if parameter is not None and parameter.trainable:
                parameter.assign(value.astype(gpflow.default_float()))

    def _roots(self) -> tf.Tensor:
        """The Cholesky factors [Q, D, D] of the Σ_q."""
        if self.covariances is None:
            return tf.linalg.diag(tf.sqrt(self.variances))
        return tf.linalg.cholesky(self.covariances)

    def marginal_variances(self) -> tf.Tensor:
        """The diagonals [Q, D] of the Σ_q."""
        return tf.reduce_sum(tf.square(self._roots()), -1)

    @property
    def lengthscales(self) -> tf.Tensor:
        """For each input, the lengthscale of the RBF that has the same curvature at τ = 0."""
        moments = self.marginal_variances() + tf.square(self.means)
        mean = tf.linalg.matvec(moments, self.weights, transpose_a=True) / self._diagonal(None)
        return tf.math.rsqrt(mean) / (2 * math.pi)

    def spectral_density(self, frequencies: TensorType) -> tf.Tensor:
        """S(s) = Σ_q ½ w_q [N(s | μ_q, Σ_q) + N(-s | μ_q, Σ_q)], from [..., D] to [...]."""
        s = self._inputs("frequencies", frequencies)[..., None, :]
        normals = tfp.distributions.MultivariateNormalTriL(self.means, self._roots())
        return 0.5 * tf.reduce_sum(self.weights * (normals.prob(s) + normals.prob(-s)), -1)

    def spectral_curve(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """Frequencies along one input, and the density there with the others integrated out."""
        weights, means = self.weights.numpy(), self.means.numpy()[:, [column]]
        variances = self.marginal_variances().numpy()[:, [column]]
        centres, widths = np.abs(means), np.sqrt(variances)
        visible = weights > 1e-5 * weights.sum()
        reach = 1.1 * np.max((centres + 3 * widths)[visible])
        # Peaks may be far narrower than any even grid, so each gets points of its own.
        around = centres + widths * np.linspace(-6, 6, 101)
        grid = np.union1d(np.linspace(0, reach, 400), around[(around > 0) & (around < reach)])
        marginal = SpectralMixture(weights, means, variances)
        return grid, marginal.spectral_density(grid[:, None]).numpy()

    def _matrix(self, X: tf.Tensor, X2: tf.Tensor | None) -> tf.Tensor:
        X2 = X if X2 is None else X2
        centre = tf.stop_gradient(tf.reduce_sum(X2[..., :1, :], -2, keepdims=True))
        roots = math.sqrt(2) * math.pi * self._roots()
        args = [
            X - centre,
            X2 - centre,
            tf.convert_to_tensor(self.weights),
            2 * math.pi * self.means,
            roots,
        ]
        if X.shape.rank > 2:
            return _mixture(*args)

        def tile(index: tf.Tensor, x: tf.Tensor, *rest: tf.Tensor) -> tf.Tensor:
            return _mixture(tf.gather(x, index), *rest)

        # A tile repeats the work on the columns, so it must not have too few rows.
        per_tile = 64 + _TILE_ENTRIES // roots.shape[0] // (length(X2) + 1)
        return recomputed_rows(tile, args, length(X), per_tile)

    def _diagonal(self, X: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(self.weights)

    def sample_spectrum(
        self, rng: np.random.Generator, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `Additive.sample_spectrum`."""
        terms, shares = sample_terms(rng, self.weights.numpy(), shape)
        cycles = rng.standard_normal((*shape, self.dimension))
        for q, (mean, root) in enumerate(
            zip(self.means.numpy(), self._roots().numpy(), strict=True)
        ):
            cycles[terms == q] = mean + cycles[terms == q] @ root.T
        return 2 * np.pi * cycles, shares


def _mixture(
    x: tf.Tensor, y: tf.Tensor, weights: tf.Tensor, frequencies: tf.Tensor, roots: tf.Tensor
) -> tf.Tensor:
    def waves(points: tf.Tensor) -> tf.Tensor:
        """cos(a - b) = cos a cos b + sin a sin b, so the cosine matrix has rank two."""
        phases = tf.matmul(frequencies, points, transpose_b=True)
        return tf.stack([tf.cos(phases), tf.sin(phases)], -1)

    distances = wide_squared_distances(x[..., None, :, :] @ roots, y[..., None, :, :] @ roots)
    cosines = tf.matmul(weights[:, None, None] * waves(x), waves(y), transpose_b=True)
    return tf.reduce_sum(cosines * tf.exp(-distances), -3)


def _covariance_parameter(covariances: ArrayLike, shape: tuple[int, ...]) -> gpflow.Parameter:
    matrices = checks.finite("covariances", covariances, (*shape, shape[1]))
    for q, matrix in enumerate(matrices):
        scales = np.sqrt(np.abs(matrix.diagonal())) + 1e-150
        scaled = matrix / np.outer(scales, scales)
        if not np.allclose(scaled, scaled.T, atol=1e-6) or np.linalg.eigvalsh(scaled)[0] <= 0:
            raise ValueError(
                f"covariances[{q}] must be symmetric and positive definite, got {matrix.tolist()}"
            )
    bijectors = tfp.bijectors
    triangle = bijectors.FillScaleTriL(bijectors.Exp(), diag_shift=None)
    transform = bijectors.Chain([bijectors.CholeskyOuterProduct(), triangle])
    return gpflow.Parameter(matrices.astype(gpflow.default_float()), transform=transform)
