"""Pure tensor functions: the additive primitive and the Gaussian log density."""
