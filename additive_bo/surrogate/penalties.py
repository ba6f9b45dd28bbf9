"""Huge results that stand for "bad", which would otherwise set a model's whole scale."""

from dataclasses import dataclass

import numpy as np

# A result this many times higher than all below it is a penalty, not a measurement.
_GAP = 1e3
_MARGIN = 0.5  # of the range of the measurements: how far above them a penalty is put


@dataclass(frozen=True)
class PenaltyCap:
    """Brings penalties down to just above the other results, but not across a `limit`.

    A constraint has the limit 0, so that a capped violation is still a violation.
    """

    limit: float = -np.inf

    def __call__(self, values: np.ndarray) -> np.ndarray:
        lowest = values.min()
        height = _highest_measurement(values - lowest)
        if height is None:
            return values
        return np.minimum(values, max(lowest + height, self.limit) + _MARGIN * height)


def _highest_measurement(heights: np.ndarray) -> float | None:
    """The height just below the lowest huge gap, or None if there is no such gap.

    Near an optimum, heights differ by large ratios too. So a gap counts only in the upper half,
    or just below a largest value that is repeated.
    """
    values, counts = np.unique(heights[heights > 0], return_counts=True)
    if len(values) < 2:
        return None
    # Entry i of these is about the gap between values i and i + 1.
    is_huge = values[1:] / _GAP > values[:-1]
    counts_as_gap = np.cumsum(counts)[:-1] >= counts.sum() / 2
    counts_as_gap[-1] |= counts[-1] > 1
    below_gaps = values[:-1][is_huge & counts_as_gap]
    return below_gaps[0] if len(below_gaps) else None
