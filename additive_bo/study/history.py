"""A study's trials as the arrays that a strategy reads."""

from collections.abc import Sequence

import numpy as np

from additive_bo.strategy.history import History
from additive_bo.study.trial import Trial


def values_of(trials: Sequence[Trial], objectives: int) -> np.ndarray:
    """[N, objectives], with NaN for a trial that has no value."""
    values = np.full((len(trials), objectives), np.nan)
    for row, trial in enumerate(trials):
        if trial.value is not None:
            values[row] = trial.value
    return values


def history_of(trials: Sequence[Trial], points: np.ndarray, signs: np.ndarray) -> History:
    """`signs` is 1 for each objective that is minimised, and -1 for each that is maximised."""
    names = dict.fromkeys(name for trial in trials for name in trial.constraints)
    return History(
        points=points,
        values=signs * values_of(trials, len(signs)),
        constraints={n: np.array([t.constraints.get(n, np.nan) for t in trials]) for n in names},
        complete=np.array([trial.state == "complete" for trial in trials], bool),
        pending=np.array([trial.state == "pending" for trial in trials], bool),
        avoided=np.array([trial.avoid for trial in trials], bool),
    )
