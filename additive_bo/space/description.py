"""A space as JSON values, and back. docs/storage.md describes the format."""

import math
from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

from additive_bo.space.constraints import Constraint, Linear
from additive_bo.space.parameters import KINDS, Parameter, Value
from additive_bo.space.space import Space, Table

# A "name", a "type" among the KINDS, and the arguments of that kind.
type ParameterDescription = dict[str, Any]


class TableDescription(TypedDict):
    columns: list[str]
    rows: list[list[Value]]


class LinearDescription(TypedDict):
    coefficients: dict[str, float]
    lower: NotRequired[float]
    upper: NotRequired[float]


class SpaceDescription(TypedDict):
    parameters: list[ParameterDescription]
    tables: list[TableDescription]
    linear_constraints: list[LinearDescription]
    constraint_functions: int  # functions cannot be stored, so they are only counted
    tolerance: NotRequired[float]


def describe(space: Space) -> SpaceDescription:
    linear = [_describe_linear(c) for c in space.constraints if isinstance(c, Linear)]
    return {
        "parameters": [_describe_parameter(name, p) for name, p in space.parameters.items()],
        "tables": [_describe_table(table) for table in space.tables],
        "linear_constraints": linear,
        "constraint_functions": len(space.constraints) - len(linear),
        "tolerance": space.tolerance,
    }


def _describe_parameter(name: str, parameter: Parameter) -> ParameterDescription:
    names = {kind: type_name for type_name, kind in KINDS.items()}
    nearest_kind = next(kind for kind in type(parameter).__mro__ if kind in names)
    return {"name": name, "type": names[nearest_kind], **parameter.arguments()}


def _describe_table(table: Table) -> TableDescription:
    return {"columns": list(table), "rows": list(map(list, zip(*table.values(), strict=True)))}


def _describe_linear(constraint: Linear) -> LinearDescription:
    coefficients = {name: float(c) for name, c in constraint.coefficients.items()}
    description: LinearDescription = {"coefficients": coefficients}
    if math.isfinite(constraint.lower):  # JSON has no infinity
        description["lower"] = float(constraint.lower)
    if math.isfinite(constraint.upper):
        description["upper"] = float(constraint.upper)
    return description


def from_description(stored: SpaceDescription, constraints: Sequence[Constraint]) -> Space:
    """The reverse of `describe`. The `constraints` bring the functions, and may repeat the rest."""
    parameters = {}
    for entry in stored["parameters"]:
        arguments = {key: value for key, value in entry.items() if key not in ("name", "type")}
        parameters[entry["name"]] = KINDS[entry["type"]].from_arguments(**arguments)
    tables = tuple(
        dict(zip(table["columns"], zip(*table["rows"], strict=True), strict=True))
        for table in stored["tables"]
    )
    linear = [Linear(**entry) for entry in stored["linear_constraints"]]
    added = [constraint for constraint in constraints if constraint not in linear]
    return Space(parameters, tables, (*linear, *added), stored.get("tolerance", 0.0))
