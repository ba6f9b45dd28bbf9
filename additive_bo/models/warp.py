"""A fitted logarithmic warp of the outputs."""

from typing import NamedTuple

import gpflow
import numpy as np
import tensorflow as tf

from additive_bo.kernels.transforms import Positive
from additive_bo.models.gap import Gap, without_gap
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
    the lowest value the warp goes on as a line, so that it maps all numbers to all numbers. Any gap
    below penalties is closed first.

    Args:
        known_noise: a noise variance in the units of y, which the warp carries over to z.
        height_noise: whether to fit a further noise, whose spread is in proportion to z's height.
    """

    def __init__(self, known_noise: float = 0.0, height_noise: bool = False) -> None:
        super().__init__()
        dtype = gpflow.default_float()
        self.unit = tf.Variable(1, trainable=False, dtype=dtype)
        self._gap = [tf.Variable(value, trainable=False, dtype=dtype) for value in Gap.none(dtype)]
        self._ties = tf.Variable([0, 0], trainable=False, dtype=dtype)
        self.offset = parameter(_OFFSET, Positive(), ())
        self.known_noise = known_noise
        self.height_noise = self.scale.variance_parameter(_HEIGHT_NOISE) if height_noise else None

    @property
    def gap(self) -> Gap:
        return Gap(*map(tf.convert_to_tensor, self._gap))

    def calibrate(self, Y: np.ndarray) -> None:
        gap = Gap.find(Y) or Gap.none(self.unit.dtype.as_numpy_dtype)
        for variable, value in zip(self._gap, gap, strict=True):
            variable.assign(value)
        Y = without_gap(Y)
        heights = Y[Y.min() < Y] - Y.min()
        if len(heights):
            self.unit.assign(np.median(heights))
            self._ties.assign([1 - (len(heights) + 1) / len(Y), heights.min() / np.median(heights)])
        else:  # constant outputs have no height, so their size stands in
            self.unit.assign(abs(Y.min()) or 1.0)
        self.lowest.assign(Y.min())

    def at_latent_size(self, Y: np.ndarray) -> np.ndarray:
        return super().at_latent_size(without_gap(Y) / self.unit.numpy())

    def forward(self, Y: tf.Tensor) -> Transformed:
        logs = tf.math.log1p((self.gap.close(Y) - self.lowest) / self.unit / self.offset)
        mean = tf.reduce_mean(logs)
        variance = tf.reduce_mean(tf.square(logs - mean))
        # Constant outputs have no spread, so one unit stands in.
        one_unit = tf.square(tf.math.log1p(1 / self.offset))
        spread = tf.sqrt(tf.where(variance > 0, variance, one_unit))
        link = LogLink(self, mean, spread)
        log_jacobian = -tf.reduce_sum(logs + tf.math.log(self.unit * self.offset * spread))
        # Repeats of the lowest value would gain without end from a sharper warp, which would then
        # be sure that the whole space is as low. So they count with the slope at the next value.
        share, next_height = tf.unstack(self._ties)
        repeats = share * tf.cast(tf.size(logs), logs.dtype)
        log_jacobian -= repeats * tf.math.log1p(next_height / self.offset)
        return Transformed((logs - mean) / spread, link.noise_at_logs(logs), log_jacobian, link)


class LogLink(NamedTuple):
    """A warp with the `mean` and the `spread` of the logs of one set of data."""

    warp: LogWarp
    mean: tf.Tensor
    spread: tf.Tensor

    def _logs(self, z: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The unstandardised z, as its part where the warp bends and its part on a line beyond."""
        logs = self.mean + self.spread * z
        bent = tf.clip_by_value(logs, 0.0, _MAX_LOG if z.dtype == tf.float64 else _MAX_LOG / 4)
        return bent, logs - bent

    def _slope(self, logs: tf.Tensor) -> tf.Tensor:
        return self.warp.unit * self.warp.offset * self.spread * tf.exp(logs)

    def to_closed(self, z: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        bent, straight = self._logs(z)
        height = self.warp.offset * (tf.math.expm1(bent) + straight * tf.exp(bent))
        return self.warp.lowest + self.warp.unit * height, self._slope(bent)

    def to_user(self, z: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        closed, slope = self.to_closed(z)
        y, widening = self.warp.gap.open(closed)
        return y, widening * slope

    def to_latent(self, y: tf.Tensor) -> tf.Tensor:
        ratio = (self.warp.gap.close(y) - self.warp.lowest) / (self.warp.unit * self.warp.offset)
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
