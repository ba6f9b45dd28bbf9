"""How far a report can be trusted."""

import copy

import gpflow
import numpy as np

from additive_bo.fitting.validation import Validation, with_refitting, without_refitting
from additive_bo.models.base import ScaledModel
from additive_bo.models.gpr import GPR
from additive_bo.models.inputs import Inputs
from additive_bo.models.outputs import OutputTransform
from additive_bo.models.posterior import Posterior
from additive_bo.surrogate.describing import fit_to_describe

_LEAST_R2 = 0.5  # below it, the model leaves more unexplained than it explains
_RECIPES_PER_R2 = 35
# With more data than either, a few parameters cannot have fitted the noise, and refits are slow.
_REFIT_UP_TO_RECIPES, _REFIT_UP_TO_ROWS = 1000, 3000


def needed_r2(recipes: int) -> float:
    """For a report to be trusted. A few recipes can line up by chance, so they need more."""
    return max(_LEAST_R2, 1 - recipes / _RECIPES_PER_R2)


def validate(posterior: Posterior, seed: int) -> Validation | None:
    """The lower of two scores: that of the model as it stands, and that of fits to other recipes.

    The first alone would flatter a fitted model, and the second one that was never fitted.
    """
    model = posterior.model
    if not hasattr(model, "data") or not isinstance(model.likelihood, gpflow.likelihoods.Gaussian):
        return None
    X = np.asarray(model.data[0])
    inputs = model.inputs if isinstance(model, ScaledModel) else Inputs(X, None)
    score, recipes = without_refitting(posterior, inputs)
    is_small = recipes <= _REFIT_UP_TO_RECIPES and len(X) <= _REFIT_UP_TO_ROWS
    if is_small and model.trainable_parameters:
        exact = _as_exact(copy.deepcopy(model), inputs)
        score = min(score, with_refitting(exact, fit_to_describe, np.random.default_rng(seed)))
    return Validation(score, recipes)


def _as_exact(model: gpflow.models.GPModel, inputs: Inputs) -> GPR:
    if isinstance(model, GPR):
        return model
    outputs = model.outputs if isinstance(model, ScaledModel) else OutputTransform()
    return GPR(model.data, model.kernel, model.likelihood, inputs, outputs, model.mean_function)
