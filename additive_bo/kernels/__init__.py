"""GPflow kernels, and the input measures of the orthogonal ones."""

from additive_bo.kernels.additive import Additive, AdditiveCombination
from additive_bo.kernels.el import EL
from additive_bo.kernels.haad import HAAD
from additive_bo.kernels.matern import MixedMatern52
from additive_bo.kernels.measures import (
    CategoricalMeasure,
    EmpiricalMeasure,
    GaussianMeasure,
    GaussianMixtureMeasure,
    Measure,
    UniformMeasure,
)
from additive_bo.kernels.orthogonal import OrthogonalAdditive, OrthogonalRBF
from additive_bo.kernels.spectral_mixture import SpectralMixture

__all__ = [
    "EL",
    "HAAD",
    "Additive",
    "AdditiveCombination",
    "CategoricalMeasure",
    "EmpiricalMeasure",
    "GaussianMeasure",
    "GaussianMixtureMeasure",
    "Measure",
    "MixedMatern52",
    "OrthogonalAdditive",
    "OrthogonalRBF",
    "SpectralMixture",
    "UniformMeasure",
]
