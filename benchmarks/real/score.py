"""Score the curves, and draw them: python -m benchmarks.real.score [--suite NAME].

Most problems have no known optimum, so a score compares curves, not regrets.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.real import curves
from benchmarks.real.optimisers import PEERS
from benchmarks.real.problems import SUITES
from benchmarks.timing import print_header, print_row

Runs = dict[str, np.ndarray]  # one optimiser's curves [seeds, evaluations], by problem

_MOST = 4.0  # times sooner or later, for one problem
_SAME = 1e-5  # relative difference, within which two values tie
_RESAMPLES = 400


def mean_ranks(sides: list[np.ndarray]) -> list[np.ndarray]:
    """Each side's curve of ranks among all sides' values, so that no scale or outlier matters."""
    pool = np.sort(np.concatenate(sides, axis=None))
    return [
        np.searchsorted(pool, side - _SAME * np.abs(side)).mean(0) / len(pool) for side in sides
    ]


def sooner(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The evaluations that they need to reach our final result, over ours to reach theirs.

    A side that never gets there is charged the whole budget.
    """

    def needed(own: np.ndarray, goal: float) -> int:
        reached = np.flatnonzero(own <= goal)
        return reached[0] + 1 if len(reached) else len(own)

    our_ranks, their_ranks = mean_ranks([ours, theirs])
    ratio = needed(their_ranks, our_ranks[-1]) / needed(our_ranks, their_ranks[-1])
    return float(np.clip(ratio, 1 / _MOST, _MOST))


def ahead(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The share of pairs of runs that we lead, at half and at all of the budget. A tie is half."""
    moments = [ours.shape[1] // 2 - 1, -1]
    ours, theirs = ours[:, None, moments], theirs[None, :, moments]
    return float(np.where(np.isclose(ours, theirs, _SAME, 0), 0.5, ours < theirs).mean())


def summary(ours: Runs, theirs: Runs, problems: Iterable[str]) -> str:
    """The geometric mean of `sooner`, with a 90% interval from resampling problems and runs."""
    pairs = [(ours[p], theirs[p]) for p in problems if p in ours and p in theirs]
    if not pairs:
        return ""
    rng = np.random.default_rng(0)
    logs = np.log(
        [
            [sooner(*(rng.choice(side, len(side)) for side in pair)) for pair in pairs]
            for _ in range(_RESAMPLES)
        ]
    )
    resampled = [rng.choice(row, len(row)).mean() for row in logs]
    low, high = np.exp(np.quantile(resampled, [0.05, 0.95]))
    mean = np.exp(np.mean(np.log([sooner(*pair) for pair in pairs])))
    return f"{mean:.2f}x ({low:.1f} to {high:.1f})"


def _print_peers(name: str, runs: dict[str, Runs], suite: str) -> None:
    ours, families = runs[name], SUITES[suite]
    print_header("Against", "problems, runs", "sooner", "ahead", *families)
    for peer, theirs in runs.items():
        shared = [problem for problem in theirs if problem in ours]
        if peer != name and shared:
            print_row(
                peer,
                f"{len(shared)}, {sum(len(theirs[p]) for p in shared)}",
                summary(ours, theirs, shared),
                f"{np.mean([ahead(ours[p], theirs[p]) for p in shared]):.0%}",
                *(summary(ours, theirs, family) for family in families.values()),
            )


def _print_problems(name: str, runs: dict[str, Runs]) -> None:
    print_header("Problem", "our median", "best peer (runs)", "its median", "sooner")
    for problem, ours in runs[name].items():
        peers = {peer: runs[peer][problem] for peer in PEERS if problem in runs.get(peer, {})}
        if peers:
            ratio, peer = min((sooner(ours, theirs), peer) for peer, theirs in peers.items())
            medians = [f"{np.median(side[:, -1]):.4g}" for side in (ours, peers[peer])]
            best = f"{peer} ({len(peers[peer])})"
            print_row(problem, medians[0], best, medians[1], f"{ratio:.2f}x")


def draw(name: str, runs: dict[str, Runs], suite: str, path: Path) -> None:
    """For each family, the optimisers that have run all of its problems."""
    from matplotlib import pyplot

    families, shares = SUITES[suite], np.linspace(0.1, 1, 90)
    figure, panels = pyplot.subplots(1, len(families), figsize=(11, 3.8), layout="constrained")
    colours = dict(zip(runs, pyplot.get_cmap("tab20").colors, strict=False)) | {name: "black"}
    for panel, (family, problems) in zip(panels, families.items(), strict=True):
        shown = [n for n in runs if n in (name, *PEERS) and runs[n].keys() >= problems.keys()]
        lines = []
        for problem in problems:
            ranks = np.array(mean_ranks([runs[n][problem] for n in shown]))
            lines.append(ranks[:, np.ceil(shares * ranks.shape[1]).astype(int) - 1])
        for n, line in zip(shown, np.mean(lines, 0), strict=True):
            panel.plot(shares, line, label=n, color=colours[n], linewidth=2.5 if n == name else 1.3)
        panel.set(title=f"{family}: {len(problems)} problems", xlabel="share of the budget")
        panel.legend(fontsize="small", ncols=2)
    panels[0].set_ylabel("mean rank of the best result (lower is better)")
    figure.savefig(path, dpi=110)


def read_suite(folder: Path, suite: str) -> dict[str, Runs]:
    problems = [problem for family in SUITES[suite].values() for problem in family]
    runs = {}
    for path in sorted((folder / suite).glob("*.jsonl")):
        found = curves.read(path)
        by_problem = {p: [c for (name, _), c in found.items() if name == p] for p in problems}
        runs[path.stem] = {p: np.array(rows) for p, rows in by_problem.items() if rows}
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=SUITES, default="main")
    parser.add_argument("--optimiser", default="additive_bo")
    parser.add_argument("--curves", type=Path, default=curves.FOLDER)
    parser.add_argument("--picture", type=Path)
    args = parser.parse_args()
    runs = read_suite(args.curves, args.suite)
    _print_peers(args.optimiser, runs, args.suite)
    _print_problems(args.optimiser, runs)
    if args.picture:
        draw(args.optimiser, runs, args.suite, args.picture)


if __name__ == "__main__":
    main()
