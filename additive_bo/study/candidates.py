"""The space of a table of candidates. What looks like a misread sheet is refused by its cause."""

import re

import numpy as np
import pandas as pd

from additive_bo import checks
from additive_bo.space.choices import loose
from additive_bo.space.parameters import Categorical, Integer, Parameter, Real, Value
from additive_bo.space.space import Space
from additive_bo.study.cells import check_header, read_rows

MAX_CANDIDATES = 200_000

_UNNAMED = re.compile(r"Unnamed: [\d.]+|")  # pandas' label for a column without one
_COUNTERS = {"no", "no.", "number"}  # these may name a factor too, unless they count the rows
_ROW_NAMES = re.compile(
    r"#|id|index|level_0|(?:entry|exp|experiment|row|run|trial)[ ._]*(?:#|id|no\.?|number|order)?"
    r"|(?:sample|std|test)[ ._]*(?:#|id|no\.?|order)"
)
_TOTALS = {"average", "grand total", "mean", "sum", "total", "totals"}
_NUMBER = r"[-+−–]?(?:\d[\d.,'’\s]*|[.,]\d+)(?:[eE][-+]?\d+)?"
_UNIT = (
    r"%|‰|[°º]\s?[CF]?|℃|K|(?<=\d\d)C|(?:mol|wt|vol)\s?%|eq(?:uiv)?\.?|atm|psi|rpm|ppm|[$€£¥]"
    r"|[GMkcmµμun]?(?:M|g|L|l|m|s|mol|Pa|bar|V|W|Hz)|[Mkmµμun][AJN]"
    r"|sec|mins?|h|hrs?|(?:second|minute|hour|day|week)s?"
)
_QUANTITY = re.compile(
    rf"[<>~≈≤≥$€£¥]?\s?{_NUMBER}\s?(?:(?:{_UNIT})(?:/(?:{_UNIT}))?)?|\({_NUMBER}\)|'{_NUMBER}"
)
_NUMBER_AND_WORD = re.compile(rf"{_NUMBER}\s(\D\S*)")
_SHEET_ERROR = re.compile(r"#(?:REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|##+)")
_IF_LABELS = "or make it a pandas category if these are labels"


def space_of_candidates(table: pd.DataFrame) -> Space:
    """The space whose only points are the rows of a table. Its numeric columns are ordered."""
    checks.count("the number of candidates", len(table), 1, MAX_CANDIDATES)
    check_header(table)
    table = _without_unnamed_columns(table.dropna(how="all"))
    _check_layout(table)
    parameters = {name: _parameter(name, column) for name, column in table.items()}
    rows = read_rows(table, {name: p.parse for name, p in parameters.items()})
    return Space(parameters, ({name: [row[name] for row in rows] for name in parameters},))


def _without_unnamed_columns(table: pd.DataFrame) -> pd.DataFrame:
    """`to_csv` and `to_excel` write the index as one, and a sheet may have empty margins."""
    labels = [str(label).strip() for label in table.columns]
    kept = []
    for position, label in enumerate(labels):
        column = table.iloc[:, position]
        if not _UNNAMED.fullmatch(label):
            kept.append(position)
        elif column.notna().any() and (kept or not _is_an_index(column)):
            raise ValueError(
                f"column {position + 1}, {label!r}, has no name. If a title is above the header, "
                "read the file with skiprows; or else name the column, or drop it"
            )
    return table.iloc[:, kept].set_axis([labels[position] for position in kept], axis=1)


