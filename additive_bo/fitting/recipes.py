"""Which rows are one recipe: a point with its replicates.

To leave out one row while its replicate stays would only measure how well the replicates agree.
"""

import numpy as np
from scipy.spatial import KDTree

from additive_bo.models.inputs import Inputs

_NEAR = 0.005  # of each span: replicates are seldom recorded alike to the last digit
# If so many values of an input are distinct, they may be recorded as they were dosed. Replicates
# then lie within a share of the spacing that evenly spread points would have, up to a limit.
_DOSED_FROM, _SHARE_OF_SPACING, _FARTHEST = 0.75, 0.25, 0.1
_FINE_FROM = 8  # distinct values of an input
_BLOCKED_BELOW = 2 / 3  # of the recipes, if only so many are left without the coarse inputs


def recipes_of(X: np.ndarray, inputs: Inputs) -> np.ndarray:
    """A number from 0 for each row.

    Rows do not share their finely varied inputs by chance. If many do, then the same recipes were
    run in blocks, such as on two days, and those are replicates too.
    """
    distinct = np.array([len(np.unique(column)) for column in X.T])
    scaled, is_dosed = X / inputs.spans, distinct.max() >= _DOSED_FROM * len(X)
    recipes = _near_groups(scaled, is_dosed)
    is_fine = (inputs.levels == 0) & (distinct >= max(_FINE_FROM, np.sqrt(2 * len(X))))
    if is_fine.any() and not is_fine.all():
        across_blocks = _near_groups(scaled[:, is_fine], is_dosed)
        if across_blocks.max() + 1 <= _BLOCKED_BELOW * (recipes.max() + 1):
            return across_blocks
    return recipes


def _near_groups(scaled: np.ndarray, is_dosed: bool) -> np.ndarray:
    """A group is its first point, and those that lie near that."""
    points, inverse = np.unique(scaled, axis=0, return_inverse=True)
    varied = np.count_nonzero(np.ptp(points, axis=0)) or 1
    spacing = len(points) ** (-1 / varied)
    radius = np.clip(_SHARE_OF_SPACING * spacing, _NEAR, _FARTHEST) if is_dosed else _NEAR
    tree, first = KDTree(points), np.full(len(points), -1)
    for i, point in enumerate(points):
        if first[i] < 0:
            near = np.array(tree.query_ball_point(point, radius, p=np.inf))
            first[near[first[near] < 0]] = i
    return np.unique(first, return_inverse=True)[1][inverse.ravel()]
