"""A study's search space: named parameters, tables of candidates, and known constraints."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from trieste.space import (
    CategoricalSearchSpace,
    GeneralDiscreteSearchSpace,
    SearchSpace,
    TaggedProductSearchSpace,
)

from additive_bo import checks
from additive_bo.models.inputs import MAX_INPUTS, Table, factors_of
from additive_bo.space.parameters import Categorical, Parameter, Real, from_description
from additive_bo.space.sampling import Domain, among

MAX_CANDIDATES = 200_000
type Params = dict[str, Any]


@dataclass(frozen=True)
class Linear:
    """The constraint lower ≤ Σ coefficients[name] · params[name] ≤ upper. Equal limits fix it."""

    coefficients: Mapping[str, float]
    lower: float = -math.inf
    upper: float = math.inf

    def __post_init__(self) -> None:
        checks.finite("coefficients", list(self.coefficients.values()), (None,))
        if not self.lower <= self.upper or (math.isinf(self.lower) and math.isinf(self.upper)):
            raise ValueError(f"give a lower or an upper limit, in order; got {self}")

    def __call__(self, params: Mapping[str, Any]) -> bool:
        terms = [weight * params[name] for name, weight in self.coefficients.items()]
        slack = 1e-8 * sum(map(abs, terms))
        return self.lower - slack <= sum(terms) <= self.upper + slack

    def describe(self) -> dict[str, Any]:
        limits = {"lower": self.lower, "upper": self.upper}
        finite = {side: float(limit) for side, limit in limits.items() if math.isfinite(limit)}
        return {"coefficients": {n: float(c) for n, c in self.coefficients.items()}, **finite}


type Constraint = Callable[[Params], bool]


class Space:
    """Converts between params and the points of a Trieste `search_space` and its `domain`.

    Each of `tables` lists the only combinations that some neighbouring parameters may take.
    """

    def __init__(
        self,
        parameters: Mapping[str, Parameter],
        tables: Sequence[Sequence[Params]] = (),
        constraints: Sequence[Constraint] = (),
        curved: Sequence[tuple[slice, Any]] = (),
    ) -> None:
        checks.count("the number of parameters", len(parameters), 1, MAX_INPUTS)
        for name, parameter in parameters.items():
            if not isinstance(name, str) or not isinstance(parameter, Real | Categorical):
                raise TypeError(
                    "a space maps names to Real, Integer or Categorical, "
                    f"got {name!r}: {parameter!r}"
                )
        self.parameters, self.tables, self.constraints = dict(parameters), tables, list(constraints)
        self.names = list(parameters)
        factors = {name: parameter.search_space() for name, parameter in parameters.items()}
        self._table_points = []
        for rows in tables:
            names = list(rows[0])
            points = np.array([[parameters[n].encode(row[n]) for n in names] for row in rows])
            self._table_points.append(([self.names.index(n) for n in names], points))
            unordered = [i for i, n in enumerate(names) if isinstance(parameters[n], Categorical)]
            factors = {n: f for n, f in factors.items() if n not in names[1:]}
            factors[names[0]] = Table(points, unordered)
        self.search_space = TaggedProductSearchSpace(list(factors.values()))
        self.domain = Domain(self.search_space)
        self.domain.curved.extend(curved)
        for column, parameter in enumerate(parameters.values()):
            if (
                isinstance(parameter, Real)
                and parameter.is_rounded
                and self.domain.continuous[column]
            ):
                self.domain.roundings[column] = parameter.nearest
        for constraint in constraints:
            self._constrain(constraint)

    def _constrain(self, constraint: Constraint) -> None:
        if not callable(constraint):
            raise TypeError(f"a constraint must be a Linear or a function, got {constraint!r}")
        if isinstance(constraint, Linear):
            used = [self.parameters.get(name) for name in constraint.coefficients]
            if not all(isinstance(parameter, Real) for parameter in used):
                raise ValueError(f"{constraint} must name numeric parameters among {self.names}")
            if not any(isinstance(parameter, Real) and parameter.log for parameter in used):
                row = [constraint.coefficients.get(name, 0.0) for name in self.names]
                self.domain.constrain(np.array([row]), constraint.lower, constraint.upper)
                return
            if constraint.lower == constraint.upper:
                raise ValueError(f"an equality cannot hold log-scaled parameters, got {constraint}")
        self.domain.filters.append(_Filter(self.parameters, constraint))

    @classmethod
    def of(cls, space: Any, constraints: Sequence[Constraint]) -> "Space":
        """From a mapping of parameters, a DataFrame of candidates, or a Trieste space."""
        if isinstance(space, Space):
            return space
        if isinstance(space, Mapping):
            return cls(space, (), constraints)
        if isinstance(space, SearchSpace):
            return cls._of_trieste(space, constraints)
        if not hasattr(space, "columns"):
            raise TypeError(
                f"space must be a dict of parameters, a DataFrame or a Trieste space, got {space!r}"
            )
        from additive_bo.study.tables import infer_parameters, read_rows

        checks.count("the number of candidates", len(space), 1, MAX_CANDIDATES)
        parameters = infer_parameters(space)
        rows = read_rows(space, {name: p.parse for name, p in parameters.items()})
        return cls(parameters, [rows], constraints)

    @classmethod
    def _of_trieste(cls, space: SearchSpace, constraints: Sequence[Constraint]) -> Self:
        domain = Domain(space)
        names = [f"x{d}" for d in range(len(domain.lower))]
        parameters: dict[str, Parameter] = {
            name: Real(low, high)
            for name, low, high in zip(names, domain.lower, domain.upper, strict=True)
        }
        tables, start = [], 0
        for factor in factors_of(space):
            own = names[start : start + int(factor.dimension)]
            start += len(own)
            if isinstance(factor, CategoricalSearchSpace):
                parameters.update(zip(own, map(Categorical, factor.tags), strict=True))
            elif isinstance(factor, GeneralDiscreteSearchSpace):
                points = np.asarray(factor.points, float).tolist()
                tables.append([dict(zip(own, point, strict=True)) for point in points])
        linear = [
            Linear({names[d]: row[d] for d in np.flatnonzero(row)}, *limits)
            for row, limits in zip(domain.matrix.tolist(), domain.limits.tolist(), strict=True)
        ]
        return cls(parameters, tables, [*linear, *constraints], domain.curved)

    def describe(self) -> dict[str, Any]:
        """The space as JSON values. Functions cannot be stored, so they are only counted."""
        linear = [c.describe() for c in self.constraints if isinstance(c, Linear)]
        return {
            "parameters": [{"name": n, **p.describe()} for n, p in self.parameters.items()],
            "tables": [
                {"columns": list(rows[0]), "rows": [list(row.values()) for row in rows]}
                for rows in self.tables
            ],
            "linear_constraints": linear,
            "constraint_functions": len(self.constraints) - len(linear) + len(self.domain.curved),
        }

    @classmethod
    def from_description(cls, stored: Mapping[str, Any], functions: Sequence[Constraint]) -> Self:
        """The reverse of `describe`, given the constraint functions."""
        parameters = {
            entry["name"]: from_description({k: v for k, v in entry.items() if k != "name"})
            for entry in stored["parameters"]
        }
        tables = [
            [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]
            for table in stored["tables"]
        ]
        linear = [Linear(**entry) for entry in stored["linear_constraints"]]
        others = [f for f in functions if not (isinstance(f, Linear) and f in linear)]
        return cls(parameters, tables, [*linear, *others])

    def parse(self, params: Mapping[str, Any]) -> Params:
        """Params in their plain form. They may lie outside the bounds."""
        if set(params) != set(self.names):
            raise ValueError(f"params must have the names {self.names}, got {list(params)}")
        parsed = {}
        for name, parameter in self.parameters.items():
            try:
                parsed[name] = parameter.parse(params[name])
            except ValueError as error:
                raise ValueError(f"parameter {name!r} {error}") from None
        return parsed

    def encode(self, params: Params) -> np.ndarray:
        return np.array([p.encode(params[name]) for name, p in self.parameters.items()])

    def decode(self, point: np.ndarray) -> Params:
        return _decode(self.parameters, point)

    def allows(self, points: np.ndarray) -> np.ndarray:
        """Which points are within the bounds, the tables and the constraints."""
        inside = self.domain.contains(points)
        for columns, candidates in self._table_points:
            inside &= among(points[:, columns], candidates)
        return inside


def _decode(parameters: Mapping[str, Parameter], point: np.ndarray) -> Params:
    return {name: p.decode(x) for (name, p), x in zip(parameters.items(), point, strict=True)}


@dataclass(frozen=True)
class _Filter:
    parameters: Mapping[str, Parameter]
    allows: Constraint

    def __call__(self, points: np.ndarray) -> np.ndarray:
        verdicts = [self.allows(_decode(self.parameters, point)) for point in points]
        for verdict in verdicts:
            if not isinstance(verdict, bool | np.bool_):
                raise TypeError(f"a constraint function must return True or False, got {verdict!r}")
        return np.array(verdicts, bool)
