"""The evidence for a model: the density of its data, with its parameters integrated out."""

import numpy as np

from additive_bo.fitting.loss import Loss
from additive_bo.fitting.vector import ParameterVector

_VAGUE_SPREAD = 3.0  # that an entry is measured against, if it has none of the package's priors
_STEP = 1e-5  # of the finite differences of the gradient


def log_evidence(parameters: ParameterVector) -> float:
    """Laplace's approximation at the present, fitted values.

    No direction counts as wider than its prior.
    """
    prior, vector = parameters.prior(), parameters.read()
    loss = Loss(parameters, prior)
    try:
        value, gradient = loss(vector)
        # Stepping inwards keeps a bounded entry within its bounds.
        steps = np.where(vector > 0, -_STEP, _STEP)
        gradients = np.array([loss(vector + move)[1] for move in np.diag(steps)])
    finally:
        parameters.write(vector)
    hessian = (gradients - gradient) / steps[:, None]
    vague = np.diag((prior.precision.diagonal() == 0) / _VAGUE_SPREAD**2)
    whitener = np.linalg.inv(np.linalg.cholesky(prior.precision + vague))
    curvatures = np.linalg.eigvalsh(whitener @ (hessian + hessian.T) / 2 @ whitener.T)
    return -value - 0.5 * np.log(np.maximum(curvatures, 1.0)).sum()
