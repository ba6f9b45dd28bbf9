"""Pictures of an optimisation's results. They need no model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from additive_bo.plots.canvas import new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from trieste.data import Dataset


_SQUEEZED = 30  # values so many times below the highest lie flat along a linear axis


class _Trial(Protocol):
    @property
    def number(self) -> int: ...

    @property
    def value(self) -> float | tuple[float | None, ...] | None: ...


class Results(Protocol):
    """What the pictures read of a `Study`."""

    directions: list[str]

    @property
    def trials(self) -> Sequence[_Trial]: ...

    @property
    def feasible_trials(self) -> Sequence[_Trial]: ...

    @property
    def pareto_front(self) -> Sequence[_Trial]: ...


def _values(trials: Sequence[_Trial], objectives: int) -> np.ndarray:
    """[N, objectives], with NaN for a trial that has no value."""
    rows = [np.full(objectives, np.array(t.value, float)) for t in trials]
    return np.reshape(rows, (-1, objectives))


def convergence(results: "Results | Dataset", ax: "Axes | None" = None) -> "Axes":
    """Each value and the best so far, from a `Study` or a Trieste Dataset that is minimised."""
    if hasattr(results, "observations"):
        values, sign = np.asarray(results.observations), 1
        counted = np.ones(len(values), bool)
    else:
        values = _values(results.trials, len(results.directions))
        counted = np.isin(np.arange(len(values)), [t.number for t in results.feasible_trials])
        sign = 1 if results.directions[0] == "minimize" else -1
    if values.shape[1:] != (1,) or not len(values):
        raise ValueError("convergence needs results with one objective; see pareto_front")
    ax = ax or new_axes(6, 3.6)
    values, steps = values[:, 0], np.arange(1, len(values) + 1)
    ax.plot(steps[counted], values[counted], ".", alpha=0.6, label="evaluations")
    if np.isfinite(values[~counted]).any():
        ax.plot(steps[~counted], values[~counted], "x", color="grey", label="infeasible")
    best = sign * np.fmin.accumulate(np.where(counted, sign * values, np.nan))
    ax.step(steps, best, where="post", label="best so far")
    known = values[np.isfinite(values)]
    if sign == 1 and _squeezes_the_lowest(known):
        ax.set_yscale("log")
    ax.set(xlabel="evaluation", ylabel="objective")
    ax.locator_params("x", integer=True)
    ax.legend()
    return ax


def _squeezes_the_lowest(values: np.ndarray) -> bool:
    """Whether a linear axis would flatten many of them. One stray low value is no reason."""
    if not len(values) or values.min() <= 0:
        return False
    return bool(values.max() > _SQUEEZED * np.quantile(values, 0.1))


def pareto_front(
    study: Results, ax: "Axes | None" = None, *, objectives: tuple[int, int] = (0, 1)
) -> "Axes":
    """A study's feasible trials in two of its objectives, with those on the front marked."""
    if not set(objectives) <= set(range(len(study.directions))):
        raise ValueError(f"the study has {len(study.directions)} objective(s), got {objectives}")
    ax = ax or new_axes(5, 4)
    for trials, label, colour, size in [
        (study.feasible_trials, "trials", "grey", 12),
        (study.pareto_front, "Pareto front", "C0", 40),
    ]:
        x, y = _values(trials, len(study.directions)).T[list(objectives)]
        ax.scatter(x, y, size, colour, label=label)
    xlabel, ylabel = (f"objective {k} ({study.directions[k]})" for k in objectives)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.legend()
    return ax
