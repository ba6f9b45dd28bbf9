"""Additive Gaussian processes for Bayesian optimisation with Trieste and GPflow."""

import lazy_loader

from additive_bo.loading import guarded

# The public names are listed in __init__.pyi. Each is imported on first use, because those that
# need TensorFlow take seconds.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = guarded(__name__, __all__, _load)
