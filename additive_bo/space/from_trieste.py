"""The one adapter from Trieste's search spaces. It alone in this folder loads TensorFlow."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import tensorflow as tf
import trieste.space

from additive_bo.space.constraints import Constraint, Linear, Nonlinear
from additive_bo.space.parameters import Categorical, Parameter, Real
from additive_bo.space.space import Space, Table


def from_trieste(search_space: trieste.space.SearchSpace, *, bounds_suffice: bool = False) -> Space:
    """The same space, with its inputs named x0, x1 and so on.

    A union of boxes, a hierarchy or a class of the user's own has no equal here, and is refused.
    But if `bounds_suffice`, as they do for a model, it becomes the box or the product around it.
    """
    parameters: dict[str, Parameter] = {}
    tables: list[Table] = []
    constraints: list[Constraint] = []
    remaining, tolerances = [search_space], []
    while remaining:
        part = remaining.pop(0)
        if not isinstance(part, trieste.space.SearchSpace):
            raise TypeError(f"search_space must be a Trieste SearchSpace, got {part!r}")
        if isinstance(part, trieste.space.TaggedProductSearchSpace):
            remaining = [*map(part.get_subspace, part.subspace_tags), *remaining]
            continue
        if isinstance(part, trieste.space.HierarchicalSearchSpace) and bounds_suffice:
            remaining = [*map(part.get_subspace, part.subspace_tags), *remaining]
            continue
        is_known = isinstance(part, trieste.space.Box | trieste.space.GeneralDiscreteSearchSpace)
        if not is_known and not (bounds_suffice and part.has_bounds):
            raise TypeError(
                f"cannot search a {type(part).__name__}: give a box, a discrete or categorical "
                "space, or a product of those"
            )

        columns = slice(len(parameters), len(parameters) + int(part.dimension))
        names = [f"x{d}" for d in range(columns.start, columns.stop)]
        if isinstance(part, trieste.space.CategoricalSearchSpace):
            parameters.update(zip(names, map(_Tags, part.tags), strict=True))
        elif isinstance(part, trieste.space.GeneralDiscreteSearchSpace):
            points = np.asarray(part.points, float)
            parameters.update(zip(names, map(Real, points.min(0), points.max(0)), strict=True))
            tables.append(dict(zip(names, points.T.tolist(), strict=True)))
        else:  # a union of boxes has a row of bounds for each
            lower, upper = np.atleast_2d(part.lower).min(0), np.atleast_2d(part.upper).max(0)
            parameters.update(zip(names, map(Real, lower, upper), strict=True))

        constrained = part if part.has_constraints else region_of(part) or part
        for constraint in () if bounds_suffice else constrained.constraints:
            tolerances.append(float(vars(constrained)["_ctol"]))  # a box has no public name for it
            if isinstance(constraint, trieste.space.LinearConstraint):
                constraints += _linear_rows(constraint, names)
            else:
                limits = (float(np.ravel(side)[0]) for side in (constraint.lb, constraint.ub))
                constraints.append(Nonlinear(columns, partial(_evaluate, constraint), *limits))
    return Space(parameters, tuple(tables), tuple(constraints), min(tolerances, default=0.0))


def region_of(search_space: trieste.space.SearchSpace) -> trieste.space.SearchSpace | None:
    """The whole space, if this is a trust region. Trieste's regions leave its constraints out."""
    return getattr(search_space, "global_search_space", None)


class _Tags(Categorical):
    """Trieste's categories, which are limited in number only once a study has to store them."""

    _max_choices = None

    def __init__(self, tags: Sequence[str]) -> None:
        """Trieste allows two categories the same tag. They are then known by their positions."""
        super().__init__(tags if len(set(tags)) == len(tags) else range(len(tags)))

    def arguments(self) -> dict[str, object]:
        return Categorical(self.choices).arguments()


def _linear_rows(constraint: trieste.space.LinearConstraint, names: list[str]) -> list[Linear]:
    matrix = np.asarray(constraint.A, float)
    sides = (np.broadcast_to(np.ravel(s), len(matrix)) for s in (constraint.lb, constraint.ub))
    rows = []
    for row, lower, upper in zip(matrix, *sides, strict=True):
        if np.isfinite(lower) or np.isfinite(upper):
            coefficients = {names[d]: float(row[d]) for d in np.flatnonzero(row)}
            rows.append(Linear(coefficients or {names[0]: 0.0}, float(lower), float(upper)))
    return rows


def _evaluate(constraint: trieste.space.NonlinearConstraint, points: np.ndarray) -> np.ndarray:
    return np.ravel(constraint.fun(tf.constant(points)))
