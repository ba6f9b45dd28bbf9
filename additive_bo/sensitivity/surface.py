"""A fitted model reduced to what an analysis needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from additive_bo import checks
from additive_bo.kernels import Measure
from additive_bo.models.posterior import Posterior


class Axis(NamedTuple):
    """An input as the user knows it. `levels` label a categorical one."""

    name: str
    levels: Sequence[Any] | None = None
    log: bool = False

    def coordinates(self, values: Sequence[Any]) -> np.ndarray:
        """The model's coordinates for the user's values."""
        if self.levels is None:
            check = checks.positive if self.log else checks.finite
            numbers = check(self.name, values, (None,))
            return np.log(numbers) if self.log else numbers
        for value in values:
            if value not in self.levels:
                raise ValueError(f"{self.name} must be one of {self.levels}, got {value!r}")
        return np.array([self.levels.index(value) for value in values], float)

    def values(self, coordinates: np.ndarray) -> Any:
        """The reverse of `coordinates`."""
        if self.levels is None:
            return np.exp(coordinates) if self.log else coordinates
        return [self.levels[round(code)] for code in coordinates]


@dataclass(frozen=True)
class Surface:
    """The objective is `sign · warp(latent)`, where the latent function has this `posterior`.

    `points` are the observed inputs, and `loo_r2` is the share of the outputs' variance that the
    model predicts when each is left out in turn.
    """

    posterior: Posterior
    measures: Sequence[Measure]
    axes: Sequence[Axis]
    points: np.ndarray
    loo_r2: float | None
    warp: Callable[[tf.Tensor], tf.Tensor] | None = None
    sign: float = 1.0

    def in_user_units(self, latent: tf.Tensor) -> np.ndarray:
        return self.sign * np.asarray(latent if self.warp is None else self.warp(latent), float)

    def tensor(self, points: np.ndarray) -> tf.Tensor:
        return tf.constant(points, self.posterior.factors.basis.dtype)
