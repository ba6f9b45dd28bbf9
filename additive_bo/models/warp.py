"""A fitted logarithmic warp of the outputs, which can bend either tail."""

from typing import NamedTuple

import gpflow
import numpy as np
import tensorflow as tf

from additive_bo.kernels.transforms import Positive
from additive_bo.models.gap import Gap, Scalar, without_gap
from additive_bo.models.outputs import OutputTransform, Transformed
from additive_bo.models.priors import Normal, parameter

# On the logs of the two offsets: small is a strong warp, and large is none.
_OFFSET = Normal(1.0, 2.0)
_HEADROOM = Normal(3.0, 2.0)  # losses far more often have a long upper tail than a lower one
WEAK_WARP = 4.0  # a log offset at which the warp is close to a line
NO_WARP = 25.0  # and one at which it is a line, to about ten digits
# Of the headroom: a little above the highest result, the warp goes on as a line.
_BENT_SHARE = 0.5


class LogWarp(OutputTransform):
    """z is log(y - floor) - log(ceiling - y), standardised, as in Johnson's bounded family.

    The floor lies `offset` median heights below the lowest value. If it is close, high results are
    drawn in. The ceiling lies `headroom` median depths above the highest value. If that is close,
    a narrow well is drawn in. Both are fitted by likelihood, Jacobian included.

    Below the lowest value and near the ceiling the warp goes on as a line, so that it maps all
    numbers to all numbers. Any gap below penalties is closed first.

    Args:
        known_noise: a noise variance in the units of y, which the warp carries over to z.
    """

    def __init__(self, known_noise: float = 0.0) -> None:
        super().__init__()
        dtype = gpflow.default_float()
        self.unit = tf.Variable(1, trainable=False, dtype=dtype)  # the median height
        self._gap = [tf.Variable(value, trainable=False, dtype=dtype) for value in Gap.none(dtype)]
        self._landmarks = tf.Variable(_Landmarks(), trainable=False, dtype=dtype)
        self.offset = parameter(_OFFSET, Positive(), ())
        self.headroom = parameter(_HEADROOM, Positive(), ())
        self.known_noise = known_noise

    @property
    def gap(self) -> Gap:
        return Gap(*map(tf.convert_to_tensor, self._gap))

    def calibrate(self, Y: np.ndarray) -> None:
        gap = Gap.find(Y) or Gap.none(self.unit.dtype.as_numpy_dtype)
        for variable, value in zip(self._gap, gap, strict=True):
            variable.assign(value)
        Y = without_gap(Y)
        heights = Y - Y.min()
        if heights.any():
            unit = np.median(heights[heights > 0])
            self._landmarks.assign(_Landmarks.of(heights / unit))
        else:  # constant outputs have no height, so their size stands in
            unit = abs(Y.min()) or 1.0
            self._landmarks.assign(_Landmarks())
        self.unit.assign(unit)
        self.lowest.assign(Y.min())

    def at_latent_size(self, Y: np.ndarray) -> np.ndarray:
        return super().at_latent_size(without_gap(Y) / self.unit.numpy())

    def heights(self, y: tf.Tensor) -> tf.Tensor:
        """Above the lowest value, in median heights."""
        return (self.gap.close(y) - self.lowest) / self.unit

    def forward(self, Y: tf.Tensor) -> Transformed:
        marks = _Landmarks(*tf.unstack(self._landmarks))
        curve = _Curve(tf.convert_to_tensor(self.offset), marks.top, marks.depth * self.headroom)
        heights = tf.minimum(self.heights(Y), marks.top)  # rounding must not lift one above it
        logs = curve.logs(heights)
        mean = tf.reduce_mean(logs)
        variance = tf.reduce_mean(tf.square(logs - mean))
        # Constant outputs have no spread, so the whole height stands in.
        spread = tf.sqrt(tf.where(variance > 0, variance, tf.square(curve.logs(marks.top))))
        link = LogLink(self, curve, mean, spread)
        # The lowest and the highest results would gain without end from a sharper warp, which would
        # then be sure that nothing lies beyond them. So each takes the slope at the next value.
        inner = tf.clip_by_value(heights, marks.next_lowest, marks.next_highest)
        log_jacobian = tf.reduce_sum(tf.math.log(curve.steepness(inner) / (self.unit * spread)))
        latent = (logs - mean) / spread
        return Transformed(latent, link.extra_noise(latent), log_jacobian, link)


class _Landmarks(NamedTuple):
    """Some heights among the results, in median heights."""

    top: Scalar = 1.0
    depth: Scalar = 1.0  # the median distance below the top
    next_lowest: Scalar = 0.5
    next_highest: Scalar = 0.5

    @classmethod
    def of(cls, heights: np.ndarray) -> "_Landmarks":
        top, between = heights.max(), np.unique(heights)[1:-1]
        inner = between[[0, -1]] if len(between) else (top / 2, top / 2)
        return cls(top, np.median(top - heights[heights < top]), *inner)


class _Curve(NamedTuple):
    """l(h) = log(1 + h / below) - log(1 - h / (top + above)), from heights h to logs l."""

    below: tf.Tensor
    top: tf.Tensor
    above: tf.Tensor

    @property
    def end(self) -> tf.Tensor:
        """The height at which a line takes over."""
        return self.top + _BENT_SHARE * self.above

    def logs(self, h: tf.Tensor) -> tf.Tensor:
        return tf.math.log1p(h / self.below) + tf.math.log1p(h / (self.top - h + self.above))

    def steepness(self, h: tf.Tensor) -> tf.Tensor:
        """dl/dh."""
        return 1 / (h + self.below) + 1 / (self.top - h + self.above)

    def inverse(self, logs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """h and dh/dl, in a form that subtracts nothing, since h may be very near the ceiling."""
        near, far = 1 / self.below, 1 / (self.top + self.above)
        growth = tf.exp(logs)
        divisor = near + growth * far
        return tf.math.expm1(logs) / divisor, growth / divisor * ((near + far) / divisor)


class LogLink(NamedTuple):
    """A warp with its `curve`, and the `mean` and the `spread` of the logs of one set of data."""

    warp: LogWarp
    curve: _Curve
    mean: tf.Tensor
    spread: tf.Tensor

    def to_closed(self, z: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        logs = self.mean + self.spread * z
        bent = tf.clip_by_value(logs, 0.0, self.curve.logs(self.curve.end))
        height, slope = self.curve.inverse(bent)
        closed = self.warp.lowest + self.warp.unit * (height + (logs - bent) * slope)
        return closed, self.warp.unit * self.spread * slope

    def to_user(self, z: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        closed, slope = self.to_closed(z)
        y, widening = self.warp.gap.open(closed)
        return y, widening * slope

    def to_latent(self, y: tf.Tensor) -> tf.Tensor:
        heights = self.warp.heights(y)
        bent = tf.clip_by_value(heights, 0.0, self.curve.end)
        logs = self.curve.logs(bent) + (heights - bent) * self.curve.steepness(bent)
        return (logs - self.mean) / self.spread

    def extra_noise(self, z: tf.Tensor) -> tf.Tensor:
        if not self.warp.known_noise:
            return tf.zeros_like(z)
        return self.warp.known_noise / tf.square(self.to_closed(z)[1])
