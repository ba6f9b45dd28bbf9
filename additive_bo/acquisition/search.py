"""Maximising an acquisition function: mutations of good points, coordinate sweeps, then L-BFGS."""

from typing import Protocol

import numpy as np
import tensorflow as tf
from scipy import optimize

from additive_bo.space.sampling import Domain, among

_ENUMERATION_LIMIT = 20_000
_RANDOM, _MUTANTS, _SWEEP = 128, 384, 12
_STARTS, _STEPS = 3, 15


class SpaceExhaustedError(RuntimeError):
    """No feasible point is left to suggest."""


class Score(Protocol):
    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The value at each point."""

    def with_gradient(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The value and its gradient at each point."""


class _Pool:
    """Scored points, best first, none of them `excluded`."""

    def __init__(self, score: Score, excluded: np.ndarray) -> None:
        self.score, self.excluded = score, excluded
        self.points, self.values = excluded[:0], np.empty(0)

    def add(self, points: np.ndarray) -> None:
        points = points[~among(points, self.excluded)]
        values = np.append(self.values, self.score(points))
        points = np.vstack([self.points, points])
        order = np.argsort(-values, kind="stable")[:64]
        self.points, self.values = points[order], values[order]

    def distinct(self, count: int, spans: np.ndarray) -> np.ndarray:
        """The best points that are not all in one place."""
        chosen: list[np.ndarray] = []
        near = np.zeros(len(self.points), bool)
        while len(chosen) < count and not near.all():
            chosen.append(self.points[np.argmin(near)])
            near |= np.abs((self.points - chosen[-1]) / spans).max(1) < 0.05
        return np.array(chosen)


def maximise(
    score: Score,
    domain: Domain,
    anchors: np.ndarray,
    excluded: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The best point found that is not `excluded`. `anchors` are good points, best first."""
    pool = _Pool(score, excluded)
    one_table = len(domain.choices) == 1 and not domain.continuous.any()
    if one_table or domain.size <= _ENUMERATION_LIMIT:
        pool.add(rng.permutation(domain.everything()))
    else:
        pool.add(np.vstack([domain.sample(_RANDOM, rng), _mutants(domain, anchors, rng)]))
        for _ in range(0 if len(pool.points) else 50):  # the constraints leave little room
            pool.add(domain.sample(20 * _RANDOM, rng))
            if len(pool.points):
                break
        if not len(pool.points) and domain.curved:
            starts = domain.lower + rng.random((8, len(domain.lower))) * (
                domain.upper - domain.lower
            )
            pool.add(_polish(score, domain, starts))
        if len(pool.points):
            for origin in (anchors[:1], None):
                _sweep(pool, domain, pool.points[:1] if origin is None else origin, rng)
            if domain.choices:
                pool.add(_mutants(domain, pool.points[:_STARTS], rng))
            if domain.continuous.any():
                pool.add(_polish(score, domain, pool.distinct(_STARTS, domain.spans)))
    if not len(pool.points):
        raise SpaceExhaustedError("found no point that is both untried and within the constraints")
    return pool.points[0]


def _mutants(domain: Domain, parents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Moves of every size, in anything from one coordinate to all, mostly of the best parents."""
    if not len(parents):
        return parents
    shape = (_MUTANTS, parents.shape[1])
    points = parents[np.minimum(rng.geometric(0.4, _MUTANTS), len(parents)) - 1]
    draws = rng.random(shape)
    mask = (draws == draws.min(1, keepdims=True)) | (draws < shape[1] ** -rng.random((_MUTANTS, 1)))
    steps = 10 ** rng.uniform(-2.5, -0.3, (_MUTANTS, 1)) * rng.standard_normal(shape)
    return domain.repair(domain.move(points, mask, steps, rng))


def _sweep(pool: _Pool, domain: Domain, origin: np.ndarray, rng: np.random.Generator) -> None:
    """Scan each coordinate alone, then apply the best moves together.

    Where the model is additive, the gains add up, so this searches a grid of _SWEEP^D points.
    """
    if not len(origin):
        return
    dimension = origin.shape[1]
    mask = np.repeat(np.eye(dimension, dtype=bool), _SWEEP, 0)
    targets = (np.arange(_SWEEP) + rng.random((dimension, 1))).reshape(-1, 1) / _SWEEP
    steps = targets - (origin - domain.lower) / domain.spans
    moved = domain.move(np.repeat(origin, len(mask), 0), mask, steps, rng)
    values = pool.score(moved).reshape(dimension, _SWEEP)
    singles = moved[np.arange(dimension) * _SWEEP + values.argmax(1)]
    combined = [origin[0]]
    for d in np.argsort(-values.max(1)):
        columns = next(
            (c.columns for c in domain.choices if c.columns.start <= d < c.columns.stop), d
        )
        combined.append(combined[-1].copy())
        combined[-1][columns] = singles[d, columns]
    pool.add(domain.repair(np.vstack([singles, combined[2:] or singles[:0]])))


def _polish(score: Score, domain: Domain, starts: np.ndarray) -> np.ndarray:
    """Gradient ascent in the continuous coordinates. Without constraints, all starts go at once."""
    if domain.constrained:
        return domain.repair(np.vstack([_ascend(score, domain, start[None]) for start in starts]))
    return domain.repair(_ascend(score, domain, starts))


def _ascend(score: Score, domain: Domain, starts: np.ndarray) -> np.ndarray:
    free = domain.continuous
    # The first step has length 1 in these units, which keeps it in the start's own basin.
    unit = 0.02 * domain.spans[free]

    def at(offsets: np.ndarray) -> np.ndarray:
        points = starts.copy()
        points[:, free] += offsets.reshape(len(starts), -1) * unit
        return points

    def loss(offsets: np.ndarray) -> tuple[float, np.ndarray]:
        values, gradients = score.with_gradient(at(offsets))
        return -values.sum(), -np.nan_to_num(gradients[:, free] * unit).ravel()

    sides = [((side - starts)[:, free] / unit).ravel() for side in (domain.lower, domain.upper)]
    method: dict = {
        "method": "L-BFGS-B",
        # Near the top a score is rough with rounding, and a long line search finds nothing more.
        "options": {"maxiter": _STEPS, "maxfun": _STEPS + 3, "maxls": 6, "ftol": 1e-5},
    }
    if domain.constrained:
        constraints = [
            optimize.NonlinearConstraint(
                lambda offsets, columns=columns, c=c: np.ravel(
                    c.fun(tf.constant(at(offsets)[0, columns]))
                ),
                c.lb,
                c.ub,
            )
            for columns, c in domain.curved
        ]
        for row, limits in zip(domain.matrix, domain.limits, strict=True):
            if row[free].any():
                constraints.append(
                    optimize.LinearConstraint(row[free] * unit, *limits - row @ starts[0])
                )
        method = {"method": "SLSQP", "constraints": constraints, "options": {"maxiter": 2 * _STEPS}}
    result = optimize.minimize(
        loss, np.zeros(len(sides[0])), jac=True, bounds=optimize.Bounds(*sides), **method
    )
    return at(result.x)
