"""What a fitted model has learned: Sobol indices, Shapley values and effects."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["plots"])
