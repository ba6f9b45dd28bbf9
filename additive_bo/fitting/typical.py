"""Values of the right size for parameters that have no prior, such as a supplied kernel's.

GPflow starts them at 1. If the data have other units, the likelihood is flat there.
"""

import gpflow
import numpy as np

_LENGTHSCALE = 0.3  # of a span, and times √D as distances grow
_NOISE_SHARE = 0.01  # of the outputs' variance
_ROWS = 200  # that a kernel's size is measured on
_MOST_CYCLES, _LONGEST_PERIOD = 200, 20  # in a span: a period beyond these is in other units
_SIZES = ("variance", "order_variances", "weights")  # a kernel is in proportion to the first it has


def move_to_typical(model: gpflow.models.GPModel) -> None:
    """Assign to the model's trainable parameters that have no prior."""
    X, Y = (np.asarray(array) for array in model.data)
    if hasattr(model, "outputs"):
        spans, variance = model.inputs.spans, float(model.outputs.scale.variance)
    else:
        spans, variance = np.where(np.ptp(X, 0) > 0, np.ptp(X, 0), 1.0), 1.0
        if isinstance(model.likelihood, gpflow.likelihoods.Gaussian):
            has_mean = isinstance(getattr(model.mean_function, "c", None), gpflow.Parameter)
            variance = float(Y.var() if has_mean else np.mean(Y**2)) or 1.0
            _assign(getattr(model.mean_function, "c", None), Y.mean())
            _assign(model.likelihood.variance, _NOISE_SHARE * Y.var())
    _move(model.kernel, X[:: len(X) // _ROWS + 1], spans, variance)


def _move(kernel: gpflow.kernels.Kernel, X: np.ndarray, spans: np.ndarray, variance: float) -> None:
    """X and `spans` are for the columns that the kernel is called on."""
    active_X, active_spans = X[:, kernel.active_dims], spans[kernel.active_dims]
    parts = getattr(kernel, "kernels", ())
    for d, part in enumerate(parts):
        if hasattr(kernel, "columns_for"):  # factors, which have a variance for each order
            _move(part, kernel.columns_for(d, active_X), kernel.columns_for(d, active_spans), 1.0)
        elif isinstance(kernel, gpflow.kernels.Product):
            _move(part, X, spans, variance ** (1 / len(parts)))
        else:
            _move(part, X, spans, variance / len(parts))
    lengthscales = getattr(kernel, "lengthscales", None)
    if isinstance(lengthscales, gpflow.Parameter):
        # An additive kernel looks at one input at a time.
        reach = 1.0 if hasattr(kernel, "order_variances") else np.sqrt(len(active_spans))
        _assign(lengthscales, _LENGTHSCALE * reach * _for_each(lengthscales, active_spans))
    squares = np.maximum(np.mean(active_X**2, 0), active_spans**2 / 12)
    if isinstance(kernel, gpflow.kernels.Linear):
        _assign(kernel.variance, 1 / _for_each(kernel.variance, squares))
    if isinstance(kernel, gpflow.kernels.Polynomial):
        _assign(kernel.offset, 1.0)
    if isinstance(kernel, gpflow.kernels.ArcCosine):
        _assign(kernel.weight_variances, 1 / _for_each(kernel.weight_variances, squares))
    if isinstance(kernel, gpflow.kernels.Periodic):
        period, widths = kernel.period.numpy(), _for_each(kernel.period, active_spans)
        is_plausible = (widths < _MOST_CYCLES * period) & (period < _LONGEST_PERIOD * widths)
        _assign(kernel.period, np.where(is_plausible, period, 2 * widths))
    _resize(kernel, X, variance * (_NOISE_SHARE if isinstance(kernel, gpflow.kernels.White) else 1))


def _for_each(parameter: gpflow.Parameter, sizes: np.ndarray) -> np.ndarray:
    """One size for each input, or their geometric mean if they share the parameter."""
    return sizes if parameter.shape == sizes.shape else np.exp(np.log(sizes).mean())


def _resize(kernel: gpflow.kernels.Kernel, X: np.ndarray, variance: float) -> None:
    holder = getattr(kernel, "base_kernel", kernel)  # as in a periodic kernel
    size = next((getattr(holder, name) for name in _SIZES if hasattr(holder, name)), None)
    if isinstance(size, gpflow.Parameter):
        present = np.mean(kernel(X, full_cov=False))
        if 0 < present < np.inf:
            factor = (variance / present) ** (1 / getattr(kernel, "degree", 1))
            _assign(size, factor * size.numpy())
            if isinstance(kernel, gpflow.kernels.Polynomial):
                _assign(kernel.offset, factor * kernel.offset.numpy())


def _assign(parameter: object, value: np.ndarray | float) -> None:
    """Unless it is fixed, has a prior, or has a transform that cannot reach the value."""
    if isinstance(parameter, gpflow.Parameter) and parameter.trainable and parameter.prior is None:
        values = np.full(parameter.shape, value, parameter.dtype.as_numpy_dtype)
        if parameter.transform is None or np.isfinite(parameter.transform.inverse(values)).all():
            parameter.assign(values)
