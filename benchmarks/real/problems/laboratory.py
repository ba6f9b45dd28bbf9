"""Campaigns that were really run, replayed from their tables."""

from pathlib import Path

import pandas as pd

from benchmarks.real.problem import Params, Problem

_BUDGET = 40


def _replayed(results: pd.DataFrame, maximise: bool) -> Problem:
    """The last column is the result. Replicates are averaged."""
    factors = [name for name in results.columns[:-1] if name != "entry"]
    means = results.groupby(factors)[results.columns[-1]].mean()

    def objective(params: Params) -> float:
        mean = float(means[tuple(params[name] for name in factors)])
        return -mean if maximise else mean

    return Problem(objective, _BUDGET, table=means.index.to_frame(index=False))


def campaign(file: str, data: Path, maximise: bool = True) -> Problem:
    return _replayed(pd.read_csv(data / file), maximise)


def part_of_campaign(file: str, column: str, level: int, data: Path) -> Problem:
    """With one factor held at the level of that number, in sorted order."""
    results = pd.read_csv(data / file)
    is_held = results[column] == sorted(results[column].unique())[level]
    return _replayed(results[is_held].drop(columns=column), maximise=True)
