"""The mean and the spread of the latent function, and the parameters that are measured in them."""

import gpflow
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from numpy.typing import ArrayLike

from additive_bo.kernels.transforms import Positive
from additive_bo.models.priors import Normal, parameter

_MEAN = Normal(0.0, 2.0)


def safe_unit(Y: np.ndarray) -> float:
    """1, unless Y is so large or so small that its squares would not fit in a float."""
    size, reach = float(np.abs(Y).max()), float(np.finfo(gpflow.default_float()).max) ** 0.25
    return 1.0 if size == 0 or 1 / reach < size < reach else size


class LatentScale(tf.Module):
    """Parameters are multiples of this centre and spread, and follow when they change.

    So unconstrained values and their priors have no units. Without a warp, they are those of y.
    """

    def __init__(self) -> None:
        super().__init__()
        self.centre, self.spread, self.variance = (
            tf.Variable(value, trainable=False, dtype=gpflow.default_float()) for value in (0, 1, 1)
        )

    def calibrate(self, Y: np.ndarray) -> None:
        """Follow new observations. Constant ones have no spread, so their size stands in."""
        size = float(np.abs(Y).max()) or 1.0
        spread = size * (float(np.std(Y / size)) if np.ptp(Y) else 1.0)
        # Its square, times a prior's range, must fit a float.
        widest = 1e140 if self.spread.dtype == tf.float64 else 1e14
        if not 1 / widest < spread < widest:
            raise ValueError(
                f"Y must have a spread from {1 / widest:g} to {widest:g}, got {spread:.3g}"
            )
        self.centre.assign(Y.mean())
        self.spread.assign(spread)
        self.variance.assign(spread**2)

    def variance_parameter(
        self, prior: Normal, unit: ArrayLike = 1.0, floor: float = 0.0
    ) -> gpflow.Parameter:
        """A positive parameter, shaped like `unit`, whose prior is on log(value / (unit var y))."""
        return parameter(prior, Positive(unit, self.variance, floor), np.shape(unit))

    def constant_mean(self) -> gpflow.functions.Constant:
        """A trainable constant near the mean of y."""
        bijectors = tfp.bijectors
        transform = bijectors.Chain([bijectors.Shift(self.centre), bijectors.Scale(self.spread)])
        mean = gpflow.functions.Constant()
        mean.c = parameter(_MEAN, transform, (1,))
        return mean
