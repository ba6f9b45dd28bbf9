"""The kernels that builders know by name, with their priors.

Every prior is on a logarithm: of a lengthscale over its input's span, or a variance over var(y).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import gpflow
import numpy as np
import tensorflow_probability as tfp

import additive_bo.kernels as K
from additive_bo import checks
from additive_bo.kernels.base import LEVEL_LENGTHSCALE
from additive_bo.kernels.capabilities import StartsFromData
from additive_bo.kernels.orders import subset_totals
from additive_bo.kernels.transforms import Positive, UnitInterval
from additive_bo.models.arguments import Arrays
from additive_bo.models.inputs import Inputs
from additive_bo.models.names import KERNEL_NAMES, KernelLike, check_kernel
from additive_bo.models.priors import Normal, parameter
from additive_bo.models.scale import LatentScale

# Duvenaud et al. stop here too: higher orders cost time, and data rarely tell them apart.
DEFAULT_MAX_ORDER = 10
NUM_COMPONENTS = 10  # of a spectral mixture, as in Wilson and Adams
MAX_COMPONENTS = 100

# One input's effect bends about once over its range.
LENGTHSCALES = Normal(-0.7, 0.7, 1.0)
# Inputs differ far more in how much they matter. Weights are in units of 1/D.
WEIGHTS = Normal(0.0, 1.5, 1.0)
VARIANCE = Normal(0.0, 2.0)


def full_lengthscales(dimension: int) -> Normal:
    """Distances grow like √D, so the lengthscales of a kernel over all inputs must too."""
    return Normal(0.5 * np.log(dimension) - 0.6, 1.0, 1.5)


def order_shares(order: int) -> Normal:
    """Most functions are mainly of low order, but the data can soon overrule that."""
    return Normal(np.append(-2.0, -1.5 * np.log2(np.arange(1, order + 1))), 2.0)


@dataclass(frozen=True)
class Recipe:
    """What a named kernel is built from."""

    inputs: Inputs
    scale: LatentScale
    rows: int
    max_order: int | None = None
    num_components: int = NUM_COMPONENTS

    def __post_init__(self) -> None:
        checks.count("num_components", self.num_components, 1, MAX_COMPONENTS)
        if self.max_order is not None:
            checks.count("max_order", self.max_order)

    @property
    def order(self) -> int:
        return min(self.max_order or DEFAULT_MAX_ORDER, len(self.inputs))

    @property
    def ones(self) -> np.ndarray:
        return np.ones(len(self.inputs))

    @property
    def rbf_units(self) -> np.ndarray:
        """The spans; for a category, a length so short that an RBF sees no order in its levels."""
        return np.where(self.inputs.levels > 0, LEVEL_LENGTHSCALE, self.inputs.spans)

    def lengthscales(self, prior: Normal = LENGTHSCALES) -> gpflow.Parameter:
        return parameter(prior, Positive(self.rbf_units), self.ones.shape)

    def weights(self) -> gpflow.Parameter:
        return parameter(WEIGHTS, Positive(1 / len(self.inputs)), self.ones.shape)

    def order_variances(self, factor_size: float) -> gpflow.Parameter:
        totals = subset_totals(factor_size * self.ones, self.order)[-1]
        return self.scale.variance_parameter(order_shares(self.order), 1 / totals)


def additive(recipe: Recipe) -> K.Additive:
    kernel = K.Additive(recipe.ones, recipe.order)
    kernel.lengthscales, kernel.weights = recipe.lengthscales(), recipe.weights()
    kernel.order_variances = recipe.order_variances(1 / len(recipe.inputs))
    return kernel


def orthogonal(recipe: Recipe) -> K.OrthogonalAdditive:
    kernel = K.OrthogonalAdditive(
        recipe.inputs.measures, 1.0, recipe.order, np.ones(recipe.order + 1)
    )
    kernel.lengthscales = parameter(LENGTHSCALES, Positive(recipe.inputs.spans), recipe.ones.shape)
    kernel.weights = recipe.weights()
    kernel.order_variances = recipe.order_variances(1 / len(recipe.inputs))
    return kernel


def el(recipe: Recipe) -> K.EL:
    kernel = K.EL(recipe.ones, recipe.order)
    # With no weights, only a long lengthscale can switch an input off.
    kernel.lengthscales = recipe.lengthscales(LENGTHSCALES._replace(spread=1.5))
    kernel.order_variances = recipe.order_variances(1.0)
    return kernel


def haad(recipe: Recipe) -> K.HAAD:
    kernel = K.HAAD(recipe.ones)
    kernel.lengthscales = recipe.lengthscales(LENGTHSCALES._replace(spread=1.5))
    kernel.p = parameter(Normal(0.0, 2.0), UnitInterval(), ())  # nearly flat over [0, 1]
    kernel.variance = recipe.scale.variance_parameter(VARIANCE)
    return kernel


def matern(recipe: Recipe) -> K.MixedMatern52:
    inputs = recipe.inputs
    kernel = K.MixedMatern52(recipe.ones, levels=inputs.levels, centre=inputs.centres)
    prior = full_lengthscales(len(inputs))
    kernel.lengthscales = parameter(prior, Positive(inputs.spans), recipe.ones.shape)
    kernel.variance = recipe.scale.variance_parameter(VARIANCE)
    return kernel


class _Role(NamedTuple):
    """The priors of one component of a spectral mixture."""

    log_weight: Normal
    log_variance: Normal
    has_frequency: bool = False


def _roles(count: int, rows: int, dimension: int) -> list[_Role]:
    """Each component keeps the role that `from_data` starts it in.

    Left to itself, a fit explains a trend as half of a slow wave, which then turns back, and lets
    cycles die away just past the data.
    """
    if count <= 2:
        return [_Role(Normal(0.0, 4.0), Normal(0.0, 3.0), has_frequency=True)] * count
    # An envelope of several spans acts as a low polynomial.
    trend = _Role(Normal(9.0, 2.0), Normal(-2.5, 0.5))
    cycle = _Role(Normal(0.0, 4.0), Normal(-1.5, 1.0), has_frequency=True)
    smooth = _Role(Normal(-3.0, 2.0), Normal(0.0, 2.5))
    rough = _Role(Normal(-2.0, 4.0), Normal(5.0 / dimension, 2.5))
    # Free frequencies can fit noise, whatever their prior, so only as many as the data can bear
    # are free: a cycle has D + 1 numbers to learn, and gets six rows for each.
    cycles = min(count - 2, max(rows // (6 * (dimension + 1)), 1))
    return [trend, *[cycle] * cycles, *[smooth] * (count - 2 - cycles), rough]


def spectral_mixture(recipe: Recipe) -> K.SpectralMixture:
    count, spans = recipe.num_components, recipe.inputs.spans
    ones = np.ones((count, len(spans)))
    roles = _roles(count, recipe.rows, len(spans))
    kernel = K.SpectralMixture(ones[:, 0], ones, ones)
    kernel.starts_at_zero = np.array([not role.has_frequency for role in roles])

    means, spreads, _ = np.array([role.log_weight for role in roles]).T
    kernel.weights = recipe.scale.variance_parameter(Normal(means, spreads), ones[:, 0])

    # Frequencies move in units of about a peak's width. They are held near zero, or all but free.
    unit = tfp.bijectors.Scale((0.05 / spans).astype(gpflow.default_float()))
    spreads = np.where(kernel.starts_at_zero, 0.1, 5000.0)
    kernel.means = parameter(Normal(0.0, spreads[:, None]), unit, ones.shape)

    # A variance of 1 in these units is an envelope whose lengthscale is √D spans.
    unit = Positive(1 / (len(spans) * (2 * np.pi * recipe.rbf_units) ** 2))
    means, spreads, _ = np.array([role.log_variance for role in roles]).T
    kernel.variances = parameter(Normal(means[:, None], spreads[:, None]), unit, ones.shape)
    return kernel


_BUILDERS: dict[str, Callable[[Recipe], gpflow.kernels.Kernel]] = {
    function.__name__: function
    for function in (additive, orthogonal, spectral_mixture, haad, el, matern)
}


def build_kernel(
    kernel: KernelLike,
    recipe: Recipe,
    data: Arrays,
    rng: np.random.Generator,
) -> gpflow.kernels.Kernel:
    """The kernel with this name. A Kernel is returned as it is, once it has accepted the data."""
    check_kernel(kernel, KERNEL_NAMES)
    if not isinstance(kernel, str):
        if recipe.max_order is not None or recipe.num_components != NUM_COMPONENTS:
            raise ValueError("max_order and num_components are for named kernels, not for a Kernel")
        kernel(data[0][:1].astype(gpflow.default_float()))
        return kernel
    built = _BUILDERS[kernel](recipe)
    if isinstance(built, StartsFromData):
        built.start_from_data(*data, rng)
    return built
