"""Pareto dominance in NumPy, so that listing a study's front loads no TensorFlow."""

import numpy as np


def non_dominated(values: np.ndarray) -> np.ndarray:
    """Which rows of [N, M] are not beaten by another, that is no higher anywhere and not equal."""
    on_front = np.ones(len(values), bool)
    # In this order no row beats an earlier one, so only rows of the front have to be tried.
    for row in np.lexsort(values.T):
        if on_front[row]:
            beaten = np.all(values >= values[row], 1) & np.any(values > values[row], 1)
            on_front &= ~beaten
    return on_front
