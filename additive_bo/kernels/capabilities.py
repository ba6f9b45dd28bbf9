"""What a kernel may offer beyond its matrix. Other code asks for these, never for a class."""

from typing import Protocol, runtime_checkable

import gpflow
import numpy as np
import tensorflow as tf

from additive_bo.kernels.measures import Measure

# Arrays or tensors in nested lists, which fix some functions drawn from a kernel.
type Draws = np.ndarray | tf.Tensor | list[Draws]


class PriorSampler(Protocol):
    """Makes G groups of C functions, whose covariance is the kernel's on average.

    The functions of a group share their frequencies, which makes them cheap, and are evaluated at
    the same points.
    """

    def draw(self, rng: np.random.Generator, groups: int, count: int) -> Draws:
        """New functions. The first axis of each array is the group."""

    def evaluate(self, state: Draws, X: tf.Tensor) -> tf.Tensor:
        """The functions at [G, N, D], as [G, N, C]. This applies the kernel's `active_dims`."""


@runtime_checkable
class HasPriorSampler(Protocol):
    """A kernel that says how to draw functions from it."""

    def prior_sampler(self, origin: np.ndarray) -> PriorSampler:
        """The sampler for inputs near `origin` [1, D]."""


@runtime_checkable
class HasSpectrum(Protocol):
    """A stationary kernel, from whose spectral density functions can be drawn."""

    def sample_spectrum(
        self, rng: np.random.Generator, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Frequencies ω [G, F, D] and shares c [G, F], such that E Σ_f c_f cos(ω_f·τ) = k(τ)."""


@runtime_checkable
class StartsFromData(Protocol):
    """A kernel whose likelihood has so many local maxima that a random start is of no use."""

    num_starts: int  # that a fit needs by default

    def start_from_data(self, X: np.ndarray, Y: np.ndarray, rng: np.random.Generator) -> None:
        """Move the trainable parameters to a random start that suits the data."""


@runtime_checkable
class HasMeasures(Protocol):
    """A kernel that may have been given measures for its inputs."""

    def measures_by_column(self, columns: np.ndarray) -> dict[int, Measure]:
        """Those measures, when the kernel is called on the inputs with these numbers."""


@runtime_checkable
class HasAnova(Protocol):
    """An additive kernel over orthogonal factors, whose functional ANOVA has a closed form."""

    measures: tuple[Measure, ...]

    def coefficients(self) -> tf.Tensor:
        """The variance of each order, [R + 1]."""

    def factor_lengthscales(self) -> tf.Tensor:
        """The lengthscale of each factor, [D]."""

    def corrections(self, X: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """What makes the factors orthogonal. See `OrthogonalKernel.corrections`."""


def measures_within(kernel: gpflow.kernels.Kernel, columns: np.ndarray) -> dict[int, Measure]:
    """The measures that any kernel, or any of its parts, holds for the inputs `columns`."""
    if isinstance(kernel, HasMeasures):
        return kernel.measures_by_column(columns)
    found: dict[int, Measure] = {}
    for part in getattr(kernel, "kernels", ()):
        found |= measures_within(part, columns[kernel.active_dims])
    return found
