"""Params that users have recorded, and so have often rounded."""

from collections.abc import Sequence

import numpy as np

from additive_bo.space.discrete import among
from additive_bo.space.parameters import Params
from additive_bo.space.space import Space, Table
from additive_bo.space.written import clear_match, misses


def identify(space: Space, rows: Sequence[Params]) -> list[Params]:
    """Parsed params, with the exact candidate, level or bound in place of a rounded one."""
    listed = {name for table in space.tables for name in table}
    unlisted = {name: p for name, p in space.parameters.items() if name not in listed}
    rows = [row | {name: p.identify(row[name]) for name, p in unlisted.items()} for row in rows]
    for table in space.tables if rows else ():
        _identify_in_table(space, table, rows)
    return rows


def _identify_in_table(space: Space, table: Table, rows: list[Params]) -> None:
    columns = [space.names.index(name) for name in table]
    candidates = np.column_stack([space.listed[name] for name in table])
    points = space.encode(rows)[:, columns]
    for i in np.flatnonzero(~among(points, candidates)):
        left, distances = np.arange(len(candidates)), np.zeros(len(candidates))
        for position, d in enumerate(columns):
            written, exact = points[i, position], candidates[left, position]
            if space.columns[d].ordered:
                miss = misses(written, exact, space.upper[d] - space.lower[d])
            else:
                miss = np.where(exact == written, 0.0, np.inf)
            left, distances = left[miss <= 1], np.maximum(distances, miss)[miss <= 1]
        _, distinct = np.unique(candidates[left], axis=0, return_index=True)
        if (match := clear_match(distances[distinct])) is None:
            continue
        position = left[distinct[match]]
        if not _is_a_blank(points[i], candidates[position]):
            rows[i] |= {name: values[position] for name, values in table.items()}


def _is_a_blank(written: np.ndarray, candidate: np.ndarray) -> bool:
    """A zero means "none of it", unless other cells show that the row has been rounded."""
    rounded = ~np.isclose(written, candidate, rtol=1e-6, atol=1e-15)
    return bool(rounded.any() and not written[rounded].any())
