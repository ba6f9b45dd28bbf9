"""A fitted model reduced to what an analysis needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from additive_bo import checks
from additive_bo.kernels import Measure
from additive_bo.models.posterior import Posterior
from additive_bo.space.parameters import Value


class Axis(NamedTuple):
    """An input as the user knows it. `choices` label a categorical one."""

    name: str
    choices: Sequence[Value] | None = None
    log: bool = False

    def coordinates(self, values: Sequence[Value]) -> np.ndarray:
        """The model's coordinates for the user's values."""
        if self.choices is None:
            check = checks.positive if self.log else checks.finite
            numbers = check(self.name, values, (None,))
            return np.log(numbers) if self.log else numbers
        for value in values:
            if value not in self.choices:
                raise ValueError(f"{self.name} must be one of {self.choices}, got {value!r}")
        return np.array([self.choices.index(value) for value in values], float)

    def values(self, coordinates: np.ndarray) -> np.ndarray | list[Value]:
        """The reverse of `coordinates`."""
        if self.choices is None:
            return np.exp(coordinates) if self.log else coordinates
        return [self.choices[round(code)] for code in coordinates]


@dataclass(frozen=True)
class Surface:
    """The objective is `sign` times the function that has this `posterior`, through its link.

    It is counted in multiples of `unit`, so that its squares fit in a float. `points` are the
    observed inputs.
    """

    posterior: Posterior
    measures: Sequence[Measure]
    axes: Sequence[Axis]
    points: np.ndarray
    sign: float = 1.0
    unit: float = 1.0

    def in_user_units(self, latent: tf.Tensor) -> np.ndarray:
        return self.sign * np.asarray(self.posterior.link.to_user(latent)[0], float)

    def tensor(self, points: np.ndarray) -> tf.Tensor:
        return tf.constant(points, self.posterior.dtype)
