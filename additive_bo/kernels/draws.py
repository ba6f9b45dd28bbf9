"""Functions drawn from a kernel's prior, by random features.

Each of our kernels brings a spectrum or a sampler of its own. This file has the pieces that they
share, and the samplers for GPflow's kernels.
"""

from collections.abc import Callable, Sequence
from functools import partial

import gpflow
import numpy as np
import tensorflow as tf
from gpflow.base import TensorType
from scipy import stats

from additive_bo.kernels.capabilities import Draws, HasPriorSampler, HasSpectrum, PriorSampler
from additive_bo.ops.polynomials import by_recurrence

type Spectrum = Callable[[np.random.Generator, tuple[int, int]], tuple[np.ndarray, np.ndarray]]

_FEATURES = 512
_REPLICAS = 6  # a product of draws is not Gaussian, but a sum of several is near enough
_MATERN_ORDERS = {
    gpflow.kernels.Matern12: 0.5,
    gpflow.kernels.Matern32: 1.5,
    gpflow.kernels.Matern52: 2.5,
    gpflow.kernels.RBF: np.inf,
}


def prior_sampler(kernel: gpflow.kernels.Kernel, origin: np.ndarray) -> PriorSampler:
    """The sampler for any kernel, on inputs near `origin` [1, D]."""
    if isinstance(kernel, HasPriorSampler):
        return kernel.prior_sampler(origin)
    if isinstance(kernel, HasSpectrum):
        return FourierSampler(kernel.sample_spectrum, partial(_centred, kernel, origin))
    if isinstance(kernel, gpflow.kernels.Sum | gpflow.kernels.Product):
        # A sum is the symmetric polynomial e_1 of its parts, and a product is the highest one.
        order = 1 if isinstance(kernel, gpflow.kernels.Sum) else len(kernel.kernels)
        return PolynomialSampler(kernel.kernels, np.eye(order + 1)[order], _all_columns, origin)
    # A subclass may have another formula, so these types must match exactly.
    if type(kernel) in (gpflow.kernels.Constant, gpflow.kernels.Linear):
        return _LinearSampler(kernel, origin)
    if type(kernel) in _MATERN_ORDERS:
        width = active_columns(kernel, origin).shape[-1]
        spectrum = partial(matern_spectrum, kernel.variance, _MATERN_ORDERS[type(kernel)], width)
        return FourierSampler(spectrum, partial(_centred_and_scaled, kernel, origin))
    raise NotImplementedError(
        f"cannot draw functions from a {type(kernel).__name__} kernel: "
        "give it a sample_spectrum method, or use an acquisition that needs no trajectories"
    )


def active_columns(kernel: gpflow.kernels.Kernel, X: TensorType) -> tf.Tensor:
    """The part of X that the kernel's `active_dims` select."""
    return kernel.slice(tf.convert_to_tensor(X), None)[0]


def _centred(kernel: gpflow.kernels.Kernel, origin: np.ndarray, X: tf.Tensor) -> tf.Tensor:
    return active_columns(kernel, X - origin)


def _centred_and_scaled(
    kernel: gpflow.kernels.Stationary, origin: np.ndarray, X: tf.Tensor
) -> tf.Tensor:
    return kernel.scale(_centred(kernel, origin, X))


def _all_columns(part: int, X: TensorType) -> TensorType:
    return X


def matern_spectrum(
    variance: gpflow.Parameter,
    order: float,
    width: int,
    rng: np.random.Generator,
    shape: tuple[int, int],
) -> tuple[np.ndarray, np.ndarray]:
    """The `Spectrum` of a Matérn kernel with unit lengthscales. An infinite order is the RBF."""
    frequencies = rng.standard_normal((*shape, width))
    shares = np.full(shape, variance.numpy() / shape[1])
    if order == np.inf:
        return frequencies, shares
    # Student's t, as a normal over a gamma. What data leave unexplained lies in its tail, so
    # the gamma is drawn nearer zero than it should be, and the shares make up for that.
    true, wide = stats.gamma(order, scale=1 / order), stats.gamma(order / 3, scale=2 / order)
    precisions = wide.ppf((np.arange(shape[1]) + rng.random(shape)) / shape[1])
    ratios = np.exp(true.logpdf(precisions) - wide.logpdf(precisions))
    return frequencies / np.sqrt(precisions[..., None] + 1e-20), shares * ratios


