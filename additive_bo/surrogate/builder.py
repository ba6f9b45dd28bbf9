"""The Trieste model for some data and a search space."""

from dataclasses import dataclass

import gpflow
import numpy as np
from numpy.typing import ArrayLike
from trieste.space import SearchSpace

from additive_bo.models.arguments import Arrays, Data, Seed, as_arrays, generator
from additive_bo.models.bowl import Bowl
from additive_bo.models.builders import NUM_INDUCING
from additive_bo.models.gpr import GPR
from additive_bo.models.inputs import AnySpace, Inputs
from additive_bo.models.named_kernels import NUM_COMPONENTS, Recipe, build_kernel
from additive_bo.models.names import AUTO, KERNEL_NAMES, KernelLike, check_kernel
from additive_bo.models.noise import (
    NOISE_FLOOR,
    REGRESSION_NOISE,
    gaussian_likelihood,
    known_variances,
)
from additive_bo.models.outputs import OutputTransform
from additive_bo.models.priors import Normal
from additive_bo.models.sparse import SGPR
from additive_bo.models.warp import LogWarp
from additive_bo.surrogate import structures
from additive_bo.surrogate.contest import AsBuilt, Contest
from additive_bo.surrogate.model import Surrogate
from additive_bo.surrogate.refitting import SparseRefitter

# Past this many points, one exact likelihood takes about a second.
SPARSE_FROM = 3000
# Objectives are often deterministic, and their minima are found to many digits.
_OBJECTIVE_NOISE = Normal(-7.0, 2.5)
_LOW_NOISE_FLOOR = 1e-12


def build_model(
    data: Data,
    search_space: SearchSpace | None,
    kernel: KernelLike = AUTO,
    *,
    max_order: int | None = None,
    num_components: int = NUM_COMPONENTS,
    noise_variance: ArrayLike | None = None,
    warp: bool | None = None,
    sparse: bool | None = None,
    seed: Seed = None,
) -> Surrogate:
    """A model for `BayesianOptimizer` or `AskTellOptimizer`, which fit it.

    Args:
        data: as for `build_gpr`.
        search_space: gives each input its measure and its scale.
        kernel: `"auto"`, which averages over additive structures and a full kernel, or
            any kernel that `build_gpr` takes.
        max_order: as for `build_gpr`; for `"auto"` the default is 2.
        num_components: as for `build_gpr`.
        noise_variance: as for `build_gpr`.
        warp: whether to fit a logarithmic warp of the outputs. By default only `"auto"` does.
        sparse: whether to use inducing points, as `build_sparse` does. The default is yes past
            3,000 points. A sparse model has no warp, and `"auto"` then fits just the sum of its
            kernels.
        seed: for the fits and the trajectories.
    """
    check_kernel(kernel, (AUTO, *KERNEL_NAMES))
    arrays = as_arrays(data)
    if sparse is None:
        sparse = len(arrays[0]) > SPARSE_FROM and not warp
    if warp is None:
        warp = kernel == AUTO and not sparse
    known = known_variances(noise_variance, len(arrays[0]))
    plan = Plan(
        kernel,
        warp,
        sparse,
        heeds_outliers=kernel == AUTO,
        max_order=max_order,
        num_components=num_components,
    )
    return plan.build(arrays, search_space, generator(seed), known)


@dataclass(frozen=True)
class Plan:
    """The arguments of `build_model`, with nothing left to decide.

    A surrogate that is `for_search` alone keeps its best fit, and needs no average. One that
    `heeds_outliers` takes none of them for noise.
    """

    kernel: KernelLike
    warp: bool
    sparse: bool
    for_search: bool = False
    heeds_outliers: bool = False
    max_order: int | None = None
    num_components: int = NUM_COMPONENTS

    def build(
        self,
        data: Arrays,
        space: AnySpace | None,
        rng: np.random.Generator,
        known_noise: np.ndarray | None = None,
    ) -> Surrogate:
        """The surrogate, not yet fitted."""
        model = self.model(data, space, rng, known_noise)
        if isinstance(model, SGPR):
            return Surrogate(model, SparseRefitter(model), rng)
        is_auto = self.kernel == AUTO
        contenders = structures.STRUCTURES if is_auto else [AsBuilt()]
        averages = is_auto and not self.for_search
        return Surrogate(model, Contest(model, contenders, averages, self.heeds_outliers), rng)

    def model(
        self,
        data: Arrays,
        space: AnySpace | None,
        rng: np.random.Generator,
        known_noise: np.ndarray | None = None,
    ) -> GPR | SGPR:
        """Its GPflow model."""
        if self.sparse and self.warp:
            raise ValueError("a sparse model cannot have a warp")
        X, is_auto = data[0], self.kernel == AUTO
        inputs, outputs = Inputs(X, space), OutputTransform()
        if self.warp:
            outputs = LogWarp(0.0 if known_noise is None else float(known_noise.mean()))
        kernel, scale = self._kernel(data, inputs, outputs, rng), outputs.scale
        if self.sparse:
            likelihood = gaussian_likelihood(scale, REGRESSION_NOISE, X, known_noise)
            return SGPR(data, kernel, likelihood, inputs, outputs, 2 * NUM_INDUCING)
        floor = _LOW_NOISE_FLOOR if is_auto or self.warp else NOISE_FLOOR
        likelihood = gaussian_likelihood(scale, _OBJECTIVE_NOISE, X, known_noise, floor, self.warp)
        return GPR(
            data, kernel, likelihood, inputs, outputs, Bowl(inputs, scale) if is_auto else None
        )

    def _kernel(
        self, data: Arrays, inputs: Inputs, outputs: OutputTransform, rng: np.random.Generator
    ) -> gpflow.kernels.Kernel:
        X, Y = data
        outputs.calibrate(Y)
        if self.kernel == AUTO:
            order = structures.MAX_ORDER if self.max_order is None else self.max_order
            recipe = Recipe(inputs, outputs.scale, len(X), order, self.num_components)
            return structures.DefaultKernel(structures.STRUCTURES, recipe)
        recipe = Recipe(inputs, outputs.scale, len(X), self.max_order, self.num_components)
        return build_kernel(self.kernel, recipe, (X, outputs.at_latent_size(Y)), rng)
