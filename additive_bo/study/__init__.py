"""Named spaces, trials, storage and the evaluation loop."""
