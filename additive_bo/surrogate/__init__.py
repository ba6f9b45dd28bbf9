"""The Trieste model: its structures, its refits and its samplers."""
