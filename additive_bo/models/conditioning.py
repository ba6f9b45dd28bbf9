"""The posterior of any GPflow regression model or SVGP, ours or stock."""

import gpflow
import tensorflow as tf

from additive_bo.models.gpr import GPR
from additive_bo.models.outputs import IdentityLink
from additive_bo.models.posterior import Posterior, exact_factors
from additive_bo.models.sparse import sparse_posterior


def posterior_of(model: gpflow.models.GPR | gpflow.models.SGPR | gpflow.models.SVGP) -> Posterior:
    """The posterior given the model's own data and present parameters."""
    if not isinstance(model, gpflow.models.GPR):
        return sparse_posterior(model)
    X, Y = map(tf.convert_to_tensor, model.data)
    if isinstance(model, GPR):
        return model.condition(X, Y)[0]
    noise = model.likelihood.variance_at(X)[:, 0]
    factors, _ = exact_factors(model.kernel, X, Y - model.mean_function(X), noise)
    return Posterior(model, IdentityLink(), factors)
