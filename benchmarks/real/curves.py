"""The recorded runs: a file for each suite and optimiser, and a line for each run."""

import json
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / "curves"

Curves = dict[
    tuple[str, int], np.ndarray
]  # the best value after each evaluation, by problem and seed


def append(path: Path, values: list[float], **about: object) -> None:
    """Keep each value that was the best so far, under the number of its evaluation."""
    best = np.minimum.accumulate(values)
    gains = np.flatnonzero(np.diff(best, prepend=np.inf))
    records = {int(index) + 1: float(f"{best[index]:.7g}") for index in gains}
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        run = about | {"budget": len(values), "best": records}
        print(json.dumps(run, separators=(",", ":")), file=file)


def read(path: Path) -> Curves:
    curves = {}
    for run in map(json.loads, path.read_text().splitlines() if path.exists() else []):
        curve = np.empty(run["budget"])
        for number, value in run["best"].items():
            curve[int(number) - 1 :] = value
        curves[run["problem"], run["seed"]] = curve
    return curves
