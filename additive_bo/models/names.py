"""The names of the kernels, which a study checks before TensorFlow is loaded."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import gpflow

type KernelLike = str | gpflow.kernels.Kernel

# Each is the name of a function in `named_kernels`.
KERNEL_NAMES = ("additive", "orthogonal", "spectral_mixture", "haad", "el", "matern")
AUTO = "auto"  # the default surrogate's kernel


def check_kernel(kernel: KernelLike, names: tuple[str, ...]) -> None:
    """Raise unless it is one of these names, or a GPflow Kernel."""
    if isinstance(kernel, str):
        is_valid = kernel in names
    else:
        import gpflow

        is_valid = isinstance(kernel, gpflow.kernels.Kernel)
    if not is_valid:
        raise ValueError(f"kernel must be a GPflow Kernel or one of {list(names)}, got {kernel!r}")
