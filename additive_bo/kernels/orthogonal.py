"""RBF kernels whose functions integrate to zero, and the additive kernel over them."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike
from scipy import special

from additive_bo import checks
from additive_bo.kernels.base import LEVEL_LENGTHSCALE, ActiveDims, FixedWidthKernel
from additive_bo.kernels.capabilities import Draws, PriorSampler
from additive_bo.kernels.draws import active_columns, draw_order_weights, sum_orders
from additive_bo.kernels.measures import CategoricalMeasure, Measure
from additive_bo.kernels.orders import order_parameter
from additive_bo.kernels.transforms import positive_parameter
from additive_bo.ops import polynomials
from additive_bo.ops.primitive import additive_matrix, diagonal_factors

_FEATURES_PER_INPUT = 24  # of a drawn function; stratified, so they act as a quadrature rule


class OrthogonalKernel(FixedWidthKernel):
    """Σ_r coefficients[r] e_r(multipliers[d] k̃_d), with k̃_d orthogonal under `measures[d]`."""

    def __init__(
        self, measures: Sequence[Measure], lengthscales: np.ndarray, active_dims: ActiveDims
    ) -> None:
        is_list = isinstance(measures, Sequence) and len(measures) > 0
        if not is_list or not all(isinstance(m, Measure) for m in measures):
            raise ValueError(f"measures must be one Measure for each input, got {measures!r}")
        super().__init__(len(measures), active_dims)
        self.measures = tuple(measures)
        self._categorical = np.array([isinstance(m, CategoricalMeasure) for m in measures])
        self.lengthscales = positive_parameter(lengthscales)

    @abstractmethod
    def coefficients(self) -> tf.Tensor:
        """The variance of each order, [R + 1]."""

    def _multipliers(self, deficits: tf.Tensor) -> tf.Tensor:
        return tf.ones_like(deficits)

    def factor_lengthscales(self) -> tf.Tensor:
        """The lengthscales [D] in force: a categorical input ignores its own."""
        lengthscales = tf.reshape(self.lengthscales, [self.dimension])
        if not self._categorical.any():
            return lengthscales
        return tf.where(
            self._categorical, tf.constant(LEVEL_LENGTHSCALE, self._dtype), lengthscales
        )

    def corrections(self, X: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """m(X)/√M - 1, shaped like X; the deficits 1 - M, [D]; and the multipliers, [D]."""
        families: dict[Hashable, list[int]] = {}
        for d, measure in enumerate(self.measures):
            families.setdefault(measure.family, []).append(d)
        # float32 has too few digits for the integrals' closed forms.
        x = tf.cast(tf.reshape(X, [-1, self.dimension]), tf.float64)
        lengthscales = tf.cast(self.factor_lengthscales(), tf.float64)
        parts = [
            self.measures[inputs[0]].offsets(
                [self.measures[d] for d in inputs], _take(x, inputs), _take(lengthscales, inputs)
            )
            for inputs in families.values()
        ]
        restore = np.argsort(np.concatenate(list(families.values()))).tolist()
        m, M = (_take(tf.concat(list(part), -1), restore) for part in zip(*parts, strict=True))
        root = tf.math.expm1(0.5 * tf.math.log1p(M))
        offsets = tf.cast(tf.reshape((m - root) / (1 + root), tf.shape(X)), self._dtype)
        deficits = tf.cast(-M, self._dtype)
        return tf.ensure_shape(offsets, X.shape), deficits, self._multipliers(deficits)

    def _matrix(self, X: tf.Tensor, X2: tf.Tensor | None) -> tf.Tensor:
        u, _, multipliers = self.corrections(X if X2 is None else tf.concat([X, X2], 0))
        v = None
        if X2 is not None:
            u, v = tf.split(u, [tf.shape(X)[0], tf.shape(X2)[0]], num=2)
            u, v = tf.ensure_shape(u, X.shape), tf.ensure_shape(v, X2.shape)
        precisions = self.factor_lengthscales() ** -2
        return additive_matrix(X, X2, precisions, multipliers, self.coefficients(), (u, v))

    def _diagonal(self, X: tf.Tensor) -> tf.Tensor:
        u, _, multipliers = self.corrections(X)
        factors = tf.experimental.numpy.moveaxis(diagonal_factors(multipliers, u), -1, 0)
        return polynomials.symmetric_sum(self.coefficients(), factors)

    def prior_sampler(self, origin: np.ndarray) -> PriorSampler:
        return _OrthogonalSampler(self)

    def measures_by_column(self, columns: np.ndarray) -> dict[int, Measure]:
        return dict(zip(columns[self.active_dims].tolist(), self.measures, strict=True))


def _take(values: tf.Tensor, columns: list[int]) -> tf.Tensor:
    if columns == list(range(values.shape[-1])):
        return values
    return tf.gather(values[None], columns, axis=-1)[0]  # off axis 0, the gradient is dense


class OrthogonalRBF(OrthogonalKernel):
    """k̃(x, x') = σ² [k(x, x') - m(x) m(x') / M]: an RBF conditioned on ∫ f(x) p(x) dx = 0.

    Here m(x) = ∫ k(x, s) p(s) ds, M = ∫ m(s) p(s) ds, and p is the `measure`. It takes one input.
    Under a `CategoricalMeasure`, k is "same level or not" and the lengthscale is unused.

    Durrande et al., "ANOVA kernels and RKHS of zero mean functions", 2012.

    k̃ shrinks like 1/ℓ², so it is formed from the offsets of its terms from 1.
    """

    def __init__(
        self,
        measure: Measure,
        lengthscales: ArrayLike = 1.0,
        variance: ArrayLike = 1.0,
        active_dims: ActiveDims = None,
    ) -> None:
        shape = (1,) if np.ndim(lengthscales) else ()
        super().__init__(
            [measure], checks.positive("lengthscales", lengthscales, shape), active_dims
        )
        self.measure = measure
        self.variance = positive_parameter(checks.positive("variance", variance, ()))

    def coefficients(self) -> tf.Tensor:
        return self.variance * tf.constant([0, 1], self._dtype)


class OrthogonalAdditive(OrthogonalKernel):
    """k = Σ_{r=0..R} σ_r² e_r(k̃_1, …, k̃_D), with k̃_d the `OrthogonalRBF` under `measures[d]`.

    With `weights` [D], factor d is weights[d] k̃_d / (1 - M_d), so that its size does not fall as
    its lengthscale grows; it is zero if the measure is a single point. `lengthscales` [D] default
    to the measures' spreads. The rest is as in `Additive`.

    Lu, Boukouvalas and Hensman, "Additive Gaussian Processes Revisited", 2022.

    The hazards are those of `Additive` and `OrthogonalRBF`.
    """

    def __init__(
        self,
        measures: Sequence[Measure],
        lengthscales: ArrayLike | None = None,
        max_order: int | None = None,
        order_variances: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        active_dims: ActiveDims = None,
    ) -> None:
        listed = measures if isinstance(measures, Sequence) else [measures]
        if lengthscales is None:
            lengthscales = [getattr(m, "spread", 0) or 1.0 for m in listed]
        elif np.ndim(lengthscales) == 0:
            lengthscales = np.full(len(listed), lengthscales)
        lengthscales = checks.positive("lengthscales", lengthscales, (len(listed),))
        super().__init__(measures, lengthscales, active_dims)
        self.weights = None
        if weights is not None:
            weights = checks.non_negative("weights", weights, (self.dimension,))
            self.weights = positive_parameter(weights)
        sizes = self._mean_factors() if order_variances is None else np.ones(self.dimension)
        self.order_variances = order_parameter(sizes, max_order, order_variances)
        self.max_order = self.order_variances.shape[0] - 1

    def _mean_factors(self) -> np.ndarray:
        """About the mean of each factor at x = x', under its measure."""
        quantiles = (np.arange(200) + 0.5) / 200
        X = np.column_stack([measure.from_uniform(quantiles) for measure in self.measures])
        u, _, multipliers = self.corrections(tf.constant(X, self._dtype))
        return np.mean(diagonal_factors(multipliers, u), 0, float)

    def coefficients(self) -> tf.Tensor:
        return tf.convert_to_tensor(self.order_variances)

    def _multipliers(self, deficits: tf.Tensor) -> tf.Tensor:
        if self.weights is None:
            return tf.ones_like(deficits)
        return tf.math.divide_no_nan(tf.convert_to_tensor(self.weights), deficits)


class _OrthogonalSampler:
    """Each factor is an RBF draw f, less m(x)/M ∫ f p, which conditions it on a zero integral."""

    def __init__(self, kernel: OrthogonalKernel) -> None:
        self.kernel = kernel
        self.centres = np.array([m.mean for m in kernel.measures])

    def draw(self, rng: np.random.Generator, groups: int, count: int) -> Draws:
        variances = self.kernel.coefficients().numpy()
        constant, weights = draw_order_weights(rng, variances, groups, count)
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

    def evaluate(self, state: Draws, X: tf.Tensor) -> tf.Tensor:
        constant, weights, frequencies, phases, amplitudes, integrals = state
        X = active_columns(self.kernel, X)
        offsets, deficits, multipliers = self.kernel.corrections(X)
        x, shares = (
            tf.linalg.matrix_transpose(t)[..., None]
            for t in (X - self.centres, (1 + offsets) * tf.math.rsqrt(1 - deficits))
        )
        factors = tf.cos(x * frequencies + phases) @ amplitudes - shares * integrals
        factors *= tf.sqrt(multipliers)[:, None, None]
        return sum_orders(constant, weights, tf.transpose(factors, [1, 0, 2, 3]))
