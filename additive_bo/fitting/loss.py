"""A model's training loss as a function of one vector, traced once whatever the data."""

from collections.abc import Callable
from typing import NamedTuple

import gpflow
import numpy as np
import tensorflow as tf
from scipy import optimize

from additive_bo.fitting.vector import (
    ParameterVector,
    VectorPrior,
    assign_vector,
    gradient_by_entry,
)
from additive_bo.models.gpr import GPR
from additive_bo.models.priors import own_prior
from additive_bo.models.sparse import SGPR
from additive_bo.ops.runtime.graphs import traced
from additive_bo.ops.runtime.threads import blas_threads_for

type Rows = tuple[tf.Tensor, tf.Tensor]

# SciPy stops on a change relative to the loss, whose size depends on the units of y. Shifting
# every search to start at this value makes the test absolute.
_STARTING_LOSS = 1e6
_SETBACK = 100.0  # nats reported where the loss is not finite, so that the line search steps back
_MEMORY = 20  # L-BFGS's; twice SciPy's default, since a step costs far more than its bookkeeping


class Fit(NamedTuple):
    """A vector of unconstrained values, and its loss."""

    loss: float
    vector: np.ndarray


class Loss:
    """The negative log of the likelihood times the `prior`, on `data` or else the model's own.

    The package's own priors are one quadratic form, which is applied outside the graph. That keeps
    the graph small, and lets one graph serve several priors. A call writes its vector to the model.
    """

    def __init__(
        self, parameters: ParameterVector, prior: VectorPrior, data: Rows | None = None
    ) -> None:
        self.parameters, self.prior = parameters, prior
        model, shapes = parameters.model, [[parameters.size]]
        X, Y = map(tf.convert_to_tensor, data or model.data)
        self._rows = len(X)
        if isinstance(model, GPR | SGPR):
            self._data: tuple[tf.Tensor, ...] = (X, Y)
            shapes += [[None, X.shape[1]], [None, Y.shape[1]]]
            self._graph = traced(_loss_on_rows, [model], shapes, parameters.dtype)
        else:  # a stock model's data are built into its graph, so the model must not own that
            self._data = ()
            self._graph = traced(_stock_loss, [parameters], shapes, parameters.dtype)

    def __call__(self, vector: np.ndarray) -> tuple[float, np.ndarray]:
        """The value and the gradient."""
        result = self._graph(vector, *self._data).numpy().astype(float)
        offset = vector - self.prior.mean
        pull = self.prior.precision @ offset
        return result[0] + 0.5 * pull @ offset, result[1:] + pull

    def minimise(self, start: np.ndarray, steps: int, tolerance: float = 1e-6) -> Fit:
        """L-BFGS from `start`, until a step gains less than about `tolerance` nats.

        With no steps, it only evaluates the start. The loss is infinite if no value was finite.
        """
        free, lower, upper = self.prior.free, self.parameters.lower, self.parameters.upper
        vector = np.where(free, np.clip(start, lower, upper), self.prior.mean)
        is_bounded = np.isfinite([lower, upper]).any()  # SciPy is slow to read bounds
        best, shift = Fit(np.inf, vector.copy()), None

        def evaluate(values: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal best, shift
            vector[free] = values
            value, gradient = self(vector)
            if not np.isfinite(value + gradient.sum()):
                return _STARTING_LOSS + _SETBACK, np.zeros_like(values)
            if value < best.loss:
                best = Fit(value, vector.copy())
            if shift is None:
                shift = _STARTING_LOSS - value
            return value + shift, gradient[free]

        with blas_threads_for(self._rows):
            if steps == 0:
                evaluate(vector[free])
            else:
                optimize.minimize(
                    evaluate,
                    vector[free],
                    jac=True,
                    method="L-BFGS-B",
                    bounds=optimize.Bounds(lower[free], upper[free]) if is_bounded else None,
                    options={
                        "maxiter": steps,
                        "maxfun": 2 * steps,
                        "maxcor": _MEMORY,
                        "ftol": tolerance / _STARTING_LOSS,
                    },
                )
        return best


def _loss_on_rows(model: GPR | SGPR, vector: tf.Tensor, X: tf.Tensor, Y: tf.Tensor) -> tf.Tensor:
    return _loss_and_gradient(model, vector, lambda: model.log_likelihood(X, Y))


def _stock_loss(parameters: ParameterVector, vector: tf.Tensor) -> tf.Tensor:
    model = parameters.model
    return _loss_and_gradient(model, vector, model.maximum_log_likelihood_objective)


def _loss_and_gradient(
    model: gpflow.models.GPModel, vector: tf.Tensor, log_likelihood: Callable[[], tf.Tensor]
) -> tf.Tensor:
    """The loss without the package's own priors, followed by its gradient."""
    assign_vector(model, vector)
    parameters = model.trainable_parameters
    variables = [p.unconstrained_variable for p in parameters]
    with_other_priors = [p for p in parameters if p.prior is not None and own_prior(p) is None]
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(variables)
        loss = -tf.add_n([log_likelihood(), *(p.log_prior_density() for p in with_other_priors)])
    gradients = tape.gradient(loss, variables, unconnected_gradients="zero")
    by_entry = map(gradient_by_entry, parameters, gradients)
    return tf.concat([tf.reshape(t, [-1]) for t in (loss, *by_entry)], 0)
