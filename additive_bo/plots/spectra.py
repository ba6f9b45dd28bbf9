"""The picture of a kernel's spectrum."""

from typing import TYPE_CHECKING

import numpy as np

from additive_bo.plots.canvas import new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from additive_bo.kernels import SpectralMixture


def spectrum(kernel: "SpectralMixture", ax: "Axes | None" = None, *, input: int = 0) -> "Axes":
    """A spectral mixture's density along one `input`, with the others integrated out."""
    if not hasattr(kernel, "spectral_curve"):
        raise TypeError(f"kernel must be a SpectralMixture, got {type(kernel)}")
    frequencies, density = kernel.spectral_curve(input)
    ax = ax or new_axes(6, 3.2)
    floor = 1e-7 * density.max()
    ax.semilogy(frequencies, np.maximum(density, floor / 10))
    ax.set(xlabel="frequency (cycles per unit of input)", ylabel="spectral density")
    ax.set_ylim(floor, 3 * density.max())
    return ax
