"""How uncertain each fitted parameter is, by Laplace's method."""

import numpy as np

from additive_bo.fitting.loss import Loss

# Entries move in this many groups, so the cost does not grow with the inputs. On real problems,
# moving each entry alone gives the same coverage.
_PROBES = 8
_STEP = 0.05  # on a logarithm: long enough to stand out from the rounding of a near-singular fit


def posterior_variances(loss: Loss, vector: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The variance of each entry about the minimum `vector`; 0 if it is fixed or has no prior.

    The posterior's precision is the prior's, plus the diagonal of the likelihood's curvature. That
    comes from how the gradient changes when a group of entries moves with random signs, which makes
    their effects on one another cancel on average (Bekas, Kokiopoulou and Saad, 2007).
    """
    precision = loss.prior.precision
    entries = np.flatnonzero(loss.prior.free & (precision.diagonal() > 0))
    curvatures, (_, gradient) = np.zeros(len(vector)), loss(vector)
    for group in np.array_split(rng.permutation(entries), min(_PROBES, len(entries)) or 1):
        step = np.zeros(len(vector))
        step[group] = rng.choice([-_STEP, _STEP], len(group))
        change = loss(vector + step)[1] - gradient - precision @ step
        curvatures[group] = change[group] / step[group]
    # Where the loss is not finite or bends down, only the prior is known.
    curvatures = np.where(np.isfinite(curvatures) & (curvatures > 0), curvatures, 0.0)
    variances = np.zeros(len(vector))
    posterior = (precision + np.diag(curvatures))[np.ix_(entries, entries)]
    variances[entries] = np.linalg.inv(posterior).diagonal()
    return variances
