"""A fitted logarithmic warp of the outputs."""

from typing import NamedTuple

import gpflow
import numpy as np
import tensorflow as tf

from additive_bo import checks
from additive_bo.kernels.transforms import Positive
from additive_bo.models.outputs import OutputTransform, Transformed
from additive_bo.models.priors import Normal, parameter

# On the log of the offset c, in median heights: small is a strong warp, and large is none.
_OFFSET = Normal(1.0, 2.0)
NO_WARP = 25.0  # a log offset at which the warp is a line, to about ten digits
_HEIGHT_NOISE = Normal(-5.0, 2.0)  # a misfit of about 8% of the height
_MAX_LOG = 60.0  # past this the inverse goes on as a line, so that nothing overflows


class LogWarp(OutputTransform):
    """z is log(1 + h/c), standardised, where the height h is (y - lowest) / unit.

    `unit` is the median height. The `offset` c is fitted by likelihood, Jacobian included. Below
    the lowest value the warp goes on as a line, so that it maps all numbers to all numbers.

    Args:
        bends: if not, c is fixed where the whole warp is a line, which only standardises.
        known_noise: a noise variance in the units of y, which the warp carries over to z.
        height_noise: whether to fit a further noise, whose spread is in proportion to z's height.
    """

    def __init__(self, bends: bool, known_noise: float | None, height_noise: bool) -> None:
        super().__init__()
        self.unit = tf.Variable(1, trainable=False, dtype=gpflow.default_float())
        self.offset = parameter(_OFFSET if bends else Normal(NO_WARP, 1.0), Positive(), ())
        gpflow.set_trainable(self.offset, bends)
        self.known_noise = float(checks.non_negative("noise_variance", known_noise or 0, ()))
        self.height_noise = self.scale.variance_parameter(_HEIGHT_NOISE) if height_noise else None

    def calibrate(self, Y: np.ndarray) -> None:
        heights = Y[Y.min() < Y] - Y.min()
        if len(heights):
            self.unit.assign(np.median(heights))
        else:  # constant outputs have no height, so their size stands in
            self.unit.assign(abs(Y.min()) or 1.0)
        self.lowest.assign(Y.min())

    def forward(self, Y: tf.Tensor) -> Transformed:
        logs = tf.math.log1p((Y - self.lowest) / self.unit / self.offset)
        mean = tf.reduce_mean(logs)
        variance = tf.reduce_mean(tf.square(logs - mean))
        spread = tf.sqrt(tf.where(variance > 0, variance, tf.ones_like(variance)))
        link = LogLink(self, mean, spread)
        log_jacobian = -tf.reduce_sum(logs + tf.math.log(self.unit * self.offset * spread))
        return Transformed((logs - mean) / spread, link.noise_at_logs(logs), log_jacobian, link)


class LogLink(NamedTuple):
    """A warp with the `mean` and the `spread` of the logs of one set of data."""

    warp: LogWarp
    mean: tf.Tensor
    spread: tf.Tensor

    def _logs(self, z: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The unstandardised z, as its part where the warp bends and its part on a line beyond."""
        logs = self.mean + self.spread * z
        bent = tf.clip_by_value(logs, 0.0, _MAX_LOG)
        return bent, logs - bent

    def _slope(self, logs: tf.Tensor) -> tf.Tensor:
        return self.warp.unit * self.warp.offset * self.spread * tf.exp(logs)

    def to_user(self, z: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        bent, straight = self._logs(z)
        height = self.warp.offset * (tf.math.expm1(bent) + straight * tf.exp(bent))
        return self.warp.lowest + self.warp.unit * height, self._slope(bent)

    def to_latent(self, y: tf.Tensor) -> tf.Tensor:
        ratio = (y - self.warp.lowest) / (self.warp.unit * self.warp.offset)
        logs = tf.math.log1p(tf.maximum(ratio, 0.0)) + tf.minimum(ratio, 0.0)
        return (logs - self.mean) / self.spread

    def extra_noise(self, z: tf.Tensor) -> tf.Tensor:
        return self.noise_at_logs(self._logs(z)[0])

    def noise_at_logs(self, logs: tf.Tensor) -> tf.Tensor:
        noise = tf.zeros_like(logs)
        if self.warp.height_noise is not None:
            noise += self.warp.height_noise * tf.square(logs / self.spread)
        if self.warp.known_noise:
            noise += self.warp.known_noise / tf.square(self._slope(logs))
        return noise
