"""Functions drawn from a kernel's prior, by random features. Their covariance is exact on average.

A sampler makes G groups of C draws. The draws of a group share their frequencies, which makes
them cheap, and are evaluated at the same points.
"""

from typing import Any, Protocol

import gpflow
import numpy as np
import tensorflow as tf
from scipy import special, stats

from additive_bo.kernels import AdditiveCombination, MixedMatern52
from additive_bo.kernels.orthogonal import OrthogonalKernel
from additive_bo.ops.polynomials import by_recurrence

_FEATURES = 512
_FEATURES_PER_INPUT = 24  # stratified, so they act as a quadrature rule
_REPLICAS = 6  # a product of draws is not Gaussian, but a sum of several is near enough
_MATERN_ORDERS = {
    gpflow.kernels.Matern12: 0.5,
    gpflow.kernels.Matern32: 1.5,
    gpflow.kernels.Matern52: 2.5,
    gpflow.kernels.RBF: np.inf,
}


class PriorSampler(Protocol):
    def draw(self, rng: np.random.Generator, groups: int, count: int) -> Any:
        """Nested arrays that fix the draws. The first axis of each is the group."""

    def evaluate(self, state: Any, X: tf.Tensor) -> tf.Tensor:
        """The draws at [G, N, D], as [G, N, C]."""


def prior_sampler(kernel: gpflow.kernels.Kernel, origin: np.ndarray) -> PriorSampler:
    """The sampler for a kernel on inputs near `origin` [1, D]. It applies the `active_dims`."""
    if isinstance(kernel, gpflow.kernels.Sum | gpflow.kernels.Product | AdditiveCombination):
        return _Polynomial(kernel, origin)
    if isinstance(kernel, OrthogonalKernel):
        return _Orthogonal(kernel)
    if type(kernel) in (gpflow.kernels.Constant, gpflow.kernels.Linear):
        return _Linear(kernel, origin)
    known = type(kernel) in _MATERN_ORDERS or isinstance(kernel, MixedMatern52)
    if known or hasattr(kernel, "sample_spectrum"):
        return _Stationary(kernel, origin)
    raise NotImplementedError(
        f"cannot draw functions from a {type(kernel).__name__} kernel: "
        "give it a sample_spectrum method, or use an acquisition that needs no trajectories"
    )


def _active(kernel: gpflow.kernels.Kernel, X: Any) -> tf.Tensor:
    return kernel.slice(tf.convert_to_tensor(X), None)[0]


class _Stationary:
    """Σ_f a_f cos(ω_f·x + φ_f), with ω from the spectral density."""

    def __init__(self, kernel: gpflow.kernels.Kernel, origin: np.ndarray) -> None:
        self.kernel, self.origin = kernel, origin
        self.width = self._embed(origin).shape[-1]

    def _embed(self, X: Any) -> tf.Tensor:
        if isinstance(self.kernel, MixedMatern52):
            return self.kernel.embed(_active(self.kernel, X))
        centred = _active(self.kernel, X - self.origin)
        return self.kernel.scale(centred) if type(self.kernel) in _MATERN_ORDERS else centred

    def _matern_spectrum(self, rng: np.random.Generator, shape: tuple[int, int]) -> tuple:
        frequencies = rng.standard_normal((*shape, self.width))
        shares = np.full(shape, self.kernel.variance.numpy() / shape[1])
        order = _MATERN_ORDERS.get(type(self.kernel), 2.5)
        if order == np.inf:
            return frequencies, shares
        # Student's t, as a normal over a gamma. What data leave unexplained lies in its tail, so
        # the gamma is drawn nearer zero than it should be, and the shares make up for that.
        true, wide = stats.gamma(order, scale=1 / order), stats.gamma(order / 3, scale=2 / order)
        precisions = wide.ppf((np.arange(shape[1]) + rng.random(shape)) / shape[1])
        ratios = np.exp(true.logpdf(precisions) - wide.logpdf(precisions))
        return frequencies / np.sqrt(precisions[..., None] + 1e-20), shares * ratios

    def draw(self, rng: np.random.Generator, groups: int, count: int) -> Any:
        spectrum = getattr(self.kernel, "sample_spectrum", self._matern_spectrum)
        frequencies, shares = spectrum(rng, (groups, _FEATURES))
        amplitudes = np.sqrt(2 * shares[..., None]) * rng.standard_normal((*shares.shape, count))
        return [frequencies, rng.uniform(0, 2 * np.pi, (groups, 1, _FEATURES)), amplitudes]

    def evaluate(self, state: Any, X: tf.Tensor) -> tf.Tensor:
        frequencies, phases, amplitudes = state
        return (
            tf.cos(tf.matmul(self._embed(X), frequencies, transpose_b=True) + phases) @ amplitudes
        )


class _Linear:
    def __init__(self, kernel: gpflow.kernels.Kernel, origin: np.ndarray) -> None:
        self.kernel, self.width = kernel, _active(kernel, origin).shape[-1]
        self.constant = isinstance(kernel, gpflow.kernels.Constant)

    def draw(self, rng: np.random.Generator, groups: int, count: int) -> Any:
        white = rng.standard_normal((groups, 1 if self.constant else self.width, count))
        return np.sqrt(self.kernel.variance.numpy()).reshape(-1, 1) * white

    def evaluate(self, state: Any, X: tf.Tensor) -> tf.Tensor:
        return (tf.ones_like(X[..., :1]) if self.constant else _active(self.kernel, X)) @ state


