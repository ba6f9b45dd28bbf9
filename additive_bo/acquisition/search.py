"""Maximising a function: mutations of good points, coordinate sweeps, then gradient ascent."""

from functools import partial
from typing import Protocol

import numpy as np
from scipy import optimize

from additive_bo.space import sampling
from additive_bo.space.constraints import Nonlinear
from additive_bo.space.discrete import among
from additive_bo.space.repair import repair
from additive_bo.space.space import Space, SpaceExhaustedError

_MAX_ENUMERATED = 20_000  # points: up to here, a sure maximum is worth scoring them all
# These sizes keep a search about as long as a refit.
_RANDOM_POINTS = 128
_MUTANTS = 384
_SWEEP_POINTS = 12  # along each coordinate
_POOL_SIZE = 64
_ASCENTS = 3
_ASCENT_STEPS = 15
_SAME_BASIN = 0.05  # of every span: an ascent from so near a better point would find nothing new
_FIRST_STEP = 0.02  # of every span: short enough to keep an ascent in its own basin
# Where the constraints leave little room, so many further rounds of random points are tried.
_RESCUE_ROUNDS = 50
_RESCUE_POINTS = 20 * _RANDOM_POINTS
_RESCUE_ASCENTS = 8


class Maximand(Protocol):
    """What the search maximises."""

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The value at each point."""

    def with_gradient(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The value and its gradient at each point."""


class _Pool:
    """Scored points, best first, none of them `excluded`."""

    def __init__(self, function: Maximand, excluded: np.ndarray) -> None:
        self.function, self.excluded = function, excluded
        self.points, self.values = excluded[:0], np.empty(0)

    def __len__(self) -> int:
        return len(self.points)

    def add(self, points: np.ndarray) -> None:
        points = points[~among(points, self.excluded)]
        values = np.append(self.values, self.function(points))
        points = np.vstack([self.points, points])
        order = np.argsort(-values, kind="stable")[:_POOL_SIZE]
        self.points, self.values = points[order], values[order]

    def distinct(self, count: int, spans: np.ndarray) -> np.ndarray:
        """The best points that are not all in one place."""
        chosen: list[np.ndarray] = []
        near = np.zeros(len(self), bool)
        while len(chosen) < count and not near.all():
            chosen.append(self.points[~near][0])
            near |= np.abs((self.points - chosen[-1]) / spans).max(1) < _SAME_BASIN
        return np.array(chosen)


