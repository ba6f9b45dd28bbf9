"""A study's trials as the arrays that a strategy reads."""

from collections.abc import Sequence

import numpy as np

from additive_bo.strategy.history import History
from additive_bo.study.trial import Trial


def values_of(trials: Sequence[Trial], objectives: int) -> np.ndarray:
    """[N, objectives], with NaN for what was not measured."""
    values = np.full((len(trials), objectives), np.nan)
    for row, trial in enumerate(trials):
        values[row] = trial.value  # NumPy reads None as NaN
    return values


def history_of(trials: Sequence[Trial], points: np.ndarray, signs: np.ndarray) -> History:
    """`signs` is 1 for each objective that is minimised, and -1 for each that is maximised."""
    complete = [trial for trial in trials if trial.state == "complete"]
    names = dict.fromkeys(name for trial in complete for name in trial.constraints)
    return History(
        points=points,
        values=signs * values_of(trials, len(signs)),
        constraints={name: _constraint(trials, name) for name in names},
        complete=np.array([trial.state == "complete" for trial in trials], bool),
        pending=np.array([trial.state == "pending" for trial in trials], bool),
        avoided=np.array([trial.avoid for trial in trials], bool),
    )


def _constraint(trials: Sequence[Trial], name: str) -> np.ndarray:
    """An infinite measurement is put a little beyond the others, on its own side of the limit."""
    values = np.array([trial.constraints.get(name) for trial in trials], float)
    finite = np.append(values[np.isfinite(values)], 0.0)
    beyond = np.ptp(finite) / 2 or 1.0
    return np.clip(values, finite.min() - beyond, finite.max() + beyond)