def _order_weights(
    rng: np.random.Generator, variances: np.ndarray, groups: int, count: int
) -> list:
    """A Gaussian constant [G, 1, C], and ±σ_r for each order and replica, [G, R, C · replicas]."""
    replicas = _REPLICAS if len(variances) > 2 else 1
    signs = rng.choice([-1.0, 1.0], (groups, len(variances) - 1, count * replicas))
    constant = np.sqrt(variances[0]) * rng.standard_normal((groups, 1, count))
    return [constant, signs * np.sqrt(variances[1:, None] / replicas)]


def _sum_orders(constant: tf.Tensor, weights: tf.Tensor, factors: tf.Tensor) -> tf.Tensor:
    """Σ_r σ_r e_r(g_1, …, g_D) over independent draws g [D, G, N, C · replicas].

    Products over different subsets are uncorrelated, so its covariance is Σ_r σ_r² e_r(k_1, …).
    """
    e = by_recurrence(factors, weights.shape[1])
    total = tf.add_n([weights[:, r : r + 1] * term for r, term in enumerate(e)])
    shape = tf.concat([tf.shape(total)[:2], [constant.shape[-1], -1]], 0)
    return constant + tf.reduce_sum(tf.reshape(total, shape), -1)


class _Orthogonal:
    """Each factor is an RBF draw f, less m(x)/M ∫ f p, which conditions it on a zero integral."""

    def __init__(self, kernel: OrthogonalKernel) -> None:
        self.kernel = kernel
        self.centres = np.array([m.mean for m in kernel.measures])

    def draw(self, rng: np.random.Generator, groups: int, count: int) -> Any:
        variances = self.kernel.coefficients().numpy()
        constant, weights = _order_weights(rng, variances, groups, count)
        size = _FEATURES_PER_INPUT
        shape = (groups, self.kernel.dimension, 1, size)
        # Frequencies come from a wider normal, so that the tail has its features too.
        wide = 2 * special.ndtri(0.5 + (np.arange(size) + rng.random(shape)) / (2 * size))
        shares = 2 * np.exp(-3 / 8 * wide**2) / size
        frequencies = wide / self.kernel.factor_lengthscales().numpy()[:, None, None]
        phases = rng.uniform(0, 2 * np.pi, (*shape[:3], 1)) + np.pi / 2 * np.arange(size)
        white = rng.standard_normal((*shape[:2], size, weights.shape[-1]))
        amplitudes = np.sqrt(2 * shares).swapaxes(2, 3) * white
        waves = [m.characteristic(frequencies[:, d]) for d, m in enumerate(self.kernel.measures)]
        integrals = (np.stack(waves, 1) * np.exp(1j * phases)).real @ amplitudes
        return [constant, weights, frequencies, phases, amplitudes, integrals]

    def evaluate(self, state: Any, X: tf.Tensor) -> tf.Tensor:
        constant, weights, frequencies, phases, amplitudes, integrals = state
        X = _active(self.kernel, X)
        offsets, deficits, multipliers = self.kernel.corrections(X)
        x, shares = (
            tf.linalg.matrix_transpose(t)[..., None]
            for t in (X - self.centres, (1 + offsets) * tf.math.rsqrt(1 - deficits))
        )
        factors = tf.cos(x * frequencies + phases) @ amplitudes - shares * integrals
        factors *= tf.sqrt(multipliers)[:, None, None]
        return _sum_orders(constant, weights, tf.transpose(factors, [1, 0, 2, 3]))


class _Polynomial:
    """A sum (e_1), a product (e_D) or an additive combination of other kernels."""

    def __init__(self, kernel: gpflow.kernels.Kernel, origin: np.ndarray) -> None:
        self.kernel = kernel
        self.parts = [
            prior_sampler(part, np.asarray(self._columns(d, origin)))
            for d, part in enumerate(kernel.kernels)
        ]

    def _columns(self, d: int, X: Any) -> Any:
        if isinstance(self.kernel, AdditiveCombination):
            return self.kernel.columns_for(d, _active(self.kernel, X))
        return X

    def draw(self, rng: np.random.Generator, groups: int, count: int) -> Any:
        if isinstance(self.kernel, AdditiveCombination):
            variances = self.kernel.order_variances.numpy()
        else:
            order = 1 if isinstance(self.kernel, gpflow.kernels.Sum) else len(self.parts)
            variances = np.eye(order + 1)[order]
        constant, weights = _order_weights(rng, variances, groups, count)
        return [constant, weights, [p.draw(rng, groups, weights.shape[-1]) for p in self.parts]]

    def evaluate(self, state: Any, X: tf.Tensor) -> tf.Tensor:
        constant, weights, states = state
        factors = [p.evaluate(states[d], self._columns(d, X)) for d, p in enumerate(self.parts)]
        return _sum_orders(constant, weights, tf.stack(factors))
