"""Pictures. Each draws on the axes that it is given, or on new ones, and returns them."""

from additive_bo.plots.sensitivity import (
    convergence,
    effects,
    importances,
    pairs,
    pareto_front,
    spectrum,
)

__all__ = ["convergence", "effects", "importances", "pairs", "pareto_front", "spectrum"]
