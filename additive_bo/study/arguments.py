"""A study's arguments, checked and converted without loading more than they need."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from additive_bo.space.constraints import Constraint
from additive_bo.space.parameters import Parameter
from additive_bo.space.space import Space

if TYPE_CHECKING:
    import pandas as pd
    from trieste.space import SearchSpace

type SpaceLike = Mapping[str, Parameter] | pd.DataFrame | SearchSpace | Space
type Names = str | Sequence[str]
type Constraints = Constraint | Iterable[Constraint]

SIGNS = {"minimize": 1.0, "maximize": -1.0}


def as_directions(direction: str | Sequence[str]) -> list[str]:
    """One for each objective."""
    is_list = isinstance(direction, Iterable) and not isinstance(direction, str | Mapping | set)
    directions = list(direction) if is_list else [direction]
    if not directions or not all(isinstance(d, str) and d in SIGNS for d in directions):
        raise ValueError(f"direction must be 'minimize' or 'maximize', got {direction!r}")
    return list(map(str, directions))


def as_constraints(constraints: Constraints) -> tuple[Constraint, ...]:
    """One known constraint, or several."""
    return tuple(constraints) if isinstance(constraints, Iterable) else (constraints,)


def as_space(space: SpaceLike, constraints: Constraints) -> Space:
    """The space that a user means, with these constraints added."""
    if isinstance(space, Space):
        converted = space
    elif isinstance(space, Mapping):
        converted = Space(space)
    elif hasattr(space, "columns"):
        from additive_bo.study.candidates import space_of_candidates

        converted = space_of_candidates(space)
    elif hasattr(space, "dimension"):
        from additive_bo.space.from_trieste import from_trieste

        converted = from_trieste(space)
    else:
        raise TypeError(
            f"space must be a dict of parameters, a DataFrame or a Trieste space, got {space!r}"
        )
    return replace(converted, constraints=(*converted.constraints, *as_constraints(constraints)))


def as_names(argument: str, names: object) -> list[str]:
    """One name of a column, several, or None."""
    if names is None:
        return []
    if isinstance(names, str):
        return [names]
    if not isinstance(names, Iterable):
        raise TypeError(f"for a table, {argument} must name columns, got {names!r}")
    return list(names)
