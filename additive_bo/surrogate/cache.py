"""Posteriors that are kept in variables, so that graphs follow them from one update to the next."""

import gpflow
import tensorflow as tf

from additive_bo.fitting.vector import assign_vector
from additive_bo.models.gpr import GPR
from additive_bo.models.posterior import Factors, Posterior
from additive_bo.models.sparse import SGPR, sparse_posterior
from additive_bo.models.twin import Twin
from additive_bo.ops.gaussian import warn_of_jitter
from additive_bo.ops.runtime.graphs import traced
from additive_bo.ops.runtime.variables import Stored, assign
from additive_bo.surrogate.contest import Contest


def stored_posterior(model: GPR | SGPR) -> Stored[Posterior]:
    """Variables for a posterior of the right form. `refresh` gives them the real one."""
    link = model.outputs.forward(model.data[1]).link
    empty = tf.zeros([0, 0], gpflow.default_float())
    return Stored(Posterior(model, link, Factors(empty, empty, empty, empty)))


def refresh(stored: Stored[Posterior]) -> None:
    """Condition on the model's present data, at its present parameters."""
    variables, model = stored.variables, stored.variables.model
    if isinstance(model, SGPR):
        assign(variables, sparse_posterior(model))
    else:
        shapes: list[list[int | None]] = [[None, len(model.inputs)], [None, 1]]
        store = traced(_store_posterior, [variables], shapes, variables.dtype)
        warn_of_jitter(float(store(*model.data)))


def _store_posterior(stored: Posterior, X: tf.Tensor, Y: tf.Tensor) -> tf.Tensor:
    posterior, jitter = stored.model.condition(X, Y)
    assign(stored, posterior)
    return jitter


class SearchPosterior:
    """That of a contest's best single fit, where the model is an average. It is found on first use.

    It is always a twin's, so that the search is traced once, whichever fit is the best.
    """

    def __init__(self, contest: Contest) -> None:
        self._contest = contest
        self._held: tuple[Twin, Stored[Posterior]] | None = None
        self._is_current = False

    def __getstate__(self) -> dict[str, object]:
        """Trieste copies its models at every step, and no copy is searched with."""
        return vars(self) | {"_held": None, "_is_current": False}

    def forget(self) -> None:
        self._is_current = False

    def posterior(self, own: Stored[Posterior]) -> Posterior:
        """Given the posterior of the contest's own model."""
        if self._held is None or self._held[0].is_stale:
            twin = Twin(self._contest.model)
            self._held, self._is_current = (twin, stored_posterior(twin.model)), False
        twin, stored = self._held
        if not self._is_current:
            twin.follow()
            if (vector := self._contest.search_vector()) is None:
                assign(stored.variables, own.variables)
            else:
                traced(assign_vector, [twin.model], [[len(vector)]], stored.variables.dtype)(vector)
                refresh(stored)
            self._is_current = True
        return stored.read()
