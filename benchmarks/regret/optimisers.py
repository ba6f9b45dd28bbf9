"""Each optimiser as a generator: it yields a batch of points and is sent their values.

Packages are imported on use, because the peers cannot all share one environment. HEBO's is on
Python 3.11, so this folder keeps to that version's syntax.
"""

from collections.abc import Callable, Generator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

Search = Generator[np.ndarray, np.ndarray, None]


def optuna_gp(X: np.ndarray, y: np.ndarray, seed: int, batch_size: int) -> Search:
    """Optuna's GPSampler with its defaults."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = {f"x{d}": optuna.distributions.FloatDistribution(0, 1) for d in range(X.shape[1])}
    study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=seed))
    for point, value in zip(X, y, strict=True):
        params = dict(zip(space, point, strict=True))
        study.add_trial(optuna.trial.create_trial(params=params, distributions=space, value=value))
    while True:
        trials = [study.ask(space) for _ in range(batch_size)]
        values = yield np.array([[trial.params[name] for name in space] for trial in trials])
        for trial, value in zip(trials, values, strict=True):
            study.tell(trial, value)


def botorch(X: np.ndarray, y: np.ndarray, seed: int, batch_size: int) -> Search:
    """BoTorch's SingleTaskGP and LogEI: 4 restarts from 512 samples, some around the best."""
    import torch
    from botorch.acquisition import LogExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(seed)
    bounds = torch.tensor([[0.0], [1.0]], dtype=torch.float64).expand(2, X.shape[1])
    while True:
        model = SingleTaskGP(torch.tensor(X), -torch.tensor(y)[:, None])
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        points, _ = optimize_acqf(
            LogExpectedImprovement(model, best_f=-y.min()),
            bounds,
            q=batch_size,
            num_restarts=4,
            raw_samples=512,
            options={"sample_around_best": True},
        )
        X, y = np.vstack([X, points.numpy()]), np.append(y, (yield points.numpy()))


def hebo(X: np.ndarray, y: np.ndarray, seed: int, batch_size: int) -> Search:
    """HEBO with its defaults, modelling from the tenth point on."""
    import pandas as pd
    import torch
    from hebo.design_space.design_space import DesignSpace
    from hebo.optimizers.hebo import HEBO

    np.random.seed(seed)  # noqa: NPY002 - HEBO draws from the global generators
    torch.manual_seed(seed)
    names = [f"x{d}" for d in range(X.shape[1])]
    space = DesignSpace().parse([{"name": n, "type": "num", "lb": 0, "ub": 1} for n in names])
    optimiser = HEBO(space, rand_sample=10, scramble_seed=seed)
    points = pd.DataFrame(X, columns=names)
    while True:
        optimiser.observe(points, y[:, None])
        points = optimiser.suggest(batch_size)
        y = yield points[names].to_numpy(float)


def trieste_log_ei(X: np.ndarray, y: np.ndarray, seed: int, batch_size: int) -> Search:
    """Trieste's build_gpr, but with trainable noise, LogEI and standardised outputs."""
    import tensorflow as tf
    from trieste.acquisition import EfficientGlobalOptimization, LogExpectedImprovement
    from trieste.data import Dataset
    from trieste.models.gpflow import GaussianProcessRegression, build_gpr
    from trieste.space import Box

    def standardised() -> Dataset:
        return Dataset(tf.constant(X), tf.constant((y - y.mean()) / y.std())[:, None])

    tf.random.set_seed(seed)
    space = Box([0.0] * X.shape[1], [1.0] * X.shape[1])
    model = GaussianProcessRegression(build_gpr(standardised(), space, trainable_likelihood=True))
    rule = EfficientGlobalOptimization(LogExpectedImprovement(), num_query_points=batch_size)
    while True:
        data = standardised()
        model.update(data)
        model.optimize(data)
        points = rule.acquire_single(space, model, data).numpy()
        X, y = np.vstack([X, points]), np.append(y, (yield points))


def additive_bo(
    X: np.ndarray, y: np.ndarray, seed: int, batch_size: int, ablate: Any = None, **options: Any
) -> Search:
    """build_model and build_rule in Trieste's AskTellOptimizer."""
    import tensorflow as tf
    from trieste.ask_tell_optimization import AskTellOptimizer
    from trieste.data import Dataset
    from trieste.space import Box

    import additive_bo as abo

    space = Box([0.0] * X.shape[1], [1.0] * X.shape[1])
    data = Dataset(tf.constant(X), tf.constant(y[:, None]))
    model = abo.build_model(data, space, seed=seed, **options)
    rule = abo.build_rule(space, batch_size, seed=seed)
    if ablate:
        ablate(model, rule)
    loop = AskTellOptimizer(space, data, model, rule)
    while True:
        points = loop.ask()
        values = yield points.numpy()
        loop.tell(Dataset(points, tf.constant(values[:, None])))


def _without_margin(model: Any, rule: Any) -> None:
    from additive_bo.acquisition.scores import improvement

    rule.scores = [partial(improvement.score, margin=0.0)]


def _without_bowl(model: Any, rule: Any) -> None:
    import gpflow

    gpflow.set_trainable(model.model.mean_function.curvature, False)


def _without_warp(model: Any, rule: Any) -> None:
    model.refitter.structures = [replace(s, warp=False) for s in model.refitter.structures]


def _only(name: str, model: Any, rule: Any) -> None:
    model.refitter.structures = [s for s in model.refitter.structures if s.name == name]


def _study_of(X: np.ndarray, y: np.ndarray, seed: int) -> Any:
    import pandas as pd

    import additive_bo as abo

    names = [f"x{d}" for d in range(X.shape[1])]
    loop = abo.Study(dict.fromkeys(names, abo.Real(0, 1)), seed=seed)
    loop.add(pd.DataFrame(X, columns=names).assign(value=y))
    return loop


def study(X: np.ndarray, y: np.ndarray, seed: int, batch_size: int) -> Search:
    """The same optimiser through Study."""
    loop = _study_of(X, y, seed)
    while True:
        trials = loop.ask(batch_size)
        values = yield np.array([list(trial.params.values()) for trial in trials])
        for trial, value in zip(trials, values, strict=True):
            loop.tell(trial, value)


def recommendation(optimiser: str, X: np.ndarray, y: np.ndarray, seed: int) -> int:
    """The row that a user would be told is the best: by `recommend`, or a peer's lowest result."""
    return int(y.argmin()) if optimiser in PEERS else _study_of(X, y, seed).recommend().number


PEERS = ("optuna", "botorch", "trieste", "hebo")
OPTIMISERS: dict[str, Callable[[np.ndarray, np.ndarray, int, int], Search]] = {
    "additive_bo": additive_bo,
    "matern_warped": partial(additive_bo, kernel="matern", warp=True),
    "study": study,
    "without_warp": partial(additive_bo, ablate=_without_warp),
    "without_bowl": partial(additive_bo, ablate=_without_bowl),
    "without_margin": partial(additive_bo, ablate=_without_margin),
    "without_contest": partial(additive_bo, ablate=partial(_only, "sum")),
    "without_additive": partial(additive_bo, ablate=partial(_only, "matern")),
    "optuna": optuna_gp,
    "botorch": botorch,
    "hebo": hebo,
    "trieste": trieste_log_ei,
}
