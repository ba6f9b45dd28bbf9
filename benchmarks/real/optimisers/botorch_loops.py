"""Loops of BoTorch's parts, with the settings of its tutorials. All maximise LogEI."""

from typing import Any

import numpy as np
import pandas as pd

from benchmarks.real.problem import Problem, Search

_DESIGN = 10
_RESTARTS, _RAW_SAMPLES = 10, 512

# TuRBO's trust region (Eriksson et al. 2019). Its side is a share of the space's.
_FIRST_SIDE, _LEAST_SIDE, _MOST_SIDE = 0.8, 0.5**7, 1.6
_SUCCESSES = 3
_LEAST_GAIN = 1e-3  # relative, for a success


def _fitted(model_name: str, X: list[np.ndarray], y: list[float]) -> tuple[Any, Any]:
    """The model, and its LogEI."""
    import torch
    from botorch import acquisition, fit, models
    from gpytorch.mlls import ExactMarginalLogLikelihood

    gains = -torch.tensor(y, dtype=torch.float64)[:, None]
    model = getattr(models, model_name)(torch.tensor(np.array(X)), gains)
    fit.fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model, acquisition.LogExpectedImprovement(model, gains.max())


def _maximised(score: Any, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    import torch
    from botorch.optim import optimize_acqf

    bounds = torch.tensor(np.array([lower, upper]))
    # Starts near the best points are what Hvarfner et al. 2024 need for many inputs.
    options = {"sample_around_best": True, "maxiter": 200}
    points, _ = optimize_acqf(score, bounds, 1, _RESTARTS, _RAW_SAMPLES, options)
    return points[0].numpy()


def _design(problem: Problem, seed: int) -> np.ndarray:
    import torch

    torch.manual_seed(seed)
    sobol = torch.quasirandom.SobolEngine(len(problem.space), scramble=True, seed=seed)
    design = sobol.draw(_DESIGN, dtype=torch.float64).numpy()
    if problem.starts_at_centre:
        design[0] = 0.5
    return design


def whole_space(model_name: str, problem: Problem, seed: int) -> Search:
    """For a numeric space, or a table."""
    if problem.table is not None:
        yield from _on_a_table(model_name, problem.table, seed)
        return
    X, y = list(_design(problem, seed)), []
    ones = np.ones(len(problem.space))
    while True:
        if len(y) == len(X):
            X.append(_maximised(_fitted(model_name, X, y)[1], 0 * ones, ones))
        y.append((yield problem.params_at(X[len(y)])))


def _on_a_table(model_name: str, table: pd.DataFrame, seed: int) -> Search:
    import torch

    torch.manual_seed(seed)
    one_hot = pd.get_dummies(table).astype(float)
    points = ((one_hot - one_hot.min()) / (one_hot.max() - one_hot.min())).to_numpy()
    untried, X, y = list(np.random.default_rng(seed).permutation(len(table))), [], []
    while True:
        choice = 0
        if len(y) >= _DESIGN:
            _, score = _fitted(model_name, X, y)
            with torch.no_grad():
                choice = int(score(torch.tensor(points[untried, None])).argmax())
        row = untried.pop(choice)
        X.append(points[row])
        y.append((yield table.iloc[[row]].to_dict("records")[0]))


def turbo(problem: Problem, seed: int) -> Search:
    """One trust region, which restarts when it has shrunk away. TuRBO has no package."""
    most_failures = max(4, len(problem.space))
    while True:
        X, y = list(_design(problem, seed)), []
        for point in X:
            y.append((yield problem.params_at(point)))
        side, successes, failures = _FIRST_SIDE, 0, 0
        while side >= _LEAST_SIDE:
            model, score = _fitted("SingleTaskGP", X, y)
            lengthscales = model.covar_module.lengthscale.detach().numpy().ravel()
            reach = side / 2 * lengthscales / np.exp(np.log(lengthscales).mean())
            best, centre = min(y), X[int(np.argmin(y))]
            X.append(_maximised(score, *np.clip([centre - reach, centre + reach], 0, 1)))
            y.append((yield problem.params_at(X[-1])))
            is_success = y[-1] < best - _LEAST_GAIN * abs(best)
            successes, failures = (successes + 1, 0) if is_success else (0, failures + 1)
            if successes == _SUCCESSES:
                side, successes = min(2 * side, _MOST_SIDE), 0
            elif failures == most_failures:
                side, failures = side / 2, 0
        seed += 1000
