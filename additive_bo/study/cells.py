"""Reading the cells of a DataFrame. An error names the row and the column."""

from collections.abc import Callable, Mapping

import pandas as pd

from additive_bo.space.choices import loose
from additive_bo.space.parameters import Params, Value

_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars"}


def check_header(table: pd.DataFrame) -> None:
    """Refuse a table that pandas has not split into its columns, or whose header has two rows."""
    if table.columns.nlevels > 1:
        raise ValueError(
            f"the header has {table.columns.nlevels} rows, as in the column {table.columns[0]!r}: "
            "give each column one name"
        )
    labels = [str(label) for label in table.columns]
    for separator, name in _SEPARATORS.items():
        # A comma within a name splits it in two, but then one part holds several separators.
        for label in labels:
            if label.strip().count(separator) > (len(labels) > 1):
                raise ValueError(
                    f"the column {label!r} is several, separated by {name}: read the file with "
                    f'sep={separator!r}, and with decimal="," if it has decimal commas'
                )
    if len(labels) == 1 and labels[0].casefold().startswith("sep="):
        raise ValueError(f"the header is Excel's line {labels[0]!r}: read it with skiprows=1")


def find(table: pd.DataFrame, name: str) -> int | None:
    """The position of a column, whose label may differ in case and in outer spaces."""
    labels = [str(label) for label in table.columns]
    for normal in (str, loose):
        found = [i for i, label in enumerate(labels) if normal(label) == normal(name)]
        if len(found) > 1:
            raise ValueError(f"the table needs exactly one column {name!r}, got {labels}")
        if found:
            return found[0]
    return None


def read_rows(
    table: pd.DataFrame, parsers: Mapping[str, Callable[[object], Value]]
) -> list[Params]:
    """The named columns of each row, parsed. An empty cell arrives as None."""
    columns = {}
    for name, parse in parsers.items():
        column = table.iloc[:, _position(table, name, parsers)]
        values = []
        for row, cell, empty in zip(table.index, column.tolist(), column.isna(), strict=True):
            is_blank = empty or (isinstance(cell, str) and not cell.strip())
            try:
                values.append(parse(None if empty else cell))
            except ValueError as error:
                is_unfilled = is_blank and "could be" not in str(error)
                cause = "is empty: fill it in, or drop the row" if is_unfilled else error
                raise ValueError(f"row {row!r}, column {name!r} {cause}") from None
        columns[name] = values
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _position(table: pd.DataFrame, name: str, wanted: Mapping[str, object]) -> int:
    position = find(table, name)
    if position is None:
        is_in_a_row = (
            table.head(10).map(lambda cell: loose(str(cell)) == loose(name)).any(axis=None)
        )
        is_in_a_row |= loose(name) in map(loose, map(str, table.index[:10].to_flat_index()))
        advice = ". Its header is not its first row: read it with skiprows" if is_in_a_row else ""
        raise ValueError(
            f"the table needs exactly one column {name!r}, got {list(table.columns)}{advice}"
        )
    twin = f"{table.columns[position]}.1"  # pandas' name for a second column of one name
    if twin in table.columns and twin not in wanted:
        raise ValueError(f"the table has two columns {name!r}: drop {twin!r} or the first")
    return position
