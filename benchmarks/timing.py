"""Helpers that the benchmarks share. They need only NumPy, so every environment can import them."""

import json
import subprocess
import time
from collections.abc import Callable
from typing import Any

import numpy as np


def milliseconds(function: Callable[[], Any], seconds: float = 1.5) -> float:
    """The median time of a call, after two calls to warm up."""
    function(), function()
    times: list[float] = []
    while sum(times) < seconds or len(times) < 3:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return 1e3 * float(np.median(times))


def regression_data(rows: int, inputs: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """A smooth function on the unit cube, with one interaction and a little noise."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows, inputs))
    y = np.sin(5 * X) @ (1 / np.arange(1, inputs + 1)) + X[:, 0] * X[:, -1]
    return X, (y + 0.05 * rng.standard_normal(rows))[:, None]


def in_new_process(python: str, module: str, *arguments: object) -> Any:
    """Run a module, and read the JSON on the last line that it prints."""
    command = [python, "-m", module, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{result.stderr[-2000:]}")
    return json.loads(result.stdout.splitlines()[-1])


def print_row(*cells: object) -> None:
    """One row of a Markdown table."""
    texts = [f"{float(f'{c:.3g}'):g}" if isinstance(c, float) else str(c) for c in cells]
    print("|", " | ".join(texts), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))
