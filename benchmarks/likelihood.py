"""Milliseconds for the marginal likelihood and its gradient, in float64, beside the peers.

python -m benchmarks.likelihood [--peers PYTHON] [--gpu]

Each figure comes from a process of its own. PYTHON is an interpreter that has GPyTorch and GPJax.
"""

import argparse
import json
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.timing import in_new_process, milliseconds, print_header, print_row, regression_data

type Step = Callable[[], Any]

SIZES = [(100, 10, 3), (200, 50, 2), (500, 20, 3), (1000, 10, 10)]  # rows, inputs, order


def gpflow_step(name: str, X: np.ndarray, Y: np.ndarray, order: int) -> Step:
    import gpflow
    import tensorflow as tf
    from trieste.space import Box

    import additive_bo as abo
    from benchmarks.textbook import TextbookAdditive, TextbookEL

    D = X.shape[1]
    stock = {
        "textbook": lambda: TextbookAdditive(D, order),
        "textbook_el": lambda: TextbookEL(D, order),
        "rbf": lambda: gpflow.kernels.RBF(lengthscales=np.ones(D)),
        "stock": lambda: abo.kernels.Additive(np.full(D, 0.5), order),
        "stock_haad": lambda: abo.kernels.HAAD(np.full(D, 0.5), 0.4),
    }
    if name in stock:
        model = gpflow.models.GPR((X, Y), stock[name](), noise_variance=0.1)
    else:
        space = Box([0.0] * D, [1.0] * D)
        model = abo.build_gpr((X, Y), space, name, max_order=order, num_components=order, seed=0)
    variables = model.trainable_variables

    @tf.function
    def step() -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = model.training_loss()
        return tf.concat([tf.reshape(t, [-1]) for t in (loss, *tape.gradient(loss, variables))], 0)

    return lambda: step().numpy()


def gpytorch_step(name: str, X: np.ndarray, Y: np.ndarray, order: int) -> Step:
    import gpytorch
    import torch

    torch.set_default_dtype(torch.float64)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x, y, D = torch.tensor(X, device=device), torch.tensor(Y[:, 0], device=device), X.shape[1]
    if name == "gpytorch":
        base = gpytorch.kernels.RBFKernel(ard_num_dims=D)
        kernel = gpytorch.kernels.NewtonGirardAdditiveKernel(base, D, order)
    else:
        kernel = gpytorch.kernels.SpectralMixtureKernel(order, ard_num_dims=D)
    model = torch.nn.ModuleList([kernel, gpytorch.likelihoods.GaussianLikelihood()]).to(device)

    def step() -> float:
        model.zero_grad()
        with gpytorch.settings.max_cholesky_size(10**6):  # exact, like the others
            prior = gpytorch.distributions.MultivariateNormal(torch.zeros_like(y), kernel(x))
            loss = -model[1](prior).log_prob(y)
            loss.backward()
        return loss.item()

    return step


def gpjax_step(name: str, X: np.ndarray, Y: np.ndarray, order: int) -> Step:
    import jax

    jax.config.update("jax_enable_x64", True)
    import equinox
    import gpjax

    bases = [gpjax.kernels.RBF(active_dims=[d]) for d in range(X.shape[1])]
    kernel = gpjax.kernels.OrthogonalAdditiveKernel(bases, max_order=order)
    prior = gpjax.gps.Prior(kernel=kernel, mean_function=gpjax.mean_functions.Zero())
    model, data = prior * gpjax.likelihoods.Gaussian(), gpjax.Dataset(X, Y)
    step = equinox.filter_jit(equinox.filter_value_and_grad(gpjax.objectives.conjugate_mll))
    return lambda: jax.block_until_ready(step(model, data))


def measure(name: str, rows: int, inputs: int, order: int) -> dict[str, float]:
    builders = {"gpytorch": gpytorch_step, "gpytorch_sm": gpytorch_step, "gpjax": gpjax_step}
    step = builders.get(name, gpflow_step)(name, *regression_data(rows, inputs), order)
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    step()
    first = time.perf_counter() - start
    each = milliseconds(step)
    added = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    return {"ms": each, "first": first, "MB": added}


def table(
    python: str | None, sizes: list[tuple[int, ...]], peers: list[str], ours: list[str]
) -> None:
    foreign = {"gpytorch", "gpytorch_sm", "gpjax"}
    peers = [name for name in peers if python or name not in foreign]
    print_header("N, D, R or Q", *peers, *ours, f"{ours[0]}: first call, memory")
    for size in sizes:
        results = {
            name: in_new_process(
                (python if name in foreign else None) or sys.executable,
                "benchmarks.likelihood",
                "--one",
                name,
                *size,
            )
            for name in peers + ours
        }
        fastest = min((results[name]["ms"] for name in peers), default=np.nan)
        print_row(
            ", ".join(map(str, size)),
            *(results[name]["ms"] for name in peers),
            *(f"{results[n]['ms']:.3g} ({fastest / results[n]['ms']:.1f}x)" for n in ours),
            "{first:.1f} s, {MB:.0f} MB".format(**results[ours[0]]),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--gpu", action="store_true", help="sizes that suit a GPU")
    parser.add_argument("--one", nargs=4, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one:
        print(json.dumps(measure(args.one[0], *map(int, args.one[1:]))))
    elif args.gpu:
        sizes = [(2000, 20, 3), (8000, 20, 3)]
        table(args.peers, sizes, ["textbook", "gpytorch"], ["additive", "orthogonal"])
    else:
        peers = ["textbook", "gpytorch", "gpjax"]
        table(args.peers, SIZES, peers, ["additive", "orthogonal", "stock"])
        table(args.peers, [(500, 1, 10), (1000, 5, 4)], ["gpytorch_sm"], ["spectral_mixture"])
        table(args.peers, [(500, 10, 1), (500, 30, 1)], ["rbf"], ["haad", "stock_haad"])
        table(args.peers, [(200, 10, 3), (500, 10, 10)], ["textbook_el"], ["el"])


if __name__ == "__main__":
    main()
