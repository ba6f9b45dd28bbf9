"""The one search space that studies, models and rules all use."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from additive_bo import checks
from additive_bo.space.constraints import Constraint, Linear, Nonlinear, Predicate
from additive_bo.space.discrete import Choice
from additive_bo.space.parameters import KINDS, Column, Parameter, Params, Value, finite_number
from additive_bo.space.written import MAX_ROUNDING, half_unit

MAX_INPUTS = 1000
MAX_BATCH_SIZE = 1000  # points that may be asked for at once
# How far a point may break a linear constraint, as a share of the range of its left side.
LINEAR_TOLERANCE = 1e-9
_RECORDED_TOLERANCE = 1e-3  # three recorded thirds may well add up to 0.999

# The only combinations that some neighbouring parameters may take: equally long columns, by name.
type Table = Mapping[str, Sequence[Value]]


class SpaceExhaustedError(RuntimeError):
    """No feasible point is left to suggest."""


@dataclass(frozen=True, eq=False)
class Space:
    """Named parameters, tables of candidates and known constraints. It never changes.

    Users see params, which are dicts. Models and the search see points, which are rows with one
    coordinate for each parameter. `tolerance` is Trieste's `ctol`: by how much a point may break a
    nonlinear constraint, and a recorded result a linear one too.
    """

    parameters: Mapping[str, Parameter]
    tables: tuple[Table, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    tolerance: float = 0.0

    def __post_init__(self) -> None:
        checks.count("the number of parameters", len(self.parameters), 1, MAX_INPUTS)
        for name, parameter in self.parameters.items():
            if not isinstance(name, str) or not isinstance(parameter, tuple(KINDS.values())):
                kinds = ", ".join(kind.__name__ for kind in KINDS.values())
                raise TypeError(f"a space maps names to {kinds}; got {name!r}: {parameter!r}")
        object.__setattr__(self, "parameters", dict(self.parameters))
        for constraint in self.constraints:
            self._check(constraint)

    def _check(self, constraint: Constraint) -> None:
        if isinstance(constraint, Linear):
            numeric = [name for name, p in self.parameters.items() if p.choices is None]
            if not set(constraint.coefficients) <= set(numeric):
                raise ValueError(f"{constraint} must name numeric parameters among {self.names}")
            if constraint.lower == constraint.upper and not self._is_flat(constraint):
                raise ValueError(f"an equality cannot hold log-scaled parameters, got {constraint}")
        elif not isinstance(constraint, Nonlinear) and not callable(constraint):
            raise TypeError(f"a constraint must be a Linear or a function, got {constraint!r}")

    def _is_flat(self, constraint: Linear) -> bool:
        """Whether it is linear in the coordinates too."""
        return not any(self.parameters[name].log for name in constraint.coefficients)

    @property
    def names(self) -> list[str]:
        return list(self.parameters)

    @property
    def dimension(self) -> int:
        return len(self.parameters)

    # Between params and points.

    def parse(self, params: Mapping[str, object]) -> Params:
        """Params in their plain form. They may lie outside the bounds."""
        if params.keys() != self.parameters.keys():
            raise ValueError(f"params must have the names {self.names}, got {list(params)}")
        parsed = {}
        for name in self.parameters:
            try:
                parsed[name] = self.parse_value(name, params[name])
            except ValueError as error:
                raise ValueError(f"parameter {name!r} {error}") from None
        return parsed

    def parse_value(self, name: str, value: object) -> Value:
        """A table may happen to list whole numbers only. A result can still lie between them."""
        parameter = self.parameters[name]
        is_listed_number = parameter.choices is None and any(name in t for t in self.tables)
        if is_listed_number and not (number := finite_number(value)).is_integer():
            return number
        return parameter.parse(value)

    def encode(self, rows: Sequence[Params]) -> np.ndarray:
        """The points [N, D] of parsed params."""
        columns = [p.encode_all([row[name] for row in rows]) for name, p in self.parameters.items()]
        return np.column_stack(columns)

    def decode(self, point: np.ndarray) -> Params:
        """The params at one point."""
        pairs = zip(self.parameters.items(), point, strict=True)
        return {name: parameter.decode(coordinate) for (name, parameter), coordinate in pairs}

    # The shape of the space, in coordinates.

    @cached_property
    def listed(self) -> dict[str, np.ndarray]:
        """The coordinates in each column of the tables."""
        columns = {name: values for table in self.tables for name, values in table.items()}
        return {name: self.parameters[name].encode_all(v) for name, v in columns.items()}

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """What each parameter can take. In a table, that is its entry in every row."""
        columns = []
        for name, parameter in self.parameters.items():
            if name in self.listed:
                values, ordered = self.listed[name], parameter.choices is None
                columns.append(Column(values.min(), values.max(), values, ordered=ordered))
            else:
                columns.append(parameter.column())
        return tuple(columns)

    @cached_property
    def choices(self) -> tuple[Choice, ...]:
        """The discrete part: one choice for each table, and for each other listed column."""
        tables = {next(iter(table)): table for table in self.tables}
        choices = []
        for d, (name, column) in enumerate(zip(self.names, self.columns, strict=True)):
            if name in tables:
                rows = np.unique(np.column_stack([self.listed[n] for n in tables[name]]), axis=0)
                choices.append(Choice.of(d, rows, column.ordered and rows.shape[1] == 1, None))
            elif name not in self.listed and column.values is not None:
                choices.append(Choice.of(d, column.values[:, None], column.ordered, column.weights))
        return tuple(choices)

    @cached_property
    def roundings(self) -> dict[int, Callable[[np.ndarray], np.ndarray]]:
        """For each column on a grid, listed or not, the map to the nearest of its coordinates."""
        listed = {choice.columns.start: choice.nearest for choice in self.choices if choice.ordered}
        return listed | {d: c.nearest for d, c in enumerate(self.columns) if c.nearest is not None}

    @cached_property
    def lower(self) -> np.ndarray:
        return _read_only([column.lower for column in self.columns])

    @cached_property
    def upper(self) -> np.ndarray:
        return _read_only([column.upper for column in self.columns])

    @cached_property
    def spans(self) -> np.ndarray:
        """The widths of the columns, with 1 for a fixed one, so that they can divide."""
        return _read_only(np.where(self.lower < self.upper, self.upper - self.lower, 1.0))

    @cached_property
    def continuous(self) -> np.ndarray:
        """Which columns a gradient can move."""
        return _read_only([column.values is None for column in self.columns])

    @property
    def size(self) -> float:
        """How many points there are, if the constraints are ignored."""
        return math.inf if self.continuous.any() else math.prod(len(c.rows) for c in self.choices)

    # The constraints, sorted by what the search can do with them.

    @cached_property
    def linear(self) -> tuple[np.ndarray, np.ndarray]:
        """A matrix [C, D] and limits [C, 2], with limits[:, 0] ≤ matrix @ point ≤ limits[:, 1]."""
        flat = [c for c in self.constraints if isinstance(c, Linear) and self._is_flat(c)]
        matrix = np.array([[c.coefficients.get(n, 0) for n in self.names] for c in flat], float)
        limits = np.array([[c.lower, c.upper] for c in flat], float)
        return _read_only(matrix.reshape(-1, self.dimension)), _read_only(limits.reshape(-1, 2))

    @cached_property
    def nonlinear(self) -> tuple[Nonlinear, ...]:
        return tuple(c for c in self.constraints if isinstance(c, Nonlinear))

    @cached_property
    def _predicates(self) -> tuple[Predicate, ...]:
        others = [c for c in self.constraints if not isinstance(c, Nonlinear)]
        return tuple(c for c in others if not (isinstance(c, Linear) and self._is_flat(c)))

    def meets_linear(self, points: np.ndarray, tolerance: float) -> np.ndarray:
        """Which points meet the `linear` constraints."""
        return np.all(self._excess(points) <= tolerance * self._linear_ranges, 1)

    def _excess(self, points: np.ndarray) -> np.ndarray:
        """[N, C]: by how much each point breaks each of the `linear` constraints."""
        matrix, limits = self.linear
        values = points @ matrix.T
        return np.maximum(limits[:, 0] - values, values - limits[:, 1])

    @cached_property
    def _linear_ranges(self) -> np.ndarray:
        return np.abs(self.linear[0]) @ self.spans

    def _met_linear_before_rounding(self, points: np.ndarray) -> np.ndarray:
        """Each must hold to the digits that are written, or else an equality roughly."""
        (matrix, limits), excess = self.linear, self._excess(points)
        exact = excess <= np.maximum(LINEAR_TOLERANCE * self._linear_ranges, self.tolerance)
        is_equality = limits[:, 0] == limits[:, 1]
        rough = _RECORDED_TOLERANCE * self._linear_ranges
        met = exact | (is_equality & (excess <= rough))
        near = excess <= np.where(is_equality, MAX_ROUNDING * self._linear_ranges, rough)
        for row, c in np.argwhere(near & ~met):
            terms = points[row, matrix[c] != 0]
            rounding = min(map(half_unit, terms)) if np.any(terms % 1) else 0.0  # 21 is just 21
            met[row, c] = excess[row, c] < 0.99 * rounding * np.abs(matrix[c]).sum()
        return np.all(met, 1)

    @cached_property
    def _limits(self) -> np.ndarray:
        """[2, D]. The last step of a grid may fall short of its declared bound."""
        return np.array([parameter.limits() for parameter in self.parameters.values()]).T

    def contains(self, points: np.ndarray, *, recorded: bool = False) -> np.ndarray:
        """Which points are within the bounds and the constraints. They may be off any grid.

        Points that a user `recorded` were rounded, and are given the benefit of that.
        """
        lower, upper = self._limits if recorded else (self.lower, self.upper)
        slack = LINEAR_TOLERANCE * self.spans
        inside = np.all((points >= lower - slack) & (points <= upper + slack), 1)
        if recorded:
            inside &= self._met_linear_before_rounding(points)
        else:
            inside &= self.meets_linear(points, LINEAR_TOLERANCE)
        for constraint in self.nonlinear:
            if inside.any():
                values = constraint.values(points[inside])
                margin = np.minimum(values - constraint.lower, constraint.upper - values)
                inside[inside] = margin >= -self.tolerance
        decode = self._decode_recorded if recorded else self.decode
        for predicate in self._predicates:
            inside[inside] = [_verdict(predicate, decode(point)) for point in points[inside]]
        return inside

    def _decode_recorded(self, point: np.ndarray) -> Params:
        pairs = zip(self.parameters.items(), point, strict=True)
        return {name: parameter.decode_recorded(x) for (name, parameter), x in pairs}


def _verdict(predicate: Predicate, params: Params) -> bool:
    verdict = predicate(params)
    if not isinstance(verdict, bool | np.bool_):
        raise TypeError(f"a constraint function must return True or False, got {verdict!r}")
    return verdict


def _read_only(values: Sequence[float] | np.ndarray) -> np.ndarray:
    array = np.array(values)
    array.flags.writeable = False
    return array
