"""Additive Gaussian processes for Bayesian optimisation with Trieste and GPflow."""

from additive_bo import kernels, plots
from additive_bo.acquisition.rule import build_rule
from additive_bo.fitting.comparison import compare_kernels
from additive_bo.fitting.multistart import fit
from additive_bo.models.builders import build_gpr, build_sparse
from additive_bo.ops.runtime.backend import backend
from additive_bo.sensitivity.explain import explain
from additive_bo.sensitivity.report import Report
from additive_bo.space.constraints import Linear
from additive_bo.space.parameters import Categorical, Integer, Real
from additive_bo.space.space import SpaceExhaustedError
from additive_bo.study.loop import minimize
from additive_bo.study.storage import StorageError
from additive_bo.study.study import Study
from additive_bo.study.trial import Result, Trial
from additive_bo.surrogate.builder import build_model

__all__ = [
    "Categorical",
    "Integer",
    "Linear",
    "Real",
    "Report",
    "Result",
    "SpaceExhaustedError",
    "StorageError",
    "Study",
    "Trial",
    "backend",
    "build_gpr",
    "build_model",
    "build_rule",
    "build_sparse",
    "compare_kernels",
    "explain",
    "fit",
    "kernels",
    "minimize",
    "plots",
]
