"""Record regret curves: python -m benchmarks.regret.run OPTIMISER. Finished runs are skipped."""

import argparse
import json
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks.regret.optimisers import OPTIMISERS, PEERS, recommendation
from benchmarks.regret.problems import SUITES, Suite, load

CURVES = Path(__file__).parent / "curves"
_RECOMMEND_EVERY = 25  # evaluations


def run(optimiser: str, suite: Suite, problem: str, seed: int) -> dict[str, object]:
    """One run: the true regret of the best point after each evaluation, and the seconds it took.

    Under noise nobody knows which point is the best, so it is the one last recommended.
    """
    regret, design = load(problem, seed)
    rng = np.random.default_rng(seed)
    spread = np.std([regret(u) for u in rng.random((1000, design.shape[1]))])
    X, y, regrets = [], [], []

    def observe(points: np.ndarray) -> np.ndarray:
        X.extend(points)
        regrets.extend(regret(u) for u in points)
        y.extend(regrets[len(y) :] + suite.noise * spread * rng.standard_normal(len(points)))
        return np.array(y[-len(points) :])

    search = OPTIMISERS[optimiser](design, observe(design), seed, suite.batch_size)
    values = observe(next(search))
    start = time.perf_counter()  # after the first suggestion, which imports the package
    while len(regrets) < suite.budget:
        values = observe(search.send(values))
    seconds = time.perf_counter() - start
    curve = np.minimum.accumulate(regrets)[: suite.budget]
    if suite.noise:
        curve[:] = regrets[0]
        for count in range(_RECOMMEND_EVERY, suite.budget + 1, _RECOMMEND_EVERY):
            best = recommendation(optimiser, np.array(X[:count]), np.array(y[:count]), seed)
            curve[count - 1 :] = regrets[best]
    package = optimiser if optimiser in PEERS else "additive-bo"
    return {
        "problem": problem,
        "seed": seed,
        "package": f"{package} {version(package)}",
        "seconds": round(seconds, 1),
        "regret": [float(f"{r:.4g}") for r in curve],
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
