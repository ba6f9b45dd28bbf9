"""Listing, drawing and moving the points of a space, whatever its mixture of types."""

import numpy as np

from additive_bo.space.repair import repair
from additive_bo.space.space import Space


def all_points(space: Space) -> np.ndarray:
    """All the feasible points of a finite space."""
    points = np.tile(space.lower, (int(space.size), 1))
    varying = [choice for choice in space.choices if len(choice.rows) > 1]
    picks = np.indices([len(choice.rows) for choice in varying])
    for choice, index in zip(varying, picks, strict=True):
        points[:, choice.columns] = choice.rows[index.ravel()]
    return points[space.contains(points)]


def sample(space: Space, count: int, rng: np.random.Generator) -> np.ndarray:
    """At most `count` random feasible points."""
    return from_unit(space, rng.random((count, space.dimension)))


def from_unit(space: Space, unit: np.ndarray) -> np.ndarray:
    """Feasible points from points of the unit cube, spread as evenly as those are."""
    points = space.lower + unit * (space.upper - space.lower)
    for choice in space.choices:
        points[:, choice.columns] = choice.rows[choice.index_at(unit[:, choice.columns.start])]
    return repair(space, points)


def move(
    space: Space, points: np.ndarray, mask: np.ndarray, steps: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Step where `mask` says, by shares of the spans. An unordered choice is drawn again."""
    moved = points + mask * steps * space.spans
    for choice in space.choices:
        columns, rows, ordered, edges = choice
        index = rng.integers(len(rows), size=len(points))
        if ordered:
            step, old = steps[:, columns.start], choice.nearest_index(points[:, columns.start])
            index = choice.index_at((edges[old] + edges[old + 1]) / 2 + step)
            # A step too short to leave its level goes to the next one.
            index = np.where(index == old, old + np.sign(step).astype(int), index)
        changed = mask[:, columns].any(axis=1, keepdims=True)
        new = rows[np.clip(index, 0, len(rows) - 1)]
        moved[:, columns] = np.where(changed, new, points[:, columns])
    return np.clip(moved, space.lower, space.upper)
