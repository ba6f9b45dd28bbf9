"""Additive Gaussian processes for Bayesian optimisation with Trieste and GPflow."""

from additive_bo import kernels
from additive_bo.acquisition.rule import build_rule
from additive_bo.acquisition.search import SpaceExhaustedError
from additive_bo.models.builders import build_gpr, build_sparse
from additive_bo.models.comparison import compare_kernels
from additive_bo.models.fitting import fit
from additive_bo.models.surrogate_builder import build_model
from additive_bo.ops.backend import backend
from additive_bo.sensitivity import plots
from additive_bo.sensitivity.explain import explain
from additive_bo.sensitivity.report import Report
from additive_bo.study.loop import minimize
from additive_bo.study.parameters import Categorical, Integer, Real
from additive_bo.study.space import Linear
from additive_bo.study.storage import StorageError
from additive_bo.study.study import Study
from additive_bo.study.trial import Result, Trial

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
