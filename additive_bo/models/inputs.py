"""What is known of each input: its measure, from the search space or else from the data."""

import gpflow
import numpy as np
import tensorflow as tf
from gpflow.base import TensorType
from trieste.space import SearchSpace

from additive_bo import checks
from additive_bo.kernels.measures import (
    FEW_COMPONENTS,
    CategoricalMeasure,
    EmpiricalMeasure,
    GaussianMixtureMeasure,
    Measure,
    UniformMeasure,
)
from additive_bo.space.from_trieste import from_trieste
from additive_bo.space.parameters import Column
from additive_bo.space.space import MAX_INPUTS, Space

type AnySpace = Space | SearchSpace

_BINS = 12  # of a column with many values: its integrals cost this many terms for each point
_QUANTILES = 500 * _BINS  # that stand for a long list of unequally likely values


class Inputs:
    """The `measures` of the inputs, their `centres` and `spans`, and their numbers of `levels`.

    A numeric input has 0 levels.
    """

    def __init__(self, X: np.ndarray, space: AnySpace | None) -> None:
        checks.count("the number of inputs", X.shape[1], 1, MAX_INPUTS)
        if space is None:
            self.measures = [_from_values(column) for column in X.T]
        else:
            space = space if isinstance(space, Space) else from_trieste(space, bounds_suffice=True)
            self.measures = [_from_column(column) for column in space.columns]
        self.levels = np.array([_count_levels(measure) for measure in self.measures])
        self.centres = np.array([measure.mean for measure in self.measures])
        self.spans = np.array([_span(measure) for measure in self.measures])
        self.check(X)

    def __len__(self) -> int:
        return len(self.measures)

    def check(self, X: np.ndarray) -> None:
        """Raise unless X has a column for each input, and only known categories."""
        if X.shape[1] != len(self):
            raise ValueError(f"X must have {len(self)} columns, got shape {X.shape}")
        known = (self.levels == 0) | ((np.round(X) == X) & (X >= 0) & (self.levels > X))
        checks.require("X", X, known, "a known category (a whole number from 0)")

    def query(self, points: TensorType) -> tf.Tensor:
        """Points [..., D] to predict at, as a tensor of GPflow's float type."""
        dtype = tf.as_dtype(gpflow.default_float())
        points = tf.cast(tf.convert_to_tensor(points, dtype_hint=dtype), dtype)
        if points.shape.rank == 0 or points.shape[-1] not in (None, len(self)):
            raise ValueError(f"points must have {len(self)} columns, got shape {points.shape}")
        return tf.ensure_shape(points, [*points.shape[:-1], len(self)])


def _count_levels(measure: Measure) -> int:
    return len(measure.probabilities) if isinstance(measure, CategoricalMeasure) else 0


def _span(measure: Measure) -> float:
    """The width of the uniform density with the same spread, or any scale if there is none."""
    if isinstance(measure, CategoricalMeasure):
        return 1.0
    if measure.spread > 0:
        return np.sqrt(12) * measure.spread
    return abs(measure.mean) or 1.0


def _from_column(column: Column) -> Measure:
    if column.values is None:
        return UniformMeasure(column.lower, column.upper)
    if not column.ordered:
        return CategoricalMeasure(np.bincount(column.values.astype(int), column.weights))
    if column.weights is None:
        return _from_values(column.values)
    measure = EmpiricalMeasure(column.values, column.weights)
    if len(measure.points) <= FEW_COMPONENTS:
        return measure
    return _from_values(measure.from_uniform((np.arange(_QUANTILES) + 0.5) / _QUANTILES))


def _from_values(values: np.ndarray) -> Measure:
    """The empirical measure, or for many values a small mixture with its mean and variance."""
    if len(np.unique(values)) <= FEW_COMPONENTS:
        return EmpiricalMeasure(values)
    bins = np.array_split(np.sort(values), _BINS)
    return GaussianMixtureMeasure(
        [len(b) for b in bins], [b.mean() for b in bins], [b.var() for b in bins]
    )
