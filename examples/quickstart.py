"""Tune a support vector classifier on scikit-learn's digits, with Trieste's own optimiser."""

import os

# Keep TensorFlow's start-up messages out of the output. This must come before it is imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC
from tqdm import tqdm
from trieste.bayesian_optimizer import BayesianOptimizer
from trieste.data import Dataset
from trieste.space import Box

import additive_bo as abo

INITIAL, STEPS = 5, 15
images, digits = load_digits(return_X_y=True)
space = Box([-3.0, -7.0], [3.0, -1.0])  # log10 of C, and of gamma
progress = tqdm(total=INITIAL + STEPS, unit="fit")


def observer(points: tf.Tensor) -> Dataset:
    errors = []
    for c, gamma in 10 ** points.numpy():
        errors.append(1 - cross_val_score(SVC(C=c, gamma=gamma), images, digits, cv=3).mean())
        progress.update()
    return Dataset(points, tf.constant(np.array(errors)[:, None]))


tf.random.set_seed(0)
data = observer(space.sample_sobol(INITIAL))
model = abo.build_model(data, space)
result = BayesianOptimizer(observer, space).optimize(STEPS, data, model, abo.build_rule(space))
progress.close()

point, error, _ = result.try_get_optimal_point()
c, gamma = 10 ** point.numpy()
print(f"C = {c:.3g} and gamma = {gamma:.3g} misread {error[0]:.2%} of the digits")

ax = abo.plots.convergence(result.try_get_final_dataset())
ax.set_ylabel("cross-validated error")
ax.figure.savefig("quickstart.png")
print("Saved quickstart.png")
