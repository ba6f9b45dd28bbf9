"""The spectral mixture finds a trend and two cycles, and carries them past the data."""

import os

# Keep TensorFlow's start-up messages out of the output. This must come before it is imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import numpy as np
from matplotlib import pyplot

import additive_bo as abo

rng = np.random.default_rng(0)


def signal(t: np.ndarray) -> np.ndarray:
    return 0.4 * t + np.sin(2 * np.pi * t) + 0.6 * np.sin(2 * np.pi * 0.37 * t)


t, grid = rng.uniform(0, 10, 90), np.linspace(0, 16, 500)
y = signal(t) + 0.1 * rng.standard_normal(len(t))
figure, axes = pyplot.subplots(3, figsize=(8, 7.5), layout="constrained")
for ax, kernel in zip(axes, ["matern", "spectral_mixture"], strict=False):
    model = abo.build_gpr((t, y), kernel=kernel, num_components=5, seed=0)
    abo.fit(model, seed=0)
    mean, variance = (moment.numpy()[:, 0] for moment in model.predict_f(grid[:, None]))
    misses = (mean - signal(grid))[grid > 10]
    print(f"{kernel}: RMSE past the data {np.sqrt(np.mean(misses**2)):.2f}")
    ax.plot(grid, signal(grid), "k--", linewidth=1, label="truth")
    ax.plot(grid, mean, label="prediction")
    ax.fill_between(grid, mean - 2 * np.sqrt(variance), mean + 2 * np.sqrt(variance), alpha=0.25)
    ax.plot(t, y, "k.", label="data")
    ax.set(title=kernel, xlabel="t", ylim=(-2, 9))
axes[0].legend(loc="upper left")
abo.plots.spectrum(model.kernel, axes[2])
figure.savefig("extrapolation.png")
