"""One or more instances of every kernel class, on inputs in the unit cube."""

import gpflow
import numpy as np

from additive_bo import kernels as K

SCALES = [0.4, 0.7, 1.1]
MEASURES = [
    K.UniformMeasure(0, 1),
    K.GaussianMeasure(0.5, 0.1),
    K.EmpiricalMeasure(np.linspace(0, 1, 40)),
]
MEANS = [[0.0, 0.3, 0.1], [1.2, -0.7, 0.4]]
COVARIANCE = np.array([[0.3, 0.1, 0.0], [0.1, 0.2, -0.05], [0.0, -0.05, 0.1]])


def combination(**options):
    stock = gpflow.kernels
    bases = [stock.Matern52(), stock.RBF(lengthscales=0.5), stock.Linear()]
    return K.AdditiveCombination(bases, 2, **options)


CASES = {
    "additive": (3, lambda **o: K.Additive(SCALES, 2, weights=[0.5, 2.0, 1.0], **o)),
    "combination": (3, combination),
    "orthogonal_rbf": (1, lambda **o: K.OrthogonalRBF(MEASURES[0], 0.3, 2.0, **o)),
    "orthogonal": (3, lambda **o: K.OrthogonalAdditive(MEASURES, SCALES, weights=[1, 2, 3], **o)),
    "spectral": (3, lambda **o: K.SpectralMixture([1, 2], MEANS, np.full((2, 3), 0.2), **o)),
    "spectral_full": (
        3,
        lambda **o: K.SpectralMixture([1, 2], MEANS, covariances=[COVARIANCE] * 2, **o),
    ),
    "haad": (3, lambda **o: K.HAAD(SCALES, 0.4, 1.5, **o)),
    "el": (3, lambda **o: K.EL(SCALES, **o)),
    "matern": (3, lambda **o: K.MixedMatern52(SCALES, 1.5, **o)),
}
