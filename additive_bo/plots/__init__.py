"""Pictures. Each draws on the axes that it is given, or on new ones, and returns them."""

from additive_bo.plots.progress import convergence, pareto_front
from additive_bo.plots.sensitivity import effects, importances, pairs
from additive_bo.plots.spectra import spectrum

__all__ = ["convergence", "effects", "importances", "pairs", "pareto_front", "spectrum"]
