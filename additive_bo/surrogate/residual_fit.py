"""The optimiser that Trieste's `MultifidelityAutoregressive` calls on a residual's model."""

from collections.abc import Callable, Sequence

import gpflow
import numpy as np
import tensorflow as tf

from additive_bo.fitting.vector import ParameterVector
from additive_bo.models.base import ScaledModel

_STEPS = 200


class ResidualFit:
    """That class writes its own likelihood, from the model's parts and one more variable.

    It takes the parts to be in the user's units, and knows nothing of priors. So it is minimised
    under those conditions for the sake of that variable alone. The model is left as it was, and is
    `due` for a fit of its own on the new residuals.
    """

    def __init__(self, model: ScaledModel) -> None:
        self.model, self.due = model, False

    def minimize(self, closure: Callable[[], tf.Tensor], variables: Sequence[tf.Variable]) -> None:
        model = self.model
        kept = [(variable, variable.numpy()) for variable in model.variables]
        try:
            model.outputs.scale.calibrate(model.data[1].numpy())
            if model.trainable_parameters:  # an earlier structure may have switched some parts off
                parameters = ParameterVector(model)
                parameters.write(parameters.prior().mode(otherwise=parameters.typical()))
            start = [variable.numpy() for variable in variables]
            result = gpflow.optimizers.Scipy().minimize(
                lambda: closure() - model.log_prior_density(),
                variables,
                options={"maxiter": _STEPS},
                allow_unused_variables=True,
            )
            if not np.isfinite(result.x).all():
                kept = [*zip(variables, start, strict=True), *kept]
        finally:
            for variable, value in kept:
                variable.assign(value)
        self.due = True
