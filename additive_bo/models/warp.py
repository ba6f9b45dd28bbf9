"""Regression on a fitted logarithmic warp of the outputs."""

from typing import Any

import gpflow
import numpy as np
import tensorflow as tf

from additive_bo import checks
from additive_bo.kernels.transforms import Positive
from additive_bo.models.gpr import GPR
from additive_bo.models.inputs import Inputs
from additive_bo.models.outputs import OutputScale
from additive_bo.models.posterior import Factors
from additive_bo.models.priors import Belief, parameter

# Objectives are often deterministic, and their minima are found to many digits.
OBJECTIVE_NOISE = Belief(-7.0, 2.5)
_NOISE_FLOOR = 1e-12
# The offset c in median heights: small is a strong warp, and large is none.
OFFSET = Belief(1.0, 2.0)
NO_WARP = 25.0
# A result this many times higher than all below it is a penalty, not a measurement.
_PENALTY_GAP = 1e3


class WarpedGPR(GPR):
    """A GP on z, the standardised values of log(1 + h/c).

    The height h is (y - lowest) / unit, where `unit` is the median height, and `data` holds it in
    place of y. The `offset` c is fitted by likelihood, Jacobian included. Below the lowest value
    the warp goes on as a line, so that it maps all numbers to all numbers. Unless it is
    `curved`, c is fixed where the whole warp is a line.

    The noise on z is the likelihood's, plus `height_noise` times the squared height of z.
    """

    def __init__(
        self,
        data: tuple[np.ndarray, np.ndarray],
        kernel: gpflow.kernels.Kernel,
        known_noise: float | None,
        inputs: Inputs,
        outputs: OutputScale,
        curved: bool = True,
    ) -> None:
        self.lowest, self.unit, self.level, self.stretch = (
            tf.Variable(1, trainable=False, dtype=gpflow.default_float()) for _ in range(4)
        )
        self.curved = curved
        self.offset = parameter(OFFSET if curved else Belief(NO_WARP, 1.0), Positive(), ())
        gpflow.set_trainable(self.offset, curved)
        self.height_noise: gpflow.Parameter | None = None
        self.known_noise = float(checks.non_negative("noise_variance", known_noise or 0, ()))
        own = None if known_noise is None else 0.0
        likelihood = outputs.gaussian_likelihood(OBJECTIVE_NOISE, own, _NOISE_FLOOR)
        super().__init__(data, kernel, likelihood, inputs, outputs)

    def _absorb(self, Y: np.ndarray) -> np.ndarray:
        heights = without_penalties(Y - Y.min()) if self.curved else Y - Y.min()
        unit = np.median(heights[heights > 0]) if heights.any() else abs(Y.min()) or 1.0
        self.lowest.assign(Y.min())
        self.unit.assign(unit)
        return heights / unit

    def _standardisation(self, heights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        logs = tf.math.log1p(heights / self.offset)
        level = tf.reduce_mean(logs)
        variance = tf.reduce_mean(tf.square(logs - level))
        return logs, level, tf.sqrt(tf.where(variance > 0, variance, tf.ones_like(variance)))

    def _noise(self, logs: tf.Tensor, stretch: tf.Tensor) -> tf.Tensor:
        noise = self.likelihood.variance + tf.zeros_like(logs)
        if self.height_noise is not None:
            noise += self.height_noise * tf.square(logs / stretch)
        if self.known_noise:
            noise += self.known_noise / tf.square(self._slope(logs, stretch))
        return noise

    def _slope(self, logs: tf.Tensor, stretch: tf.Tensor) -> tf.Tensor:
        return self.unit * self.offset * stretch * tf.exp(logs)

    def _observed(self, X: tf.Tensor, Y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, Any]:
        logs, level, stretch = self._standardisation(Y)
        residuals = (logs - level) / stretch - self.mean_function(X)
        log_jacobian = -tf.reduce_sum(logs + tf.math.log(self.offset * stretch))
        return residuals, self._noise(logs, stretch)[:, 0], log_jacobian

    def factorise(self, X: tf.Tensor, Y: tf.Tensor) -> tuple[Factors, tf.Tensor]:
        """This also fixes the standardisation that the methods below use."""
        _, level, stretch = self._standardisation(Y)
        self.level.assign(level)
        self.stretch.assign(stretch)
        return super().factorise(X, Y)

    def _logs(self, z: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The unstandardised z, split into its logarithmic part and the rest."""
        logs = self.level + self.stretch * z
        curved = tf.clip_by_value(logs, 0.0, 60.0)  # a line above too, so that nothing overflows
        return curved, logs - curved

    def to_user(self, z: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        curved, straight = self._logs(z)
        height = self.offset * (tf.math.expm1(curved) + straight * tf.exp(curved))
        return self.lowest + self.unit * height, self._slope(curved, self.stretch)

    def to_latent(self, y: tf.Tensor) -> tf.Tensor:
        ratio = (y - self.lowest) / (self.unit * self.offset)
        logs = tf.math.log1p(tf.maximum(ratio, 0.0)) + tf.minimum(ratio, 0.0)
        return (logs - self.level) / self.stretch

    def noise_at(self, z: tf.Tensor) -> tf.Tensor:
        return self._noise(self._logs(z)[0], self.stretch)


def without_penalties(heights: np.ndarray) -> np.ndarray:
    """Heights, with any that lie beyond a huge gap brought down to just above the others.

    Near an optimum, heights differ by large ratios too. So a gap counts only in the upper half,
    or just below a largest value that is repeated.
    """
    values, counts = np.unique(heights[heights > 0], return_counts=True)
    upper = np.cumsum(counts)[:-1] >= counts.sum() / 2
    upper[-1:] |= counts[-1:].sum() > 1
    gaps = np.flatnonzero(upper & (values[1:] / _PENALTY_GAP > values[:-1]))
    return np.minimum(heights, 1.5 * values[gaps[0]]) if len(gaps) else heights
