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


def as_space(space: SpaceLike, constraints: Sequence[Constraint]) -> Space:
    """The space that a user means, with these constraints added."""
    if isinstance(space, Space):
        converted = space
    elif isinstance(space, Mapping):
        converted = Space(space)
    elif hasattr(space, "columns"):
        from additive_bo.study.tables import space_of_candidates

        converted = space_of_candidates(space)
    elif hasattr(space, "dimension"):
        from additive_bo.space.from_trieste import from_trieste

        converted = from_trieste(space)
    else:
        raise TypeError(
            f"space must be a dict of parameters, a DataFrame or a Trieste space, got {space!r}"
        )
    return replace(converted, constraints=(*converted.constraints, *constraints))


def as_names(argument: str, names: object) -> list[str]:
    """One name of a column, several, or None."""
    if names is None:
        return []
    if isinstance(names, str):
        return [names]
    if not isinstance(names, Iterable):
        raise TypeError(f"for a table, {argument} must name columns, got {names!r}")
    return list(names)
