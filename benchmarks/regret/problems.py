"""Test problems on the unit cube. Each returns regret: its value less its known minimum."""

from collections.abc import Callable
from dataclasses import dataclass

import cocoex
import numpy as np
from scipy.stats import qmc

Objective = Callable[[np.ndarray], float]

MAIN = (
    *(f"f{i}_10" for i in (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 13, 14, 15, 17, 20, 21)),
    *("hart_6", "hart_30", "styb_20", "levy_20", "ackley_10", "mich_10", "rosen_20", "f2_20"),
)
# Other functions, on which no default was chosen.
HELD_OUT = (
    *(f"f{i}_10" for i in (9, 11, 16, 18, 19, 22)),
    *("f23_5", "f24_5", "griewank_20", "powell_8", "zakharov_12", "alpine_15"),
)
# In every input, the optimum lies on a bound or within a tenth of the span from one.
ON_BOUNDS = (
    *(f"f{i}_10_edge" for i in (1, 3, 6, 8, 10, 13, 14, 17, 21)),
    *("levy_20_edge", "ackley_10_edge", "rosen_6_edge"),
)
SEPARABLE = ("styb_10", "levy_10", "styb_20", "f2_20", "levy_30", "styb_50")


@dataclass(frozen=True)
class Suite:
    """Problems and the conditions under which they are run. `noise` is a share of the spread."""

    problems: tuple[str, ...]
    budget: int = 100
    batch_size: int = 1
    noise: float = 0.0


SUITES = {
    "main": Suite(MAIN),
    "held_out": Suite(HELD_OUT),
    "bounds": Suite(ON_BOUNDS),
    "separable": Suite(SEPARABLE, budget=200),
    "noisy": Suite(MAIN[::2], noise=0.1),
    "batch": Suite(MAIN[::2], batch_size=5),
}


def _hartmann(u: np.ndarray) -> float:
    """Hartmann's function of the first six inputs. Any others are irrelevant."""
    depths = np.array([1.0, 1.2, 3.0, 3.2])
    widths = np.array(
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ]
    )
    centres = np.array(
        [
            [0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886],
            [0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991],
            [0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650],
            [0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381],
        ]
    )
    return 3.32237 - depths @ np.exp(-np.sum(widths * np.square(u[:6] - centres), axis=1))


def _styblinski_tang(u: np.ndarray) -> float:
    return np.sum(np.polyval([0.5, 0, -8, 2.5, 39.16617], 10 * u - 5))


def _michalewicz(u: np.ndarray) -> float:
    """The minimum is the one for ten inputs."""
    x = np.pi * u
    return 9.66015 - np.sin(x) @ np.sin(np.arange(1, len(x) + 1) * x**2 / np.pi) ** 20


def _levy(offset: np.ndarray) -> float:
    z = 5 * offset
    angle = np.pi * (z + 1)
    ripple = np.append(10 * np.sin(angle[:-1] + 1) ** 2, np.sin(2 * angle[-1]) ** 2)
    return np.sin(angle[0]) ** 2 + z**2 @ (1 + ripple)


def _ackley(offset: np.ndarray) -> float:
    radius = 20 * np.linalg.norm(offset) / np.sqrt(len(offset))
    return -20 * np.expm1(-radius / 5) + np.e - np.exp(np.mean(np.cos(40 * np.pi * offset)))


def _rosenbrock(offset: np.ndarray) -> float:
    x = 1 + 4 * offset
    return 100 * np.sum(np.square(x[1:] - np.square(x[:-1]))) + np.sum(np.square(x[:-1] - 1))


def _griewank(offset: np.ndarray) -> float:
    x = 100 * offset
    return 1 + x @ x / 4000 - np.prod(np.cos(x / np.sqrt(np.arange(1, len(x) + 1))))


def _powell(offset: np.ndarray) -> float:
    a, b, c, d = 9 * offset.reshape(-1, 4).T
    return np.sum((a + 10 * b) ** 2 + 5 * (c - d) ** 2 + (b - 2 * c) ** 4 + 10 * (a - d) ** 4)


def _zakharov(offset: np.ndarray) -> float:
    x = 15 * offset
    slope = np.arange(1, len(x) + 1) @ x / 2
    return x @ x + slope**2 + slope**4


def _alpine(offset: np.ndarray) -> float:
    x = 20 * offset
    return np.abs(x * np.sin(x) + 0.1 * x).sum()


_FIXED = {"hart": _hartmann, "styb": _styblinski_tang, "mich": _michalewicz}
_SHIFTED = {
    "levy": _levy,
    "ackley": _ackley,
    "rosen": _rosenbrock,
    "griewank": _griewank,
    "powell": _powell,
    "zakharov": _zakharov,
    "alpine": _alpine,
}


def _near_the_bounds(dimension: int, rng: np.random.Generator) -> np.ndarray:
    """About half of the coordinates are exactly on one."""
    distances = np.maximum(rng.uniform(-0.1, 0.1, dimension), 0)
    return np.where(rng.random(dimension) < 0.5, distances, 1 - distances)


def load(name: str, seed: int) -> tuple[Objective, np.ndarray]:
    """The regret of `family_inputs[_edge]`, and the ten points that every optimiser starts from.

    The seed picks the BBOB instance, or where the optimum lies.
    """
    family, inputs, *at_edge = name.split("_")
    dimension, rng = int(inputs), np.random.default_rng(77 + seed)
    design = qmc.Sobol(dimension, seed=seed).random_base2(4)[:10]
    if family in _FIXED:
        return _FIXED[family], design
    optimum = _near_the_bounds(dimension, rng) if at_edge else rng.uniform(0.2, 0.8, dimension)
    if family in _SHIFTED:
        return lambda u: _SHIFTED[family](u - optimum), design
    bbob = cocoex.BareProblem("bbob", int(family.removeprefix("f")), dimension, 1 + seed)
    corner = bbob.best_parameter() - 10 * optimum if at_edge else -5
    return lambda u: bbob(corner + 10 * u) - bbob.best_value(), design
