"""Moving points onto the bounds, grids and linear constraints of a space."""

import numpy as np

from additive_bo.space.discrete import among
from additive_bo.space.space import LINEAR_TOLERANCE, Space

_MAX_ROUNDS = 200  # of alternating projections, which are slow only in a very thin region
_STUCK = 1e-13  # of a span: a point that moves less in a round will never arrive


def repair(space: Space, points: np.ndarray) -> np.ndarray:
    """Points that may be suggested, near these ones. Those that cannot be mended are dropped.

    Grid columns are rounded one at a time, and the columns that are left make up for each.
    """
    points, movable = np.clip(points, space.lower, space.upper), space.continuous.copy()
    movable[list(space.roundings)] = True
    _project(space, points, movable)
    matrix, _ = space.linear
    for column, nearest in space.roundings.items():
        points[:, column], movable[column] = nearest(points[:, column]), False
        if matrix[:, column].any():
            _project(space, points, movable)
    for choice in space.choices:
        if not choice.ordered:  # an earlier result may hold a combination that is not on offer
            points = points[among(points[:, choice.columns], choice.rows)]
    return points[space.contains(points)]


def _project(space: Space, points: np.ndarray, movable: np.ndarray) -> None:
    """Project onto each linear constraint in turn, in place, until the points stop moving."""
    matrix, limits = space.linear
    if not len(matrix):
        return
    # Distances are measured in spans, so that a wide column takes more of each step.
    reach, active = movable * space.spans**2, np.arange(len(points))
    for _ in range(_MAX_ROUNDS):
        # Aim well within the tolerance, which later rounding must not use up.
        active = active[~space.meets_linear(points[active], LINEAR_TOLERANCE / 1000)]
        if not len(active):
            break
        x = before = points[active]
        for row, (lowest, highest) in zip(matrix, limits, strict=True):
            shortfall = (np.clip(x @ row, lowest, highest) - x @ row)[:, None]
            # A coordinate on a bound that it is pushed against can take no part of the step.
            room = np.where(shortfall * row > 0, x < space.upper, x > space.lower)
            direction = room * reach * row
            rate = np.maximum(direction @ row, np.finfo(float).tiny)[:, None]
            x = np.clip(x + shortfall * (direction / rate), space.lower, space.upper)
        points[active] = x
        active = active[np.any(np.abs(x - before) > _STUCK * space.spans, 1)]
