"""Huge results that stand for "bad", which would otherwise set a model's whole scale."""

from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

# A result this many times higher than all below it is a penalty, not a measurement.
_RATIO = 1e3
# Both in ranges of the measurements: how far above those the penalties are put, and how much
# they may still differ among themselves.
_MARGIN, _ROOM = 0.5, 2.0

type Scalar = float | tf.Tensor


class Gap(NamedTuple):
    """The empty stretch between measurements and penalties, which `close` takes out.

    Values up to `middle` stay. The lowest penalty, `floor`, moves to `placed`, and those above it
    follow, divided by `squeeze`. `open` puts the stretch back, as a jump at `middle`, so that a
    model of the closed values can describe the results as they were told.
    """

    middle: Scalar
    placed: Scalar
    floor: Scalar
    squeeze: Scalar

    @classmethod
    def none(cls, dtype: type = np.float64) -> Self:
        """One that lies beyond every value."""
        beyond = float(np.finfo(dtype).max) / 1e6  # GPflow's summary multiplies it, to round it
        return cls(beyond, beyond, beyond, 1.0)

    @classmethod
    def find(cls, values: np.ndarray, limit: float = -np.inf) -> Self | None:
        """Penalties are not brought across a `limit`, so that a violation stays one."""
        top = _highest_measurement(values)
        if top is None:
            return None
        height, base, floor = top - values.min(), max(top, limit), values[values > top].min()
        placed = base + _MARGIN * height
        if floor <= placed:
            return None
        squeeze = max((values.max() - floor) / (_ROOM * height), 1.0)
        return cls((base + placed) / 2, placed, floor, min(squeeze, np.finfo(float).max))

    def close(self, y: tf.Tensor) -> tf.Tensor:
        above = y - self.floor
        upper = self.placed + tf.where(above > 0, above / self.squeeze, above)
        return tf.where(y < self.middle, y, tf.maximum(upper, self.middle))

    def open(self, closed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The value as told, and the slope of that map."""
        above, one = tf.maximum(closed, self.middle) - self.placed, tf.ones_like(closed)
        slope = tf.where(above > 0, self.squeeze * one, one)
        return tf.where(closed < self.middle, closed, self.floor + slope * above), slope


def without_gap(values: np.ndarray, limit: float = -np.inf) -> np.ndarray:
    """The values, with any penalties just above the rest."""
    gap = Gap.find(values, limit)
    return values if gap is None else gap.close(tf.constant(values)).numpy()


def _highest_measurement(values: np.ndarray) -> float | None:
    """The value just below the lowest huge gap, or None if there is no such gap.

    Near an optimum, heights differ by large ratios too. So a gap counts only in the upper half,
    or just below a largest value that is repeated.
    """
    distinct, counts = np.unique(values[values > values.min()], return_counts=True)
    if len(distinct) < 2:
        return None
    # Entry i of these is about the gap between values i and i + 1.
    heights = distinct - values.min()
    is_huge = heights[1:] / _RATIO > heights[:-1]
    counts_as_gap = np.cumsum(counts)[:-1] >= counts.sum() / 2
    counts_as_gap[-1] |= counts[-1] > 1
    below_gaps = distinct[:-1][is_huge & counts_as_gap]
    return below_gaps[0] if len(below_gaps) else None
