"""Densities of one input, each with its own integrals of the RBF kernel.

For k(x, s) = exp(-(x - s)² / 2ℓ²) these are m(x) = ∫ k(x, s) p(s) ds and M = ∫ m(s) p(s) ds. Both
near 1 at long lengthscales, where only their offsets from 1 matter, so the offsets are computed.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Self

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike
from scipy import special

from additive_bo import checks
from additive_bo.ops.gradients import custom_gradient
from additive_bo.ops.tiling import length, recomputed_rows

type Offsets = tuple[tf.Tensor, tf.Tensor]
# Up to this many components, a mixture's work space is a small multiple of its input.
FEW_COMPONENTS = 32


class Measure(ABC):
    """A probability density of one input, with its `mean` and its standard deviation, `spread`."""

    mean: float
    spread: float

    @property
    def family(self) -> Hashable:
        """Measures of one family have their `offsets` computed together."""
        return type(self)

    @classmethod
    @abstractmethod
    def offsets(cls, measures: Sequence[Self], x: tf.Tensor, lengthscales: tf.Tensor) -> Offsets:
        """m(x) - 1, [N, G], and M - 1, [G], for G measures of this family, in float64."""

    @abstractmethod
    def quadrature(self, lengthscale: float) -> tuple[np.ndarray, np.ndarray]:
        """Nodes and weights that integrate a product of two RBFs with this lengthscale."""

    @abstractmethod
    def from_uniform(self, u: np.ndarray) -> np.ndarray:
        """Map uniform numbers in (0, 1) to draws from the measure."""

    @abstractmethod
    def characteristic(self, frequencies: np.ndarray) -> np.ndarray:
        """E exp(iω (s - mean)) at each frequency ω."""


class UniformMeasure(Measure):
    """The uniform density between `lower` and `upper`."""

    def __init__(self, lower: float, upper: float) -> None:
        self.lower = float(checks.finite("lower", lower, ()))
        self.upper = float(checks.finite("upper", upper, ()))
        if self.lower >= self.upper:
            raise ValueError(f"lower must be below upper, got {self.lower} and {self.upper}")
        self.mean = (self.lower + self.upper) / 2
        self.spread = (self.upper - self.lower) / math.sqrt(12)

    def __repr__(self) -> str:
        return f"UniformMeasure({self.lower}, {self.upper})"

    @classmethod
    def offsets(cls, measures: Sequence[Self], x: tf.Tensor, lengthscales: tf.Tensor) -> Offsets:
        lower, upper = np.array([(m.lower, m.upper) for m in measures]).T
        width = (upper - lower) / lengthscales
        ends = _once_integrated(tf.stack([upper - x, x - lower]) / lengthscales)
        return tf.reduce_sum(ends, 0) / width, 2 * _twice_integrated(width) / tf.square(width)

    def quadrature(self, lengthscale: float) -> tuple[np.ndarray, np.ndarray]:
        panels = math.ceil((self.upper - self.lower) / (2 * lengthscale))
        nodes, weights = special.roots_sh_legendre(14)
        positions = (np.arange(panels)[:, None] + nodes).ravel() / panels
        return self.from_uniform(positions), np.tile(weights, panels) / panels

    def from_uniform(self, u: np.ndarray) -> np.ndarray:
        return self.lower + (self.upper - self.lower) * u

    def characteristic(self, frequencies: np.ndarray) -> np.ndarray:
        return np.sinc(frequencies * (self.upper - self.lower) / (2 * np.pi))


def _near_zero(t: tf.Tensor, series: tf.Tensor, closed_form: tf.Tensor) -> tf.Tensor:
    """The closed forms cancel near 0. At this switch both sides are good to about 1e-12."""
    return tf.where(tf.abs(t) < 0.03, series, closed_form)


def _bump_area(t: tf.Tensor) -> tf.Tensor:
    """F(t) = ∫_0^t (exp(-s²/2) - 1) ds."""
    t2 = tf.square(t)
    series = t * t2 * (-1 / 6 + t2 * (1 / 40 - t2 / 336))
    return _near_zero(t, series, math.sqrt(math.pi / 2) * tf.math.erf(t / math.sqrt(2)) - t)


@custom_gradient
def _once_integrated(t: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    """F(t), whose derivative is its integrand."""
    return _bump_area(t), lambda cotangent: cotangent * tf.math.expm1(-0.5 * tf.square(t))


@custom_gradient
def _twice_integrated(t: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    """∫_0^t F(s) ds."""
    t2 = tf.square(t)
    series = t2 * t2 * (-1 / 24 + t2 * (1 / 240 - t2 / 2688))
    value = _near_zero(t, series, t * _bump_area(t) + tf.math.expm1(-t2 / 2) + t2 / 2)
    return value, lambda cotangent: cotangent * _bump_area(t)


class GaussianMixtureMeasure(Measure):
    """Σ_p weights[p] N(means[p], variances[p]). Weights are normalised; a variance may be zero."""

    def __init__(self, weights: ArrayLike, means: ArrayLike, variances: ArrayLike) -> None:
        self.means = checks.finite("means", means, (None,))
        self.variances = checks.non_negative("variances", variances, self.means.shape)
        self.weights = _normalised("weights", weights, self.means.shape)
        origin = self.means[np.argmax(self.weights)]  # so that a point mass has no spread at all
        self.mean = float(origin + self.weights @ (self.means - origin))
        self.spread = math.sqrt(self.weights @ (self.variances + (self.means - self.mean) ** 2))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with mean {self.mean:.6g} and spread {self.spread:.6g}>"

    @property
    def family(self) -> Hashable:
        return GaussianMixtureMeasure, max(len(self.means), FEW_COMPONENTS)

    @classmethod
    def offsets(cls, measures: Sequence[Self], x: tf.Tensor, lengthscales: tf.Tensor) -> Offsets:
        weights, means, variances = (
            _padded([getattr(m, name) for m in measures])
            for name in ("weights", "means", "variances")
        )

        def smoothed(x: tf.Tensor, blur: np.ndarray | float, lengthscales: tf.Tensor) -> tf.Tensor:
            """m - 1, averaged over a normal with mean x and variance `blur`."""
            squares, widths = tf.square(lengthscales), variances + blur
            exponent = tf.square(x[:, None] - means) * (-0.5 / (squares + widths))
            terms = tf.math.expm1(exponent - 0.5 * tf.math.log1p(widths / squares))
            return tf.reduce_sum(weights * terms, 1)

        def by_rows(x: tf.Tensor, blur: np.ndarray | None) -> tf.Tensor:
            if len(means) <= FEW_COMPONENTS:
                return smoothed(x, 0.0 if blur is None else blur[:, None], lengthscales)

            def tile(index: tf.Tensor, x: tf.Tensor, lengthscales: tf.Tensor) -> tf.Tensor:
                extra = 0.0 if blur is None else tf.gather(blur, index)[:, None]
                return smoothed(tf.gather(x, index), extra, lengthscales)

            return recomputed_rows(tile, [x, lengthscales], length(x), 2**20 // means.size)

        own = by_rows(tf.constant(means), variances if variances.any() else None)
        return by_rows(x, None), tf.reduce_sum(weights * own, 0)

    def quadrature(self, lengthscale: float) -> tuple[np.ndarray, np.ndarray]:
        nodes, weights = [], []
        for weight, mean, variance in zip(self.weights, self.means, self.variances, strict=True):
            sharpness = 2 * variance / lengthscale**2
            if sharpness < 0.2:  # Gauss-Hermite, whose error falls like sharpness to the count
                z, shares = special.roots_hermitenorm(math.ceil(-32 / math.log(sharpness + 1e-20)))
            else:  # the trapezoid rule, which at this step is good to 1e-13
                step = 0.8 / math.sqrt(1 + sharpness)
                z = step * np.arange(-math.ceil(8 / step), math.ceil(8 / step) + 1)
                shares = np.exp(-0.5 * z**2)
            nodes.append(mean + math.sqrt(variance) * z)
            weights.append(weight * shares / shares.sum())
        return np.concatenate(nodes), np.concatenate(weights)

    def from_uniform(self, u: np.ndarray) -> np.ndarray:
        edges = np.cumsum(self.weights)
        p = np.searchsorted(edges[:-1], u, side="right")
        within = np.clip((edges[p] - u) / self.weights[p], 1e-15, 1 - 1e-15)
        return self.means[p] - np.sqrt(self.variances[p]) * special.ndtri(within)

    def characteristic(self, frequencies: np.ndarray) -> np.ndarray:
        total = np.zeros(frequencies.shape, complex)
        for weight, mean, variance in zip(self.weights, self.means, self.variances, strict=True):
            exponent = frequencies * (1j * (mean - self.mean) - variance / 2 * frequencies)
            total += weight * np.exp(exponent)
        return total


class GaussianMeasure(GaussianMixtureMeasure):
    """The normal density N(mean, variance)."""

    def __init__(self, mean: float, variance: float) -> None:
        self.variance = float(checks.positive("variance", variance, ()))
        super().__init__([1.0], [checks.finite("mean", mean, ())], [self.variance])


class EmpiricalMeasure(GaussianMixtureMeasure):
    """Point masses at `points`, [P] or [P, 1], equal unless `weights` are given."""

    def __init__(self, points: ArrayLike, weights: ArrayLike | None = None) -> None:
        points = checks.finite("points", points)
        points = checks.finite("points", _column(points), (None,))
        weights = np.ones(len(points)) if weights is None else weights
        weights = _normalised("weights", _column(checks.finite("weights", weights)), points.shape)
        self.points, index = np.unique(points, return_inverse=True)
        super().__init__(np.bincount(index, weights), self.points, np.zeros(len(self.points)))


class CategoricalMeasure(EmpiricalMeasure):
    """Unordered levels 0, 1, … with these `probabilities`. Its kernel is "same level or not"."""

    def __init__(self, probabilities: ArrayLike) -> None:
        self.probabilities = _normalised("probabilities", probabilities, (None,))
        super().__init__(np.arange(len(self.probabilities)), self.probabilities)

    @property
    def family(self) -> Hashable:
        return CategoricalMeasure

    @classmethod
    def offsets(cls, measures: Sequence[Self], x: tf.Tensor, lengthscales: tf.Tensor) -> Offsets:
        table = _padded([m.probabilities for m in measures])
        levels = level_codes(x, np.array([len(m.probabilities) for m in measures]))
        chances = tf.gather(table.ravel(), levels * len(measures) + np.arange(len(measures)))
        return chances - 1, tf.constant(np.sum(table**2, 0) - 1)


def level_codes(x: tf.Tensor, counts: np.ndarray) -> tf.Tensor:
    """Columns [..., G] of categories as integers, once they are known to be among the levels."""
    valid = (x == tf.round(x)) & (x >= 0) & (x < counts.astype(x.dtype.as_numpy_dtype))
    expected = f"a known category (a whole number from 0, below {counts.tolist()})"
    if tf.executing_eagerly():
        checks.require("X", x.numpy(), valid.numpy(), expected)
    elif tf.__internal__.get_enclosing_xla_context() is None:  # XLA drops assertions
        message = [f"X must be {expected}, got", tf.boolean_mask(x, ~valid)]
        with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(valid), message)]):
            x = tf.identity(x)
    return tf.cast(x, tf.int32)


def _column(values: np.ndarray) -> np.ndarray:
    return values[:, 0] if values.shape[1:] == (1,) else values


def _normalised(name: str, values: ArrayLike, shape: tuple[int | None, ...]) -> np.ndarray:
    array = checks.non_negative(name, values, shape)
    return array / checks.positive(f"the sum of {name}", array.sum())


def _padded(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Vectors as the columns of one matrix, filled up with zeros."""
    rows = max(map(len, columns))
    return np.stack([np.pad(column, (0, rows - len(column))) for column in columns], 1)
