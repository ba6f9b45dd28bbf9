"""From a GPflow or Trieste model to a report."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gpflow
import numpy as np
import tensorflow as tf
from trieste.models.gpflow import GPflowPredictor
from trieste.space import SearchSpace

from additive_bo.kernels import CategoricalMeasure, Measure
from additive_bo.kernels.capabilities import HasAnova, measures_within
from additive_bo.models.gpr import GPR
from additive_bo.models.inputs import Inputs
from additive_bo.models.posterior import Factors, Posterior, exact_factors
from additive_bo.models.sparse import leverages, sparse_factors
from additive_bo.models.warp import WarpedGPR
from additive_bo.sensitivity.exact import ExactAnalysis
from additive_bo.sensitivity.report import Report
from additive_bo.sensitivity.sampled import SampledAnalysis
from additive_bo.sensitivity.surface import Axis, Surface

# Nearly noise-free fits have huge weights that cancel. Past this error, sampling is more accurate.
_ROUNDING_LIMIT = 1e-4
_LOO_ROWS = 5000


def explain(
    model: Any,
    names: Sequence[str] | None = None,
    *,
    search_space: SearchSpace | None = None,
    seed: int = 0,
) -> Report:
    """Which inputs matter to a fitted model, alone and together, and how.

    An orthogonal kernel has closed forms. Anything else, a warp included, is sampled.

    Args:
        model: a GPflow GPR, SGPR or SVGP, a Trieste model that wraps one, or a `Study`.
        names: of the inputs; by default x0, x1 and so on.
        search_space: where to average. By default, the measures that the model was built with,
            or those of its data.
        seed: for the sampling.
    """
    if hasattr(model, "explain"):
        if names is not None or search_space is not None:
            raise ValueError("a Study brings its own names and search space")
        return model.explain(seed=seed)
    if isinstance(model, GPflowPredictor) and model.encoder is None:
        model = model.model
    surface = surface_of(model, search_space)
    if names is not None:
        if len(set(names)) != len(names) or len(names) != len(surface.axes):
            raise ValueError(f"names must be {len(surface.axes)} different names, got {names!r}")
        axes = [
            axis._replace(name=str(name)) for axis, name in zip(surface.axes, names, strict=True)
        ]
        surface = replace(surface, axes=axes)
    return analyse(surface, seed)


def analyse(surface: Surface, seed: int) -> Report:
    """The report on a surface, in closed form if it has one."""
    kernel, mean = surface.posterior.kernel, surface.posterior.mean_function
    if (
        isinstance(kernel, HasAnova)
        and list(kernel.measures) == list(surface.measures)
        and np.array_equal(_active(kernel, len(surface.axes)), np.arange(len(surface.axes)))
        and isinstance(mean, gpflow.functions.Constant)
        and surface.warp is None
    ):
        exact = ExactAnalysis(surface)
        if exact.rounding <= _ROUNDING_LIMIT * exact.variance:
            return Report(surface, exact, seed)
    return Report(surface, SampledAnalysis(surface, np.random.default_rng(seed)), seed)


def _active(kernel: gpflow.kernels.Kernel, dimension: int) -> np.ndarray:
    return np.arange(dimension)[kernel.active_dims]


def surface_of(model: Any, search_space: SearchSpace | None = None) -> Surface:
    """A snapshot, so that a report stays true to itself when the model is refitted."""
    if not isinstance(model, gpflow.models.GPR | gpflow.models.SGPR | gpflow.models.SVGP):
        raise TypeError(
            "model must be a GPflow GPR, SGPR or SVGP, a Trieste model of one without an encoder, "
            f"or a Study; got {type(model)}"
        )
    if model.num_latent_gps != 1:
        raise ValueError(f"model must have one output, got {model.num_latent_gps}")
    model = copy.deepcopy(model)
    data = [tf.convert_to_tensor(t) for t in getattr(model, "data", ())]
    if isinstance(model, GPR):
        factors = model.factorise(*data)[0]
    elif isinstance(model, gpflow.models.GPR):
        X, Y = data
        noise = model.likelihood.variance_at(X)[:, 0]
        factors = exact_factors(model.kernel, X, Y - model.mean_function(X), noise)[0]
    else:
        factors = sparse_factors(model)
    posterior = Posterior(model.kernel, model.mean_function, factors)
    points = (data[0] if data else factors.basis).numpy()

    measures = _measures(model, points, search_space)
    axes = [
        Axis(f"x{d}", list(range(len(m.points))) if isinstance(m, CategoricalMeasure) else None)
        for d, m in enumerate(measures)
    ]
    warp = (lambda z: model.to_user(z)[0]) if isinstance(model, WarpedGPR) else None
    return Surface(posterior, measures, axes, points, _loo_r2(model, posterior, data), warp)


def _measures(model: Any, points: np.ndarray, search_space: SearchSpace | None) -> list[Measure]:
    if search_space is not None:
        return Inputs(points, search_space).measures
    measures = list((model.inputs if hasattr(model, "inputs") else Inputs(points, None)).measures)
    own = measures_within(model.kernel, np.arange(len(measures)))
    return [own.get(d, measure) for d, measure in enumerate(measures)]


def _loo_r2(model: Any, posterior: Posterior, data: Sequence[tf.Tensor]) -> float | None:
    if not data or not isinstance(model.likelihood, gpflow.likelihoods.Gaussian):
        return None
    X, Y = data
    if isinstance(model, gpflow.models.GPR):
        factors: Factors = posterior.factors
        misses = factors.weights / tf.reduce_sum(tf.square(factors.whitener), 0)[:, None]
    else:
        X, Y = (t[:: -(-len(t) // _LOO_ROWS)] for t in data)
        misses = (Y - posterior.mean(X)) / (1 - leverages(model, posterior, X))
    if isinstance(model, WarpedGPR):
        Y = model.lowest + model.unit * Y
        misses = Y - model.to_user(model.to_latent(Y) - misses)[0]
    return float(1 - np.mean(np.square(misses)) / np.var(Y)) if np.ptp(Y) else 0.0
