"""Fitting GPflow models: the loss as a function of a vector, and the searches over it."""
