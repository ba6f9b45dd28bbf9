"""Controllers for simulators, and other rugged functions of many inputs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.real.problem import Params, Problem, Range

_TERRAINS = 5
_NO_ENGINE, _LEFT_ENGINE, _MAIN_ENGINE, _RIGHT_ENGINE = range(4)
_PENALTY_RANGE = 1e5  # from the least penalty that zeroes every weight, down


def _in_a_box(loss: Callable[[np.ndarray], float], size: int, side: Range, budget: int) -> Problem:
    space = {f"w{index:03}": side for index in range(size)}

    def objective(params: Params) -> float:
        return float(loss(np.array([params[name] for name in space])))

    return Problem(objective, budget, space, starts_at_centre=True)


def _reward(simulator: Any, act: Callable[[np.ndarray], object], seed: int) -> float:
    """The total of one episode."""
    state, _ = simulator.reset(seed=seed)
    total = 0.0
    while True:
        state, reward, has_ended, is_out_of_time, _ = simulator.step(act(state))
        total += reward
        if has_ended or is_out_of_time:
            return total


def _choose_engine(w: np.ndarray, state: np.ndarray) -> int:
    """Gymnasium's heuristic pilot, with its twelve constants set free."""
    x, y, x_speed, y_speed, angle, angular_speed, left_leg, right_leg = state
    if left_leg or right_leg:
        to_turn, to_rise = w[8], -w[9] * y_speed
    else:
        wanted_angle = min(max(w[0] * x + w[1] * x_speed, -w[2]), w[2])
        to_turn = w[4] * (wanted_angle - angle) - w[5] * angular_speed
        to_rise = w[6] * (w[3] * abs(x) - y) - w[7] * y_speed
    if to_rise > abs(to_turn) and to_rise > w[10]:
        return _MAIN_ENGINE
    if abs(to_turn) > w[11]:
        return _LEFT_ENGINE if to_turn > 0 else _RIGHT_ENGINE
    return _NO_ENGINE


def lander(gravity: float, data: Path) -> Problem:
    """The lunar lander of Eriksson et al. 2019, over several terrains."""
    import gymnasium

    simulator = gymnasium.make("LunarLander-v3", gravity=gravity)

    def loss(w: np.ndarray) -> float:
        rewards = [_reward(simulator, lambda s: _choose_engine(w, s), t) for t in range(_TERRAINS)]
        return -np.mean(rewards)

    return _in_a_box(loss, 12, Range(0, 2), budget=100)


def robot(name: str, budget: int, data: Path) -> Problem:
    """A linear controller for a MuJoCo robot, on one episode (Wang, Fonseca and Tian 2020)."""
    import gymnasium

    simulator = gymnasium.make(f"{name}-v5")
    (actions,), (senses,) = simulator.action_space.shape, simulator.observation_space.shape

    def loss(w: np.ndarray) -> float:
        gains = w.reshape(actions, senses)
        return -_reward(simulator, lambda state: np.clip(gains @ state, -1, 1), seed=0)

    return _in_a_box(loss, actions * senses, Range(-1, 1), budget)


def _weighted_lasso(X: np.ndarray, y: np.ndarray, budget: int) -> Problem:
    """The cross-validated squared error, with a penalty for each feature (Šehić et al. 2022)."""
    from sklearn import linear_model, model_selection

    highest_penalty = np.abs(y @ X).max() / len(y)
    folds = model_selection.KFold(5, shuffle=True, random_state=0)
    lasso = linear_model.Lasso(alpha=1.0, fit_intercept=False, precompute=True)

    def loss(w: np.ndarray) -> float:
        penalties = highest_penalty * _PENALTY_RANGE ** ((w - 1) / 2)
        scoring = "neg_mean_squared_error"
        return -model_selection.cross_val_score(
            lasso, X / penalties, y, cv=folds, scoring=scoring
        ).mean()

    return _in_a_box(loss, X.shape[1], Range(-1, 1), budget)


def lasso_dna(data: Path) -> Problem:
    rows = np.loadtxt(data / "tuning" / "dna.csv.gz", delimiter=",", max_rows=1700)
    return _weighted_lasso(rows[:, :-1], rows[:, -1], budget=200)


def lasso_digits(data: Path) -> Problem:
    """So few rows that the penalties matter."""
    from sklearn import datasets

    X, y = datasets.load_digits(return_X_y=True)
    return _weighted_lasso(X[:150] / 16, y[:150], budget=100)
