"""The default acquisition rule: Trieste's interface to `propose`."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf
from trieste.acquisition import AcquisitionRule
from trieste.data import Dataset
from trieste.models import ProbabilisticModel
from trieste.observer import OBJECTIVE
from trieste.space import SearchSpace
from trieste.types import Tag

from additive_bo import checks
from additive_bo.acquisition import scores
from additive_bo.acquisition.predictors import OtherModel, Predictors, predictors_of
from additive_bo.acquisition.propose import propose
from additive_bo.models.arguments import Seed, generator
from additive_bo.space.from_trieste import from_trieste
from additive_bo.space.space import MAX_BATCH_SIZE, Space, SpaceExhaustedError

# The tag of a model of +1 for an evaluation that failed and -1 for one that did not.
FAILURE = "FAILURE"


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
    the objective is a model stack, the expected hypervolume improvement replaces LogEI.
    """

    def __init__(self, search_space: SearchSpace, batch_size: int, seed: Seed) -> None:
        self.search_space, self.batch_size = search_space, batch_size
        self.domain, self.rng = from_trieste(search_space), generator(seed)
        self.scores = list(scores.SCORES)
        self._pending = self._seen = np.empty((0, self.domain.dimension))

    def __repr__(self) -> str:
        return f"Rule({self.search_space!r}, batch_size={self.batch_size})"

    def acquire(
        self,
        search_space: SearchSpace,
        models: Mapping[Tag, ProbabilisticModel],
        datasets: Mapping[Tag, Dataset] | None = None,
    ) -> tf.Tensor:
        if datasets is None or OBJECTIVE not in models or OBJECTIVE not in datasets:
            raise ValueError(f"the rule needs a model and a dataset under the tag {OBJECTIVE!r}")
        domain = self.domain if search_space is self.search_space else from_trieste(search_space)
        observed = datasets[OBJECTIVE].query_points
        seen = np.asarray(observed, float)
        self._retire(seen)
        if any(isinstance(p, OtherModel) for m in models.values() for p in predictors_of(m)):
            self._pending = seen[:0]  # such a model cannot take pending points into account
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
        new_points = seen[len(self._seen) :]
        for point in new_points[: len(self._pending)]:
            distances = np.abs((self._pending - point) / self.domain.spans).sum(1)
            self._pending = np.delete(self._pending, distances.argmin(), 0)
        self._seen = seen

    def suggest(
        self,
        domain: Space,
        models: Mapping[Tag, ProbabilisticModel],
        datasets: Mapping[Tag, Dataset],
        pending: np.ndarray,
        tried: np.ndarray | None,
    ) -> np.ndarray:
        """One point. Unless `tried` is None, it is neither one of those nor pending."""
        by_tag = {tag: predictors_of(model) for tag, model in models.items()}
        objectives, failures = by_tag.pop(OBJECTIVE), by_tag.pop(FAILURE, [])
        constraints = [predictor for group in by_tag.values() for predictor in group]
        predictors = Predictors(objectives, constraints, failures)
        observed = np.asarray(datasets[OBJECTIVE].query_points, float)
        excluded = observed[:0] if tried is None else np.vstack([tried, pending])
        return propose(domain, predictors, observed, pending, excluded, self.rng, self.scores)
