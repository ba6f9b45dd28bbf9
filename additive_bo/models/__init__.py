"""GPflow and Trieste models: priors, builders, fitting and sampling."""
