"""What is known of each input: its measure, from the search space or else from the data."""

from collections.abc import Collection, Iterator
from typing import Any

import gpflow
import numpy as np
import tensorflow as tf
from trieste.space import (
    CategoricalSearchSpace,
    DiscreteSearchSpace,
    GeneralDiscreteSearchSpace,
    SearchSpace,
    TaggedProductSearchSpace,
)

from additive_bo import checks
from additive_bo.kernels.measures import (
    FEW_COMPONENTS,
    CategoricalMeasure,
    EmpiricalMeasure,
    GaussianMixtureMeasure,
    Measure,
    UniformMeasure,
)

MAX_INPUTS = 1000
_BINS = 12  # of a column with many values: its integrals cost this many terms for each point


class Table(DiscreteSearchSpace):
    """Candidate points, whose `categorical` columns hold the codes of unordered levels."""

    def __init__(self, points: np.ndarray, categorical: Collection[int]) -> None:
        super().__init__(tf.constant(points, tf.float64))
        self.categorical = categorical


class Levels(DiscreteSearchSpace):
    """Sorted values of one input, each as likely as the stretch of the axis that is nearest it."""

    def __init__(self, values: np.ndarray) -> None:
        super().__init__(tf.constant(values[:, None], tf.float64))
        self.weights = np.gradient(values) if len(values) > 1 else np.ones(1)


class Inputs:
    """The `measures` of the inputs, and their `levels` (0 if numeric), `centres` and `spans`."""

    def __init__(self, X: np.ndarray, space: SearchSpace | None) -> None:
        checks.count("the number of inputs", X.shape[1], 1, MAX_INPUTS)
        if space is None:
            self.measures = [_from_values(column) for column in X.T]
        elif isinstance(space, SearchSpace):
            self.measures = [m for factor in factors_of(space) for m in _from_space(factor)]
        else:
            raise TypeError(f"search_space must be a Trieste SearchSpace or None, got {space!r}")
        self.levels = np.array([len(getattr(m, "probabilities", ())) for m in self.measures])
        self.centres = np.array([m.mean for m in self.measures])
        # The width of the uniform density with the same spread.
        spans = [np.sqrt(12) * m.spread or abs(m.mean) or 1.0 for m in self.measures]
        self.spans = np.where(self.levels > 0, 1.0, spans)
        self.check(X)

    def __len__(self) -> int:
        return len(self.measures)

    def check(self, X: np.ndarray) -> None:
        """Raise unless X has a column for each input, and only known categories."""
        if X.shape[1] != len(self):
            raise ValueError(f"X must have {len(self)} columns, got shape {X.shape}")
        known = (self.levels == 0) | ((np.round(X) == X) & (X >= 0) & (self.levels > X))
        checks.require("X", X, known, "a known category (a whole number from 0)")

    def query(self, points: Any) -> tf.Tensor:
        """Points [..., D] to predict at, as a tensor of GPflow's float type."""
        dtype = tf.as_dtype(gpflow.default_float())
        points = tf.cast(tf.convert_to_tensor(points, dtype_hint=dtype), dtype)
        if points.shape.rank == 0 or points.shape[-1] not in (None, len(self)):
            raise ValueError(f"points must have {len(self)} columns, got shape {points.shape}")
        return tf.ensure_shape(points, [*points.shape[:-1], len(self)])


def factors_of(space: SearchSpace) -> Iterator[SearchSpace]:
    """The spaces, none of them a product, whose product is `space`."""
    if isinstance(space, TaggedProductSearchSpace):
        for tag in space.subspace_tags:
            yield from factors_of(space.get_subspace(tag))
    else:
        yield space


def _from_space(space: SearchSpace) -> list[Measure]:
    if isinstance(space, CategoricalSearchSpace):
        return [CategoricalMeasure(np.ones(len(tags))) for tags in space.tags]
    if isinstance(space, Levels):
        measure = EmpiricalMeasure(space.points, space.weights)
        if len(measure.points) <= FEW_COMPONENTS:
            return [measure]
        return [_from_values(measure.from_uniform((np.arange(6000) + 0.5) / 6000))]
    if isinstance(space, GeneralDiscreteSearchSpace):
        categorical = space.categorical if isinstance(space, Table) else ()
        return [
            CategoricalMeasure(np.bincount(column.astype(int)))
            if d in categorical
            else _from_values(column)
            for d, column in enumerate(np.asarray(space.points, float).T)
        ]
    # A collection of boxes has a row of bounds for each.
    lower, upper = np.atleast_2d(space.lower).min(0), np.atleast_2d(space.upper).max(0)
    return [
        UniformMeasure(a, b) if a < b else EmpiricalMeasure([a])
        for a, b in zip(lower, upper, strict=True)
    ]


def _from_values(values: np.ndarray) -> Measure:
    """The empirical measure, or for many values a small mixture with its mean and variance."""
    if len(np.unique(values)) <= FEW_COMPONENTS:
        return EmpiricalMeasure(values)
    bins = np.array_split(np.sort(values), _BINS)
    return GaussianMixtureMeasure(*zip(*((len(b), b.mean(), b.var()) for b in bins), strict=True))