class FourierSampler:
    """Σ_f a_f cos(ω_f·embed(x) + φ_f), with ω from the `spectrum`."""

    def __init__(self, spectrum: Spectrum, embed: Callable[[tf.Tensor], tf.Tensor]) -> None:
        self.spectrum, self.embed = spectrum, embed

    def draw(self, rng: np.random.Generator, groups: int, count: int) -> Draws:
        frequencies, shares = self.spectrum(rng, (groups, _FEATURES))
        amplitudes = np.sqrt(2 * shares[..., None]) * rng.standard_normal((*shares.shape, count))
        return [frequencies, rng.uniform(0, 2 * np.pi, (groups, 1, _FEATURES)), amplitudes]

    def evaluate(self, state: Draws, X: tf.Tensor) -> tf.Tensor:
        frequencies, phases, amplitudes = state
        return tf.cos(tf.matmul(self.embed(X), frequencies, transpose_b=True) + phases) @ amplitudes


class _LinearSampler:
    """A random slope for each input, or for a constant kernel one random constant."""

    def __init__(self, kernel: gpflow.kernels.Kernel, origin: np.ndarray) -> None:
        self.kernel, self.width = kernel, active_columns(kernel, origin).shape[-1]
        self.constant = isinstance(kernel, gpflow.kernels.Constant)

    def draw(self, rng: np.random.Generator, groups: int, count: int) -> Draws:
        white = rng.standard_normal((groups, 1 if self.constant else self.width, count))
        return np.sqrt(self.kernel.variance.numpy()).reshape(-1, 1) * white

    def evaluate(self, state: Draws, X: tf.Tensor) -> tf.Tensor:
        features = tf.ones_like(X[..., :1]) if self.constant else active_columns(self.kernel, X)
        return features @ state


def draw_order_weights(
    rng: np.random.Generator, variances: np.ndarray, groups: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """A Gaussian constant [G, 1, C], and ±σ_r for each order and replica, [G, R, C · replicas]."""
    replicas = _REPLICAS if len(variances) > 2 else 1
    signs = rng.choice([-1.0, 1.0], (groups, len(variances) - 1, count * replicas))
    constant = np.sqrt(variances[0]) * rng.standard_normal((groups, 1, count))
    return constant, signs * np.sqrt(variances[1:, None] / replicas)


def sum_orders(constant: tf.Tensor, weights: tf.Tensor, factors: tf.Tensor) -> tf.Tensor:
    """Σ_r σ_r e_r(g_1, …, g_D) over independent draws g [D, G, N, C · replicas].

    Products over different subsets are uncorrelated, so its covariance is Σ_r σ_r² e_r(k_1, …).
    """
    e = by_recurrence(factors, weights.shape[1])
    total = tf.add_n([weights[:, r : r + 1] * term for r, term in enumerate(e)])
    shape = tf.concat([tf.shape(total)[:2], [constant.shape[-1], -1]], 0)
    return constant + tf.reduce_sum(tf.reshape(total, shape), -1)


class PolynomialSampler:
    """For Σ_r order_variances[r] e_r(parts). Part d is called on `columns(d, X)`."""

    def __init__(
        self,
        parts: Sequence[gpflow.kernels.Kernel],
        order_variances: TensorType,
        columns: Callable[[int, TensorType], TensorType],
        origin: np.ndarray,
    ) -> None:
        self.order_variances, self.columns = order_variances, columns
        self.parts = [
            prior_sampler(part, np.asarray(columns(d, origin))) for d, part in enumerate(parts)
        ]

    def draw(self, rng: np.random.Generator, groups: int, count: int) -> Draws:
        variances = np.asarray(self.order_variances)
        constant, weights = draw_order_weights(rng, variances, groups, count)
        return [constant, weights, [p.draw(rng, groups, weights.shape[-1]) for p in self.parts]]

    def evaluate(self, state: Draws, X: tf.Tensor) -> tf.Tensor:
        constant, weights, states = state
        factors = [p.evaluate(states[d], self.columns(d, X)) for d, p in enumerate(self.parts)]
        return sum_orders(constant, weights, tf.stack(factors))
