"""From fitted models to the next point: scores, the search, and the rule for Trieste."""

import lazy_loader

# The manual names `acquisition.rule`, which loads TensorFlow. The search alone does not.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["rule"])
