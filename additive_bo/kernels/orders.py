"""The order variances of the additive family, and the subsets of inputs that they stand for."""

import gpflow
import numpy as np
from numpy.typing import ArrayLike

from additive_bo import checks
from additive_bo.kernels.transforms import positive_parameter


def subset_totals(sizes: np.ndarray, order: int) -> np.ndarray:
    """e_r of the first d sizes, as a table [D + 1, order + 1]."""
    table = np.ones((len(sizes) + 1, order + 1))
    for r in range(1, order + 1):
        table[:, r] = np.cumsum(np.append(0, sizes * table[:-1, r - 1]))
    return table


def order_parameter(
    sizes: np.ndarray, max_order: int | None, values: ArrayLike | None
) -> gpflow.Parameter:
    """σ_0², …, σ_R². By default each order has an equal share of k(x, x) = 1.

    `sizes` are the typical diagonal values of the factors.
    """
    order = checks.count("max_order", len(sizes) if max_order is None else max_order, 1, len(sizes))
    if values is None:
        with np.errstate(all="ignore"):
            totals = subset_totals(sizes, order)[-1]
            possible = np.arange(order + 1) <= np.count_nonzero(sizes)
            values = np.where(possible, 1 / (possible.sum() * totals), 1.0)
            values = values.astype(gpflow.default_float())
        if not np.all((values > 0) & np.isfinite(values)):
            raise ValueError(
                f"max_order {order} is too high: the terms of that order lie outside the range of "
                f"{values.dtype}. Lower it, or pass weights that bring the factors near 1"
            )
    return positive_parameter(checks.non_negative("order_variances", values, (order + 1,)))


def sample_terms(
    rng: np.random.Generator, variances: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Assign features [G, F] to the terms of a sum, and give each its share of the variance.

    Terms are drawn systematically, by their standard deviations, so that small ones still get
    features. The shares make up for that: their expectation is the term's variance.
    """
    deviations = np.sqrt(variances) + np.finfo(float).tiny
    chances = deviations / deviations.sum()
    positions = (np.arange(shape[1]) + rng.random((shape[0], 1))) / shape[1]
    terms = np.searchsorted(np.cumsum(chances)[:-1], positions)
    return terms, variances[terms] / (chances[terms] * shape[1])


def sample_subsets(
    rng: np.random.Generator, order_variances: np.ndarray, sizes: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Subsets [G, F, D] of the inputs, as masks, by their variance; and each feature's share."""
    table = subset_totals(sizes, len(order_variances) - 1)
    wanted, shares = sample_terms(rng, order_variances * table[-1], shape)
    masks = np.empty((*shape, len(sizes)), bool)
    for d in reversed(range(len(sizes))):
        # Of the subsets of the first d + 1 inputs, table[d, r] is the weight of those without d.
        masks[..., d] = rng.random(shape) * table[d + 1, wanted] > table[d, wanted]
        wanted = wanted - masks[..., d]
    return masks, shares
