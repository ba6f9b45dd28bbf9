"""GPflow models from data in the user's units."""

from typing import Any

import gpflow
import numpy as np
from trieste.space import SearchSpace

from additive_bo import checks
from additive_bo.kernels.transforms import Positive
from additive_bo.models.arguments import Seed, as_arrays, generator
from additive_bo.models.gpr import GPR
from additive_bo.models.inputs import Inputs
from additive_bo.models.named_kernels import Recipe, build_kernel
from additive_bo.models.outputs import REGRESSION_NOISE, OutputScale
from additive_bo.models.priors import Belief, parameter
from additive_bo.models.sparse import SGPR, SVGP, observes_latent

NUM_INDUCING = 256
_MAX_INDUCING = 5000


def build_gpr(
    data: Any,
    search_space: SearchSpace | None = None,
    kernel: str | gpflow.kernels.Kernel = "additive",
    *,
    max_order: int | None = None,
    num_components: int = 10,
    noise_variance: float | None = None,
    seed: Seed = None,
) -> GPR:
    """An exact GPflow model with priors, ready for `fit`. It predicts in the units of the data.

    Args:
        data: a Trieste Dataset or a pair (X, Y), with at most 10,000 rows.
        search_space: gives each input its measure and its scale. Without one, the data do.
        kernel: `"additive"`, `"orthogonal"`, `"spectral_mixture"`, `"haad"`, `"el"`, `"matern"`,
            or a Kernel, which sees the raw inputs and keeps its priors.
        max_order: the highest order of interaction. The default is min(D, 10).
        num_components: of a spectral mixture.
        noise_variance: the variance of the observation noise, if it is known.
        seed: for a spectral mixture's starting values.
    """
    X, Y = as_arrays(data)
    recipe = Recipe(Inputs(X, search_space), OutputScale(), len(X), max_order, num_components)
    recipe.outputs.calibrate(Y)
    likelihood = recipe.outputs.gaussian_likelihood(REGRESSION_NOISE, noise_variance)
    built = build_kernel(kernel, recipe, (X, Y), generator(seed))
    return GPR((X, Y), built, likelihood, recipe.inputs, recipe.outputs)


def build_sparse(
    data: Any,
    search_space: SearchSpace | None = None,
    kernel: str | gpflow.kernels.Kernel = "additive",
    *,
    likelihood: gpflow.likelihoods.Likelihood | None = None,
    num_inducing: int = NUM_INDUCING,
    max_order: int | None = None,
    num_components: int = 10,
    noise_variance: float | None = None,
    seed: Seed = None,
) -> SGPR | SVGP:
    """An SGPR, or an SVGP if a `likelihood` is given, ready for `fit`.

    The `num_inducing` points are rows of the data. The other arguments are those of `build_gpr`.
    """
    X, Y = as_arrays(data)
    checks.count("num_inducing", num_inducing, 1, _MAX_INDUCING)
    recipe = Recipe(Inputs(X, search_space), OutputScale(), len(X), max_order, num_components)
    if observes_latent(likelihood):
        recipe.outputs.calibrate(Y)
    built = build_kernel(kernel, recipe, (X, Y), generator(seed))
    shared = (recipe.inputs, recipe.outputs, num_inducing)
    if likelihood is None:
        noise = recipe.outputs.gaussian_likelihood(REGRESSION_NOISE, noise_variance)
        return SGPR((X, Y), built, noise, *shared)
    if noise_variance is not None:
        raise ValueError("give either likelihood or noise_variance, not both")
    _prepare(likelihood, Y, recipe.outputs)
    return SVGP((X, Y), built, likelihood, *shared)


def _prepare(
    likelihood: gpflow.likelihoods.Likelihood, Y: np.ndarray, outputs: OutputScale
) -> None:
    """Check class labels, and put a free noise parameter on the scale of the data."""
    classes = 2 if isinstance(likelihood, gpflow.likelihoods.Bernoulli) else None
    classes = getattr(likelihood, "num_classes", classes)
    if classes:
        signed = classes == 2 and set(np.unique(Y)) <= {-1, 1}  # Bernoulli reads -1 as 0
        signed = signed and isinstance(likelihood, gpflow.likelihoods.Bernoulli)
        valid = np.isin(Y, np.arange(classes)) | signed
        checks.require("Y", Y, valid, f"a class label from 0 to {classes - 1}")
    name = "variance" if getattr(likelihood, "variance", None) is not None else "scale"
    noise: Any = getattr(likelihood, name, None)
    free = isinstance(noise, gpflow.Parameter) and noise.trainable and noise.prior is None
    if observes_latent(likelihood) and free and not noise.shape:
        if name == "variance":
            likelihood.variance = outputs.gaussian_likelihood(REGRESSION_NOISE).variance
        else:
            likelihood.scale = parameter(Belief(-1.5, 1.5), Positive(1.0, outputs.spread), ())
