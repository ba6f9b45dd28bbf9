"""Noticing that a fit has written a result off as noise, such as the one violation of a limit.

The likelihood would rather raise the noise everywhere than bend the function at a few points.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from scipy.stats import median_abs_deviation

from additive_bo.fitting.validation import conditioned
from additive_bo.models.gpr import GPR

_LARGE = 0.1  # of the range of the results, for a residual
_RARE = 6.0  # standard deviations of the typical residuals, which Gaussian noise never reaches
HARMLESS_NOISE = 1e-4  # of the latent variance: so little noise explains no large residual
_NOISES = (1e-6, 1e-2)  # the least and the most, of the latent variance


class WriteOff(NamedTuple):
    """Unless it `is_certain`, the results may just be noisy.

    `noise` is the share of the latent variance that the typical residuals have.
    """

    noise: float
    is_certain: bool


def find_write_off(model: GPR) -> WriteOff | None:
    """Look for a large residual that is rare, or that takes a result above zero to below it."""
    Y, posterior = tf.convert_to_tensor(model.data[1]), conditioned(model)
    latent = np.asarray(model.likelihood.variance * posterior.factors.weights)  # y - Kα is σ²α
    means = posterior.link.to_latent(Y) - latent
    told, predicted = Y.numpy(), np.asarray(posterior.link.to_user(means)[0])
    is_large = np.abs(told - predicted) > _LARGE * np.ptp(told)
    is_denied = is_large & (told > 0) & (predicted < 0)
    # Under a warp, high results have large residuals by right, but not across a limit.
    is_outlier = (is_large & _is_rare(latent)) | (is_denied & _is_rare(told - predicted))
    if not np.any(is_denied | is_outlier):
        return None
    noise = _deviation(latent) ** 2 / float(model.outputs.scale.variance)
    return WriteOff(float(np.clip(noise, *_NOISES)), bool(is_outlier.any()))


def _deviation(residuals: np.ndarray) -> float:
    return median_abs_deviation(residuals, axis=None, scale="normal")


def _is_rare(residuals: np.ndarray) -> np.ndarray:
    return np.abs(residuals) > _RARE * _deviation(residuals)
