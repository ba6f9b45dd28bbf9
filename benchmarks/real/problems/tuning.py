"""Hyperparameter tuning, on tables of trained networks and on surrogates of many such runs."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.real.problem import Kind, Params, Problem, Range

_FULL_EPOCHS = 52
_TREES = ("gbtree", "dart")


def tabulated(benchmark: str, data_set: str, data: Path) -> Problem:
    """A benchmark class of simple-hpo-bench, averaged over its training seeds.

    Optimisers see a list of numbers as its positions, 0, 1, 2 and so on.
    """
    import hpo_benchmarks

    source = getattr(hpo_benchmarks, benchmark)(data_set)
    ((metric, direction),) = source.directions.items()
    space: dict[str, Kind] = {
        name: levels if isinstance(levels[0], str) else Range(0, len(levels) - 1, whole=True)
        for name, levels in source.search_space.items()
    }

    def objective(params: Params) -> float:
        positions = [
            params[name] if isinstance(kind, Range) else kind.index(params[name])
            for name, kind in space.items()
        ]
        # Its public call gives one training seed's result, drawn at random.
        mean = np.mean(source._dataset["".join(map(str, positions))][metric])
        return float(mean if direction == "minimize" else -mean)

    return Problem(objective, 100, space)


@cache
def _surrogate(scenario: str, data: Path) -> Callable[[dict[str, str], list[float]], np.ndarray]:
    """A network of YAHPO Gym (Pfisterer et al. 2022), which gives all of a run's metrics."""
    import onnxruntime

    folder, options = data / "tuning", onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    network = onnxruntime.InferenceSession(folder / f"{scenario}.onnx", options)
    codes = json.loads((folder / f"{scenario}.codes.json").read_text())

    def predict(categories: dict[str, str], numbers: list[float]) -> np.ndarray:
        coded = [codes[name][level] for name, level in categories.items()]
        inputs = {"x_cat": np.array([coded], np.int32), "x_cont": np.array([numbers], np.float32)}
        return network.run(None, inputs)[0][0]

    return predict


def lcbench(task: int, data: Path) -> Problem:
    """The validation error, in percent, of a funnel-shaped network (Zimmer et al. 2021)."""
    predict = _surrogate("lcbench", data)
    space: dict[str, Kind] = {  # in the order of the network's inputs
        "batch_size": Range(16, 512, log=True, whole=True),
        "learning_rate": Range(1e-4, 0.1, log=True),
        "momentum": Range(0.1, 0.99),
        "weight_decay": Range(1e-5, 0.1),
        "num_layers": Range(1, 5, whole=True),
        "max_units": Range(64, 1024, log=True, whole=True),
        "max_dropout": Range(0, 1),
    }

    def objective(params: Params) -> float:
        numbers = [_FULL_EPOCHS, *(params[name] for name in space)]
        _, accuracy, *_ = predict({"OpenML_task_id": str(task)}, numbers)
        return 100 - float(accuracy)

    return Problem(objective, 60, space)


def xgboost(task: int, data: Path) -> Problem:
    """The log loss (Binder et al. 2020). No optimiser is told which boosters ignore an input."""
    predict = _surrogate("rbv2_xgboost", data)

    def exponents(low: float, high: float) -> Range:
        return Range(float(np.exp(low)), float(np.exp(high)), log=True)

    boosters = ["gblinear", *_TREES]
    numbers = {  # in the order of the network's inputs, each with the boosters that use it
        "nrounds": (Range(7, 2981, log=True, whole=True), boosters),
        "eta": (exponents(-7, 0), _TREES),
        "gamma": (exponents(-10, 2), _TREES),
        "lambda_": (exponents(-7, 7), boosters),
        "alpha": (exponents(-7, 7), boosters),
        "subsample": (Range(0.1, 1), boosters),
        "max_depth": (Range(1, 15, whole=True), _TREES),
        "min_child_weight": (exponents(1, 5), _TREES),
        "colsample_bytree": (Range(0.01, 1), _TREES),
        "colsample_bylevel": (Range(0.01, 1), _TREES),
        "rate_drop": (Range(0, 1), ["dart"]),
        "skip_drop": (Range(0, 1), ["dart"]),
    }

    def objective(params: Params) -> float:
        booster, share_of_rows, repetition, log_loss = params["booster"], 1, 10, 5
        values = [params[name] if booster in users else 0 for name, (_, users) in numbers.items()]
        categories = {
            "task_id": str(task),
            "booster": booster,
            "num.impute.selected.cpo": f"impute.{params['impute']}",
        }
        return float(predict(categories, [*values, share_of_rows, repetition])[log_loss])

    space: dict[str, Kind] = {name: kind for name, (kind, _) in numbers.items()}
    return Problem(
        objective, 100, space | {"booster": boosters, "impute": ["mean", "median", "hist"]}
    )
