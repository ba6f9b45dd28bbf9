"""The default surrogate: its kernel, its mean, and the structures that compete to explain the data.

docs/optimiser.md says what each part buys. Priors are as in `named_kernels`.
"""

from typing import Any

import gpflow
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from additive_bo.kernels.matern import SumWithLengthscales
from additive_bo.models import named_kernels
from additive_bo.models.inputs import Inputs
from additive_bo.models.priors import Belief, parameter
from additive_bo.models.warp import NO_WARP, WarpedGPR

# The Matérn stands in for all higher orders.
MAX_ORDER = 2
# A term is switched off by fixing its log variance here.
_OFF = Belief(-60.0, 0.0)
_UNUSED = Belief(0.0, 0.0)
_HEIGHT_NOISE = Belief(-5.0, 2.0)  # a misfit of about 8% of the height


def kernel(recipe: named_kernels.Recipe) -> SumWithLengthscales:
    """Orthogonal additive terms, and a Matérn for whatever they miss."""
    return SumWithLengthscales([named_kernels.orthogonal(recipe), named_kernels.matern(recipe)])


class Bowl(gpflow.functions.MeanFunction):
    """c + curvature · Σ_d (x_d - centre_d)², standardised over the numeric inputs.

    With a constant mean, the corners of a box are far from all data, look promising, and use up the
    budget. One shared curvature is learned from a few points, and may have either sign.
    """

    def __init__(self, c: gpflow.Parameter, inputs: Inputs) -> None:
        super().__init__()
        self.c = c
        self.curvature = parameter(Belief(0.0, 1.0), tfp.bijectors.Identity(), ())
        # For u uniform on [-½, ½], u² has the mean 1/12 and the variance 1/180.
        weights = (inputs.levels == 0) * np.sqrt(180 / len(inputs))
        self._centres, self._level = inputs.centres, weights.sum() / 12
        self._scales = np.sqrt(weights) / inputs.spans

    def __call__(self, X: tf.Tensor) -> tf.Tensor:
        squares = tf.square((X - self._centres) * self._scales)
        return self.c + self.curvature * (tf.reduce_sum(squares, -1, keepdims=True) - self._level)


def extend(model: WarpedGPR) -> None:
    """Add the parts that only this surrogate has."""
    model.height_noise = model.outputs.variance_parameter(_HEIGHT_NOISE)
    model.mean_function = Bowl(model.mean_function.c, model.inputs)


def structures(model: Any) -> dict[str, dict[int, Belief]]:
    """Each structure's priors, where they differ from the model's own.

    A warp hides additive structure, and one fit gets stuck on either side of that, so each side
    has fits of its own.
    """
    additive, matern = model.kernel.kernels

    def terms(order: int, lengthscale: float, weight_spread: float) -> dict[int, Belief]:
        r = np.arange(additive.max_order + 1)
        on = (r >= 1) & (r <= order)
        return {
            id(additive.order_variances): Belief(np.where(on, 1.5 * (1 - r), _OFF.mean), 2.0 * on),
            # A few points say little about one input's effect, so lengthscales are pooled tightly.
            id(additive.lengthscales): Belief(lengthscale, 0.4, 1.0) if order else _UNUSED,
            id(additive.weights): Belief(0.0, weight_spread, 1.0) if order else _UNUSED,
        }

    separable = {
        id(matern.variance): _OFF,
        id(matern.lengthscales): _UNUSED,
        id(model.offset): Belief(NO_WARP, 0.0),
    }
    even_noise = {id(model.height_noise): _OFF}
    return {
        "separable": terms(1, -1.5, 0.7) | separable | even_noise,
        "sum": terms(additive.max_order, -0.7, 1.5) | even_noise,
        "matern": terms(0, 0.0, 0.0) | even_noise,
        # Discounting high values by their noise, not by a warp, keeps a sum a sum.
        "separable near the best": terms(1, -0.7, 2.5) | separable,
    }
