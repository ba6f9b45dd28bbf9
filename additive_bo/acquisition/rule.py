"""The default acquisition rule."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
import tensorflow as tf
from trieste.acquisition import AcquisitionRule
from trieste.data import Dataset
from trieste.models import ModelStack
from trieste.observer import OBJECTIVE
from trieste.space import SearchSpace
from trieste.types import Tag

from additive_bo import checks
from additive_bo.acquisition.scores import terms as scores
from additive_bo.acquisition.scores.hypervolume import Hypervolume
from additive_bo.acquisition.scores.terms import Sum, Term
from additive_bo.acquisition.search import maximise
from additive_bo.models.arguments import Seed, generator
from additive_bo.ops.runtime.threads import blas_threads_for
from additive_bo.space.from_trieste import from_trieste
from additive_bo.space.space import Space, SpaceExhaustedError
from additive_bo.surrogate.model import Surrogate

MAX_BATCH_SIZE = 1000
# The tag of a model of +1 for an evaluation that failed and -1 for one that did not.
FAILURE = "FAILURE"
_ANCHORS = 8
# LogEI alone is slow to cash in on a good model, so some steps shrink its standard deviation.
_GREEDY_EVERY, _GREEDY_SCALE = 3, 0.1


def build_rule(search_space: SearchSpace, batch_size: int = 1, *, seed: Seed = None) -> "Rule":
    """The acquisition rule for `BayesianOptimizer` or `AskTellOptimizer`. See `Rule`.

    Args:
        search_space: a box, with or without constraints, or a discrete, categorical or product
            space.
        batch_size: how many points to suggest at a time.
        seed: for the search.
    """
    return Rule(search_space, checks.count("batch_size", batch_size, 1, MAX_BATCH_SIZE), seed)


class Rule(AcquisitionRule):
    """LogEI on the model's latent scale, over the lowest posterior mean at the observed points.

    A suggestion is pending until a result for it arrives. Pending points are believed to be at
    their posterior means, which spreads out a batch, and repeated calls too. No point is suggested
    again while the space has an untried one.

    Any model under a tag other than OBJECTIVE is a constraint, which is met at or below zero. If
    the objective is a model stack, Trieste's expected hypervolume improvement replaces LogEI.
    """

    # Under noise, LogEI keeps measuring next to the incumbent, where it learns almost nothing. So
    # a step that is not greedy seeks a gain of this many standard deviations of the noise.
    margin = 2.0

    def __init__(self, search_space: SearchSpace, batch_size: int, seed: Seed) -> None:
        self.search_space, self.batch_size = search_space, batch_size
        self.domain = (
            search_space if isinstance(search_space, Space) else from_trieste(search_space)
        )
        self.rng = generator(seed)
        self._pending = self._seen = np.empty((0, len(self.domain.lower)))
        self._hypervolume: Hypervolume | None = None

    def __repr__(self) -> str:
        return f"Rule({self.search_space!r}, batch_size={self.batch_size})"

    def acquire(
        self,
        search_space: SearchSpace,
        models: Mapping[Tag, Any],
        datasets: Mapping[Tag, Dataset] | None = None,
    ) -> tf.Tensor:
        if datasets is None or OBJECTIVE not in models or OBJECTIVE not in datasets:
            raise ValueError(f"the rule needs a model and a dataset under the tag {OBJECTIVE!r}")
        domain = self.domain if search_space is self.search_space else from_trieste(search_space)
        observed = datasets[OBJECTIVE].query_points
        seen = np.asarray(observed, float)
        self._retire(seen)
        if not all(isinstance(m, Surrogate) for m in members(models)):
            if self.batch_size > 1:
                raise ValueError("a batch needs models from build_model")
            self._pending = seen[:0]
        for _ in range(self.batch_size):
            try:
                point = self.suggest(domain, models, datasets, self._pending, seen)
            except SpaceExhaustedError:  # Trieste's loop must go on, so take a replicate
                point = self.suggest(domain, models, datasets, self._pending, None)
            self._pending = np.vstack([self._pending, point])
        return tf.constant(self._pending[-self.batch_size :], observed.dtype)

    def _retire(self, seen: np.ndarray) -> None:
        """Each new result settles the nearest pending point: users may round what they measure."""
        if not np.array_equal(seen[: len(self._seen)], self._seen):  # another run's data
            self._pending = seen[:0]
        for point in seen[len(self._seen) :][: len(self._pending)]:
            distances = np.abs((self._pending - point) / self.domain.spans).sum(1)
            self._pending = np.delete(self._pending, distances.argmin(), 0)
        self._seen = seen

    def suggest(
        self,
        domain: Space,
        models: Mapping[Tag, Any],
        datasets: Mapping[Tag, Dataset],
        pending: np.ndarray,
        tried: np.ndarray | None,
    ) -> np.ndarray:
        """One point. Unless `tried` is None, it is neither one of those nor pending."""
        known = np.vstack([datasets[OBJECTIVE].query_points, pending])
        excluded = known[:0] if tried is None else np.vstack([tried, pending])
        with ExitStack() as stack:
            stack.enter_context(blas_threads_for(0))  # TensorFlow does all the large products
            for model in members(models) if len(pending) else ():
                stack.enter_context(model.believing(pending))
            limits = {tag: model for tag, model in models.items() if tag != OBJECTIVE}
            # A failure teaches the objective nothing, so no gain is worth a likely one.
            terms = [
                Term(scores.log_feasibility, model, [100.0 if tag == FAILURE else 0.0])
                for tag, model in limits.items()
            ]
            good = domain.contains(known, recorded=True)
            for term in terms:
                good &= Sum(term)(known) > np.log(0.5)
            anchors = known[good]
            if len(anchors):
                turn = len(known)
                objective, anchors = self._improvement(models[OBJECTIVE], anchors, turn)
                terms.append(objective)
            elif not terms:  # all the data lie outside the space
                terms.append(self._improvement(models[OBJECTIVE], known, 1)[0])
            return maximise(Sum(*terms), domain, anchors[:_ANCHORS], excluded, self.rng)

    def _improvement(self, model: Any, points: np.ndarray, turn: int) -> tuple[Term, np.ndarray]:
        """The objective's term given the feasible `points`, and those points, best first."""
        if isinstance(model, ModelStack):
            if self._hypervolume is None or self._hypervolume.stack is not model:
                self._hypervolume = Hypervolume(model)
            function, front = self._hypervolume.over(points)
            return Term(scores.log_of, function), self.rng.permutation(front)
        means = Sum(Term(scores.latent_mean, model))(points)
        style = (_GREEDY_SCALE, 0.0) if turn % _GREEDY_EVERY == 0 else (1.0, self.margin)
        return Term(scores.log_improvement, model, [means.min(), *style]), points[means.argsort()]


def members(models: Mapping[Tag, Any]) -> list[Any]:
    """The models, with each stack replaced by what it holds."""
    return [m for model in models.values() for m in getattr(model, "_models", [model])]
