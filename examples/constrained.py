"""The lightest tube whose measured deflection stays within a limit."""

import math
import os

# Keep TensorFlow's start-up messages out of the output. This must come before it is imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import additive_bo as abo

space = {"diameter": abo.Real(20, 100), "wall": abo.Real(1, 8)}  # millimetres


def tube(params: dict) -> abo.Result:
    outer, inner = params["diameter"], params["diameter"] - 2 * params["wall"]
    mass = 7.85e-3 * math.pi / 4 * (outer**2 - inner**2)  # kg for a metre of steel
    deflection = 1000 * 1000**3 / (3 * 210e3 * math.pi / 64 * (outer**4 - inner**4))
    # A constraint is met at or below zero.
    return abo.Result(mass, {"deflection": math.log(deflection / 2.0)})


study = abo.minimize(tube, space, n_trials=25, seed=0)
print(f"{study.best_value:.2f} kg with {study.best_params}")
abo.plots.convergence(study).figure.savefig("constrained.png")
