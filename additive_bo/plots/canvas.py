"""New axes, and labels that show users' names as they are."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.axes import Axes

# Names are the user's text: a dollar sign in one is not mathematics.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False}


def new_grid(rows: int, columns: int, size: tuple[float, float]) -> "np.ndarray":
    """A figure's [rows, columns] axes, which share their vertical scale."""
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plots need matplotlib, which the `plot` extra installs") from error
    _, axes = pyplot.subplots(
        rows, columns, figsize=size, layout="constrained", sharey=True, squeeze=False
    )
    return axes


def new_axes(width: float, height: float) -> "Axes":
    return new_grid(1, 1, (width, height))[0, 0]


def shortened(label: object, width: int = 28) -> str:
    text = str(label)
    return text if len(text) <= width else f"{text[: width // 2 - 1]}…{text[-(width // 2) :]}"
