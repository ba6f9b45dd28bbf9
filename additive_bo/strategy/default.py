"""The default strategy: an initial design, then Bayesian optimisation."""

import importlib
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from additive_bo.loading import refuse_after_fork, undisturbed
from additive_bo.models.names import KernelLike
from additive_bo.space.space import Space
from additive_bo.strategy.history import History, Strategy

if TYPE_CHECKING:
    from additive_bo.strategy.bayesian import Bayesian
    from additive_bo.strategy.describer import Describer

_MAX_DESIGN_POINTS = 10  # the model's priors make it useful this early, however many the inputs


def design_size(space: Space) -> int:
    """How many trials come before the first model."""
    return min(2 * space.dimension + 3, _MAX_DESIGN_POINTS)


def load_tensorflow() -> None:
    """Import it, and the modules of ours that need it."""
    refuse_after_fork()
    with undisturbed():
        from additive_bo.ops.runtime.devices import reserve_no_gpu_memory

        reserve_no_gpu_memory()  # first, because importing Trieste runs operations
        importlib.import_module("additive_bo.strategy.bayesian")


class DefaultStrategy:
    """Each stage is imported on first use: SciPy takes half a second, and TensorFlow several."""

    def __init__(self, space: Space, kernel: KernelLike, seed: int) -> None:
        self.space, self.kernel, self.seed = space, kernel, seed

    @cached_property
    def design(self) -> Strategy:
        with undisturbed():
            from additive_bo.strategy.design import SobolDesign
        return SobolDesign(self.space, self.seed)

    @cached_property
    def bayesian(self) -> "Bayesian":
        load_tensorflow()
        from additive_bo.strategy.bayesian import Bayesian

        return Bayesian(self.space, self.kernel, self.seed)

    @cached_property
    def describer(self) -> "Describer":
        load_tensorflow()
        with undisturbed():
            from additive_bo.strategy.describer import Describer
        return Describer(self.space, self.kernel, self.seed)

    def is_designing(self, history: History) -> bool:
        """The design ends once all its points are asked for, and half of them have results."""
        size, asked = design_size(self.space), history.complete | history.pending
        return asked.sum() < size or np.isfinite(history.values).sum(0).min() < size / 2

    def suggest(self, history: History, rng: np.random.Generator) -> np.ndarray:
        stage = self.design if self.is_designing(history) else self.bayesian
        return stage.suggest(history, rng)
