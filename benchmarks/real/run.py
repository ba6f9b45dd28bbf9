"""Record curves: python -m benchmarks.real.run OPTIMISER DATA. Finished runs are skipped."""

import argparse
import time
from importlib.metadata import version
from pathlib import Path

from benchmarks.real import curves
from benchmarks.real.optimisers import OPTIMISERS
from benchmarks.real.problem import Optimiser, Problem
from benchmarks.real.problems import SUITES


def run(optimiser: Optimiser, problem: Problem, seed: int) -> tuple[list[float], float]:
    """The value of each evaluation, and the seconds that the optimiser itself took."""
    search, values, seconds = optimiser(problem, seed), [], 0.0
    while len(values) < problem.budget:
        start = time.process_time()
        params = search.send(values[-1] if values else None)
        seconds += time.process_time() - start
        values.append(problem.objective(params))
    search.close()
    return values, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("optimiser", choices=OPTIMISERS)
    parser.add_argument("data", type=Path, help="the folder that docs/benchmarks.md describes")
    parser.add_argument("--suite", choices=SUITES, default="main")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(8))
    parser.add_argument("--only", nargs="+", help="problems or families; default: all")
    parser.add_argument("--curves", type=Path, default=curves.FOLDER)
    args = parser.parse_args()
    entry, path = OPTIMISERS[args.optimiser], args.curves / args.suite / f"{args.optimiser}.jsonl"
    package = f"{entry.package} {version(entry.package)}"
    for family, problems in SUITES[args.suite].items():
        for name, load in problems.items():
            seeds = [seed for seed in args.seeds if (name, seed) not in curves.read(path)]
            if not seeds or (args.only and not {name, family} & set(args.only)):
                continue
            problem = load(args.data)
            for seed in seeds if entry.suits(problem) else []:
                values, seconds = run(entry.optimiser, problem, seed)
                about = {"package": package, "cpu_seconds": round(seconds, 1)}
                curves.append(path, values, problem=name, seed=seed, **about)
                print(name, seed, f"{min(values):.5g}", f"{seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
