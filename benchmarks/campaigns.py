"""Real campaigns replayed as look-up tables, and a real tuning task, beside Optuna.

python -m benchmarks.campaigns OPTIMISER DATA, where DATA holds the tables named below. Optuna
proposes values column by column, and gets the table's nearest row.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.timing import print_header, print_row

TABLES = {
    "direct_arylation": ("yield", -1),
    "suzuki": ("yield", -1),
    "crossed_barrel": ("toughness", -1),
    "perovskite": ("Instability index", 1),
}
BUDGET = 100


def optuna_values(sampler: str, objective: Callable[[Any], float], seed: int) -> Iterator[float]:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    kind = {"tpe": optuna.samplers.TPESampler, "gp": optuna.samplers.GPSampler}[sampler]
    study = optuna.create_study(sampler=kind(seed=seed))
    while True:
        trial = study.ask()
        yield study.tell(trial, objective(trial)).values[0]


def our_values(space: Any, objective: Callable[[dict], float], seed: int) -> Iterator[float]:
    import additive_bo as abo

    study = abo.Study(space, seed=seed)
    while True:
        trial = study.ask()
        yield study.tell(trial, objective(trial.params)).value


def replay(optimiser: str, results: pd.Series, seed: int) -> Iterator[float]:
    """The value of each experiment in turn. Repeating one costs Optuna nothing."""
    table = results.index.to_frame(index=False)
    if optimiser == "additive_bo":
        yield from our_values(table, lambda params: results[tuple(params.values())], seed)
        return
    picked: list[int] = []

    def nearest(trial: Any) -> float:
        distance = np.zeros(len(table))
        for name, column in table.items():
            if pd.api.types.is_numeric_dtype(column):
                levels = np.unique(column)
                level = levels[trial.suggest_int(name, 0, len(levels) - 1)]
                distance += ((column - level) / np.ptp(levels)) ** 2
            else:
                distance += column != trial.suggest_categorical(name, list(column.unique()))
        picked.append(int(np.argmin(distance)))
        return results.iloc[picked[-1]]

    for _, value in zip(range(2 * BUDGET), optuna_values(optimiser, nearest, seed), strict=False):
        if picked[-1] not in picked[:-1]:
            yield value


def tuning(optimiser: str, seed: int) -> float:
    """The least cross-validated RMSE of a support vector regressor in 30 trials."""
    from sklearn import datasets, model_selection, svm

    X, y = datasets.load_diabetes(return_X_y=True)
    ranges = {"C": (1e-2, 1e4), "gamma": (1e-3, 1e3), "epsilon": (1e-2, 1e2)}

    def error(params: dict) -> float:
        scoring = "neg_root_mean_squared_error"
        model = svm.SVR(**params, max_iter=100_000)
        return -model_selection.cross_val_score(model, X, y, cv=3, scoring=scoring).mean()

    def from_trial(trial: Any) -> float:
        params = {name: trial.suggest_float(name, *r, log=True) for name, r in ranges.items()}
        return error({**params, "kernel": trial.suggest_categorical("kernel", ["rbf", "sigmoid"])})

    if optimiser == "additive_bo":
        import additive_bo as abo

        space: dict = {name: abo.Real(*bounds, log=True) for name, bounds in ranges.items()}
        values = our_values({**space, "kernel": abo.Categorical(["rbf", "sigmoid"])}, error, seed)
    else:
        values = optuna_values(optimiser, from_trial, seed)
    return min(next(values) for _ in range(30))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("optimiser", choices=["additive_bo", "tpe", "gp"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    args = parser.parse_args()
    print_header(args.optimiser, "median", "mean")
    for name, (target, sign) in TABLES.items():
        table = pd.read_csv(args.data / f"{name}.csv").drop(columns="entry", errors="ignore")
        results = sign * table.groupby(list(table.columns.drop(target)))[target].mean()
        top, counts = results.quantile(0.01), []
        for seed in range(args.seeds):
            values = zip(range(1, BUDGET), replay(args.optimiser, results, seed), strict=False)
            counts.append(next((count for count, value in values if value <= top), BUDGET))
        print_row(f"{name}: experiments to the top 1%", np.median(counts), np.mean(counts))
    errors = [tuning(args.optimiser, seed) for seed in range(args.seeds // 2)]
    print_row("tuning: RMSE", f"{np.median(errors):.2f}", f"{np.mean(errors):.2f}")


if __name__ == "__main__":
    main()
