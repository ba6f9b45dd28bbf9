"""Seconds from a new process to a first result, beside Optuna: python -m benchmarks.startup.

Each figure is the whole life of a Python process. The two libraries take turns.
"""

import subprocess
import sys
import tempfile
import time

import numpy as np
from scipy import stats

from benchmarks.timing import print_header, print_row

ROUNDS = 15
# Both libraries store the same 1,000 trials of 10 parameters.
WRITE = """
import numpy as np, optuna, pandas as pd, additive_bo as abo
names = [f"x{d}" for d in range(10)]
table = pd.DataFrame(np.random.default_rng(0).random((1000, 11)), columns=[*names, "value"])
abo.Study(dict.fromkeys(names, abo.Real(0, 1)), storage="ours.db").add(table)
space = dict.fromkeys(names, optuna.distributions.FloatDistribution(0, 1))
theirs = optuna.create_study(storage="sqlite:///optuna.db", study_name="s")
for row in table.to_dict("records"):
    value = row.pop("value")
    theirs.add_trial(optuna.trial.create_trial(params=row, distributions=space, value=value))
"""
TASKS = {
    "import": ("import additive_bo", "import optuna"),
    "make a study": (
        "import additive_bo as abo; abo.Study({'x': abo.Real(0, 1)})",
        "import optuna; optuna.create_study()",
    ),
    "load 1,000 trials and print the best": (
        "import additive_bo as abo; print(abo.Study.load('ours.db').best_trial)",
        "import optuna; "
        "print(optuna.load_study(study_name='s', storage='sqlite:///optuna.db').best_trial)",
    ),
}


def seconds(program: str, folder: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", program], cwd=folder, capture_output=True, check=True)
    return time.perf_counter() - start


def main() -> None:
    print_header("From a new process", "ours, s", "Optuna, s", "faster by (90% interval)")
    with tempfile.TemporaryDirectory() as folder:
        seconds(WRITE, folder)
        for task, programs in TASKS.items():
            rounds = [[seconds(program, folder) for program in programs] for _ in range(ROUNDS)]
            ours, theirs = np.transpose(rounds)
            low, high = np.exp(
                stats.ttest_rel(np.log(theirs), np.log(ours)).confidence_interval(0.9)
            )
            ratio = f"{stats.gmean(theirs / ours):.1f}x ({low:.1f} to {high:.1f})"
            print_row(task, stats.gmean(ours), stats.gmean(theirs), ratio)


if __name__ == "__main__":
    main()
