"""The accuracy of `explain` beside SciPy and Optuna: python -m benchmarks.sensitivity."""

from collections.abc import Callable

import numpy as np
import optuna
from scipy import stats
from trieste.space import Box

import additive_bo as abo
from benchmarks.timing import print_header, print_row

type Function = Callable[[np.ndarray], np.ndarray]
A = np.array([0, 1, 4.5, 9, 99, 99, 99, 99])


def ishigami(U: np.ndarray) -> np.ndarray:
    a, b, c = np.pi * (2 * U.T - 1)
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def g_function(U: np.ndarray) -> np.ndarray:
    return np.prod((np.abs(4 * U - 2) + A) / (1 + A), 1)


def analytic(function: Function) -> np.ndarray:
    """First-order and total indices, [2, D]."""
    if function is ishigami:
        first, second, pair = (1 + np.pi**4 / 50) ** 2 / 2, 49 / 8, 8 * np.pi**8 / 22500
        return np.array([[first, second, 0], [first + pair, second, pair]]) / (
            first + second + pair
        )
    parts = 1 / (3 * (1 + A) ** 2)
    return np.array([parts, parts * np.prod(1 + parts) / (1 + parts)]) / (np.prod(1 + parts) - 1)


def report(U: np.ndarray, y: np.ndarray) -> abo.Report:
    model = abo.build_gpr((U, y), Box([0.0] * U.shape[1], [1.0] * U.shape[1]), "orthogonal")
    abo.fit(model, seed=0)
    return abo.explain(model)


def optuna_importances(U: np.ndarray, y: np.ndarray) -> np.ndarray:
    space = {f"x{d}": optuna.distributions.FloatDistribution(0, 1) for d in range(U.shape[1])}
    study = optuna.create_study()
    for point, value in zip(U, y, strict=True):
        params = dict(zip(space, point, strict=True))
        study.add_trial(optuna.trial.create_trial(params=params, distributions=space, value=value))
    importances = optuna.importance.get_param_importances(study)
    return np.array([importances[name] for name in space])


def misordered(scores: np.ndarray, truth: np.ndarray) -> float:
    """The share of the pairs that differ in truth which the scores put the wrong way round."""
    above = truth[:, None] > truth * (1 + 1e-9)
    return np.mean((scores[:, None] <= scores)[above])


def accuracy() -> None:
    columns = ["points", "largest error", "SciPy, 20x the points", "misordered pairs", "Optuna's"]
    print_header("Mean of 5 seeds", *columns)
    for function, count in [(ishigami, 200), (g_function, 256)]:
        truth, rows = analytic(function), []
        D = truth.shape[1]
        for seed in range(5):
            U = stats.qmc.Sobol(D, rng=seed).random(256)[:count]
            ours = report(U, function(U))
            n = 2 ** int(np.ceil(np.log2(20 * count / (D + 2))))
            scipy = stats.sobol_indices(
                func=lambda X, f=function: f(X.T), n=n, dists=[stats.uniform()] * D, rng=seed
            )
            rows.append(
                [
                    np.abs([ours.first_order, ours.total] - truth).max(),
                    np.abs([scipy.first_order, scipy.total_order] - truth).max(),
                    misordered(ours.total, truth[1]),
                    misordered(optuna_importances(U, function(U)), truth[1]),
                ]
            )
        print_row(function.__name__, count, *np.mean(rows, 0))


def coverage() -> None:
    """An index that is exactly zero lies below every interval, so 0.001 of slack is allowed."""
    columns = ["points", "coverage", "each first-order, then each total", "width"]
    print_header("90% intervals, 50 noisy repeats", *columns)
    for function, count, noise in [(ishigami, 100, 0.5), (g_function, 80, 0.1)]:
        truth, hits, widths = analytic(function), [], []
        for seed in range(50):
            rng = np.random.default_rng(seed)
            U = rng.random((count, truth.shape[1]))
            ours = report(U, function(U) + noise * rng.standard_normal(count))
            low, high = np.moveaxis([ours.interval("first_order"), ours.interval("total")], -1, 0)
            hits.append((low - 1e-3 * (truth == 0) <= truth) & (truth <= high))
            widths.append(high - low)
        each = np.mean(hits, 0).ravel().tolist()
        print_row(function.__name__, count, np.mean(hits), each, np.mean(widths))


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    accuracy()
    coverage()
