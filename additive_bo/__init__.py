"""Additive Gaussian processes for Bayesian optimisation with Trieste and GPflow."""

from additive_bo import kernels
from additive_bo.ops.backend import backend

__all__ = ["backend", "kernels"]
