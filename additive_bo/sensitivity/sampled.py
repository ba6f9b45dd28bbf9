"""The functional ANOVA of any posterior by quasi-Monte Carlo, and credible intervals."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations

import numpy as np
import tensorflow as tf
from scipy import stats

from additive_bo import checks
from additive_bo.models.posterior import Posterior
from additive_bo.ops.runtime.graphs import traced
from additive_bo.sensitivity.surface import Surface
from additive_bo.surrogate import trajectories

type Function = Callable[[np.ndarray], np.ndarray]  # [M, D] to [M, C]

_WORK = 2**32  # points × basis points × inputs for the point estimates: about two seconds
_PAIRED_INPUTS = 12  # each pair among them costs one more pass over the design
_POINTS_PER_CALL = 512  # of the draws, each of which holds its features for every point
_GROUPS, _DRAWS_PER_GROUP = 4, 25
# A posterior takes its kernel to be right. On Ishigami's function, from 100 noisy points, the
# errors of the indices are twice the spread of the draws. Laplace's method over the kernel's
# parameters explains almost none of that, so the spread is widened.
_WIDENING = 2.0
_BACKGROUND = 128  # points over which the other inputs are averaged out of a component


def _power_of_two(value: float, least: int, most: int) -> int:
    return int(np.clip(2 ** np.floor(np.log2(max(value, 1))), least, most))


class Design:
    """Two independent samples A and B from the measures, and an order of inputs for each row."""

    def __init__(self, surface: Surface, rows: int, rng: np.random.Generator) -> None:
        dimension = len(surface.measures)
        unit = stats.qmc.Sobol(2 * dimension, rng=rng).random(rows).reshape(rows, dimension, 2)
        points = [m.from_uniform(unit[:, d]) for d, m in enumerate(surface.measures)]
        self.A, self.B = np.transpose(points)
        ranks = rng.random((rows // 2, dimension)).argsort(1)
        self.ranks = np.repeat(ranks, 2, 0)
        # An order and its reverse cancel much of the noise.
        self.ranks[1::2] = dimension - 1 - ranks

    def mixed(self, subset: Sequence[int]) -> np.ndarray:
        """A, with these inputs taken from B."""
        return np.where(np.isin(np.arange(self.A.shape[1]), subset), self.B, self.A)

    def walk(self, function: Function, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values [D, rows, C] just before and after each input changes, going from A to `end`."""
        steps = range(self.A.shape[1] + 1)
        path = np.array([function(np.where(self.ranks < k, end, self.A)) for k in steps])
        index = self.ranks.T[..., None]
        return np.take_along_axis(path, index, 0), np.take_along_axis(path, index + 1, 0)

    def indices(self, function: Function) -> np.ndarray:
        """First-order indices, total indices and Shapley effects, as [3, D, C].

        The last are from Goda, "A simple algorithm for global sensitivity analysis with Shapley
        effects", 2021.
        """
        dimension, at_a = self.A.shape[1], function(self.A)
        if dimension == 1:  # SciPy needs two
            return np.broadcast_to(np.ptp(at_a, 0) > 0, (3, 1, at_a.shape[1])).astype(float)
        mixed = np.array([function(self.mixed([d])).T for d in range(dimension)])
        values = {"f_A": at_a.T.copy(), "f_B": function(self.B).T.copy(), "f_AB": mixed}
        sobol = stats.sobol_indices(func=values, n=len(self.A))
        before, after = self.walk(function, self.B)
        effects = np.mean((at_a - (before + after) / 2) * (before - after), 1)
        shapley = effects / np.where(effects.sum(0) > 0, effects.sum(0), 1.0)
        pair = (np.reshape(t, (-1, dimension)).T for t in (sobol.first_order, sobol.total_order))
        return np.array([*pair, shapley])


def _alternating(
    subset: Sequence[int], values: Callable[[tuple[int, ...]], np.ndarray]
) -> np.ndarray:
    """Σ over the parts T of a subset S of (-1)^|S - T| values(T), which isolates S's component."""
    checks.count("the size of a subset, without a closed form,", len(subset), 1, 10)
    parts = (part for size in range(len(subset) + 1) for part in combinations(subset, size))
    return np.sum([(-1) ** (len(subset) - len(part)) * values(part) for part in parts], 0)


def mean_function(surface: Surface) -> Function:
    """The posterior mean, or under a warp the median."""
    posterior, shapes = surface.posterior, [[None, len(surface.measures)]]
    graph = traced(Posterior.mean, [posterior], shapes, posterior.dtype)
    return lambda points: surface.in_user_units(graph(points))


