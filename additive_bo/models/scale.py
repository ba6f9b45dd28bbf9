"""The mean and the spread of the latent function, and the parameters that are measured in them."""

import gpflow
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from numpy.typing import ArrayLike

from additive_bo import checks
from additive_bo.kernels.transforms import Positive
from additive_bo.models.priors import Normal, parameter

# GPflow's floor, but as a share of var(y).
NOISE_FLOOR = 1e-6
# Regression data are usually noisy, and a fit that starts from little noise tends to interpolate.
REGRESSION_NOISE = Normal(-3.5, 3.0)
_MEAN = Normal(0.0, 2.0)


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
        size = np.abs(Y).max() or 1.0
        spread = size * (np.std(Y / size) if np.ptp(Y) else 1.0)
        if not 1e-140 < spread < 1e140:  # its square, times a prior's range, must fit a float
            raise ValueError(f"Y must have a spread from 1e-140 to 1e140, got {spread:.3g}")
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

    def gaussian_likelihood(
        self, prior: Normal, known: float | None = None, floor: float = NOISE_FLOOR
    ) -> gpflow.likelihoods.Gaussian:
        """Trainable noise, or else the `known` variance, which is fixed."""
        likelihood = gpflow.likelihoods.Gaussian(variance_lower_bound=0.0)
        if known is None:
            likelihood.variance = self.variance_parameter(prior, floor=floor)
        elif checks.non_negative("noise_variance", known, ()) == 0:
            transform = Positive(1.0, self.variance)
            variance = floor * self.variance
            likelihood.variance = gpflow.Parameter(variance, transform=transform, trainable=False)
        else:
            likelihood.variance = gpflow.Parameter(known, transform=Positive(), trainable=False)
        return likelihood
