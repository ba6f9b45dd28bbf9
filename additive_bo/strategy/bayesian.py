"""From a study's trials to its next point: an initial design, then Trieste's ask-tell loop."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from scipy.stats import qmc
from trieste.ask_tell_optimization import AskTellOptimizer
from trieste.data import Dataset
from trieste.models import TrainableModelStack
from trieste.observer import OBJECTIVE
from trieste.space import SearchSpace
from trieste.types import Tag

from additive_bo.acquisition.rule import FAILURE, Rule, members
from additive_bo.acquisition.search import maximise
from additive_bo.models.warp import without_penalties
from additive_bo.space import sampling
from additive_bo.space.discrete import among
from additive_bo.space.space import Space
from additive_bo.study.trial import Trial
from additive_bo.surrogate.builder import SPARSE_FROM, build_model
from additive_bo.surrogate.model import Surrogate

_DESIGN_POINTS = 10


class _StudyRule(Rule):
    """The default rule, with pending and tried points set from the study's own record."""

    unobserved: np.ndarray
    tried: np.ndarray

    def acquire(self, search_space: SearchSpace, models: Any, datasets: Any = None) -> tf.Tensor:
        return tf.constant(
            [self.suggest(self.domain, models, datasets, self.unobserved, self.tried)]
        )


def _capped(values: np.ndarray, floor: float) -> np.ndarray:
    """Penalties brought down to just above the other values, but not across `floor`."""
    heights = values - values.min()
    kept = without_penalties(heights)
    ceiling = max(values.min() + kept.max(), floor + kept.max() / 3)
    return np.where(kept < heights, np.minimum(values, ceiling), values)


class _Indifferent:
    """A score under which the search returns any feasible, untried point."""

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return np.zeros(len(points))

    def with_gradient(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self(points), np.zeros_like(points)


class Suggester:
    """Holds the models, and refits them when the trials that it is shown have changed."""

    def __init__(self, space: Space, signs: np.ndarray, kernel: Any, seed: int) -> None:
        self.space, self.signs, self.kernel, self.seed = space, signs, kernel, seed
        self._rule = _StudyRule(space, 1, seed)
        self._loop: AskTellOptimizer | None = None
        self._fitted_to = 0
        self._sparse = False

    def suggest(self, trials: Sequence[Trial], points: np.ndarray) -> np.ndarray:
        """The next point, given the trials and their encoded params."""
        # Randomness follows the trial's number, so a resumed study replays nothing.
        rng = np.random.default_rng([self.seed, len(trials)])
        complete, pending = (
            np.array([t.state == s for t in trials], bool) for s in ("complete", "pending")
        )
        unobserved = pending | np.array([t.avoid for t in trials], bool)
        tried = points[complete | unobserved]
        wanted = min(_DESIGN_POINTS, 2 * points.shape[1] + 3)
        if complete.sum() < wanted / 2 or (complete | pending).sum() < wanted:
            return self._design_point(len(trials), tried, rng)
        self._rule.rng, self._rule.unobserved, self._rule.tried = rng, points[unobserved], tried
        return self._fitted(trials, points).ask().numpy()[0]

    def _design_point(self, number: int, tried: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        domain = self.space
        sobol = qmc.Sobol(len(domain.lower), rng=np.random.default_rng(self.seed))
        unit = sobol.random_base2(max(number.bit_length(), 1))[number : number + 1]
        for candidates in (sampling.from_unit(domain, unit), sampling.sample(domain, 64, rng)):
            untried = candidates[~among(candidates, tried)]
            if len(untried):
                return untried[0]
        return maximise(_Indifferent(), domain, tried[:0], tried, rng)

    def objectives(self, trials: Sequence[Trial], points: np.ndarray) -> list[Surrogate]:
        """The fitted model of each objective, with its sign turned for minimising."""
        return members({OBJECTIVE: self._fitted(trials, points).models[OBJECTIVE]})

    def _fitted(self, trials: Sequence[Trial], points: np.ndarray) -> AskTellOptimizer:
        finished = [t for t in trials if t.state == "complete" or t.avoid]
        if self._loop is not None and len(finished) == self._fitted_to:
            return self._loop
        datasets = self._datasets(finished, points)
        sparse = len(finished) > SPARSE_FROM
        models = dict(self._loop.models) if self._loop and sparse == self._sparse else {}
        if self._loop is not None and models.keys() == datasets.keys():
            self._loop.tell(datasets)
        else:
            models |= {t: self._model(t, d, sparse) for t, d in datasets.items() if t not in models}
            self._loop = AskTellOptimizer(
                self.space, datasets, models, self._rule, track_data=False
            )
        self._fitted_to, self._sparse = len(finished), sparse
        return self._loop

    def _datasets(self, finished: Sequence[Trial], points: np.ndarray) -> Mapping[Tag, Dataset]:
        def dataset(trials: Sequence[Trial], values: Any, floor: float = -np.inf) -> Dataset:
            observations = np.reshape(np.array(values, float), (len(trials), -1))
            capped = np.apply_along_axis(_capped, 0, observations, floor)
            return Dataset(tf.constant(points[[t.number for t in trials]]), tf.constant(capped))

        complete = [t for t in finished if t.state == "complete"]
        datasets = {OBJECTIVE: dataset(complete, [self.signs * t.value for t in complete])}
        for name in complete[0].constraints:
            datasets[f"constraint {name}"] = dataset(
                complete, [t.constraints[name] for t in complete], 0.0
            )
        if len(complete) < len(finished):
            datasets[FAILURE] = dataset(finished, [1 if t.avoid else -1 for t in finished])
        return datasets

    def _model(self, tag: Tag, data: Dataset, sparse: bool) -> Any:
        X, space = data.query_points, self.space
        if tag == FAILURE:
            return build_model(data, space, "matern", sparse=sparse, seed=self.seed)
        # A warp sharpens the lowest values, but a constraint's limit and a front lie elsewhere.
        warp = None if tag == OBJECTIVE and len(self.signs) == 1 else False
        models = [
            build_model(
                (X, column),
                space,
                copy.deepcopy(self.kernel),
                warp=warp,
                sparse=sparse,
                seed=self.seed,
            )
            for column in tf.unstack(data.observations, axis=1)
        ]
        return models[0] if len(models) == 1 else TrainableModelStack(*((m, 1) for m in models))
