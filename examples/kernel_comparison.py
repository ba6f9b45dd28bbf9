"""Every kernel on Friedman's function, by evidence and by cross-validation."""

import os

# Keep TensorFlow's start-up messages out of the output. This must come before it is imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

from sklearn.datasets import make_friedman1

import additive_bo as abo

data = make_friedman1(n_samples=90, n_features=6, noise=0.5, random_state=0)
table = abo.compare_kernels(data, seed=0, folds=4, repeats=1)
print(table.round(2))

ax = table.rmse[::-1].plot.barh(
    xerr=table.rmse_se[::-1], xlabel="cross-validated RMSE", figsize=(6, 3)
)
ax.figure.savefig("kernel_comparison.png", bbox_inches="tight")
