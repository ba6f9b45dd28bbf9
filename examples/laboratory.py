"""A campaign that lasts for days. Each day opens the file, records results and plans more."""

import math
import os
import tempfile
from pathlib import Path

# Keep TensorFlow's start-up messages out of the output. This must come before it is imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import pandas as pd

import additive_bo as abo

SPACE = {
    "temperature": abo.Integer(20, 120, step=5),
    "water": abo.Real(0, 1),
    "ethanol": abo.Real(0, 1),
    "acetone": abo.Real(0, 1),
    "catalyst": abo.Categorical(["Pd", "Ni", "Cu"]),
}
MIXTURE = abo.Linear({"water": 1, "ethanol": 1, "acetone": 1}, lower=1, upper=1)
NOTEBOOK = pd.DataFrame(
    [[60, 0.5, 0.5, 0.0, "pd", 41.0], [130, 0.2, 0.2, 0.6, "Ni ", 12.5]], columns=[*SPACE, "yield"]
)


def experiment(params: dict) -> float | None:
    """A simulation in place of the bench. Hot acetone boils off, and leaves no result."""
    if params["temperature"] > 100 and params["acetone"] > 0.5:
        return None
    heat = math.exp(-(((params["temperature"] - 85) / 40) ** 2))
    solvent = 1 - (params["ethanol"] - 0.6) ** 2 - (params["water"] - 0.3) ** 2
    return {"Pd": 75, "Ni": 92, "Cu": 40}[params["catalyst"]] * heat * solvent


def day(path: Path) -> abo.Study:
    study = abo.Study(SPACE, "maximize", seed=0, storage=path, constraints=[MIXTURE])
    if not study.trials:
        study.add(NOTEBOOK, "yield")
    for trial in study.trials:
        if trial.state == "pending":
            study.tell(trial, experiment(trial.params))
    study.ask(6)
    return study


with tempfile.TemporaryDirectory() as folder:
    for number in range(1, 6):
        study = day(Path(folder) / "campaign.db")
        print(f"Day {number}: the best yield is {study.best_value:.1f}")
    print(study.to_dataframe().tail(12).round(2))
