"""The structures that compete to explain the data in the default model.

To add one, append it to `STRUCTURES`. If it needs a new kernel, subclass `Summand` here too.
docs/optimiser.md says what each part buys. Priors are on logarithms, as in `named_kernels`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import gpflow
import numpy as np
import tensorflow as tf

from additive_bo.fitting.vector import PriorChanges
from additive_bo.models import named_kernels
from additive_bo.models.gpr import GPR
from additive_bo.models.named_kernels import Recipe
from additive_bo.models.priors import Normal, fixed_at
from additive_bo.models.warp import NO_WARP

MAX_ORDER = 2  # of the additive summand by default; the Matérn stands in for all higher orders
_LOG_OFF = -60.0  # a log variance at which a summand has no effect


class Summand(ABC):
    """One summand of the default kernel, as some structure uses it.

    Each subclass adds one kernel to the sum. An instance chooses that kernel's priors.
    """

    @staticmethod
    @abstractmethod
    def kernel(recipe: Recipe) -> gpflow.kernels.Kernel:
        """The kernel, with the priors that it has by default. It sees inputs in their own units."""

    @staticmethod
    def variance(kernel: gpflow.kernels.Kernel) -> gpflow.Parameter | None:
        """The parameter that scales the whole kernel, and so can switch it off."""
        return getattr(kernel, "variance", None)

    def priors(self, kernel: gpflow.kernels.Kernel) -> PriorChanges:
        """The priors that this use of the kernel changes."""
        return []

    @classmethod
    def switched_off(cls, kernel: gpflow.kernels.Kernel) -> PriorChanges:
        """The priors in a structure that does not use the kernel: no variance, and no fitting."""
        variance = cls.variance(kernel)
        return [
            (p, fixed_at(_LOG_OFF if p is variance else p.unconstrained_variable.numpy()))
            for p in kernel.parameters
        ]

    @classmethod
    def checked_kernel(cls, recipe: Recipe) -> gpflow.kernels.Kernel:
        """`kernel`, if the structures that do not use it will be able to switch it off."""
        kernel = cls.kernel(recipe)
        if isinstance(kernel, gpflow.kernels.Sum):
            raise TypeError(f"{cls.__name__}.kernel returns a Sum: make each part a Summand")
        variance = cls.variance(kernel)
        if not isinstance(variance, gpflow.Parameter) or not variance.trainable:
            raise TypeError(
                f"{cls.__name__}.variance must return a trainable parameter that scales its "
                f"{type(kernel).__name__} kernel. By default it returns kernel.variance"
            )
        off = tf.fill(variance.shape, tf.constant(_LOG_OFF, variance.dtype))
        if variance.transform is None or np.any(
            abs(variance.transform.forward(off)) > 1e-10 * variance
        ):
            raise TypeError(
                f"the variance of {cls.__name__} needs a positive transform, with no floor"
            )
        return kernel


@dataclass(frozen=True)
class AdditiveSummand(Summand):
    """Orthogonal effects of single inputs, and with `interactions` of several at once.

    `log_lengthscale` is the typical one, in spans. `weight_spread` says how much the log of an
    input's importance may differ from the others'.
    """

    interactions: bool
    log_lengthscale: float
    weight_spread: float

    @staticmethod
    def kernel(recipe: Recipe) -> gpflow.kernels.Kernel:
        return named_kernels.orthogonal(recipe)

    @staticmethod
    def variance(kernel: gpflow.kernels.Kernel) -> gpflow.Parameter:
        return kernel.order_variances

    def priors(self, kernel: gpflow.kernels.Kernel) -> PriorChanges:
        orders = np.arange(kernel.max_order + 1)
        # Order 0 is always off, because the mean function has the constant.
        used = orders >= 1 if self.interactions else orders == 1
        # Each further order is expected to explain e^1.5 times less.
        variances = Normal(np.where(used, -1.5 * (orders - 1), _LOG_OFF), np.where(used, 2.0, 0.0))
        return [
            (kernel.order_variances, variances),
            # A few points say little about one input's effect, so lengthscales are pooled tightly.
            (kernel.lengthscales, Normal(self.log_lengthscale, spread=0.4, pooled=1.0)),
            (kernel.weights, Normal(0.0, spread=self.weight_spread, pooled=1.0)),
        ]


class MaternSummand(Summand):
    """A Matérn-5/2 over all inputs, for whatever the other summands miss."""

    @staticmethod
    def kernel(recipe: Recipe) -> gpflow.kernels.Kernel:
        return named_kernels.matern(recipe)


@dataclass(frozen=True)
class Structure:
    """A hypothesis about the objective: the sum of some `summands`, at most one of each class.

    With `warp`, the outputs get a fitted logarithmic warp.
    """

    name: str
    summands: Sequence[Summand]
    warp: bool = False

    def __post_init__(self) -> None:
        if not all(isinstance(summand, Summand) for summand in self.summands):
            raise TypeError(f"{self.name!r} needs instances of Summand, got {self.summands}")
        if len({type(summand) for summand in self.summands}) < len(self.summands):
            raise ValueError(
                f"{self.name!r} has two summands of one class, which is one kernel: subclass it"
            )

    def priors(self, model: GPR) -> PriorChanges:
        """The priors that turn the default model, which has every part, into this structure."""
        if not hasattr(model.kernel, "by_kind"):
            raise TypeError('the "auto" kernel cannot be replaced: pass yours to build_model')
        used = {type(summand): summand for summand in self.summands}
        changes: list[tuple[gpflow.Parameter, Normal]] = []
        for kind, kernel in model.kernel.by_kind.items():
            changes += used[kind].priors(kernel) if kind in used else kind.switched_off(kernel)
        if model.is_warped and not self.warp:
            changes += [(offset, fixed_at(NO_WARP)) for offset in model.outputs.parameters]
        return changes


# A warp hides additive structure, and one fit gets stuck on either side of that. So each side has
# structures of its own.
STRUCTURES = [
    Structure(
        "separable",
        [AdditiveSummand(interactions=False, log_lengthscale=-1.5, weight_spread=0.7)],
    ),
    Structure(
        "sum",
        [
            AdditiveSummand(interactions=True, log_lengthscale=-0.7, weight_spread=1.5),
            MaternSummand(),
        ],
        warp=True,
    ),
    Structure("matern", [MaternSummand()], warp=True),
]


class DefaultKernel(gpflow.kernels.Sum):
    """The sum of a kernel for each class of summand that any of the structures uses.

    One kernel for all structures means that one traced graph fits them all.
    """

    def __init__(self, structures: Sequence[Structure], recipe: Recipe) -> None:
        kinds = [type(summand) for structure in structures for summand in structure.summands]
        self._kinds = tuple(dict.fromkeys(kinds))
        super().__init__([kind.checked_kernel(recipe) for kind in self._kinds])

    @property
    def by_kind(self) -> dict[type[Summand], gpflow.kernels.Kernel]:
        return dict(zip(self._kinds, self.kernels, strict=True))
