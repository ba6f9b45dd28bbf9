"""The functional ANOVA of an orthogonal additive posterior, in closed form.

The mean's component on a subset S is σ²_|S| Σ_n α_n Π_{d in S} z_d(x_d, X_nd). With
L_d = ∫ z_d(X, s) z_d(s, X) p_d(s) ds, its variance is σ⁴_|S| αᵀ (Π_{d in S} L_d) α, entry by entry.
Sums over subsets are then symmetric polynomials of the L_d, so no subset is ever listed.
"""

from collections.abc import Sequence

import numpy as np

from additive_bo.ops.primitive import additive_matrix, diagonal_factors
from additive_bo.sensitivity.surface import Surface

_BLOCK_ENTRIES = 2**23  # of all the L_d together
_CHUNK_ENTRIES = 2**19  # of the recurrence's table, which should stay in the cache


class ExactAnalysis:
    """Variances in the user's units. `rounding` estimates their error from cancellation."""

    method = "closed form"

    def __init__(self, surface: Surface) -> None:
        self.surface, self.kernel = surface, surface.posterior.model.kernel
        self.basis = np.asarray(surface.posterior.factors.basis)
        self.alpha = np.asarray(surface.posterior.factors.weights, float)[:, 0]
        self.coefficients = self.kernel.coefficients().numpy().astype(float)
        self._offsets, _, self._multipliers = self.kernel.corrections(surface.tensor(self.basis))
        constant = surface.posterior.model.mean_function(surface.tensor(self.basis[:1]))
        self.mean = surface.sign * (
            constant.numpy().item() + self.coefficients[0] * self.alpha.sum()
        )

        lengthscales = self.kernel.factor_lengthscales().numpy()
        rules = [m.quadrature(s) for m, s in zip(surface.measures, lengthscales, strict=True)]
        factors = self._factors({d: nodes for d, (nodes, _) in enumerate(rules)})
        self._roots = [z.T * np.sqrt(w) for (z, _), (_, w) in zip(factors, rules, strict=True)]
        # L_d = root rootᵀ needs no more columns than it has rows.
        self._roots = [r if r.shape[1] <= len(r) else np.linalg.qr(r.T)[1].T for r in self._roots]
        self._low_orders()
        high, (high_total, high_shapley) = self._high_orders()
        paired = self._pairs.sum(1)
        by_order = np.array([self.first_order.sum(), paired.sum() / 2, *high])
        self.by_order, self.variance = by_order[: len(self.coefficients) - 1], by_order.sum()
        self.total = self.first_order + paired + high_total
        self.shapley = self.first_order + paired / 2 + high_shapley

    def _factors(self, columns: dict[int, np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each given input, z_d(x, basis) [M, N] and z_d(x, x) [M] at its own M values."""
        X = np.repeat(self.basis[:1], max(map(len, columns.values())), 0)
        for d, values in columns.items():
            X[: len(values), d] = values
        offsets = self.kernel.corrections(self.surface.tensor(X))[0].numpy()
        precisions = self.kernel.factor_lengthscales().numpy() ** -2
        multipliers, basis_offsets = self._multipliers.numpy(), self._offsets.numpy()
        results = []
        for d, values in columns.items():
            own = X[: len(values), [d]], offsets[: len(values), [d]]
            x, u, y, v = map(self.surface.tensor, (*own, self.basis[:, [d]], basis_offsets[:, [d]]))
            p, w, s = map(self.surface.tensor, (precisions[[d]], multipliers[[d]], np.eye(2)[1]))
            cross, diagonal = additive_matrix(x, y, p, w, s, (u, v)), diagonal_factors(w, u)[:, 0]
            results.append((cross.numpy().astype(float), diagonal.numpy()))
        return results

    def _low_orders(self) -> None:
        """Orders 1 and 2 as sums of squares, where nearly noise-free weights cancel only once."""
        first, second = np.append(self.coefficients, 0)[1:3]
        self.first_order = np.array([np.sum((first * self.alpha @ r) ** 2) for r in self._roots])
        self._pairs = np.zeros((len(self._roots),) * 2)
        stacked, starts = np.hstack(self._roots), np.cumsum([0, *(r.shape[1] for r in self._roots)])
        for d in range(1, len(self._roots) if second else 0):
            products = (second * self.alpha * self._roots[d].T) @ stacked[:, : starts[d]]
            self._pairs[d, :d] = np.add.reduceat(np.sum(products**2, 0), starts[:d])
        self._pairs += self._pairs.T

    def _high_orders(self) -> tuple[np.ndarray, np.ndarray]:
        """From order 3 on: the variance by order, and each input's total and Shapley parts."""
        count, dimension = self.basis.shape
        orders = np.arange(len(self.coefficients))
        squares = np.where(orders > 2, self.coefficients**2, 0.0)
        weightings = np.array([squares, squares / np.maximum(orders, 1)])
        by_order, shared, noise = np.zeros(len(orders)), np.zeros((2, dimension)), 0.0
        height = max(_BLOCK_ENTRIES // (dimension * count), 1)
        for first in range(0, count if squares.any() else 0, height):
            last = min(first + height, count)
            i, j = np.nonzero(np.arange(first, last)[:, None] >= np.arange(last))
            flat = i * last + j
            L = np.array([(root[first:last] @ root[:last].T).take(flat) for root in self._roots])
            weights = self.alpha[i + first] * self.alpha[j] * np.where(i + first == j, 1, 2)
            sums, shares, squared_terms = _attribute(L, weights, weightings)
            by_order, shared, noise = by_order + sums, shared + shares, noise + squared_terms
        self.rounding = np.finfo(float).eps * np.sqrt(noise)
        return (squares * by_order)[3:], shared

    def pair_variances(self) -> np.ndarray:
        return self._pairs

    def subset_variance(self, subset: Sequence[int]) -> float:
        if len(subset) >= len(self.coefficients):
            return 0.0
        if len(subset) <= 2:
            return float((self.first_order if len(subset) == 1 else self._pairs)[tuple(subset)])
        product = np.outer(self.alpha, self.alpha)
        for d in subset:
            product *= self._roots[d] @ self._roots[d].T
        return float(self.coefficients[len(subset)] ** 2 * product.sum())

    def component(self, subset: Sequence[int], points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and variance of a component, at points [M, len(subset)]."""
        scale = self.coefficients[len(subset)] if len(subset) < len(self.coefficients) else 0.0
        factors = self._factors(dict(zip(subset, points.T, strict=True)))
        cross, prior = (scale * np.prod(parts, 0) for parts in zip(*factors, strict=True))
        explained = np.sum((cross @ np.asarray(self.surface.posterior.factors.whitener).T) ** 2, 1)
        return self.surface.sign * cross @ self.alpha, np.maximum(prior - explained, 0.0)

    def contributions(self, point: np.ndarray) -> np.ndarray:
        """Shapley values of one prediction: each component, shared equally among its inputs."""
        z = np.array([cross[0] for cross, _ in self._factors(dict(enumerate(point[:, None])))])
        shares = self.coefficients / np.maximum(np.arange(len(self.coefficients)), 1)
        return self.surface.sign * _attribute(z, self.alpha, shares[None])[1][0]


def _attribute(
    z: np.ndarray, weights: np.ndarray, weightings: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Weighted sums over the columns of z [D, P], of e_r and of Σ_r c_r z_d ∂e_r/∂z_d.

    The second is [len(weightings), D], for each row c of `weightings`; it is the reverse pass of
    the recurrence e_r ← e_r + z_d e_{r-1}. The last result is the sum of the squared terms.
    """
    dimension, size = len(z), weightings.shape[1]
    sums, shares, squared_terms = np.zeros(size), np.zeros((len(weightings), dimension)), 0.0
    width = max(_CHUNK_ENTRIES // (dimension * size), 256)
    for start in range(0, z.shape[1], width):
        chunk, w = z[:, start : start + width], weights[start : start + width]
        e = np.zeros((dimension + 1, size, len(w)))
        e[:, 0] = w
        for d in range(dimension):
            e[d + 1, 1:] = e[d, 1:] + chunk[d] * e[d, :-1]
        sums += e[-1].sum(1)
        squared_terms += np.sum((weightings[0, 1:] @ e[-1, 1:]) ** 2)
        adjoints = np.repeat(weightings[:, 1:, None], len(w), 2)
        for d in reversed(range(dimension)):
            shares[:, d] += np.einsum("crp,rp->cp", adjoints, e[d, :-1]) @ chunk[d]
            adjoints[:, :-1] += chunk[d] * adjoints[:, 1:]
    return sums, shares, squared_terms
