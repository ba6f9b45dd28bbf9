"""Trieste's expected hypervolume improvement, for objectives in any units."""

from typing import Any

import numpy as np
import tensorflow as tf
from trieste.acquisition import ExpectedHypervolumeImprovement
from trieste.acquisition.multi_objective import non_dominated
from trieste.data import Dataset
from trieste.models import ModelStack


class Hypervolume:
    """A view of a stack whose objectives span 0 to 1. Trieste refuses values below -1e10."""

    def __init__(self, stack: ModelStack) -> None:
        self.stack = stack
        self._lowest: Any = None
        self._ranges: Any = None
        self._function: Any = None

    def predict(self, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        mean, variance = self.stack.predict(points)
        return (mean - self._lowest) / self._ranges, variance / tf.square(self._ranges)

    def over(self, points: np.ndarray) -> tuple[Any, np.ndarray]:
        """The improvement over the front of these points, and the points that are on it."""
        means, variances = map(np.asarray, self.stack.predict(tf.constant(points)))
        lowest, ranges = means.min(0), np.maximum(np.ptp(means, 0), np.sqrt(variances.max(0)))
        data = Dataset(tf.constant(points), tf.constant((means - lowest) / ranges))
        builder: Any = ExpectedHypervolumeImprovement()
        if self._function is None:
            self._lowest, self._ranges = (tf.Variable(v, trainable=False) for v in (lowest, ranges))
            self._function = builder.prepare_acquisition_function(self, data)
        else:
            self._lowest.assign(lowest)
            self._ranges.assign(ranges)
            self._function = builder.update_acquisition_function(self._function, self, data)
        return self._function, points[non_dominated(data.observations)[1].numpy()]
