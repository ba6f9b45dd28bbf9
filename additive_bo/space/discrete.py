"""Columns that take one of finitely many values."""

from typing import NamedTuple, Self

import numpy as np


class Choice(NamedTuple):
    """Columns that take one of finitely many `rows`. If `ordered`, it is one sorted column.

    Row i has the stretch of the unit interval from `edges[i]` to `edges[i + 1]`.
    """

    columns: slice
    rows: np.ndarray
    ordered: bool
    edges: np.ndarray

    @classmethod
    def of(cls, start: int, rows: np.ndarray, ordered: bool, weights: np.ndarray | None) -> Self:
        """For the columns from `start` on. Without `weights`, the rows are equally likely."""
        edges = np.cumsum(np.append(0.0, np.ones(len(rows)) if weights is None else weights))
        return cls(slice(start, start + rows.shape[1]), rows, ordered, edges / edges[-1])

    def index_at(self, unit: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges[1:-1], unit, side="right")

    def nearest_index(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted((self.rows[1:, 0] + self.rows[:-1, 0]) / 2, values)

    def nearest(self, values: np.ndarray) -> np.ndarray:
        return self.rows[self.nearest_index(values), 0]


def among(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which rows of `points` are also rows of `others`."""
    row = np.dtype((np.void, 8 * points.shape[1]))
    # Adding zero makes -0.0 and 0.0 the same bytes.
    a, b = (np.add(t, 0.0, dtype=float, order="C").view(row)[:, 0] for t in (points, others))
    return np.isin(a, b)
