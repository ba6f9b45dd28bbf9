"""Time this checkout under two sets of libraries, to see what an upgrade of them costs.

python -m benchmarks.libraries OTHER [--rounds N] [--parts PART ...]

OTHER is an interpreter that has the other set. A shared machine's speed can halve within a minute,
so a process of each kind stays alive, and the two take short turns. Each round has new processes.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import stats

from benchmarks import likelihood
from benchmarks.interfaces import black_box
from benchmarks.regret.optimisers import OPTIMISERS
from benchmarks.timing import print_header, print_row, regression_data

type Size = tuple[int, ...]
type Timer = Callable[[str, Size], float]

# The back ends of the likelihood have sizes (N, D, R), and a study's step has (N, D).
SIZES: dict[str, list[Size]] = {
    "compiled": likelihood.SIZES,
    "tensorflow": likelihood.SIZES,
    "xla": likelihood.SIZES,
    "step": [(10, 2), (100, 10), (500, 20)],
}
_TURNS = 20  # enough steps of a study for its refits to count
_SLOW_CALL_SECONDS = 8  # a likelihood gets no more turns once each side has spent this
_TURN_SECONDS = 0.1
_REST_SECONDS = 0.05  # OpenBLAS's threads spin for a while, and would slow the other's turn


@lru_cache(maxsize=1)
def prepared(part: str, seed: int, *size: int) -> Callable[[], Any]:
    """A likelihood with its gradient, or a tell and ask, that has been traced and run once."""
    import additive_bo as abo

    if part != "step":
        rows, inputs, order = size
        with abo.backend(part):
            call = likelihood.gpflow_step("additive", *regression_data(rows, inputs, seed), order)
            call()
        return call

    X = np.random.default_rng(seed).random(size)
    search = OPTIMISERS["study"](X, black_box(X), seed, 1)
    points = next(search)

    def step() -> None:
        nonlocal points
        points = search.send(black_box(points))

    step()
    return step


def serve() -> None:
    """For each line of input, take one turn and print the mean seconds of its calls."""
    for line in sys.stdin:
        part, seed, size = json.loads(line)
        call, times = prepared(part, seed, *size), []
        # A step adds a point, so both sides must make equally many.
        while not times or (part != "step" and sum(times) < _TURN_SECONDS):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
        time.sleep(_REST_SECONDS)
        print(np.mean(times), flush=True)


@contextmanager
def timer(python: str, seed: int) -> Iterator[Timer]:
    """A function that has a new process of this interpreter take a turn."""
    command, pipe = [python, "-m", "benchmarks.libraries", "--serve"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

        def turn(part: str, size: Size) -> float:
            print(json.dumps([part, seed, size]), file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield turn


def in_turns(timers: list[Timer], part: str, size: Size) -> np.ndarray:
    """The mean seconds of a call, under each of the timers."""
    turns = []
    while len(turns) < _TURNS and (part == "step" or np.sum(turns) < 2 * _SLOW_CALL_SECONDS):
        turns.append([turn(part, size) for turn in timers])
    return np.mean(turns, axis=0)


def compare(other: str, parts: list[str], rounds: int) -> None:
    """Print a row for each part and size. A round's number is its seed."""
    results: dict[tuple[str, Size], list] = {(p, size): [] for p in parts for size in SIZES[p]}
    for seed in range(rounds):
        with timer(other, seed) as theirs, timer(sys.executable, seed) as ours:
            for case, times in results.items():
                times.append(in_turns([theirs, ours], *case))
    print_header("Part", "size", "other, ms", "this, ms", "faster by (90% interval)")
    for (part, size), times in results.items():
        before, now = 1e3 * np.transpose(times)
        low, high = np.exp(stats.ttest_rel(np.log(before), np.log(now)).confidence_interval(0.9))
        ratio = f"{stats.gmean(before / now):.2f}x ({low:.2f} to {high:.2f})"
        print_row(part, ", ".join(map(str, size)), stats.gmean(before), stats.gmean(now), ratio)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("other", nargs="?", metavar="OTHER")
    task.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--parts", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--rounds", type=int, default=4)
    args = parser.parse_args()
    if args.serve:
        serve()
    else:
        compare(args.other, args.parts, args.rounds)


if __name__ == "__main__":
    main()
