"""Noticing that a fit has written a result off as noise, such as the one violation of a limit.

The likelihood would rather raise the noise everywhere than bend the function at one point. Such a
fit leaves one huge residual among small ones, which Gaussian noise does not do.
"""

import numpy as np
import tensorflow as tf
from scipy.stats import median_abs_deviation

from additive_bo.fitting.validation import conditioned
from additive_bo.models.gpr import GPR

# A residual is gross if it passes both so many standard deviations of the typical ones, and this
# share of the range of the results.
_DEVIATIONS, _SHARE_OF_RANGE = 6.0, 0.1
_LEAST_NOISE = 1e-6  # of the latent variance


def noise_without_outliers(model: GPR) -> float | None:
    """The typical residuals' share of the latent variance, if the model leaves a gross one."""
    X, Y = map(tf.convert_to_tensor, model.data)
    posterior = conditioned(model)
    means = posterior.mean(X)
    residuals = np.asarray(posterior.link.to_latent(Y) - means)
    typical = median_abs_deviation(residuals, axis=None, scale="normal")
    is_rare = np.abs(residuals) > _DEVIATIONS * typical
    is_large = np.abs(Y - posterior.link.to_user(means)[0]) > _SHARE_OF_RANGE * np.ptp(Y)
    if not np.any(is_rare & is_large):
        return None
    return max(float(typical**2 / model.outputs.scale.variance), _LEAST_NOISE)
