"""What a problem is, and what an optimiser is. Every objective is minimised.

This folder keeps to the syntax of Python 3.11, because HEBO installs on nothing newer.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

Params = dict[str, Any]
Search = Generator[Params, float, None]  # an optimiser yields params, and is sent their value


class Range(NamedTuple):
    low: float
    high: float
    log: bool = False
    whole: bool = False

    def at(self, share: float) -> float:
        """The value so far along, from 0 to 1."""
        low, high = np.log([self.low, self.high]) if self.log else (self.low, self.high)
        value = low + share * (high - low)
        value = float(np.clip(np.exp(value) if self.log else value, self.low, self.high))
        return round(value) if self.whole else value


Kind = Range | list[str]  # a list holds categories


@dataclass(frozen=True)
class Problem:
    """Either the `space` is searched, or the rows of a `table`.

    Where the centre of the space is known to be unusually good, every optimiser `starts_at_centre`,
    so that none gains by finding it.
    """

    objective: Callable[[Params], float]
    budget: int
    space: dict[str, Kind] | None = None
    table: pd.DataFrame | None = None
    starts_at_centre: bool = False

    @property
    def is_numeric(self) -> bool:
        """Whether it is a space without categories."""
        return self.space is not None and all(isinstance(k, Range) for k in self.space.values())

    @property
    def centre(self) -> Params:
        return self.params_at(np.full(len(self.space), 0.5))

    def params_at(self, unit: np.ndarray) -> Params:
        """From a point of the unit cube, for a numeric space."""
        pairs = zip(self.space.items(), unit, strict=True)
        return {name: kind.at(float(share)) for (name, kind), share in pairs}


Optimiser = Callable[[Problem, int], Search]  # the number is a seed
