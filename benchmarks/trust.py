"""Whether a report's R² can be believed: on pure noise, and on real tables.

python -m benchmarks.trust noise, or python -m benchmarks.trust tables --data DATA, where DATA
is the folder of `benchmarks.real`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import additive_bo as abo
from additive_bo.fitting.validation import r2
from additive_bo.sensitivity.trust import needed_r2
from benchmarks.timing import print_header, print_row

TABLES = {  # the result's column, and -1 if it is maximised
    "direct_arylation": ("yield", -1),
    "suzuki": ("yield", -1),
    "crossed_barrel": ("toughness", -1),
    "perovskite": ("Instability index", 1),
}
NOISE = [(10, 1), (10, 3), (16, 6), (40, 3)]  # points and inputs
RECIPES = (30, 100)
UNSEEN = 1000


def noise_score(points: int, inputs: int, replicates: int, seed: int) -> float:
    """The recipes' results are noise, and their replicates agree to a tenth of that."""
    rng, recipes = np.random.default_rng([seed, points, inputs]), points // replicates
    table = pd.DataFrame(rng.random((recipes, inputs))).rename(columns=str)
    study = abo.Study(dict.fromkeys(table.columns, abo.Real(0, 1)), "maximize", seed)
    table = pd.concat([table.assign(value=rng.normal(50, 10, recipes))] * replicates)
    study.add(table.assign(value=table.value + rng.normal(0, 1, len(table))))
    return study.explain().loo_r2


def table_scores(table: pd.DataFrame, target: str, sign: int, count: int, seed: int) -> list[float]:
    """The report's R² from some recipes, with all their replicates, and its R² on the others."""
    inputs, rng = list(table.columns.drop(target)), np.random.default_rng(seed)
    recipes = table.groupby(inputs).ngroup()
    ranks = rng.permutation(recipes.max() + 1)[recipes]
    study = abo.Study(table[inputs], "minimize" if sign > 0 else "maximize", seed)
    study.add(table[ranks < count], target)
    report, unseen = study.explain(), table[(ranks >= count) & (ranks < count + UNSEEN)]
    surface, points = report.surface, study.space.encode(unseen.to_dict("records"))
    predictions = surface.in_user_units(surface.posterior.mean(surface.tensor(points)))
    return [report.loo_r2, r2(unseen[target].to_numpy(), predictions[:, 0])]


def on_noise(seeds: int) -> None:
    print_header("Points", "Inputs", "Replicates", "Distrusted", "Median R²", "Highest")
    for points, inputs in NOISE:
        for replicates in (1, 2):
            scores = np.array([noise_score(points, inputs, replicates, s) for s in range(seeds)])
            distrusted = f"{np.sum(scores < needed_r2(points // replicates))} of {seeds}"
            print_row(points, inputs, replicates, distrusted, np.median(scores), scores.max())


def on_tables(data: Path, seeds: int) -> None:
    print_header("Table", "Recipes", "Reported", "Unseen", "Difference", "Its s.e.", "Worst excess")
    for name, (target, sign) in TABLES.items():
        table = pd.read_csv(data / "experiments" / f"{name}.csv")
        table = table.drop(columns="entry", errors="ignore")
        most = len(table.drop(columns=target).drop_duplicates()) // 2
        for count in sorted({min(count, most) for count in RECIPES}):
            scores = np.array([table_scores(table, target, sign, count, s) for s in range(seeds)])
            gaps = scores[:, 0] - scores[:, 1]
            figures = [*scores.mean(0), gaps.mean(), gaps.std(ddof=1) / seeds**0.5, gaps.max()]
            print_row(name, count, *(f"{figure:.2f}" for figure in figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["noise", "tables"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    args = parser.parse_args()
    if args.what == "noise":
        on_noise(args.seeds)
    else:
        on_tables(args.data, args.seeds)


if __name__ == "__main__":
    main()
