"""One vector for the default model, which stands for all its structures and their uncertainty.

A mixture of Gaussian processes is not one, and would cost a prediction for each member. But the
best linear predictor under a mixture is that of a single process with the average kernel. So the
kernel is averaged, over the structures and over each one's uncertain parameters.
"""

from collections.abc import Mapping, Sequence

import gpflow
import numpy as np
from scipy import special

from additive_bo.models.gpr import GPR
from additive_bo.models.warp import WEAK_WARP
from additive_bo.surrogate.structure_fit import StructureFit

# A fit's loss overstates its evidence, since it has tuned its parameters to the same few data.
_TEMPERATURE = 4.0
_LEAST_SHARE = 0.04  # a structure with less is left out
_MOST_VARIANCE = 4.0  # of a logarithm: Laplace's method says nothing of tails beyond this


def shares_of(losses: Mapping[str, float]) -> dict[str, float]:
    """How much say each structure has. At least one loss must be finite."""
    shares = special.softmax(-np.array(list(losses.values())) / _TEMPERATURE)
    shares[shares < min(_LEAST_SHARE, shares.max())] = 0
    return {name: float(s / shares.sum()) for name, s in zip(losses, shares, strict=True) if s}


def average(model: GPR, fits: Sequence[StructureFit], shares: Sequence[float]) -> np.ndarray:
    """The vector of the average kernel. A part that a structure lacks has no variance in it."""
    entries_of = fits[0].parameters.entries_of
    summands = model.kernel.by_kind.items()
    is_size = entries_of([model.likelihood.variance, *(s.variance(k) for s, k in summands)])
    is_weight = entries_of(_named("weights", model.kernel))
    is_lengthscale = entries_of(_named("lengthscales", model.kernel))

    # For log x ~ N(m, v), E x = exp(m + v/2). A kernel follows 1/ℓ², and E 1/ℓ² = 1/exp(m - v)².
    shifts = 0.5 * (is_size | is_weight) - 1.0 * is_lengthscale
    vectors = np.array([f.vector + shifts * np.minimum(f.variances, _MOST_VARIANCE) for f in fits])
    is_free = np.array([fit.prior.free for fit in fits])
    is_used = is_free.any(0)

    # Most entries are averaged among the structures that use them.
    weights = np.array(shares)[:, None] * (is_free | ~is_used)
    result = np.average(vectors, 0, weights)
    result[is_size] = special.logsumexp(vectors[:, is_size], 0, np.array(shares)[:, None])
    # No warp at all is far away on a log scale, so it counts as a weak one.
    is_warp = entries_of(model.outputs.trainable_parameters) & is_used
    weakest = np.where(is_free, vectors, WEAK_WARP).max(0)
    result[is_warp] = np.average(np.minimum(vectors, weakest), 0, shares)[is_warp]
    return result


def _named(name: str, kernel: gpflow.kernels.Sum) -> list[gpflow.Parameter]:
    return [getattr(part, name) for part in kernel.kernels if hasattr(part, name)]
