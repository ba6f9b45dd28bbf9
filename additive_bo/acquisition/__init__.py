"""From fitted models to the next point: scores, the search, and the rule for Trieste."""
