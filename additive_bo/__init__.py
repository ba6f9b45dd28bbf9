"""Additive Gaussian processes for Bayesian optimisation with Trieste and GPflow."""

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported on first use, because those that
# need TensorFlow take seconds.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
