"""From a GPflow or Trieste model to a report."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol, runtime_checkable

import gpflow
import numpy as np
from trieste.models.gpflow import GPflowPredictor
from trieste.space import SearchSpace

from additive_bo.kernels import CategoricalMeasure, Measure
from additive_bo.kernels.capabilities import HasAnova, measures_within
from additive_bo.models.conditioning import posterior_of
from additive_bo.models.inputs import Inputs
from additive_bo.models.outputs import IdentityLink
from additive_bo.sensitivity.exact import ExactAnalysis
from additive_bo.sensitivity.report import Report
from additive_bo.sensitivity.sampled import SampledAnalysis
from additive_bo.sensitivity.surface import Axis, Surface
from additive_bo.space.space import Space
from additive_bo.surrogate.describing import fit_to_describe, has_structures
from additive_bo.surrogate.model import Surrogate

# Nearly noise-free fits have huge weights that cancel. Past this error, sampling is more accurate.
_ROUNDING_LIMIT = 1e-4


@runtime_checkable
class Explainable(Protocol):
    """A `Study`, which knows its own models and names."""

    def explain(self, *, seed: int) -> Report: ...


def explain(
    model: gpflow.models.GPModel | GPflowPredictor | Explainable,
    names: Sequence[str] | None = None,
    *,
    search_space: SearchSpace | None = None,
    seed: int = 0,
) -> Report:
    """Which inputs matter to a fitted model, alone and together, and how.

    An orthogonal kernel has closed forms. Anything else, a warp included, is sampled. The
    `"auto"` Trieste model is fitted for its minimum, so a copy is first refitted for all results.

    Args:
        model: a GPflow GPR, SGPR or SVGP, a Trieste model that wraps one, or a `Study`.
        names: of the inputs; by default x0, x1 and so on.
        search_space: where to average. By default, the measures that the model was built with,
            or those of its data.
        seed: for the sampling.
    """
    if isinstance(model, Explainable):
        if names is not None or search_space is not None:
            raise ValueError("a Study brings its own names and search space")
        return model.explain(seed=seed)
    if isinstance(model, Surrogate) and has_structures(model.model):
        model = copy.deepcopy(model.model)
        fit_to_describe(model, np.random.default_rng(seed))
    surface = surface_of(model, search_space)
    if names is not None:
        if len(set(names)) != len(names) or len(names) != len(surface.axes):
            raise ValueError(f"names must be {len(surface.axes)} different names, got {names!r}")
        axes = [
            axis._replace(name=str(name)) for axis, name in zip(surface.axes, names, strict=True)
        ]
        surface = replace(surface, axes=axes)
    return analyse(surface, seed)


def explain_in_space(model: gpflow.models.GPModel, space: Space, unit: float, seed: int) -> Report:
    """The report on `unit` times a model of the space's points, in terms of its parameters."""
    axes = [Axis(name, p.choices, p.log) for name, p in space.parameters.items()]
    return analyse(replace(surface_of(model), axes=axes, sign=np.sign(unit), unit=abs(unit)), seed)


def analyse(surface: Surface, seed: int) -> Report:
    """The report on a surface, in closed form if it has one."""
    kernel, mean = surface.posterior.model.kernel, surface.posterior.model.mean_function
    if (
        isinstance(kernel, HasAnova)
        and list(kernel.measures) == list(surface.measures)
        and np.array_equal(_active(kernel, len(surface.axes)), np.arange(len(surface.axes)))
        and isinstance(mean, gpflow.functions.Constant)
        and isinstance(surface.posterior.link, IdentityLink)
    ):
        exact = ExactAnalysis(surface)
        if exact.rounding <= _ROUNDING_LIMIT * exact.variance:
            return Report(surface, exact, seed)
    return Report(surface, SampledAnalysis(surface, np.random.default_rng(seed)), seed)


def _active(kernel: gpflow.kernels.Kernel, dimension: int) -> np.ndarray:
    return np.arange(dimension)[kernel.active_dims]


def surface_of(
    model: gpflow.models.GPModel | GPflowPredictor, search_space: SearchSpace | None = None
) -> Surface:
    """A snapshot, so that a report stays true to itself when the model is refitted."""
    if isinstance(model, GPflowPredictor) and model.encoder is None:
        model = model.model
    if not isinstance(model, gpflow.models.GPR | gpflow.models.SGPR | gpflow.models.SVGP):
        raise TypeError(
            "model must be a GPflow GPR, SGPR or SVGP, a Trieste model of one without an encoder, "
            f"or a Study; got {type(model)}"
        )
    if model.num_latent_gps != 1:
        raise ValueError(f"model must have one output, got {model.num_latent_gps}")
    posterior = posterior_of(copy.deepcopy(model))
    model = posterior.model
    points = np.asarray(model.data[0] if hasattr(model, "data") else posterior.factors.basis)
    measures = _measures(model, points, search_space)
    axes = [
        Axis(f"x{d}", list(range(len(m.points))) if isinstance(m, CategoricalMeasure) else None)
        for d, m in enumerate(measures)
    ]
    return Surface(posterior, measures, axes, points)


def _measures(
    model: gpflow.models.GPModel, points: np.ndarray, search_space: SearchSpace | None
) -> list[Measure]:
    if search_space is not None:
        return Inputs(points, search_space).measures
    measures = list((model.inputs if hasattr(model, "inputs") else Inputs(points, None)).measures)
    own = measures_within(model.kernel, np.arange(len(measures)))
    return [own.get(d, measure) for d, measure in enumerate(measures)]
