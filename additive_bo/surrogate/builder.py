"""The Trieste model for some data and a search space."""

from typing import Any

import gpflow
from trieste.space import SearchSpace

from additive_bo.models.arguments import Seed, as_arrays, generator
from additive_bo.models.builders import NUM_INDUCING
from additive_bo.models.gpr import GPR
from additive_bo.models.inputs import Inputs
from additive_bo.models.named_kernels import NAMED, Recipe, build_kernel
from additive_bo.models.outputs import REGRESSION_NOISE, OutputScale
from additive_bo.models.sparse import SGPR
from additive_bo.models.warp import OBJECTIVE_NOISE, WarpedGPR
from additive_bo.surrogate import structures as auto
from additive_bo.surrogate.contest import Contest, SparseRefitter, as_built
from additive_bo.surrogate.model import Surrogate

# Past this many points, one exact likelihood takes about a second.
SPARSE_FROM = 3000


def check_kernel(kernel: Any) -> None:
    """Raise unless `build_model` takes this kernel."""
    names = ["auto", *NAMED]
    if not isinstance(kernel, gpflow.kernels.Kernel) and kernel not in names:
        raise ValueError(f"kernel must be a GPflow Kernel or one of {names}, got {kernel!r}")


def build_model(
    data: Any,
    search_space: SearchSpace | None,
    kernel: str | gpflow.kernels.Kernel = "auto",
    *,
    max_order: int | None = None,
    num_components: int = 10,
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
            3,000 points. A sparse model has no warp, and only the fullest structure of `"auto"`.
        seed: for the fits and the trajectories.
    """
    check_kernel(kernel)
    data, rng, is_auto = as_arrays(data), generator(seed), kernel == "auto"
    sparse = len(data[0]) > SPARSE_FROM and not warp if sparse is None else sparse
    if sparse and warp:
        raise ValueError("a sparse model cannot have a warp")
    order = auto.MAX_ORDER if is_auto and max_order is None else max_order
    inputs, outputs = Inputs(data[0], search_space), OutputScale()
    recipe = Recipe(inputs, outputs, len(data[0]), order, num_components)
    warped = not sparse and (is_auto or warp)
    if not warped:
        outputs.calibrate(data[1])
    latent = data[1] / (data[1].std() or 1.0) if warped and not is_auto else data[1]
    built = auto.kernel(recipe) if is_auto else build_kernel(kernel, recipe, (data[0], latent), rng)
    if sparse:
        likelihood = outputs.gaussian_likelihood(REGRESSION_NOISE, noise_variance)
        approximate = SGPR(data, built, likelihood, inputs, outputs, 2 * NUM_INDUCING)
        return Surrogate(approximate, data, SparseRefitter(approximate), rng)
    if warped:
        model: GPR = WarpedGPR(data, built, noise_variance, inputs, outputs, warp is not False)
    else:
        likelihood = outputs.gaussian_likelihood(OBJECTIVE_NOISE, noise_variance)
        model = GPR(data, built, likelihood, inputs, outputs)
    if is_auto and isinstance(model, WarpedGPR):
        auto.extend(model)
    return Surrogate(model, data, Contest(model, auto.structures if is_auto else as_built), rng)