def draw_functions(surface: Surface, rng: np.random.Generator) -> list[Function]:
    """Groups of posterior draws."""
    posterior = surface.posterior
    sampler = trajectories.sampler_for(posterior)
    groups = [
        trajectories.draw(posterior, sampler, rng, 1, _DRAWS_PER_GROUP) for _ in range(_GROUPS)
    ]
    function = tf.function(partial(trajectories.evaluate, posterior, sampler), autograph=False)
    spec = tf.TensorSpec([1, None, len(surface.measures)], posterior.dtype)
    graph = function.get_concrete_function(groups[0], spec)

    def evaluate(draws: trajectories.PosteriorDraws, points: np.ndarray) -> np.ndarray:
        pieces = np.array_split(points, math.ceil(len(points) / _POINTS_PER_CALL))
        latent = [graph(draws, surface.tensor(piece[None]))[0] for piece in pieces]
        return surface.in_user_units(tf.concat(latent, 0))

    return [partial(evaluate, draws) for draws in groups]


def index_draws(surface: Surface, estimates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The indices [3, D, draws] of posterior draws, given those of the mean.

    A small design would shift them all by its own error. The mean's known error on the same design
    takes that out.
    """
    mean, results = mean_function(surface), []
    rows = _power_of_two(2048 / len(surface.measures), 64, 512)

    def with_mean(function: Function, X: np.ndarray) -> np.ndarray:
        return np.hstack([mean(X), function(X)])

    for function in draw_functions(surface, rng):
        indices = Design(surface, rows, rng).indices(partial(with_mean, function))
        results.append(indices[..., 1:] - indices[..., :1] + estimates[..., None])
    draws = np.concatenate(results, -1)
    middle = np.median(draws, -1, keepdims=True)
    return np.clip(middle + _WIDENING * (draws - middle), 0, 1)


class SampledAnalysis:
    """The same quantities as `ExactAnalysis`, but for shares by order."""

    method = "quasi-Monte Carlo"
    by_order = None

    def __init__(self, surface: Surface, rng: np.random.Generator) -> None:
        self.surface, self._seed = surface, rng.integers(2**63)
        count, dimension = surface.posterior.factors.basis.shape
        rows = _power_of_two(_WORK / (2 * dimension * (dimension + 20) * count), 256, 16384)
        self._design, self._function = Design(surface, rows, rng), mean_function(surface)
        self._mixed: dict[tuple[int, ...], np.ndarray] = {}
        self._draws: list[Function] = []
        self.mean, self._at_b = self._at(()).mean(), self._function(self._design.B)[:, 0]
        both = np.append(self._at(()), self._at_b)
        self.variance = both.var() if np.ptp(both) > 1e-14 * np.abs(both).max() else 0.0
        shares = self._design.indices(self._function)[..., 0]
        self.first_order, self.total, self.shapley = self.variance * shares

    def _at(self, subset: tuple[int, ...]) -> np.ndarray:
        if subset not in self._mixed:
            self._mixed[subset] = self._function(self._design.mixed(subset))[:, 0]
        return self._mixed[subset]

    def subset_variance(self, subset: Sequence[int]) -> float:
        if len(subset) == 1:
            return float(self.first_order[subset[0]])
        return float(np.mean((self._at_b - self.mean) * _alternating(sorted(subset), self._at)))

    def pair_variances(self) -> np.ndarray:
        """NaN but among the inputs that interact most."""
        pairs = np.where(np.eye(len(self.total)), 0.0, np.nan)
        for i, j in combinations(np.argsort(self.first_order - self.total)[:_PAIRED_INPUTS], 2):
            pairs[i, j] = pairs[j, i] = self.subset_variance([i, j])
        return pairs

    def component(self, subset: Sequence[int], points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._draws = self._draws or draw_functions(self.surface, np.random.default_rng(self._seed))

        def averaged(function: Function, rows: int, part: tuple[int, ...]) -> np.ndarray:
            """The function with the inputs in `part` at the points, averaged over the rest."""
            fixed = points[:, [list(subset).index(d) for d in part]]
            values, index = np.unique(fixed, axis=0, return_inverse=True)
            X = np.tile(self._design.A[:rows], (len(values), 1, 1))
            X[..., list(part)] = values[:, None]
            return (
                function(X.reshape(-1, X.shape[-1])).reshape(len(values), rows, -1).mean(1)[index]
            )

        mean = _alternating(subset, partial(averaged, self._function, 2 * _BACKGROUND))[:, 0]
        rows = _BACKGROUND // 2 ** len(subset) or 1
        draws = np.hstack([_alternating(subset, partial(averaged, f, rows)) for f in self._draws])
        return mean, draws.var(1, ddof=1)

    def contributions(self, point: np.ndarray) -> np.ndarray:
        before, after = self._design.walk(self._function, point)
        return np.mean(after - before, (1, 2))
