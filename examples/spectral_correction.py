"""One spectral component in two inputs: as misprinted in 2013, and as corrected."""

import os

# Keep TensorFlow's start-up messages out of the output. This must come before it is imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import numpy as np
from matplotlib import pyplot

from additive_bo.kernels import SpectralMixture

means, variances = np.array([1.0, 0.6]), np.array([0.03, 0.03])
axis = np.linspace(-2, 2, 161)
tau = np.stack(np.meshgrid(axis, axis), -1)
envelopes = np.exp(-2 * np.pi**2 * tau**2 * variances)
kernel = SpectralMixture([1.0], [means], [variances])
pictures = {
    "misprinted: a product of cosines": np.prod(np.cos(2 * np.pi * tau * means) * envelopes, -1),
    "corrected: the cosine of a dot product": kernel(tau, np.zeros((1, 2)))[..., 0],
}
figure, axes = pyplot.subplots(1, 2, figsize=(9, 4), layout="constrained")
for ax, (title, values) in zip(axes, pictures.items(), strict=True):
    image = ax.pcolormesh(axis, axis, values, cmap="RdBu_r", vmin=-1, vmax=1)
    ax.set(title=title, xlabel="τ₁", ylabel="τ₂", aspect=1)
figure.colorbar(image, label="k(τ)")
figure.savefig("spectral_correction.png")
