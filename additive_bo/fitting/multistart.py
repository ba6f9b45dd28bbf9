"""Fitting a GPflow model from several starts."""

import warnings

import gpflow
import numpy as np
import tensorflow as tf

from additive_bo import checks
from additive_bo.fitting.loss import Loss, Rows
from additive_bo.fitting.variational import train_variational
from additive_bo.fitting.vector import ParameterVector, VectorPrior
from additive_bo.kernels.capabilities import StartsFromData
from additive_bo.models.arguments import Seed, generator
from additive_bo.models.gpr import GPR
from additive_bo.models.inducing import choose_inducing_points
from additive_bo.models.sparse import SGPR, SVGP

_NUM_STARTS = 5
# Starts are compared on at most this many rows, which find the right basin at little cost.
_SCREENING_ROWS = 600
# The collapsed bound holds several matrices of rows by inducing points. Predictions use all rows.
_SPARSE_ROWS = 10_000
_FAR = 3.0  # between two logarithms
_HIGH_FLOOR = 0.01  # of var(y), for the noise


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
        kernel = model.kernel
        num_starts = kernel.num_starts if isinstance(kernel, StartsFromData) else _NUM_STARTS
    checks.count("num_starts", num_starts)
    _warn_of_a_high_floor(model)
    rng = generator(seed)
    if isinstance(model, SVGP):
        _leave_the_wrong_units(ParameterVector(model))
        train_variational(model, rng)
    elif not model.trainable_parameters or has_constant_outputs(model):
        return
    elif isinstance(model, SGPR):
        _fit_sparse(model, rng, num_starts)
    else:
        _fit(ParameterVector(model), rng, num_starts)


def _warn_of_a_high_floor(model: gpflow.models.GPModel) -> None:
    """GPflow's default floor on the noise takes no account of the data's units."""
    floor, variance = getattr(model.likelihood, "variance_lower_bound", 0), np.var(model.data[1])
    if 0 < _HIGH_FLOOR * variance < floor:
        warnings.warn(
            f"The likelihood allows no noise variance below {floor:g}, and all of Y has "
            f"{variance:.2g}. Give it a lower variance_lower_bound, or use build_gpr.",
            RuntimeWarning,
            stacklevel=3,
        )


def has_constant_outputs(model: gpflow.models.GPModel) -> bool:
    """If so, a fit would only shrink every variance towards zero."""
    return np.ptp(model.data[1].numpy()) == 0


def subset(data: Rows, rows: int, rng: np.random.Generator) -> Rows:
    """At most so many of the rows."""
    X, Y = map(tf.convert_to_tensor, data)
    if len(X) <= rows:
        return X, Y
    index = rng.choice(len(X), rows, replace=False)
    return tf.gather(X, index), tf.gather(Y, index)


def forget_fit(model: GPR, rng: np.random.Generator) -> None:
    """Move the parameters to values that owe nothing to earlier data."""
    if model.trainable_parameters:
        parameters = ParameterVector(model)
        parameters.write(parameters.prior().mode(otherwise=parameters.typical()))
    if isinstance(model.kernel, StartsFromData):
        X, Y = (array.numpy() for array in model.data)
        model.kernel.start_from_data(X, model.outputs.at_latent_size(Y), rng)


def new_start(
    parameters: ParameterVector, prior: VectorPrior, rng: np.random.Generator
) -> np.ndarray:
    """Somewhere else to start from. This overwrites the model's parameters."""
    model, start = parameters.model, prior.random_start(parameters.typical(), rng)
    if not isinstance(model.kernel, StartsFromData):
        return start
    parameters.write(start)
    X, Y = model.data[0].numpy(), model.data[1].numpy()[:, :1]
    if isinstance(model, GPR):
        Y = model.outputs.at_latent_size(Y)
    model.kernel.start_from_data(X, Y, rng)
    return parameters.read()


def _fit(parameters: ParameterVector, rng: np.random.Generator, num_starts: int) -> None:
    """Run every start a little, the best third further, and the best to convergence."""
    prior, present = parameters.prior(), parameters.read()
    best = present
    try:
        others = []
        for _ in range(num_starts - 1):
            parameters.write(present)
            others.append(new_start(parameters, prior, rng))
        screening = Loss(parameters, prior, subset(parameters.model.data, _SCREENING_ROWS, rng))
        fits = [screening.minimise(start, steps=30, tolerance=1e-3) for start in (present, *others)]
        fits = sorted(fits, key=lambda f: f.loss)[: max(round(num_starts / 3), 1)]
        fits = [screening.minimise(f.vector, steps=150, tolerance=1e-4) for f in fits]
        final = Loss(parameters, prior).minimise(min(fits, key=lambda f: f.loss).vector, steps=500)
        if np.isfinite(final.loss):
            best = final.vector
        else:
            message = "No start gave a finite likelihood, so the parameters are unchanged."
            warnings.warn(message, RuntimeWarning, stacklevel=3)
    finally:
        parameters.write(best)


def _leave_the_wrong_units(parameters: ParameterVector) -> None:
    """Stochastic training has a single start, and cannot travel far from it."""
    present, typical = parameters.read(), parameters.typical()
    parameters.write(np.where(np.abs(present - typical) > _FAR, typical, present))


def _fit_sparse(model: SGPR, rng: np.random.Generator, num_starts: int) -> None:
    """Start from an exact fit to a few rows, whose kernel then chooses the inducing points."""
    few = subset(model.data, _SCREENING_ROWS, rng)
    shared = (model.kernel, model.likelihood, model.inputs, model.outputs, model.mean_function)
    exact = GPR(few, *shared)
    model.set_data(model.data)  # the two share a scale, which must be that of all the rows
    _fit(ParameterVector(exact), rng, num_starts)
    refit_sparse(model, rng, steps=40)


def refit_sparse(model: SGPR, rng: np.random.Generator, steps: int) -> None:
    """Choose the inducing points again, then improve the bound from the present parameters."""
    parameters, Z = ParameterVector(model), model.inducing_variable.Z
    Z.assign(choose_inducing_points(model.kernel, model.data[0].numpy(), Z.shape[0]))
    best = parameters.read()
    try:
        loss = Loss(parameters, parameters.prior(), subset(model.data, _SPARSE_ROWS, rng))
        best = loss.minimise(best, steps, tolerance=1e-2).vector
    finally:
        parameters.write(best)
