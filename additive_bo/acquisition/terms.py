"""The terms of an acquisition function, and their sum as the search wants it."""

import warnings
from collections.abc import Callable, Sequence
from functools import cached_property

import gpflow
import numpy as np
import tensorflow as tf

from additive_bo.ops.runtime.graphs import traced

type Formula = Callable[..., tf.Tensor]

_POINTS_PER_CALL = 1024  # bounds the memory of a formula, which need not tile its work


class Term:
    """`formula(*arguments, points)`, in TensorFlow operations, from points [N, D] to [N, 1].

    The formula is traced once, so it must be a module-level function. Whatever changes from step
    to step goes in the `arguments`: predictors, and numbers or arrays, which arrive as floats.
    """

    def __init__(self, formula: Formula, *arguments: object) -> None:
        if "<" in getattr(formula, "__qualname__", "<no name>"):  # as in <lambda> and <locals>
            raise TypeError(f"a formula must be a module-level function, got {formula!r}")
        self.formula, self.arguments = formula, arguments

    def __repr__(self) -> str:
        return f"<Term {self.formula.__module__}.{self.formula.__qualname__}>"

    def evaluate(self, points: np.ndarray) -> np.ndarray:
        """The formula's result, for use outside a search."""
        return _in_pieces(_graph(_value, self, points.shape[1]), points)


class Total:
    """The sum of some terms, for `maximise`."""

    def __init__(self, terms: Sequence[Term], dimension: int) -> None:
        self._terms, self._dimension = terms, dimension

    # Each list of graphs is looked up on first use: a discrete space never needs gradients.
    @cached_property
    def _values(self) -> list[Formula]:
        return [_graph(_value, term, self._dimension) for term in self._terms]

    @cached_property
    def _values_and_gradients(self) -> list[Formula]:
        return [_graph(_value_and_gradient, term, self._dimension) for term in self._terms]

    def __call__(self, points: np.ndarray) -> np.ndarray:
        total = np.zeros(len(points))
        for term, graph in zip(self._terms, self._values, strict=True):
            values = _in_pieces(graph, points)
            if values.shape != (len(points), 1):
                raise ValueError(f"{term} must give shape {(len(points), 1)}, got {values.shape}")
            if np.isnan(values).any():
                message = f"{term} is NaN at some points, which the search passes over."
                warnings.warn(message, RuntimeWarning, stacklevel=2)
            total += values[:, 0]
        return total

    def with_gradient(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        total = np.zeros((len(points), 1 + self._dimension))
        for graph in self._values_and_gradients:
            total += _in_pieces(graph, points)
        return total[:, 0], total[:, 1:]


def _graph(function: Formula, term: Term, dimension: int) -> Formula:
    # The arguments come first, so that the graph belongs to the first model among them.
    bound = [term.arguments, term.formula]
    return traced(function, bound, [[None, dimension]], tf.as_dtype(gpflow.default_float()))


def _in_pieces(graph: Formula, points: np.ndarray) -> np.ndarray:
    starts = range(0, max(len(points), 1), _POINTS_PER_CALL)
    return np.concatenate([graph(points[i : i + _POINTS_PER_CALL]).numpy() for i in starts])


def _value(arguments: Sequence[object], formula: Formula, points: tf.Tensor) -> tf.Tensor:
    return formula(*arguments, points)


def _value_and_gradient(
    arguments: Sequence[object], formula: Formula, points: tf.Tensor
) -> tf.Tensor:
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(points)
        values = formula(*arguments, points)
    return tf.concat([values, tape.gradient(values, points, unconnected_gradients="zero")], 1)
