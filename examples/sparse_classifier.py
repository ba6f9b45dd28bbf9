"""A sparse GPflow classifier with the orthogonal kernel, on the Wisconsin diagnostic data."""

import os

# Keep TensorFlow's start-up messages out of the output. This must come before it is imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import gpflow
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import additive_bo as abo

data = load_breast_cancer()
X, X_test, y, y_test = train_test_split(data.data[:, 20:], data.target, random_state=0)
bernoulli = gpflow.likelihoods.Bernoulli()
model = abo.build_sparse(
    (X, y), None, "orthogonal", likelihood=bernoulli, num_inducing=40, max_order=2
)
abo.fit(model, seed=0)

chance, _ = model.predict_y(X_test)
print(f"Test error: {np.mean((chance[:, 0] > 0.5) != (y_test == 1)):.1%}")
print(abo.explain(model, list(data.feature_names[20:])).to_dataframe(intervals=False).round(3))
