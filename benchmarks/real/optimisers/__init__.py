"""The optimisers, each with the package that it comes from and the problems that it is for."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.real.optimisers import botorch_loops, general, ours, tables
from benchmarks.real.problem import Optimiser, Problem


class Entry(NamedTuple):
    package: str
    optimiser: Optimiser
    suits: Callable[[Problem], bool] = lambda problem: True


def _is_table(problem: Problem) -> bool:
    return problem.table is not None


def _has_many_inputs(problem: Problem) -> bool:
    return problem.is_numeric and len(problem.space) > 10


def _general(package: str, optimiser: Optimiser) -> Entry:
    return Entry(package, partial(tables.nearest_rows, optimiser))


OURS = {
    "additive_bo": Entry("additive-bo", ours.study),
    "matern": Entry("additive-bo", partial(ours.study, kernel="matern")),
}
PEERS = {
    "optuna_gp": _general("optuna", partial(general.optuna_sampler, "GPSampler")),
    "optuna_tpe": _general("optuna", partial(general.optuna_sampler, "TPESampler")),
    "random": _general("optuna", partial(general.optuna_sampler, "RandomSampler")),
    "ax": _general("ax-platform", general.ax),
    "hebo": _general("HEBO", general.hebo),
    "smac": _general("smac", general.smac),
    "baybe": Entry("baybe", tables.baybe, _is_table),
    "botorch": Entry(
        "botorch",
        partial(botorch_loops.whole_space, "SingleTaskGP"),
        lambda problem: problem.is_numeric or _is_table(problem),
    ),
    "map_saas": Entry(
        "botorch",
        partial(botorch_loops.whole_space, "EnsembleMapSaasSingleTaskGP"),
        _has_many_inputs,
    ),
    "turbo": Entry("botorch", botorch_loops.turbo, _has_many_inputs),
    "cma_es": Entry("cmaes", partial(general.optuna_sampler, "CmaEsSampler"), _has_many_inputs),
}
OPTIMISERS = OURS | PEERS
