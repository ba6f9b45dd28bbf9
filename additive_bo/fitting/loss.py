"""A model's training loss as a function of one vector, traced once whatever the data."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import gpflow
import numpy as np
import tensorflow as tf
from scipy import linalg, optimize

from additive_bo.models.priors import Belief, UnconstrainedNormal
from additive_bo.ops.runtime.graphs import layout, parts, traced
from additive_bo.ops.runtime.threads import blas_threads_for


class Prior(NamedTuple):
    """A normal prior on the vector. Entries that are not `free` stay at the mean."""

    mean: np.ndarray
    precision: np.ndarray
    free: np.ndarray


class Fit(NamedTuple):
    """A vector of unconstrained values, and its loss."""

    loss: float
    vector: np.ndarray


class Objective:
    """The loss of a GPflow model that holds its data, for the parameters that are trainable now.

    The package's own priors are one quadratic form, which is applied outside the graph. That keeps
    the graph small, and lets one graph serve several priors.
    """

    def __init__(self, model: gpflow.models.GPModel) -> None:
        self.model = model
        self._all = model.parameters  # walking a model takes milliseconds
        self.parameters = [p for p in self._all if p.trainable]
        self._layout = layout(self._all), parts(model)
        self.size = sum(p.unconstrained_variable.shape.num_elements() for p in self.parameters)
        self._dtype = tf.as_dtype(gpflow.default_float())
        limits = [getattr(p.transform, "bounds", (-np.inf, np.inf)) for p in self.parameters]
        self._bounds = np.array([self._spread_out(side) for side in zip(*limits, strict=True)])

    @property
    def is_stale(self) -> bool:
        """Whether a parameter has since been replaced, frozen, freed or given another prior."""
        return (layout(self._all), parts(self.model)) != self._layout

    def _spread_out(self, values: Sequence[Any]) -> np.ndarray:
        shapes = [p.unconstrained_variable.shape for p in self.parameters]
        flat = [np.broadcast_to(v, s).ravel() for v, s in zip(values, shapes, strict=True)]
        return np.concatenate(flat)

    def read(self) -> np.ndarray:
        """The model's present vector."""
        return self._spread_out([p.unconstrained_variable.numpy() for p in self.parameters])

    def write(self, vector: np.ndarray) -> None:
        """Set the model's parameters."""
        traced(_assign, self.model, [[self.size]], self._dtype, self._layout)(vector)

    def prior(self, changes: Mapping[int, Belief] | None = None) -> Prior:
        """The parameters' own priors, with `changes` by id. A spread of zero fixes an entry."""
        means, precisions, free = [], [], []
        for p in self.parameters:
            size = p.unconstrained_variable.shape.num_elements()
            mean, precision, moves = np.zeros(size), np.zeros((size, size)), np.ones(size, bool)
            if changes and id(p) in changes:
                mean, covariance = changes[id(p)].moments(p.shape)
                moves = covariance.diagonal() > 0
                precision[np.ix_(moves, moves)] = np.linalg.inv(covariance[np.ix_(moves, moves)])
            elif p.prior is not None and _has_own_prior(p):
                mean, precision = p.prior.loc, p.prior.precision
            means.append(mean)
            precisions.append(precision)
            free.append(moves)
        return Prior(np.concatenate(means), linalg.block_diag(*precisions), np.concatenate(free))

    def random_start(
        self, prior: Prior, around: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """A draw from a narrowed prior. Entries without one move from `around` by about a unit."""
        known = prior.precision.diagonal() > 0
        start = np.where(known | ~prior.free, prior.mean, around)
        root = np.linalg.cholesky(prior.precision + np.diag(~known))
        step = linalg.solve_triangular(root.T, rng.standard_normal(self.size))
        return start + 0.7 * prior.free * step

    def log_evidence(self) -> float:
        """Laplace's approximation to the log density of the data, at the present, fitted values.

        No direction counts as wider than its prior. An entry without one of the package's priors
        is measured against a spread of _VAGUE.
        """
        prior, vector = self.prior(), self.read()
        loss = self._loss_function(prior, None)
        vague = np.diag((prior.precision.diagonal() == 0) / _VAGUE**2)
        axes = np.linalg.inv(np.linalg.cholesky(prior.precision + vague))
        try:
            value, gradient = loss(vector)
            # Stepping inwards keeps a bounded entry within its bounds.
            steps = np.where(vector > 0, -1e-5, 1e-5)
            rows = [(loss(vector + move)[1] - gradient) / move.sum() for move in np.diag(steps)]
        finally:
            self.write(vector)
        curvature = axes @ (np.array(rows) + np.transpose(rows)) / 2 @ axes.T
        return -value - 0.5 * np.log(np.maximum(np.linalg.eigvalsh(curvature), 1.0)).sum()

    def _loss_function(
        self, prior: Prior, data: Any
    ) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
        if hasattr(self.model, "log_likelihood"):
            data = [tf.convert_to_tensor(t) for t in data or self.model.data]
            shapes = [[None, t.shape[1]] for t in data]
            graph = traced(_loss, self.model, [[self.size], *shapes], self._dtype, self._layout)
        else:  # a stock model's data are part of its graph, so the graph is not kept
            data, graph = [], traced(_stock_loss, self, [[self.size]], self._dtype)

        def loss(vector: np.ndarray) -> tuple[float, np.ndarray]:
            result = graph(vector, *data).numpy().astype(float)
            pull = prior.precision @ (vector - prior.mean)
            return result[0] + 0.5 * pull @ (vector - prior.mean), result[1:] + pull

        return loss

    def minimise(
        self, start: np.ndarray, prior: Prior, steps: int, data: Any = None, tolerance: float = 1e-6
    ) -> Fit:
        """L-BFGS from `start`, until a step gains less than about `tolerance` nats.

        The model's parameters are left wherever the search last looked. `data` replaces its own.
        """
        loss, free = self._loss_function(prior, data), prior.free
        vector = np.where(free, np.clip(start, *self._bounds), prior.mean)
        best, shift = Fit(np.inf, vector.copy()), None

        def evaluate(values: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal best, shift
            vector[free] = values
            value, gradient = loss(vector)
            if not np.isfinite(value + gradient.sum()):
                return _LEVEL + 100, np.zeros_like(values)  # the line search steps back
            if value < best.loss:
                best = Fit(value, vector.copy())
            shift = _LEVEL - value if shift is None else shift
            return value + shift, gradient[free]

        options = {"maxiter": steps, "maxfun": 2 * steps, "maxcor": 20, "ftol": tolerance / _LEVEL}
        bounds = self._bounds.T[free] if np.isfinite(self._bounds).any() else None
        with blas_threads_for(len(np.asarray((data or self.model.data)[0]))):
            if steps:
                optimize.minimize(
                    evaluate,
                    vector[free],
                    jac=True,
                    method="L-BFGS-B",
                    bounds=bounds,
                    options=options,
                )
            else:
                evaluate(vector[free])
        return best


# SciPy stops on a change relative to the loss, whose level depends on the units of y. Starting
# every search at this level makes the test absolute.
_LEVEL = 1e6
_VAGUE = 3.0


def _has_own_prior(parameter: gpflow.Parameter) -> bool:
    prior = parameter.prior
    return isinstance(prior, UnconstrainedNormal) and prior.transform is parameter.transform


def _assign(model: gpflow.models.GPModel, vector: tf.Tensor) -> None:
    variables = [p.unconstrained_variable for p in model.trainable_parameters]
    pieces = tf.split(vector, [v.shape.num_elements() for v in variables])
    for variable, piece in zip(variables, pieces, strict=True):
        variable.assign(tf.reshape(piece, variable.shape))


def _loss(model: gpflow.models.GPModel, vector: tf.Tensor, *data: tf.Tensor) -> tf.Tensor:
    """The loss without the package's own priors, followed by its gradient."""
    _assign(model, vector)
    parameters = model.trainable_parameters
    variables = [p.unconstrained_variable for p in parameters]
    likelihood = partial(model.log_likelihood, *data) if data else None
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(variables)
        others = [
            p.log_prior_density() for p in parameters if not (p.prior is None or _has_own_prior(p))
        ]
        loss = -tf.add_n([(likelihood or model.maximum_log_likelihood_objective)(), *others])
    gradients = tape.gradient(loss, variables, unconnected_gradients="zero")
    return tf.concat([tf.reshape(t, [-1]) for t in (loss, *gradients)], 0)


def _stock_loss(objective: Objective, vector: tf.Tensor) -> tf.Tensor:
    return _loss(objective.model, vector)
