"""What a fitted model has learned: Sobol indices, Shapley values and effects."""
