"""The model behind a study's recommendations and reports. The search never sees it."""

import copy
import threading
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from additive_bo.fitting.multistart import fit
from additive_bo.models.arguments import Arrays
from additive_bo.models.conditioning import posterior_of
from additive_bo.models.gpr import GPR
from additive_bo.models.names import AUTO, KernelLike
from additive_bo.models.scale import safe_unit
from additive_bo.models.sparse import SGPR
from additive_bo.ops.runtime.devices import on_the_cpu
from additive_bo.sensitivity.explain import explain_in_space
from additive_bo.sensitivity.report import Report
from additive_bo.space.space import Space
from additive_bo.strategy.history import History
from additive_bo.surrogate.builder import SPARSE_FROM, Plan
from additive_bo.surrogate.describing import fit_to_describe


class _Described(NamedTuple):
    data: Arrays
    model: GPR | SGPR
    unit: float  # the results are so many times the model's outputs


class Describer:
    """Each fit starts from scratch, so an answer depends on the results and the seed alone."""

    def __init__(self, space: Space, kernel: KernelLike, seed: int) -> None:
        self.space, self.kernel, self.seed = space, kernel, seed
        self._described: dict[Hashable, _Described] = {}
        self._lock = threading.Lock()

    def estimates(self, history: History, points: np.ndarray) -> np.ndarray:
        """The first objective at some points [N, D], as [N]."""
        with self._lock, on_the_cpu():
            _, model, unit = self._fitted(history, 0)
            posterior = posterior_of(model)
            medians, _ = posterior.link.to_user(
                posterior.mean(tf.constant(points, posterior.dtype))
            )
            return unit * np.asarray(medians, float)[:, 0]

    def explain(self, history: History, objective: int, sign: float, seed: int) -> Report:
        """The report on `sign` times an objective of the history."""
        with self._lock, on_the_cpu():
            _, model, unit = self._fitted(history, objective)
            return explain_in_space(model, self.space, sign * unit, seed)

    def _fitted(self, history: History, objective: int) -> _Described:
        X, Y = data = history.measured(history.values[:, objective])
        # It is put back only once it is fitted, so that an interrupted fit is never taken for done.
        kept = self._described.pop(objective, None)
        if kept is None or not all(map(np.array_equal, data, kept.data)):
            unit = safe_unit(Y)
            kept = _Described(data, self._fit((X, Y / unit), kept and kept.model), unit)
        self._described[objective] = kept
        return kept

    def _fit(self, data: Arrays, earlier: GPR | SGPR | None) -> GPR | SGPR:
        is_auto, is_large = self.kernel == AUTO, len(data[0]) > SPARSE_FROM
        if is_auto and not is_large and isinstance(earlier, GPR):
            model = earlier  # its graphs take seconds to trace
            model.set_data(data)
        else:
            plan = Plan(copy.deepcopy(self.kernel), warp=is_auto and not is_large, sparse=is_large)
            model = plan.model(data, self.space, np.random.default_rng(self.seed))
        rng = np.random.default_rng(self.seed)
        if is_auto and isinstance(model, GPR):
            fit_to_describe(model, rng)
        else:
            fit(model, rng)
        return model
