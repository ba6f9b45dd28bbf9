"""The Trieste model for some data and a search space."""

from dataclasses import dataclass

import gpflow
import numpy as np
from trieste.space import SearchSpace

from additive_bo.models.arguments import Arrays, Data, Seed, as_arrays, generator
from additive_bo.models.bowl import Bowl
from additive_bo.models.builders import NUM_INDUCING
from additive_bo.models.gpr import GPR
from additive_bo.models.inputs import AnySpace, Inputs
from additive_bo.models.named_kernels import NUM_COMPONENTS, Recipe, build_kernel
from additive_bo.models.names import AUTO, KERNEL_NAMES, KernelLike, check_kernel
from additive_bo.models.outputs import OutputTransform
from additive_bo.models.priors import Normal
from additive_bo.models.scale import REGRESSION_NOISE
from additive_bo.models.sparse import SGPR
from additive_bo.models.warp import LogWarp
from additive_bo.surrogate import structures
from additive_bo.surrogate.contest import AsBuilt, Contest
from additive_bo.surrogate.model import Surrogate
from additive_bo.surrogate.penalties import PenaltyCap
from additive_bo.surrogate.refitting import SparseRefitter

# Past this many points, one exact likelihood takes about a second.
SPARSE_FROM = 3000
# Objectives are often deterministic, and their minima are found to many digits.
_OBJECTIVE_NOISE = Normal(-7.0, 2.5)
_WARPED_NOISE_FLOOR = 1e-12


def build_model(
    data: Data,
    search_space: SearchSpace | None,
    kernel: KernelLike = AUTO,
    *,
    max_order: int | None = None,
    num_components: int = NUM_COMPONENTS,
    noise_variance: float | None = None,
    warp: bool | None = None,
    sparse: bool | None = None,
    seed: Seed = None,
) -> Surrogate:
    """A model for `BayesianOptimizer` or `AskTellOptimizer`, which fit it.

    Args:
        data: as for `build_gpr`.
        search_space: gives each input its measure and its scale.
        kernel: `"auto"`, which weighs additive structure against a full kernel at every refit, or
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
    cap = PenaltyCap() if warp else None
    plan = Plan(kernel, warp, sparse, cap, max_order, num_components, noise_variance)
    return plan.build(arrays, search_space, generator(seed))


@dataclass(frozen=True)
class Plan:
    """The arguments of `build_model` with nothing left to decide, and the `cap` on penalties."""

    kernel: KernelLike
    warp: bool
    sparse: bool
    cap: PenaltyCap | None
    max_order: int | None = None
    num_components: int = NUM_COMPONENTS
    noise_variance: float | None = None

    def build(self, data: Arrays, space: AnySpace | None, rng: np.random.Generator) -> Surrogate:
        """The surrogate, not yet fitted."""
        if self.sparse and self.warp:
            raise ValueError("a sparse model cannot have a warp")
        X, Y = data
        capped = (X, Y if self.cap is None else self.cap(Y))
        inputs = Inputs(X, space)
        if self.sparse:
            sparse = self._sparse_model(capped, inputs, rng)
            return Surrogate(sparse, data, SparseRefitter(sparse), self.cap, rng)
        model = self._exact_model(capped, inputs, rng)
        contest = Contest(model, structures.STRUCTURES[:] if self.kernel == AUTO else [AsBuilt()])
        return Surrogate(model, data, contest, self.cap, rng)

    def _sparse_model(self, data: Arrays, inputs: Inputs, rng: np.random.Generator) -> SGPR:
        outputs = OutputTransform()
        kernel = self._kernel(data, inputs, outputs, rng)
        likelihood = outputs.scale.gaussian_likelihood(REGRESSION_NOISE, self.noise_variance)
        return SGPR(data, kernel, likelihood, inputs, outputs, 2 * NUM_INDUCING)

    def _exact_model(self, data: Arrays, inputs: Inputs, rng: np.random.Generator) -> GPR:
        is_auto, noise = self.kernel == AUTO, self.noise_variance
        if not is_auto and not self.warp:
            outputs = OutputTransform()
            kernel = self._kernel(data, inputs, outputs, rng)
            likelihood = outputs.scale.gaussian_likelihood(_OBJECTIVE_NOISE, noise)
            return GPR(data, kernel, likelihood, inputs, outputs)
        outputs = LogWarp(bends=self.warp, known_noise=noise, height_noise=is_auto)
        kernel = self._kernel(data, inputs, outputs, rng)
        # The warp carries a known noise, and the likelihood then adds only its floor.
        known = None if noise is None else 0.0
        likelihood = outputs.scale.gaussian_likelihood(_OBJECTIVE_NOISE, known, _WARPED_NOISE_FLOOR)
        mean_function = Bowl(inputs, outputs.scale) if is_auto else None
        return GPR(data, kernel, likelihood, inputs, outputs, mean_function)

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
