"""Tune gradient boosting over real, integer and categorical parameters, and see what mattered."""

import os

# Keep TensorFlow's start-up messages out of the output. This must come before it is imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.model_selection import cross_val_score

import additive_bo as abo

X, y = load_diabetes(return_X_y=True)
space = {
    "learning_rate": abo.Real(1e-3, 0.5, log=True),
    "max_depth": abo.Integer(1, 6),
    "subsample": abo.Real(0.3, 1.0),
    "max_features": abo.Categorical(["sqrt", 0.6, None]),
}


def error(params: dict) -> float:
    model = GradientBoostingRegressor(n_estimators=60, random_state=0, **params)
    return -cross_val_score(model, X, y, cv=3, scoring="neg_root_mean_squared_error").mean()


study = abo.minimize(error, space, n_trials=30, seed=0)
print(f"RMSE {study.best_value:.1f} with {study.best_params}")

report = study.explain()
print(report)
abo.plots.effects(report)[0].figure.savefig("tuning.png")
