"""GPflow models, with their output transforms, priors, named kernels and posteriors."""
