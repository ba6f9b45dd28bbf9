"""Constraints that are known in advance, as users state them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from additive_bo import checks
from additive_bo.space.parameters import Params, Value


@dataclass(frozen=True)
class Linear:
    """The constraint lower ≤ Σ coefficients[name] · params[name] ≤ upper. Equal limits fix it."""

    coefficients: Mapping[str, float]
    lower: float = -math.inf
    upper: float = math.inf

    def __post_init__(self) -> None:
        checks.finite("coefficients", list(self.coefficients.values()), (None,))
        if not self.lower <= self.upper or (math.isinf(self.lower) and math.isinf(self.upper)):
            raise ValueError(f"give a lower or an upper limit, in order; got {self}")

    def __call__(self, params: Mapping[str, Value]) -> bool:
        terms = [weight * params[name] for name, weight in self.coefficients.items()]
        rounding = 1e-8 * sum(map(abs, terms))
        return self.lower - rounding <= sum(terms) <= self.upper + rounding


@dataclass(frozen=True)
class Nonlinear:
    """lower ≤ function(points[:, columns]) ≤ upper, for a smooth function from [N, K] to [N]."""

    columns: slice
    function: Callable[[np.ndarray], np.ndarray]
    lower: float
    upper: float

    def values(self, points: np.ndarray) -> np.ndarray:
        return self.function(points[:, self.columns])


# Says whether params are allowed. The search can only reject points by it, not move along it.
type Predicate = Callable[[Params], bool]
type Constraint = Linear | Nonlinear | Predicate
