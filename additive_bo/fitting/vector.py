"""A model's trainable parameters as one unconstrained vector, and normal priors on that vector."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import gpflow
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from numpy.typing import ArrayLike
from scipy import linalg

from additive_bo.fitting.typical import move_to_typical
from additive_bo.models.priors import Normal, own_prior
from additive_bo.ops.runtime.graphs import fingerprint, traced

# Priors that take the place of some parameters' own.
type PriorChanges = Sequence[tuple[gpflow.Parameter, Normal]]

_START_SPREAD = 0.7  # of the prior's: its tails are poor places to start from


class VectorPrior(NamedTuple):
    """A normal prior on the vector. Entries that are not `free` stay at the mean.

    An entry has no precision if its parameter has no prior, or one that is not the package's own.
    """

    mean: np.ndarray
    precision: np.ndarray
    free: np.ndarray

    def mode(self, otherwise: np.ndarray) -> np.ndarray:
        """The mean, with entries that have no prior taken from `otherwise`."""
        return np.where((self.precision.diagonal() > 0) | ~self.free, self.mean, otherwise)

    def random_start(self, around: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A draw from a narrowed prior. Entries without one move from `around` by about a unit."""
        start = self.mode(around)
        root = np.linalg.cholesky(self.precision + np.diag(self.precision.diagonal() == 0))
        step = linalg.solve_triangular(root.T, rng.standard_normal(len(start)))
        return start + _START_SPREAD * self.free * step


class ParameterVector:
    """The layout of the parameters of a GPflow `model` that are trainable now.

    An entry is an unconstrained value. But GPflow's default transform, the softplus, is a line for
    large values, along which a search is lost. Behind one, the entry is the value's logarithm.
    """

    def __init__(self, model: gpflow.models.GPModel) -> None:
        self.model, self._fingerprint = model, fingerprint(model)
        self.parameters = model.trainable_parameters
        self.size = sum(p.unconstrained_variable.shape.num_elements() for p in self.parameters)
        self.dtype = tf.as_dtype(gpflow.default_float())
        bounds = [getattr(p.bijector, "bounds", (-np.inf, np.inf)) for p in self.parameters]
        self.lower = self._flatten([lower for lower, _ in bounds])
        self.upper = self._flatten([upper for _, upper in bounds])

    @property
    def is_stale(self) -> bool:
        """Whether a parameter has since been replaced, frozen, freed or given another prior."""
        return fingerprint(self.model) != self._fingerprint

    def _flatten(self, values: Sequence[ArrayLike]) -> np.ndarray:
        shapes = [p.unconstrained_variable.shape for p in self.parameters]
        flat = [np.broadcast_to(v, s).ravel() for v, s in zip(values, shapes, strict=True)]
        return np.concatenate(flat, dtype=float)

    def entries_of(self, parameters: Sequence[gpflow.Parameter]) -> np.ndarray:
        """Which entries belong to any of these parameters."""
        return self._flatten([any(p is q for q in parameters) for p in self.parameters]) > 0

    def read(self) -> np.ndarray:
        """The model's present vector."""
        return self._flatten([_entry(p).numpy() for p in self.parameters])

    def typical(self) -> np.ndarray:
        """The present vector, with values of the data's size for parameters that have no prior."""
        present = self.read()
        if all(parameter.prior is not None for parameter in self.parameters):
            return present
        try:
            move_to_typical(self.model)
            return self.read()
        finally:
            self.write(present)

    def write(self, vector: np.ndarray) -> None:
        """Set the model's parameters."""
        traced(assign_vector, [self.model], [[self.size]], self.dtype)(vector)

    def model_at(self, vector: np.ndarray | tf.Tensor) -> gpflow.models.GPModel:
        """A copy of the model with these values, as tensors. The model itself is left alone.

        This is `gpflow.utilities.freeze`, at other values than the present ones.
        """
        held = (*self.model.variables, *self.model.parameters)
        tensors = {id(item): tf.convert_to_tensor(item) for item in held}
        pieces = _split(tf.convert_to_tensor(vector, self.dtype), self.parameters)
        for parameter, piece in zip(self.parameters, pieces, strict=True):
            tensors[id(parameter)] = parameter.bijector.forward(piece)
        return copy.deepcopy(self.model, memo=tensors)

    def prior(self, changes: PriorChanges = ()) -> VectorPrior:
        """The parameters' own priors, but for the `changes`."""
        blocks = []
        for parameter in self.parameters:
            changed = [normal for target, normal in changes if target is parameter]
            blocks.append(_prior_of(parameter, changed[0] if changed else None))
        return VectorPrior(
            np.concatenate([block.mean for block in blocks]),
            linalg.block_diag(*(block.precision for block in blocks)),
            np.concatenate([block.free for block in blocks]),
        )


def _prior_of(parameter: gpflow.Parameter, change: Normal | None) -> VectorPrior:
    size = parameter.unconstrained_variable.shape.num_elements()
    precision = np.zeros((size, size))
    if change is not None:
        mean, covariance = change.moments(parameter.unconstrained_variable.shape)
        free = covariance.diagonal() > 0
        precision[np.ix_(free, free)] = np.linalg.inv(covariance[np.ix_(free, free)])
        return VectorPrior(mean, precision, free)
    if (own := own_prior(parameter)) is not None:
        return VectorPrior(own.loc, own.precision, np.ones(size, bool))
    return VectorPrior(np.zeros(size), precision, np.ones(size, bool))


def _split(vector: tf.Tensor, parameters: Sequence[gpflow.Parameter]) -> list[tf.Tensor]:
    """The unconstrained value of each parameter."""
    shapes = [p.unconstrained_variable.shape for p in parameters]
    pieces = tf.split(vector, [shape.num_elements() for shape in shapes])
    return [
        tfp.math.softplus_inverse(tf.exp(entry)) if _has_softplus(parameter) else entry
        for parameter, entry in zip(parameters, map(tf.reshape, pieces, shapes), strict=True)
    ]


def _has_softplus(parameter: gpflow.Parameter) -> bool:
    """With a lower bound, GPflow chains a shift after it."""
    first = getattr(parameter.bijector, "bijectors", [parameter.bijector])[-1:]
    return any(isinstance(bijector, tfp.bijectors.Softplus) for bijector in first)


def _entry(parameter: gpflow.Parameter) -> tf.Tensor:
    value = parameter.unconstrained_variable
    return tf.math.log(tf.nn.softplus(value)) if _has_softplus(parameter) else value


def gradient_by_entry(parameter: gpflow.Parameter, gradient: tf.Tensor) -> tf.Tensor:
    """From the gradient by the parameter's unconstrained value."""
    if not _has_softplus(parameter):
        return gradient
    value = parameter.unconstrained_variable
    return gradient * tf.nn.softplus(value) / tf.sigmoid(value)


def assign_vector(model: gpflow.models.GPModel, vector: tf.Tensor) -> None:
    """`ParameterVector.write`, as operations for a graph."""
    parameters = model.trainable_parameters
    for parameter, piece in zip(parameters, _split(vector, parameters), strict=True):
        parameter.unconstrained_variable.assign(piece)
