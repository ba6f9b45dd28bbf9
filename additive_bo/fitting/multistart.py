"""Fitting a GPflow model from several starts."""

import warnings
from typing import Any

import gpflow
import numpy as np
import tensorflow as tf

from additive_bo import checks
from additive_bo.fitting.loss import Fit, Objective, Prior
from additive_bo.fitting.variational import train_variational
from additive_bo.kernels.capabilities import StartsFromData
from additive_bo.models.arguments import Seed, generator
from additive_bo.models.gpr import GPR
from additive_bo.models.sparse import SGPR, SVGP, choose_inducing_points

# Starts are compared on at most this many rows, which find the right basin at little cost.
_SCREENING_ROWS = 600
# The collapsed bound holds several matrices of rows by inducing points. Predictions use all rows.
_SPARSE_ROWS = 10_000


def fit(model: gpflow.models.GPModel, seed: Seed = None, *, num_starts: int | None = None) -> None:
    """Maximise a model's posterior density, in place.

    Args:
        model: from `build_gpr` or `build_sparse`, or any GPflow model that holds its data.
        seed: for the random starts.
        num_starts: the present values count as one. The default is 5, and 12 for a spectral
            mixture, whose likelihood has many more local maxima.
    """
    if not isinstance(model, gpflow.models.GPModel) or not hasattr(model, "data"):
        raise TypeError(f"model must be a GPflow model that holds its data, got {type(model)}")
    if num_starts is None:
        num_starts = model.kernel.num_starts if isinstance(model.kernel, StartsFromData) else 5
    checks.count("num_starts", num_starts)
    rng = generator(seed)
    if isinstance(model, SVGP):
        train_variational(model, rng)
    elif not model.trainable_parameters or is_featureless(model):
        return
    elif isinstance(model, SGPR):
        _fit_sparse(model, rng, num_starts)
    else:
        _fit(Objective(model), rng, num_starts)


def is_featureless(model: gpflow.models.GPModel) -> bool:
    """Whether all outputs are equal. A fit would then only shrink every variance towards zero."""
    return not np.ptp(model.data[1].numpy())


def subset(data: Any, rows: int, rng: np.random.Generator) -> tuple[tf.Tensor, tf.Tensor]:
    """At most so many of the rows."""
    X, Y = map(tf.convert_to_tensor, data)
    if len(X) <= rows:
        return X, Y
    index = rng.choice(len(X), rows, replace=False)
    return tf.gather(X, index), tf.gather(Y, index)


def new_start(
    objective: Objective, prior: Prior, around: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Somewhere else to start from. This overwrites the model's parameters."""
    model = objective.model
    start = objective.random_start(prior, around, rng)
    if not isinstance(model.kernel, StartsFromData):
        return start
    objective.write(start)
    model.kernel.start_from_data(model.data[0].numpy(), _targets(model), rng)
    return objective.read()


def _targets(model: gpflow.models.GPModel) -> np.ndarray:
    """The outputs, on about the scale of the latent function."""
    Y = model.data[1].numpy()[:, :1]
    return Y / (Y.std() or 1.0) * model.outputs.spread.numpy() if isinstance(model, GPR) else Y


def _fit(objective: Objective, rng: np.random.Generator, num_starts: int) -> None:
    """Run every start a little, the better half further, and the best to convergence."""
    prior, present = objective.prior(), objective.read()
    best = Fit(np.inf, present)
    try:
        starts = [
            present,
            *(new_start(objective, prior, present, rng) for _ in range(num_starts - 1)),
        ]
        few = subset(objective.model.data, _SCREENING_ROWS, rng)
        fits = [objective.minimise(start, prior, 30, few, 1e-3) for start in starts]
        fits = sorted(fits, key=lambda f: f.loss)[: (num_starts + 1) // 3 or 1]
        fits = [objective.minimise(f.vector, prior, 150, few, 1e-4) for f in fits]
        final = objective.minimise(min(fits, key=lambda f: f.loss).vector, prior, 500)
        if np.isfinite(final.loss):
            best = final
        else:
            message = "No start gave a finite likelihood, so the parameters are unchanged."
            warnings.warn(message, RuntimeWarning, stacklevel=3)
    finally:
        objective.write(best.vector)


def _fit_sparse(model: SGPR, rng: np.random.Generator, num_starts: int) -> None:
    """Start from an exact fit to a few rows, whose kernel then chooses the inducing points."""
    few = subset(model.data, _SCREENING_ROWS, rng)
    exact = GPR(few, model.kernel, model.likelihood, model.inputs, model.outputs)
    exact.mean_function = model.mean_function
    model.set_data(model.data)  # the two share a scale, which must be that of all the rows
    _fit(Objective(exact), rng, num_starts)
    refit_sparse(Objective(model), rng)


def refit_sparse(objective: Objective, rng: np.random.Generator, steps: int = 40) -> None:
    """Choose the inducing points again, then improve the bound from the present parameters."""
    model = objective.model
    Z = model.inducing_variable.Z
    Z.assign(choose_inducing_points(model.kernel, model.data[0].numpy(), Z.shape[0]))
    best = objective.read()
    try:
        rows = subset(model.data, _SPARSE_ROWS, rng)
        best = objective.minimise(best, objective.prior(), steps, rows, 1e-2).vector
    finally:
        objective.write(best)