def _is_an_index(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and bool((column % 1 == 0).all())


def _check_layout(table: pd.DataFrame) -> None:
    labels, index = list(table.columns), table.index
    for label in labels:
        if labels.count(label) > 1 or f"{label}.1" in labels:
            raise ValueError(f"the table has two columns {label!r}: drop or rename one")
    # Under a title, pandas takes all the columns but the last for an index.
    is_text_index = index.nlevels > 1 or not pd.api.types.is_numeric_dtype(index)
    if len(labels) == 1 and is_text_index and not any(index.names):
        raise ValueError(
            f"the only column is {labels[0]!r}, and the rest is in the index. If that is a title, "
            "read the file with skiprows; or else call reset_index"
        )
    numeric = list(table.select_dtypes("number").columns)
    is_numbered = labels == [str(position) for position in range(len(labels))]
    if numeric and not is_numbered and all(re.fullmatch(_NUMBER, label) for label in numeric):
        raise ValueError(
            f"the column {numeric[0]!r} has a number for its name, so the header is missing: read "
            "the file with header=None and names=[...]"
        )
    for label in numeric:
        if len(labels) > 1 and _numbers_the_rows(loose(label), table[label]):
            raise ValueError(f"the column {label!r} numbers the rows: drop it, or else rename it")
    if any(index.names) and not set(index.names) <= set(labels) and index.has_duplicates:
        raise ValueError(
            f"the index {index.names} repeats its values, as a factor does: call reset_index() to "
            "search it, or else reset_index(drop=True)"
        )
    if len(labels) == 1 and not isinstance(table.iloc[:, 0].dtype, pd.CategoricalDtype):
        _check_split(labels[0], table.iloc[:, 0].astype(str))


def _numbers_the_rows(name: str, column: pd.Series) -> bool:
    if len(column) < 3 or not column.is_unique or not _is_an_index(column):
        return False
    is_counter = name in _COUNTERS and column.max() - column.min() == len(column) - 1
    return is_counter or bool(_ROW_NAMES.fullmatch(name))


def _check_split(label: str, cells: pd.Series) -> None:
    """Refuse a lone column whose name and cells all have equally many parts, some numbers."""
    for separator, name in [(",", "commas"), (r"\s+", "spaces")]:
        count = len(re.split(separator, label))
        parts = [re.split(separator, str(cell).strip()) for cell in cells]
        if count > 1 and all(len(p) == count and any(map(_is_plain_number, p)) for p in parts):
            raise ValueError(
                f"the column {label!r} is several, separated by {name}: read the file with "
                f"sep={separator!r}, {_IF_LABELS}"
            )


def _parameter(name: str, column: pd.Series) -> Parameter:
    values = column.dropna().infer_objects()
    if values.empty:
        raise ValueError(f"column {name!r} is empty")
    if pd.api.types.is_any_real_numeric_dtype(values):
        kind = Integer if pd.api.types.is_integer_dtype(values) else Real
        if np.isinf(values).any():
            raise ValueError(
                f"row {values.index[np.isinf(values)][0]}, column {name!r} is infinite"
            )
        return kind(values.min(), values.max())
    if len(values) < len(column):
        raise ValueError(
            f"row {column.index[column.isna()].tolist()[0]!r}, column {name!r} is empty: fill it "
            "in, or drop the row. If it says None or NA, read the file with keep_default_na=False"
        )
    cells = [cell.strip() if isinstance(cell, str) else cell for cell in values.tolist()]
    first_rows: dict[str, tuple[object, Value]] = {}
    for row, cell in zip(values.index.tolist(), cells, strict=True):
        first_rows.setdefault(repr(cell), (row, cell))
    if not isinstance(column.dtype, pd.CategoricalDtype):
        _check_levels(name, list(first_rows.values()), values.index.tolist()[-1])
    try:
        return Categorical(cell for _, cell in first_rows.values())
    except ValueError as error:
        if any(hasattr(cell, "isoformat") for cell in cells):
            raise ValueError(
                f"column {name!r} holds dates or times: give them as numbers of days, or as text"
            ) from None
        raise ValueError(f"column {name!r}: {error}") from None


def _check_levels(name: str, levels: list[tuple[object, Value]], last_row: object) -> None:
    """`levels` has each distinct cell of a column that is not numeric, after its first row."""
    spellings: dict[str, Value] = {}
    for row, cell in levels:
        where, text = f"row {row!r}, column {name!r}", loose(str(cell))
        if not text:
            raise ValueError(f"{where} is empty: fill it in, or drop the row")
        if _SHEET_ERROR.fullmatch(str(cell)):
            raise ValueError(f"{where} has the spreadsheet's error {cell!r}: mend that cell")
        if text == loose(name) and len(levels) > 1:
            raise ValueError(
                f"{where} repeats the header: drop that row, or give the file a header"
            )
        if text.rstrip(":") in _TOTALS and row == last_row and not spellings.keys() & _TOTALS:
            raise ValueError(f"{where} has {cell!r}: drop the row of totals, {_IF_LABELS}")
        if (first := spellings.setdefault(text.rstrip(".,;") or text, cell)) != cell:
            raise ValueError(
                f"{where} has {cell!r}, and an earlier row has {first!r}: spell them alike, or "
                "make the column a pandas category if they do differ"
            )
    # As categories, quantities would silently lose their order.
    others = [(row, cell) for row, cell in levels if not _QUANTITY.fullmatch(str(cell))]
    words = {(match := _NUMBER_AND_WORD.fullmatch(str(cell))) and match[1] for _, cell in levels}
    if len(levels) > 1 and len(words) == 1 and None not in words:  # one unit, whatever it is
        others = []
    if len(levels) - len(others) >= min(len(others), 2) and len(others) < len(levels):
        with_units = [(row, cell) for row, cell in levels if not _is_plain_number(cell)]
        row, cell = (others or with_units or levels)[0]
        cause = "text among numbers" if others else "a number that is written as text"
        raise ValueError(
            f"row {row!r}, column {name!r} has {cell!r}, as {cause}. Make the column numeric, "
            f"without units, titles or decimal commas, {_IF_LABELS}"
        )


def _is_plain_number(cell: object) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.]+", str(cell)))
