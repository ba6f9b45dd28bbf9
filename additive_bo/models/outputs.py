"""Output transforms: how the user's y relates to the latent function z that the GP models.

A model holds one transform, and keeps its data as they were given.
"""

from typing import NamedTuple, Protocol

import gpflow
import numpy as np
import tensorflow as tf
from gpflow.base import MeanAndVariance

from additive_bo.models.scale import LatentScale


class Link(Protocol):
    """The increasing map between z and y, as a transform has fixed it for one set of data."""

    def to_user(self, z: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """y at the latent value z, and dy/dz."""

    def to_closed(self, z: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The same, without the gap below any penalties."""

    def to_latent(self, y: tf.Tensor) -> tf.Tensor:
        """z at y."""

    def extra_noise(self, z: tf.Tensor) -> tf.Tensor:
        """The noise variance on the latent scale at z, beyond the likelihood's own."""


class IdentityLink(NamedTuple):
    """z = y. It is a named tuple, like every link, so that graphs can look inside it."""

    def to_user(self, z: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return z, tf.ones_like(z)

    def to_closed(self, z: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.to_user(z)

    def to_latent(self, y: tf.Tensor) -> tf.Tensor:
        return y

    def extra_noise(self, z: tf.Tensor) -> tf.Tensor:
        return tf.zeros_like(z)


def marginals_to_user(link: Link, mean: tf.Tensor, variance: tf.Tensor) -> MeanAndVariance:
    """The median in the user's units, and a variance from the link's slope there."""
    median, slope = link.to_user(mean)
    return median, tf.square(slope) * variance


class Transformed(NamedTuple):
    """Observations on the latent scale."""

    latent: tf.Tensor  # [N, 1]
    extra_noise: tf.Tensor  # [N, 1]
    log_jacobian: tf.Tensor | float  # which turns a log density of `latent` into one of y
    link: Link


class OutputTransform(gpflow.Module):
    """The transform that changes nothing. Its `scale` is that of the latent function."""

    def __init__(self) -> None:
        super().__init__()
        self.scale = LatentScale()
        self.lowest = tf.Variable(0, trainable=False, dtype=gpflow.default_float())

    def calibrate(self, Y: np.ndarray) -> None:
        """Follow new observations."""
        self.scale.calibrate(Y)
        self.lowest.assign(Y.min())

    def forward(self, Y: tf.Tensor) -> Transformed:
        """Some or all of the observations that it was calibrated to, on the latent scale."""
        return Transformed(Y, tf.zeros_like(Y), 0.0, IdentityLink())

    def at_latent_size(self, Y: np.ndarray) -> np.ndarray:
        """Y, stretched to the spread of the latent function, for a kernel's starting values."""
        return Y / (Y.std() or 1.0) * self.scale.spread.numpy()


class Unscaled(OutputTransform):
    """For labels or counts, whose likelihood has its own link to a latent function of unit size."""

    def calibrate(self, Y: np.ndarray) -> None:
        """Nothing depends on their values."""
