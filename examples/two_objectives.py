"""The trade-off between two objectives, by expected hypervolume improvement."""

import os

# Keep TensorFlow's start-up messages out of the output. This must come before it is imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import additive_bo as abo

space = {name: abo.Real(0, 1) for name in "abc"}


def cost_and_quality(params: dict) -> tuple[float, float]:
    waste = (params["b"] - 0.4) ** 2 + (params["c"] - 0.7) ** 2
    return params["a"] ** 2 + waste, params["a"] - waste


study = abo.minimize(cost_and_quality, space, 25, seed=0, direction=["minimize", "maximize"])
print(f"{len(study.pareto_front)} of {len(study.trials)} trials are on the front")
ax = abo.plots.pareto_front(study)
ax.set(xlabel="cost", ylabel="quality")
ax.figure.savefig("two_objectives.png")