def maximise(
    function: Maximand,
    space: Space,
    anchors: np.ndarray,
    excluded: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The best point found that is not `excluded`. `anchors` are good points, best first."""
    pool = _Pool(function, excluded)
    is_one_table = len(space.choices) == 1 and not space.continuous.any()
    if is_one_table or space.size <= _MAX_ENUMERATED:
        pool.add(rng.permutation(sampling.all_points(space)))
    else:
        random_points = sampling.sample(space, _RANDOM_POINTS, rng)
        pool.add(np.vstack([random_points, _mutants(space, anchors, rng)]))
        if not pool:
            _find_feasible(pool, space, rng)
        if pool:
            _refine(pool, space, anchors, rng)
    if not pool:
        raise SpaceExhaustedError("found no point that is both untried and within the constraints")
    return pool.points[0]


def _find_feasible(pool: _Pool, space: Space, rng: np.random.Generator) -> None:
    for _ in range(_RESCUE_ROUNDS):
        pool.add(sampling.sample(space, _RESCUE_POINTS, rng))
        if pool:
            return
    if space.nonlinear:  # an ascent moves into these, even from outside
        starts = rng.uniform(space.lower, space.upper, (_RESCUE_ASCENTS, space.dimension))
        pool.add(_polish(pool.function, space, starts))


def _refine(pool: _Pool, space: Space, anchors: np.ndarray, rng: np.random.Generator) -> None:
    if len(anchors):
        _sweep(pool, space, anchors[0], rng)
    _sweep(pool, space, pool.points[0], rng)
    if space.choices:
        pool.add(_mutants(space, pool.points[:_ASCENTS], rng))
    if space.continuous.any():
        pool.add(_polish(pool.function, space, pool.distinct(_ASCENTS, space.spans)))


def _mutants(space: Space, parents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Moves of every size, in anything from one coordinate to all, mostly of the best parents."""
    if not len(parents):
        return parents
    shape = (_MUTANTS, space.dimension)
    ranks = np.minimum(rng.geometric(0.4, _MUTANTS), len(parents))
    draws = rng.random(shape)
    # Each mutant has its own chance of moving a coordinate, log-uniform from 1/D to 1.
    chances = space.dimension ** -rng.random((_MUTANTS, 1))
    at_least_one = draws == draws.min(1, keepdims=True)
    sizes = 10 ** rng.uniform(-2.5, -0.3, (_MUTANTS, 1))  # from 0.3% to half of a span
    steps = sizes * rng.standard_normal(shape)
    moved = sampling.move(space, parents[ranks - 1], at_least_one | (draws < chances), steps, rng)
    return repair(space, moved)


def _sweep(pool: _Pool, space: Space, origin: np.ndarray, rng: np.random.Generator) -> None:
    """Scan each coordinate alone, then apply the best moves together.

    Where the model is additive, the gains add up, so this searches the whole grid of the scans.
    """
    dimension = space.dimension
    mask = np.repeat(np.eye(dimension, dtype=bool), _SWEEP_POINTS, 0)
    targets = (np.arange(_SWEEP_POINTS) + rng.random((dimension, 1))) / _SWEEP_POINTS
    steps = targets.reshape(-1, 1) - (origin - space.lower) / space.spans
    moved = sampling.move(space, np.tile(origin, (len(mask), 1)), mask, steps, rng)
    values = pool.function(moved).reshape(dimension, _SWEEP_POINTS)
    best_moves = moved[np.arange(dimension) * _SWEEP_POINTS + values.argmax(1)]

    point, combined = origin, []
    for d in np.argsort(-values.max(1)):
        columns = _moving_with(space, d)
        point = point.copy()
        point[columns] = best_moves[d, columns]
        combined.append(point)
    # The first combination has a single move, so it is among the best moves already.
    pool.add(repair(space, np.vstack([best_moves, *combined[1:]])))


def _moving_with(space: Space, column: int) -> slice:
    """The columns of a table change together."""
    for choice in space.choices:
        if choice.columns.start <= column < choice.columns.stop:
            return choice.columns
    return slice(column, column + 1)


def _polish(function: Maximand, space: Space, starts: np.ndarray) -> np.ndarray:
    """Gradient ascent in the continuous coordinates. Without constraints, all starts go at once."""
    matrix, _ = space.linear
    if len(matrix) or space.nonlinear:
        ends = np.vstack([_Ascent(function, space, start[None]).constrained() for start in starts])
    else:
        ends = _Ascent(function, space, starts).within_bounds()
    return repair(space, ends)


class _Ascent:
    """An ascent from `starts`. SciPy sees offsets from them, in units of the first step."""

    def __init__(self, function: Maximand, space: Space, starts: np.ndarray) -> None:
        self.function, self.space, self.starts = function, space, starts
        self.free = space.continuous
        self.unit = _FIRST_STEP * space.spans[self.free]

    def _points(self, offsets: np.ndarray) -> np.ndarray:
        points = self.starts.copy()
        points[:, self.free] += offsets.reshape(len(points), -1) * self.unit
        return points

    def _loss(self, offsets: np.ndarray) -> tuple[float, np.ndarray]:
        values, gradients = self.function.with_gradient(self._points(offsets))
        return -values.sum(), -np.nan_to_num(gradients[:, self.free] * self.unit).ravel()

    def _run(self, **settings: object) -> np.ndarray:
        lower, upper = (
            ((bound - self.starts)[:, self.free] / self.unit).ravel()
            for bound in (self.space.lower, self.space.upper)
        )
        bounds = optimize.Bounds(lower, upper)
        result = optimize.minimize(self._loss, 0 * lower, jac=True, bounds=bounds, **settings)
        return self._points(result.x)

    def within_bounds(self) -> np.ndarray:
        # Near the top a function is rough with rounding, and a long line search finds nothing more.
        options = {"maxiter": _ASCENT_STEPS, "maxfun": _ASCENT_STEPS + 3, "maxls": 6, "ftol": 1e-5}
        return self._run(method="L-BFGS-B", options=options)

    def constrained(self) -> np.ndarray:
        """For a single start."""
        constraints = [
            optimize.NonlinearConstraint(partial(self._values, c), c.lower, c.upper)
            for c in self.space.nonlinear
        ]
        for row, limits in zip(*self.space.linear, strict=True):
            if row[self.free].any():
                lower, upper = limits - row @ self.starts[0]
                constraints.append(
                    optimize.LinearConstraint(row[self.free] * self.unit, lower, upper)
                )
        options = {"maxiter": 2 * _ASCENT_STEPS}
        return self._run(method="SLSQP", constraints=constraints, options=options)

    def _values(self, constraint: Nonlinear, offsets: np.ndarray) -> np.ndarray:
        return constraint.values(self._points(offsets))
