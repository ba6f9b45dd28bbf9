"""History in, the next point out: the initial design and the Bayesian strategy."""
