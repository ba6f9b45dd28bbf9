"""The peers that take any space, each with its defaults. Packages are imported on use."""

import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.real.problem import Kind, Problem, Range, Search

_FEW_INPUTS = 20  # up to which SMAC's Gaussian process is used on real numbers


def optuna_sampler(sampler: str, problem: Problem, seed: int) -> Search:
    import optuna
    from optuna import distributions

    def distribution(kind: Kind) -> distributions.BaseDistribution:
        if not isinstance(kind, Range):
            return distributions.CategoricalDistribution(kind)
        numbers = distributions.IntDistribution if kind.whole else distributions.FloatDistribution
        return numbers(kind.low, kind.high, log=kind.log)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed))
    space = {name: distribution(kind) for name, kind in problem.space.items()}
    if problem.starts_at_centre:
        study.enqueue_trial(problem.centre)
    while True:
        trial = study.ask(space)
        study.tell(trial, (yield trial.params))


def ax(problem: Problem, seed: int) -> Search:
    """Its `Client`, whose first trial is always the centre."""
    import torch
    from ax import ChoiceParameterConfig, Client, RangeParameterConfig
    from ax.utils.common.logger import set_ax_logger_levels

    def parameter(name: str, kind: Kind) -> object:
        if not isinstance(kind, Range):
            return ChoiceParameterConfig(name, kind, "str", is_ordered=False)
        number, scaling = "int" if kind.whole else "float", "log" if kind.log else "linear"
        return RangeParameterConfig(name, (kind.low, kind.high), number, scaling=scaling)

    set_ax_logger_levels(logging.ERROR)
    torch.manual_seed(seed)
    client = Client(random_seed=seed)
    client.configure_experiment([parameter(*item) for item in problem.space.items()])
    client.configure_optimization(objective="-loss")
    while True:
        ((index, params),) = client.get_next_trials(1).items()
        client.complete_trial(index, {"loss": (yield params)})


def hebo(problem: Problem, seed: int) -> Search:
    """Its default design has a point for each input, which is cut to a fifth of the budget."""
    import torch
    from hebo.design_space.design_space import DesignSpace
    from hebo.optimizers.hebo import HEBO

    def parameter(name: str, kind: Kind) -> dict[str, object]:
        if not isinstance(kind, Range):
            return {"name": name, "type": "cat", "categories": kind}
        real, whole = ("pow", "pow_int") if kind.log else ("num", "int")
        return {
            "name": name,
            "type": whole if kind.whole else real,
            "lb": kind.low,
            "ub": kind.high,
        }

    np.random.seed(seed)  # noqa: NPY002 - HEBO draws from the global generators
    torch.manual_seed(seed)
    space = DesignSpace().parse([parameter(*item) for item in problem.space.items()])
    design = min(1 + len(problem.space), problem.budget // 5)
    optimiser = HEBO(space, rand_sample=design, scramble_seed=seed)
    row = pd.DataFrame([problem.centre]) if problem.starts_at_centre else optimiser.suggest()
    while True:
        params = row.to_dict("records")[0]
        for name, kind in problem.space.items():
            if isinstance(kind, Range) and kind.whole:
                params[name] = round(params[name])
        optimiser.observe(row, np.array([[(yield params)]]))
        row = optimiser.suggest()


def smac(problem: Problem, seed: int) -> Search:
    """As its guide says: the Gaussian process for a few real inputs, or else the random forest."""
    import ConfigSpace
    from smac import BlackBoxFacade, HyperparameterOptimizationFacade, Scenario
    from smac.runhistory import TrialInfo, TrialValue

    def parameter(name: str, kind: Kind) -> object:
        if not isinstance(kind, Range):
            return ConfigSpace.Categorical(name, kind)
        numbers = ConfigSpace.Integer if kind.whole else ConfigSpace.Float
        return numbers(name, (kind.low, kind.high), log=kind.log)

    space = ConfigSpace.ConfigurationSpace(seed=seed)
    space.add([parameter(*item) for item in problem.space.items()])
    is_real = problem.is_numeric and not any(kind.whole for kind in problem.space.values())
    is_smooth = is_real and len(space) <= _FEW_INPUTS
    facade = BlackBoxFacade if is_smooth else HyperparameterOptimizationFacade
    with tempfile.TemporaryDirectory() as folder:
        scenario = Scenario(
            space,
            output_directory=Path(folder),
            deterministic=True,
            n_trials=problem.budget,
            seed=seed,
        )
        optimiser = facade(scenario, logging_level=logging.ERROR)
        if problem.starts_at_centre:
            trial = TrialInfo(ConfigSpace.Configuration(space, problem.centre), seed=0)
        else:
            trial = optimiser.ask()
        while True:
            optimiser.tell(trial, TrialValue((yield dict(trial.config))), save=False)
            trial = optimiser.ask()
