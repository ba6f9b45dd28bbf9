"""GPflow models from data in the user's units."""

import gpflow
import numpy as np
from numpy.typing import ArrayLike
from trieste.space import SearchSpace

from additive_bo import checks
from additive_bo.kernels.transforms import Positive
from additive_bo.models.arguments import Data, Seed, as_arrays, generator
from additive_bo.models.gpr import GPR
from additive_bo.models.inputs import Inputs
from additive_bo.models.named_kernels import NUM_COMPONENTS, Recipe, build_kernel
from additive_bo.models.names import KernelLike
from additive_bo.models.noise import (
    NOISE_FLOOR,
    REGRESSION_NOISE,
    gaussian_likelihood,
    known_variances,
)
from additive_bo.models.outputs import OutputTransform, Unscaled
from additive_bo.models.priors import Normal, parameter
from additive_bo.models.scale import LatentScale
from additive_bo.models.sparse import SGPR, SVGP

NUM_INDUCING = 256
_MAX_INDUCING = 5000
_ADDITIVE_NOISES = (gpflow.likelihoods.Gaussian, gpflow.likelihoods.StudentT)
_LOG_NOISE_SCALE = Normal(-1.5, 1.5)  # about REGRESSION_NOISE, for a standard deviation


def build_gpr(
    data: Data,
    search_space: SearchSpace | None = None,
    kernel: KernelLike = "additive",
    *,
    max_order: int | None = None,
    num_components: int = NUM_COMPONENTS,
    noise_variance: ArrayLike | None = None,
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
        noise_variance: the variance of the observation noise, if it is known: one number, or one
            for each row. Points that are added later have the mean of those.
        seed: for a spectral mixture's starting values.
    """
    X, Y = as_arrays(data)
    inputs, outputs = Inputs(X, search_space), OutputTransform()
    outputs.calibrate(Y)
    recipe = Recipe(inputs, outputs.scale, len(X), max_order, num_components)
    known = known_variances(noise_variance, len(X))
    likelihood = gaussian_likelihood(outputs.scale, REGRESSION_NOISE, X, known)
    built = build_kernel(kernel, recipe, (X, Y), generator(seed))
    return GPR((X, Y), built, likelihood, inputs, outputs)


def build_sparse(
    data: Data,
    search_space: SearchSpace | None = None,
    kernel: KernelLike = "additive",
    *,
    likelihood: gpflow.likelihoods.Likelihood | None = None,
    num_inducing: int = NUM_INDUCING,
    max_order: int | None = None,
    num_components: int = NUM_COMPONENTS,
    noise_variance: ArrayLike | None = None,
    seed: Seed = None,
) -> SGPR | SVGP:
    """An SGPR, or an SVGP if a `likelihood` is given, ready for `fit`.

    The `num_inducing` points are rows of the data. The other arguments are those of `build_gpr`.
    """
    X, Y = as_arrays(data)
    checks.count("num_inducing", num_inducing, 1, _MAX_INDUCING)
    if likelihood is not None and noise_variance is not None:
        raise ValueError("give either likelihood or noise_variance, not both")
    # Behind a link function, the latent function does not have the units of y.
    has_units = likelihood is None or isinstance(likelihood, _ADDITIVE_NOISES)
    inputs, outputs = Inputs(X, search_space), OutputTransform() if has_units else Unscaled()
    outputs.calibrate(Y)
    recipe = Recipe(inputs, outputs.scale, len(X), max_order, num_components)
    built = build_kernel(kernel, recipe, (X, Y), generator(seed))
    if likelihood is None:
        known = known_variances(noise_variance, len(X))
        noise = gaussian_likelihood(outputs.scale, REGRESSION_NOISE, X, known)
        return SGPR((X, Y), built, noise, inputs, outputs, num_inducing)
    _check_labels(likelihood, Y)
    _give_noise_a_prior(likelihood, outputs.scale)
    return SVGP((X, Y), built, likelihood, inputs, outputs, num_inducing)


def _check_labels(likelihood: gpflow.likelihoods.Likelihood, Y: np.ndarray) -> None:
    if isinstance(likelihood, gpflow.likelihoods.Bernoulli):
        if np.isin(Y, [-1, 1]).all():  # Bernoulli reads -1 as 0
            return
        classes = 2
    else:
        classes = getattr(likelihood, "num_classes", 0)
    if classes:
        valid = np.isin(Y, np.arange(classes))
        checks.require("Y", Y, valid, f"a class label from 0 to {classes - 1}")


def _give_noise_a_prior(likelihood: gpflow.likelihoods.Likelihood, scale: LatentScale) -> None:
    """Put one trainable noise parameter on the scale of the data, unless it has a prior."""
    if not isinstance(likelihood, _ADDITIVE_NOISES):
        return
    if _is_free_scalar(getattr(likelihood, "variance", None)):
        likelihood.variance = scale.variance_parameter(REGRESSION_NOISE, floor=NOISE_FLOOR)
    elif _is_free_scalar(likelihood.scale):
        likelihood.scale = parameter(_LOG_NOISE_SCALE, Positive(1.0, scale.spread), ())


def _is_free_scalar(noise: object) -> bool:
    if not isinstance(noise, gpflow.Parameter):
        return False
    return noise.trainable and noise.prior is None and noise.shape.rank == 0
