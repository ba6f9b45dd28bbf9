from . import acquisition, kernels, plots, sensitivity
from .acquisition.rule import build_rule
from .fitting.comparison import compare_kernels
from .fitting.multistart import fit
from .models.builders import build_gpr, build_sparse
from .ops.runtime.backend import backend
from .sensitivity.explain import explain
from .sensitivity.report import Report
from .space.constraints import Linear
from .space.parameters import Categorical, Integer, Real
from .space.space import SpaceExhaustedError
from .study.loop import minimize
from .study.storage import StorageError
from .study.study import Study
from .study.trial import Result, Trial
from .surrogate.builder import build_model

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
    "acquisition",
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
    "sensitivity",
]
