"""Starting values for a spectral mixture, from the periodogram of scattered data."""

import numpy as np
from scipy import optimize

_MAX_POINTS = 1500  # more would sharpen no peak: their width is set by the inputs' range
_CANDIDATES = 3000  # frequencies along the axes, and as many again between them


def find_components(
    X: np.ndarray, y: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights [Q], means [Q, D] and variances [Q, D], in the units of the data.

    Sinusoids are fitted and removed one at a time, so that a strong peak's side lobes are not
    taken for peaks. Bandwidths are random, so that several starts reach different minima.
    """
    spans = np.where(np.ptp(X, 0) > 0, np.ptp(X, 0), 1.0)
    scale = y.std() or 1.0
    x = (X - X.mean(0)) / spans
    candidates = _candidates(x, rng)
    keep = rng.permutation(len(x))[:_MAX_POINTS]
    x, y = x[keep], (y[keep] - y.mean()) / scale
    dimension = x.shape[1]

    basis = np.column_stack([np.ones(len(x)), x])
    residual = _residual(basis, y)
    trend = 1 - residual.var()
    waves = np.exp(2j * np.pi * candidates @ x.T)
    peaks = []
    for _ in range(max(count - 2, 1)):
        start = candidates[np.argmax(np.abs(waves @ residual))]
        frequency = _refine(x, basis, y, start)
        basis = np.column_stack([basis, _sinusoids(x, frequency)])
        before, residual = residual.var(), _residual(basis, y)
        peaks.append((before - residual.var(), frequency, np.exp(rng.uniform(-0.5, 1.5))))

    # Each entry is a weight, a mean, and a lengthscale as a multiple of the range.
    flat = np.zeros(dimension)
    broad = (residual.var(), flat, np.exp(rng.uniform(-3, -1)))
    # An envelope of several ranges is nearly a line, whose slope has the variance weight / ℓ².
    length = np.exp(rng.uniform(1, 2))
    slope = (12 * trend * length**2, flat, length)
    components = (
        [slope, *peaks, broad] if count > 2 else [*peaks, (trend + broad[0], *broad[1:])][:count]
    )
    weights, means, lengths = map(np.array, zip(*components, strict=True))
    bandwidths = 1 / (2 * np.pi * np.sqrt(dimension) * lengths[:, None] * spans)
    return scale**2 * np.maximum(weights, 1e-4), means / spans, bandwidths**2


def _candidates(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Frequencies in cycles per range, a quarter of a peak's width apart along each axis."""
    dimension = x.shape[1]
    gaps = [np.diff(np.unique(column)) for column in x.T]
    nyquist = np.array([0.5 / np.median(gap) if len(gap) else 0.0 for gap in gaps])
    nyquist = np.minimum(nyquist, _CANDIDATES / 4 / dimension)
    found = [np.zeros((1, dimension))]
    for axis, limit in zip(np.eye(dimension), nyquist, strict=True):
        found.append(np.outer(np.arange(0.5, limit, 0.25), axis))
    if dimension > 1:
        # Off the axes there is too much room to cover, so favour few inputs and low frequencies.
        shape = (_CANDIDATES, dimension)
        mixed = rng.random(shape).argsort(1) < 1 + rng.geometric(0.6, (_CANDIDATES, 1))
        reach = np.minimum(nyquist, np.sqrt(len(x))) * rng.uniform(0.1, 1, (_CANDIDATES, 1))
        found.append(mixed * reach * rng.uniform(-1, 1, shape))
    return np.concatenate(found)


def _sinusoids(x: np.ndarray, frequency: np.ndarray) -> np.ndarray:
    phases = 2 * np.pi * x @ frequency
    return np.column_stack([np.cos(phases), np.sin(phases)])


def _residual(basis: np.ndarray, y: np.ndarray) -> np.ndarray:
    return y - basis @ np.linalg.lstsq(basis, y, rcond=1e-8)[0]


def _refine(x: np.ndarray, basis: np.ndarray, y: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The nearby maximum of the least-squares (Lomb-Scargle) periodogram, beside `basis`."""

    def misfit(frequency: np.ndarray) -> tuple[float, np.ndarray]:
        waves = _sinusoids(x, frequency)
        design = np.column_stack([basis, waves])
        coefficients = np.linalg.lstsq(design, y, rcond=1e-8)[0]
        residual, (a, b) = y - design @ coefficients, coefficients[-2:]
        # The coefficients are at their optimum, so only the phases' own change counts.
        return residual @ residual, -4 * np.pi * (residual * (waves @ [b, -a])) @ x

    bounds = np.column_stack([start - 0.5, start + 0.5])
    options = {"maxiter": 15}
    return optimize.minimize(
        misfit, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).x
