"""The pictures, for `Report.plot`, and under the second name that the API page has given them.

This is the one import that runs up the layers.
"""

from additive_bo.plots import convergence, effects, importances, pairs, pareto_front, spectrum

__all__ = ["convergence", "effects", "importances", "pairs", "pareto_front", "spectrum"]
