"""HAAD's p measures additivity: it goes to 1 on a sum, and towards 0 on a product."""

import os

# Keep TensorFlow's start-up messages out of the output. This must come before it is imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import numpy as np
from matplotlib import pyplot

import additive_bo as abo

rng = np.random.default_rng(0)
X = rng.random((120, 3))
waves = np.sin(4 * X + [0, 1, 2])
grid = np.linspace(0, 1, 41)
figure, axes = pyplot.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
for ax, (name, y) in zip(
    axes, {"sum": waves.sum(1), "product": waves.prod(1)}.items(), strict=True
):
    model = abo.build_gpr((X, y + 0.02 * rng.standard_normal(len(y))), kernel="haad")
    abo.fit(model, seed=0)
    found, profile = float(model.kernel.p.numpy()), []
    for p in grid:
        model.kernel.p.assign(p)
        profile.append(model.log_marginal_likelihood())
    print(f"{name}: p = {found:.2f}")
    ax.plot(grid, profile)
    ax.axvline(found, color="black", linestyle=":")
    ax.set(title=f"a {name}: p = {found:.2f}", xlabel="p", ylabel="log likelihood")
figure.savefig("haad.png")
