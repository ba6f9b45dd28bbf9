"""DataFrames in and out. An error in one that a user brings names the row and the column."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from additive_bo import checks
from additive_bo.space.parameters import (
    Categorical,
    Integer,
    Parameter,
    Params,
    Real,
    Value,
    finite_number,
    loose,
)
from additive_bo.space.space import Space
from additive_bo.study.history import values_of
from additive_bo.study.trial import Outcome, Result, Trial, outcome

MAX_CANDIDATES = 200_000


def read_rows(
    table: pd.DataFrame, parsers: Mapping[str, Callable[[object], Value]]
) -> list[Params]:
    """The named columns of each row, parsed. Other columns, and wholly empty rows, are skipped."""
    table = table.dropna(how="all")
    columns = {}
    for name, parse in parsers.items():
        column = table.iloc[:, _position(table, name)]
        values = []
        for row, cell, empty in zip(table.index, column.tolist(), column.isna(), strict=True):
            try:
                values.append(parse(None if empty else cell))
            except ValueError as error:
                cause = "is empty: fill it in, or drop the row" if empty else error
                raise ValueError(f"row {row!r}, column {name!r} {cause}") from None
        columns[name] = values
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def read_results(
    table: pd.DataFrame,
    space: Space,
    value_columns: Sequence[str],
    constraint_columns: Sequence[str],
    objectives: int,
) -> list[tuple[Params, Outcome]]:
    """The params and the outcome in each row."""
    parsers: dict[str, Callable[[object], Value]] = {}
    for name in (*value_columns, *constraint_columns):
        if name in space.parameters:
            raise ValueError(f"the column {name!r} is a parameter, so name another for the result")
        parsers[name] = finite_number
    parsers |= {name: parameter.parse for name, parameter in space.parameters.items()}
    entries = []
    for row in read_rows(table, parsers):
        result = Result([row[v] for v in value_columns], {c: row[c] for c in constraint_columns})
        entries.append(({name: row[name] for name in space.names}, outcome(result, objectives)))
    return entries


def _position(table: pd.DataFrame, name: str) -> int:
    for normal in (str, loose):
        found = [i for i, label in enumerate(table.columns) if normal(str(label)) == normal(name)]
        if len(found) == 1:
            return found[0]
    raise ValueError(f"the table needs exactly one column {name!r}, got {list(table.columns)}")


def space_of_candidates(table: pd.DataFrame) -> Space:
    """The space whose only points are the rows of a table."""
    checks.count("the number of candidates", len(table), 1, MAX_CANDIDATES)
    parameters = _infer_parameters(table)
    rows = read_rows(table, {name: p.parse for name, p in parameters.items()})
    return Space(parameters, ({name: [row[name] for row in rows] for name in parameters},))


def _infer_parameters(table: pd.DataFrame) -> dict[str, Parameter]:
    """A parameter for each column of a table of candidates: numbers are ordered, the rest not."""
    parameters: dict[str, Parameter] = {}
    for name, column in table.dropna(how="all").items():
        values = column.dropna().infer_objects()
        if values.empty:
            raise ValueError(f"column {name!r} is empty")
        declared = isinstance(column.dtype, pd.CategoricalDtype)
        if not declared and all(isinstance(cell, str) for cell in values):
            numbers = pd.to_numeric(values.str.strip().str.replace(",", "."), errors="coerce")
            if numbers.notna().mean() > 0.5:  # as categories, they would silently lose their order
                at = int(numbers.isna().argmax())
                raise ValueError(
                    f"row {values.index.tolist()[at]!r}, column {name!r} has "
                    f"{values.iloc[at]!r}, as text among numbers: make the column numeric, or else "
                    "a pandas category"
                )
        if pd.api.types.is_any_real_numeric_dtype(values):
            kind = Integer if pd.api.types.is_integer_dtype(values) else Real
            parameters[str(name)] = kind(values.min(), values.max())
            continue
        cells = [cell.strip() if isinstance(cell, str) else cell for cell in values.tolist()]
        distinct = {repr(cell): cell for cell in cells}
        spellings: dict[str, Value] = {}
        for row, cell in zip(values.index, cells, strict=True):
            first = spellings.setdefault(loose(repr(cell)), cell)
            if first != cell and not declared:
                raise ValueError(
                    f"row {row!r}, column {name!r} has {cell!r}, and an earlier row has {first!r}: "
                    "spell them alike, or make the column a pandas category if they do differ"
                )
        parameters[str(name)] = Categorical(distinct.values())
    return parameters


def trials_table(trials: Sequence[Trial], names: Sequence[str], objectives: int) -> pd.DataFrame:
    """See `Study.to_dataframe`."""
    columns: dict[str, Sequence[Value]] = {name: [t.params[name] for t in trials] for name in names}
    labels = ["value"] if objectives == 1 else [f"value_{i}" for i in range(objectives)]
    extra = list(zip(labels, values_of(trials, objectives).T, strict=True))
    for name in dict.fromkeys(name for t in trials for name in t.constraints):
        extra.append((name, [t.constraints.get(name, np.nan) for t in trials]))
    extra += [("state", [t.state for t in trials]), ("reason", [t.reason for t in trials])]
    for label, cells in extra:
        while label in columns:
            label = f"trial_{label}"
        columns[label] = cells
    return pd.DataFrame(columns).rename_axis("number")
