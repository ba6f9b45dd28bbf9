"""A Trieste search space in NumPy: drawing, moving and repairing points of any mixture of types."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from trieste.space import (
    CategoricalSearchSpace,
    GeneralDiscreteSearchSpace,
    LinearConstraint,
    SearchSpace,
)

from additive_bo.models.inputs import Levels, Table, factors_of

_PROJECTIONS = 200
_TOLERANCE = 1e-9  # of a linear constraint, as a share of the range of its left side


class Choice(NamedTuple):
    """Columns that take one of finitely many `rows`. If `ordered`, it is one sorted column.

    Row i has the stretch of the unit interval from `edges[i]` to `edges[i + 1]`.
    """

    columns: slice
    rows: np.ndarray
    ordered: bool
    edges: np.ndarray

    def index_at(self, unit: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges[1:-1], unit, side="right")

    def nearest_index(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted((self.rows[1:, 0] + self.rows[:-1, 0]) / 2, values)

    def nearest(self, values: np.ndarray) -> np.ndarray:
        return self.rows[self.nearest_index(values), 0]


class Domain:
    """The points of a space that satisfy its constraints, and any that are added here."""

    def __init__(self, space: SearchSpace) -> None:
        if not isinstance(space, SearchSpace):
            raise TypeError(f"search_space must be a Trieste SearchSpace, got {space!r}")
        dimension = int(space.dimension)
        self.lower, self.upper = np.empty(dimension), np.empty(dimension)
        self.choices: list[Choice] = []
        self.matrix, self.limits = np.empty((0, dimension)), np.empty((0, 2))
        self.curved: list[tuple[slice, Any]] = []
        self.filters: list[Callable[[np.ndarray], np.ndarray]] = []
        # For each column on a grid, listed or not, the map from its values to their nearest levels.
        self.roundings: dict[int, Callable[[np.ndarray], np.ndarray]] = {}
        start = 0
        for factor in factors_of(space):
            self._add_factor(factor, slice(start, start + int(factor.dimension)))
            start += int(factor.dimension)
        self.continuous = self.lower < self.upper
        for choice in self.choices:
            self.continuous[choice.columns] = False
        self.spans = np.where(self.lower < self.upper, self.upper - self.lower, 1.0)
        finite = not self.continuous.any()
        self.size = math.prod(len(c.rows) for c in self.choices) if finite else math.inf

    def _add_factor(self, space: SearchSpace, columns: slice) -> None:
        if isinstance(space, CategoricalSearchSpace):
            for d, tags in enumerate(space.tags, columns.start):
                self._add_choice(slice(d, d + 1), np.arange(len(tags))[:, None], False)
        elif isinstance(space, GeneralDiscreteSearchSpace):
            rows = np.unique(np.asarray(space.points, float), axis=0)
            ordered = rows.shape[1] == 1 and not (isinstance(space, Table) and space.categorical)
            weights = space.weights if isinstance(space, Levels) else None
            self._add_choice(columns, rows, ordered, weights)
        else:
            self.lower[columns], self.upper[columns] = space.lower, space.upper
        for constraint in space.constraints:
            if isinstance(constraint, LinearConstraint):
                matrix = np.zeros((len(constraint.A), len(self.lower)))
                matrix[:, columns] = constraint.A
                self.constrain(matrix, constraint.lb, constraint.ub)
            else:
                self.curved.append((columns, constraint))

    def _add_choice(
        self, columns: slice, rows: np.ndarray, ordered: bool, weights: Any = None
    ) -> None:
        edges = np.cumsum(np.append(0.0, np.ones(len(rows)) if weights is None else weights))
        self.choices.append(Choice(columns, rows, ordered, edges / edges[-1]))
        self.lower[columns], self.upper[columns] = rows.min(0), rows.max(0)
        if ordered:
            self.roundings[columns.start] = self.choices[-1].nearest

    def constrain(self, matrix: np.ndarray, lower: Any, upper: Any) -> None:
        """Require lower ≤ matrix x ≤ upper."""
        limits = [np.broadcast_to(np.ravel(side), len(matrix)) for side in (lower, upper)]
        self.matrix = np.vstack([self.matrix, matrix])
        self.limits = np.vstack([self.limits, np.column_stack(limits)])

    @property
    def constrained(self) -> bool:
        """Whether a continuous search has more than bounds to respect."""
        return bool(len(self.matrix) or self.curved)

    def everything(self) -> np.ndarray:
        """All the feasible points of a finite domain."""
        points = np.tile(self.lower, (int(self.size), 1))
        picks = np.indices([len(c.rows) for c in self.choices if len(c.rows) > 1])
        varying = (c for c in self.choices if len(c.rows) > 1)
        for choice, index in zip(varying, picks, strict=True):
            points[:, choice.columns] = choice.rows[index.ravel()]
        return points[self.feasible(points)]

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """At most `count` random feasible points."""
        return self.from_unit(rng.random((count, len(self.lower))))

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        """Feasible points from points of the unit cube, spread as evenly as those are."""
        points = self.lower + unit * (self.upper - self.lower)
        for choice in self.choices:
            points[:, choice.columns] = choice.rows[choice.index_at(unit[:, choice.columns.start])]
        return self.repair(points)

    def move(
        self, points: np.ndarray, mask: np.ndarray, steps: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Step where `mask` says, by shares of the spans. An unordered choice is drawn again."""
        moved = points + mask * steps * self.spans
        for choice in self.choices:
            columns, rows, ordered, edges = choice
            index = rng.integers(len(rows), size=len(points))
            if ordered:
                step, old = steps[:, columns.start], choice.nearest_index(points[:, columns.start])
                index = choice.index_at((edges[old] + edges[old + 1]) / 2 + step)
                index = np.where(index == old, old + np.sign(step).astype(int), index)
            changed = mask[:, columns].any(axis=1, keepdims=True)
            new = rows[np.clip(index, 0, len(rows) - 1)]
            moved[:, columns] = np.where(changed, new, points[:, columns])
        return np.clip(moved, self.lower, self.upper)

    def repair(self, points: np.ndarray) -> np.ndarray:
        """Move onto the bounds, grids and linear constraints, and drop what is still infeasible.

        Grid columns are rounded one at a time, and the columns that are left make up for each.
        """
        points, movable = np.clip(points, self.lower, self.upper), self.continuous.copy()
        movable[list(self.roundings)] = True
        self._project(points, movable)
        for column, nearest in self.roundings.items():
            points[:, column], movable[column] = nearest(points[:, column]), False
            if self.matrix[:, column].any():
                self._project(points, movable)
        for columns, rows, ordered, _ in self.choices:
            if not ordered:  # an earlier result may hold a combination that is not on offer
                points = points[among(points[:, columns], rows)]
        return points[self.feasible(points)]

    def _project(self, points: np.ndarray, movable: np.ndarray) -> None:
        """Project onto each linear constraint in turn, in place, until the points stop moving."""
        reach, active = movable * self.spans**2, np.arange(len(points))
        for _ in range(_PROJECTIONS if len(self.matrix) else 0):
            active = active[~self._linear(points[active], _TOLERANCE / 1000)]
            if not len(active):
                break
            x = before = points[active]
            for row, limits in zip(self.matrix, self.limits, strict=True):
                shortfall = (np.clip(x @ row, *limits) - x @ row)[:, None]
                # A coordinate on a bound that it is pushed against can take no part of the step.
                room = np.where(shortfall * row > 0, x < self.upper, x > self.lower)
                direction = room * reach * row
                rate = np.maximum(direction @ row, np.finfo(float).tiny)[:, None]
                x = np.clip(x + shortfall * (direction / rate), self.lower, self.upper)
            points[active] = x
            active = active[np.any(np.abs(x - before) > 1e-13 * self.spans, 1)]

    def _linear(self, points: np.ndarray, tolerance: Any) -> np.ndarray:
        values, slack = points @ self.matrix.T, tolerance * (np.abs(self.matrix) @ self.spans)
        return np.all(
            (values >= self.limits[:, 0] - slack) & (values <= self.limits[:, 1] + slack), 1
        )

    def feasible(self, points: np.ndarray, tolerance: float = _TOLERANCE) -> np.ndarray:
        """Which points satisfy the constraints. The `tolerance` is for equalities."""
        keep = self._linear(points, np.where(np.equal(*self.limits.T), tolerance, _TOLERANCE))
        for columns, constraint in self.curved if len(points) else ():
            keep &= np.all(constraint.residual(tf.constant(points[:, columns])) >= -1e-7, axis=1)
        for allows in self.filters:
            keep[keep] = allows(points[keep])
        return keep

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Which observed points are within the bounds and the constraints.

        Recorded values are rounded, so three thirds may well add up to 0.999.
        """
        slack = 1e-9 * self.spans
        inside = np.all((points >= self.lower - slack) & (points <= self.upper + slack), 1)
        inside[inside] = self.feasible(points[inside], 1e-3)
        return inside


def among(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which rows of `points` are also rows of `others`."""
    row = np.dtype((np.void, 8 * points.shape[1]))
    # Adding zero makes -0.0 and 0.0 the same bytes.
    a, b = (np.add(t, 0.0, dtype=float, order="C").view(row)[:, 0] for t in (points, others))
    return np.isin(a, b)
