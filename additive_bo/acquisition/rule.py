"""The default acquisition rule: Trieste's interface to `propose`."""

from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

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
from additive_bo.acquisition.failures import FAILURE, failure_predictors
from additive_bo.acquisition.predictors import OtherModel, Predictors, predictors_of
from additive_bo.acquisition.propose import propose
from additive_bo.models.arguments import Seed, generator
from additive_bo.space.discrete import among
from additive_bo.space.from_trieste import from_trieste, region_of
from additive_bo.space.space import MAX_BATCH_SIZE, Space, SpaceExhaustedError
from additive_bo.surrogate.model import Surrogate

# For a model that trust regions share: its points, and those suggested since it got them.
_ROUNDS: WeakKeyDictionary[Surrogate, tuple[np.ndarray, np.ndarray]] = WeakKeyDictionary()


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

    A model under the tag "FAILURE" is of 1 for success and 0 for failure, as in Trieste's tutorial.
    Under any other tag than OBJECTIVE, it is a constraint, which is met at or below zero. If the
    objective is a model stack, the expected hypervolume improvement replaces LogEI.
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
        observed = datasets[OBJECTIVE].query_points
        asked = _points(datasets.get(FAILURE, datasets[OBJECTIVE]))
        if region_of(search_space) is None:
            domain = (
                self.domain if search_space is self.search_space else from_trieste(search_space)
            )
            self._retire(asked)
            self._pending = self._extended(self._pending, [domain], models, datasets)
            points = self._pending
        else:
            points = self._extended_in_region(search_space, models, datasets)
        return tf.constant(points[-self.batch_size :], observed.dtype)

    def _extended_in_region(
        self,
        region: SearchSpace,
        models: Mapping[Tag, ProbabilisticModel],
        datasets: Mapping[Tag, Dataset],
    ) -> np.ndarray:
        """Trieste gives each trust region a copy of the rule, and only that region's data."""
        model, domains = models[OBJECTIVE], [from_trieste(region), self.domain]
        if not isinstance(model, Surrogate):
            return self._extended(self._seen[:0], domains, models, datasets)
        data = model.get_internal_data()
        seen, pending = _ROUNDS.get(model, (self._seen[:0], self._seen[:0]))
        if not np.array_equal(seen, _points(data)):
            pending = pending[:0]
        pending = self._extended(pending, domains, models, {**datasets, OBJECTIVE: data})
        _ROUNDS[model] = _points(data), pending
        return pending

    def _extended(
        self,
        pending: np.ndarray,
        domains: Sequence[Space],
        models: Mapping[Tag, ProbabilisticModel],
        datasets: Mapping[Tag, Dataset],
    ) -> np.ndarray:
        """The pending points and a new batch, from the first of the `domains` that has a point."""
        observed = _points(datasets[OBJECTIVE])
        predictors = _predictors(models, datasets)
        # A failed point counts as pending, so that its unknown value stops attracting the search.
        asked = _points(datasets.get(FAILURE, datasets[OBJECTIVE]))
        failed = asked[~among(asked, observed)]
        tried = np.vstack([observed, failed])
        if any(
            isinstance(p, OtherModel) for p in (*predictors.objectives, *predictors.constraints)
        ):
            pending, failed = pending[:0], failed[:0]  # such a model cannot take them into account
        for _ in range(self.batch_size):
            unknown, excluded = np.vstack([failed, pending]), np.vstack([tried, pending])
            # Trieste's loop must go on, so the last resort is a replicate.
            attempts = [(domain, ban) for domain in domains for ban in (excluded, excluded[:0])]
            for number, (domain, ban) in enumerate(attempts, 1):
                try:
                    point = propose(
                        domain, predictors, observed, unknown, ban, self.rng, self.scores
                    )
                    break
                except SpaceExhaustedError:
                    if number == len(attempts):
                        raise
            pending = np.vstack([pending, point])
        return pending

    def _retire(self, seen: np.ndarray) -> None:
        """Each new result settles the nearest pending point: users may round what they measure."""
        if not np.array_equal(seen[: len(self._seen)], self._seen):  # another run's data
            self._pending = seen[:0]
        new_points = seen[len(self._seen) :]
        for point in new_points[: len(self._pending)]:
            distances = np.abs((self._pending - point) / self.domain.spans).sum(1)
            self._pending = np.delete(self._pending, distances.argmin(), 0)
        self._seen = seen


def _points(dataset: Dataset) -> np.ndarray:
    return np.asarray(dataset.query_points, float)


def _predictors(
    models: Mapping[Tag, ProbabilisticModel], datasets: Mapping[Tag, Dataset]
) -> Predictors:
    objective = models[OBJECTIVE]
    others = [model for tag, model in models.items() if tag not in (OBJECTIVE, FAILURE)]
    failures = []
    if FAILURE in models:
        succeeded = _points(datasets[OBJECTIVE])
        failures = failure_predictors(models[FAILURE], datasets.get(FAILURE), succeeded)
    return Predictors(
        [objective.posterior_for_search]
        if isinstance(objective, Surrogate)
        else predictors_of(objective),
        [predictor for model in others for predictor in predictors_of(model)],
        failures,
    )
