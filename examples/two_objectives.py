"""The trade-off between two objectives, by expected hypervolume improvement."""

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
