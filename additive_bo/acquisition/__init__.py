"""From fitted models to the next point: scores, the search, and the rule for Trieste."""

import lazy_loader

from additive_bo.loading import guarded

# The manual names `acquisition.rule`, which loads TensorFlow. The search alone does not.
_load, __dir__, __all__ = lazy_loader.attach(__name__, ["rule"])
__getattr__ = guarded(__name__, __all__, _load)
