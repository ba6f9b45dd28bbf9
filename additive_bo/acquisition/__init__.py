"""The default acquisition rule and its optimiser."""
