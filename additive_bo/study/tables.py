"""Results from a DataFrame: a user's own, or one that a study has exported."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, get_args

import pandas as pd

from additive_bo import checks
from additive_bo.space.choices import loose
from additive_bo.space.parameters import Params, Value
from additive_bo.space.space import Space
from additive_bo.space.written import as_read
from additive_bo.study import export
from additive_bo.study.cells import check_header, find, read_rows
from additive_bo.study.ledger import Ledger
from additive_bo.study.results import Reading, positions_of
from additive_bo.study.trial import Measured, Outcome, State, failure

_STATES = get_args(State.__value__)


class _Record(NamedTuple):
    """The labels of the columns in which an exported table says how each trial ended."""

    state: str
    reason: str
    avoid: str | None


def read_results(
    table: pd.DataFrame,
    space: Space,
    ledger: Ledger,
    objectives: int,
    value_columns: Sequence[str] | None,
    constraint_columns: Sequence[str] | None,
) -> list[tuple[Params, Outcome]]:
    """The params and the outcome in each row. Other columns, and empty rows, are skipped."""
    check_header(table)
    table = table.dropna(how="all")
    record = _record_of(table, space)
    values = (
        export.value_labels(objectives, space.names) if value_columns is None else value_columns
    )
    if len(values) != objectives:
        raise ValueError(f"the study has {objectives} objective(s), got the columns {values}")
    if constraint_columns is not None:
        constraints = _named_constraints(table, [*space.names, *values], constraint_columns)
    else:
        constraints = _own_constraints(table, space, ledger, values)

    parsers: dict[str, Callable[[object], Value]] = {}
    for name in (*values, *constraints):
        clash = name.removeprefix(export.PREFIX) if find(table, name) is None else name
        if clash in space.parameters:
            raise ValueError(f"the column {clash!r} is a parameter, so name another for the result")
        parsers[name] = _measured
    parsers |= {name: partial(space.parse_value, name) for name in space.names}
    parsers |= {label: lambda cell: cell for label in record or () if label}
    rows = read_rows(table, parsers)

    # Named columns come in the user's order, unless the same names have had another.
    if value_columns is not None and objectives > 1:
        values = _in_order(values, ledger.labels(values))
    entries = []
    for number, row in zip(table.index, rows, strict=True):
        measured = {name: row[label] for label, name in constraints.items()}
        reading = Reading(tuple(row[label] for label in values), measured)
        if record is None and all(value is None for value in reading.values):
            raise ValueError(
                f"row {number!r}, column {values[0]!r} is empty: fill it in, or drop the row"
            )
        entries.append(({name: row[name] for name in space.names}, _outcome(reading, row, record)))
    return entries


def _in_order(columns: Sequence[str], known: Sequence[str]) -> Sequence[str]:
    if (positions := positions_of(known, columns)) is not None:
        return [columns[i] for i in positions]
    for column, label in zip(columns, known, strict=True):
        if loose(column) != loose(label) and loose(column) in map(loose, known):
            raise ValueError(
                f"the objectives have had the labels {list(known)}, got {list(columns)}: "
                "name the columns in that order"
            )
    return columns


def _measured(cell: object) -> Measured:
    if isinstance(cell, str) and not cell.strip():
        return None
    try:
        number = checks.number(cell)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"must be a finite number, got {cell!r}") from None
    return None if math.isnan(number) else number


def _outcome(reading: Reading, row: Params, record: _Record | None) -> Outcome:
    """A row with a value is a result, whatever its state: the sheet may have been filled in."""
    outcome = reading.outcome()
    if record is None or outcome["state"] == "complete":
        return outcome
    if row[record.state] == "pending" and all(value is None for value in reading.values):
        return {}
    avoid = record.avoid is None or bool(as_read(row[record.avoid]))
    return {**outcome, **failure(row[record.reason] or outcome["reason"], avoid)}


def _record_of(table: pd.DataFrame, space: Space) -> _Record | None:
    """None unless the table came from `to_dataframe`."""

    def last(name: str) -> str | None:
        """A constraint of that name would come first."""
        labels = [label for label in table.columns if label not in space.parameters]
        found = [label for label in labels if str(label).replace(export.PREFIX, "") == name]
        return max(found, key=len, default=None)

    state, reason, avoid = last("state"), last("reason"), last("avoid")
    if state is None or reason is None or not table[state].dropna().isin(_STATES).all():
        return None
    is_own = avoid is not None and find(table, avoid) == (find(table, reason) or 0) + 1
    return _Record(state, reason, avoid if is_own else None)


def _named_constraints(
    table: pd.DataFrame, taken: Sequence[str], names: Sequence[str]
) -> dict[str, str]:
    """Each constraint's name, by the label of its column, which an export may have prefixed."""
    labels = [export.free_label(name, taken) for name in names]
    return {c if c in table.columns else name: name for c, name in zip(labels, names, strict=True)}


def _own_constraints(
    table: pd.DataFrame, space: Space, ledger: Ledger, values: Sequence[str]
) -> dict[str, str]:
    """When none are named. To pass over a constraint would make a violation the best trial."""
    marked = table.attrs.get(export.CONSTRAINTS)
    if marked is None:  # a file keeps no `attrs`
        known = _named_constraints(table, [*space.names, *values], ledger.constraint_names() or [])
    else:
        known = {c: name for c, name in marked.items() if c in table.columns and c not in values}
        if set(marked) <= set(table.columns):
            return known
    labels = _possible_constraints(table, space, values)
    if set(labels) - set(known):
        clashes = {export.PREFIX + name: name for name in (*space.names, *values)}
        raise ValueError(
            f"the columns {labels} stand where a study exports its measured constraints: pass "
            f"constraints={[clashes.get(label, label) for label in labels]} if that is what they "
            "are, or else constraints=[]"
        )
    return known


def _possible_constraints(table: pd.DataFrame, space: Space, values: Sequence[str]) -> list[str]:
    """In a table that was exported, and perhaps edited, the unexplained columns with numbers.

    Constraints stand between the values and the state, unless the columns have been rearranged.
    """
    labels = [str(label) for label in table.columns]
    names = [label.replace(export.PREFIX, "") for label in labels]
    states = [
        i
        for i, name in enumerate(names)
        if name == "state" and labels[i] not in space.names and table.iloc[:, i].isin(_STATES).any()
    ]
    if not states:
        return []
    exported = export.value_labels(len(values), space.names)
    params, results, named = (
        [i for name in group if (i := find(table, name)) is not None]
        for group in (space.names, exported, values)
    )
    last = max([*params, *(results or named)], default=-1)
    if last < states[-1]:
        suspects = list(range(last + 1, states[-1]))
    else:
        own = ("number", "reason", "avoid")
        suspects = [i for i, n in enumerate(names) if n not in own and not n.startswith("Unnamed")]
    return [
        labels[i]
        for i in suspects
        if i not in (*params, *results, *named) and _may_be_measured(table.iloc[:, i])
    ]


def _may_be_measured(column: pd.Series) -> bool:
    """Whether it is empty, or has a number, even as text."""
    cells = [cell for cell in map(as_read, column.dropna()) if cell is not None]
    return not cells or any(isinstance(cell, float) for cell in cells)
