"""The problems, by suite and family. Each is a function of the data folder.

Defaults are chosen on `main`. `reserved` is only for checking a finished optimiser.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.real.problem import Problem
from benchmarks.real.problems.control import lander, lasso_digits, lasso_dna, robot
from benchmarks.real.problems.laboratory import campaign, part_of_campaign
from benchmarks.real.problems.tuning import lcbench, tabulated, xgboost

Family = dict[str, Callable[[Path], Problem]]

_ARYLATION, _SUZUKI = "experiments/direct_arylation.csv", "experiments/suzuki.csv"

SUITES: dict[str, dict[str, Family]] = {
    "main": {
        "tuning": {
            "fcnet_protein": partial(tabulated, "HPOLib", "protein_structure"),
            "fcnet_slice": partial(tabulated, "HPOLib", "slice_localization"),
            "nas_cifar10": partial(tabulated, "NASBench201", "cifar10"),
            "lcbench_167168": partial(lcbench, 167168),
            "lcbench_189906": partial(lcbench, 189906),
            "lcbench_3945": partial(lcbench, 3945),
            "xgboost_12": partial(xgboost, 12),
            "xgboost_1501": partial(xgboost, 1501),
        },
        "control": {
            "lander": partial(lander, -10.0),
            "swimmer": partial(robot, "Swimmer", 100),
            "hopper": partial(robot, "Hopper", 150),
            "cheetah": partial(robot, "HalfCheetah", 200),
            "lasso_dna": lasso_dna,
        },
        "laboratory": {
            "arylation": partial(campaign, _ARYLATION),
            "suzuki": partial(campaign, _SUZUKI),
            "crossed_barrel": partial(campaign, "experiments/crossed_barrel.csv"),
            "perovskite": partial(campaign, "experiments/perovskite.csv", maximise=False),
            "concrete": partial(campaign, "concrete_500.csv"),
        },
    },
    "reserved": {
        "tuning": {
            "fcnet_parkinsons": partial(tabulated, "HPOLib", "parkinsons_telemonitoring"),
            "mlp_vehicle": partial(tabulated, "HPOBench", "vehicle"),
            "lcbench_168330": partial(lcbench, 168330),
            "xgboost_40498": partial(xgboost, 40498),
        },
        "control": {
            "lander_light": partial(lander, -6.0),
            "walker": partial(robot, "Walker2d", 150),
            "lasso_digits": lasso_digits,
        },
        "laboratory": {
            "arylation_cold": partial(part_of_campaign, _ARYLATION, "Temp_C", 0),
            "suzuki_chloride": partial(part_of_campaign, _SUZUKI, "Electrophile_SMILES", 1),
            "servo": partial(campaign, "servo.csv", maximise=False),
        },
    },
}
