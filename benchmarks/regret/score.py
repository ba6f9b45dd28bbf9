"""Score a folder of curves, and draw them: python -m benchmarks.regret.score [--suite NAME]."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib import pyplot

from benchmarks.regret.optimisers import PEERS
from benchmarks.regret.problems import SUITES
from benchmarks.regret.run import CURVES, read
from benchmarks.timing import print_header, print_row

Curves = dict[tuple[str, int], np.ndarray]
OURS = "additive_bo"
FLOOR = 1e-3  # regrets below this count as solved
_NO_LIMIT = 1e300


def log_ratios(ours: Curves, theirs: Curves, limit: float = 100) -> dict[tuple[str, int], float]:
    """The log of their final regret over ours, for each shared run, clipped to ± log(limit)."""
    shared = sorted(ours.keys() & theirs.keys())
    ratios = [theirs[run][-1] / ours[run][-1] for run in shared]
    return dict(zip(shared, np.log(np.clip(ratios, 1 / limit, limit)), strict=True))


def summarise(curves: dict[str, Curves]) -> None:
    ours, rng = curves[OURS], np.random.default_rng(0)
    print_header(
        "Against",
        "regret lower by",
        "90% interval",
        "unclipped",
        "wins, losses, runs",
        "matched in",
    )
    for name, theirs in curves.items():
        if name != OURS and (ratios := log_ratios(ours, theirs)):
            values = np.array(list(ratios.values()))
            resampled = rng.choice(values, (2000, len(values))).mean(1)
            reached = [np.flatnonzero(ours[run] <= theirs[run][-1]) for run in ratios]
            print_row(
                name,
                f"{np.exp(values.mean()):.2f}x",
                "{:.1f} to {:.1f}".format(*np.exp(np.quantile(resampled, [0.05, 0.95]))),
                f"{np.exp(np.mean(list(log_ratios(ours, theirs, _NO_LIMIT).values()))):.1f}x",
                f"{np.sum(values > 0)}, {np.sum(values < 0)}, {len(values)}",
                np.median([steps[0] + 1 if len(steps) else np.inf for steps in reached]),
            )
    print_header("Problem", "our regret", "best peer", "its regret over ours")
    for problem in dict.fromkeys(problem for problem, _ in ours):
        own = {run: curve for run, curve in ours.items() if run[0] == problem}
        rivals = [name for name in PEERS if name in curves] or list(curves.keys() - {OURS})
        gaps = {n: list(log_ratios(own, curves[n], _NO_LIMIT).values()) for n in rivals}
        means = [(np.exp(np.mean(g)), n) for n, g in gaps.items() if g]
        gap, name = min(means, default=("", ""))
        print_row(problem, ", ".join(f"{c[-1]:.3g}" for c in own.values()), name, gap)


def draw(curves: dict[str, Curves], path: Path) -> None:
    """On the runs that all share: mean regret, and how often each is near the best (a profile)."""
    names = [name for name in (OURS, *PEERS) if name in curves]
    runs = sorted(set.intersection(*(set(curves[name]) for name in names)))
    logs = np.log([[curves[name][run] for run in runs] for name in names])
    behind = logs[..., -1] - logs[..., -1].min(0)
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(9.5, 3.6), layout="constrained")
    factors = np.geomspace(1, 1000, 300)
    for name, own, gaps in zip(names, logs, behind, strict=True):
        style = {"label": name, "linewidth": 2.5 if name == OURS else 1.3}
        relative = np.exp(np.mean(own[:, 9:] - own[:, 9:10], 0))
        left.semilogy(np.arange(10, own.shape[1] + 1), relative, **style)
        right.semilogx(factors, np.mean(gaps[:, None] <= np.log(factors), 0), **style)
    left.set(xlabel="evaluations", ylabel="regret over initial regret")
    left.set_title(f"Geometric mean of {len(runs)} runs", fontsize="medium")
    right.set(
        xlabel="final regret over the best optimiser's", ylabel="share of runs", ylim=(0, 1.02)
    )
    right.set_title("Performance profile", fontsize="medium")
    left.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=SUITES, default="main")
    parser.add_argument("--curves", type=Path, default=CURVES)
    parser.add_argument("--picture", type=Path)
    args = parser.parse_args()
    curves = {
        path.stem: {run: np.maximum(curve, FLOOR) for run, curve in read(path).items()}
        for path in sorted((args.curves / args.suite).glob("*.jsonl"))
    }
    summarise(curves)
    if args.picture:
        draw(curves, args.picture)


if __name__ == "__main__":
    main()
