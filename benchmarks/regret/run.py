"""Record regret curves: python -m benchmarks.regret.run OPTIMISER. Finished runs are skipped."""

import argparse
import json
import time
from pathlib import Path

import numpy as np

from benchmarks.regret.optimisers import OPTIMISERS
from benchmarks.regret.problems import SUITES, Suite, load

CURVES = Path(__file__).parent / "curves"


def run(optimiser: str, suite: Suite, problem: str, seed: int) -> dict[str, object]:
    """One run: the least true regret so far after each evaluation, and the seconds it took."""
    regret, design = load(problem, seed)
    rng = np.random.default_rng(seed)
    spread = np.std([regret(u) for u in rng.random((1000, design.shape[1]))])
    regrets: list[float] = []

    def observe(points: np.ndarray) -> np.ndarray:
        values = np.array([regret(u) for u in points])
        regrets.extend(values)
        return values + suite.noise * spread * rng.standard_normal(len(values))

    search = OPTIMISERS[optimiser](design, observe(design), seed, suite.batch_size)
    values = observe(next(search))
    start = time.perf_counter()  # after the first suggestion, which imports the package
    while len(regrets) < suite.budget:
        values = observe(search.send(values))
    return {
        "problem": problem,
        "seed": seed,
        "seconds": round(time.perf_counter() - start, 1),
        "regret": [float(f"{r:.4g}") for r in np.minimum.accumulate(regrets)[: suite.budget]],
    }


def read(path: Path) -> dict[tuple[str, int], np.ndarray]:
    """The curves in one file, by problem and seed."""
    runs = map(json.loads, path.read_text().splitlines())
    return {(run["problem"], run["seed"]): np.array(run["regret"]) for run in runs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("optimiser", choices=OPTIMISERS)
    parser.add_argument("--suite", choices=SUITES, default="main")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--problems", nargs="+", help="default: all in the suite")
    parser.add_argument("--curves", type=Path, default=CURVES)
    args = parser.parse_args()
    suite = SUITES[args.suite]
    path = args.curves / args.suite / f"{args.optimiser}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    for seed in args.seeds:
        for problem in args.problems or suite.problems:
            if (problem, seed) not in read(path):
                result = run(args.optimiser, suite, problem, seed)
                with path.open("a") as file:
                    print(json.dumps(result, separators=(",", ":")), file=file)
                print(problem, seed, f"{result['seconds']} s", flush=True)


if __name__ == "__main__":
    main()
