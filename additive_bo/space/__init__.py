"""Search spaces, in NumPy alone: parameters, constraints, sampling and moves."""
