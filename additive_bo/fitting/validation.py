"""How well a model predicts recipes that it has not seen."""

from collections.abc import Callable
from typing import NamedTuple

import gpflow
import numpy as np
import tensorflow as tf

from additive_bo.fitting.recipes import recipes_of
from additive_bo.models.gpr import GPR
from additive_bo.models.inputs import Inputs
from additive_bo.models.posterior import Factors, Posterior
from additive_bo.models.sparse import leverages
from additive_bo.ops.runtime.graphs import traced

_SPARSE_ROWS = 5000  # of a sparse model's data, which is plenty for one score
_MAX_LEVERAGE = 0.999  # a sparse model's error is divided by 1 less this
_FOLDS, _FEWER_FOLDS, _FEWER_FROM = 10, 5, 200  # the last is a number of rows

# Fits a model to its present data, from scratch.
type Refit = Callable[[GPR, np.random.Generator], None]


class Validation(NamedTuple):
    """The R² of predictions for held-out recipes, and how many recipes there are."""

    r2: float
    recipes: int


def r2(Y: np.ndarray, predictions: np.ndarray) -> float:
    """In any units. It is 0 for constant results, and -∞ for predictions that are not finite."""
    if not np.ptp(Y):
        return 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        score = 1 - np.mean(((Y - predictions) / np.ptp(Y)) ** 2) / np.var(Y / np.ptp(Y))
    return -np.inf if np.isnan(score) else float(score)


def without_refitting(posterior: Posterior, inputs: Inputs) -> Validation:
    """Each recipe is left out in turn, in closed form. The parameters have seen it, though."""
    X, Y = (np.asarray(array) for array in posterior.model.data)
    is_exact = isinstance(posterior.model, gpflow.models.GPR)
    if is_exact:
        recipes = recipes_of(X, inputs)
        misses = _exact_misses(posterior, recipes)
    else:
        exact = np.unique(X, axis=0, return_inverse=True)[1].ravel()
        kept = exact % -(-len(X) // _SPARSE_ROWS) == 0  # whole recipes, spread over the inputs
        X, Y, recipes = X[kept], Y[kept], recipes_of(X[kept], inputs)
        misses = _sparse_misses(posterior, X, Y, recipes)
    latent = posterior.link.to_latent(tf.constant(Y)) - misses.astype(Y.dtype)
    return Validation(r2(Y, np.asarray(posterior.link.to_user(latent)[0])), recipes.max() + 1)


def _exact_misses(posterior: Posterior, recipes: np.ndarray) -> np.ndarray:
    """With P the inverse covariance and α = P y, the errors on a block G are P_GG⁻¹ α_G."""
    weights, whitener = (np.asarray(t, float) for t in posterior.factors[1:3])
    misses = weights / np.sum(whitener**2, 0)[:, None]
    for recipe in np.flatnonzero(np.bincount(recipes) > 1):
        rows = recipes == recipe
        block = whitener[:, rows].T @ whitener[:, rows]
        misses[rows] = np.linalg.lstsq(block, weights[rows], rcond=None)[0]
    return misses


def _sparse_misses(
    posterior: Posterior, X: np.ndarray, Y: np.ndarray, recipes: np.ndarray
) -> np.ndarray:
    """The rows of a recipe share one prediction, so their leverages add up."""
    residuals = (Y - posterior.mean(tf.constant(X)).numpy())[:, 0]
    shares = leverages(posterior, tf.constant(X)).numpy()[:, 0]
    own_share = np.minimum(np.bincount(recipes, shares), _MAX_LEVERAGE)
    shifts = np.bincount(recipes, shares * residuals) / (1 - own_share)
    return (residuals + shifts[recipes])[:, None]


def conditioned(model: GPR) -> Posterior:
    """`model.latent_posterior()` through a graph, which pays when it is wanted dozens of times."""
    X, Y = model.data
    factors = traced(_factors, [model], [[None, X.shape[1]], [None, 1]], X.dtype)(X, Y)
    return Posterior(model, model.outputs.forward(Y).link, factors)


def _factors(model: GPR, X: tf.Tensor, Y: tf.Tensor) -> Factors:
    return model.condition(X, Y)[0].factors


def with_refitting(model: GPR, refit: Refit, rng: np.random.Generator) -> float:
    """The R² over folds of recipes, each predicted by a fit from scratch. This spoils the model."""
    X, Y = (array.numpy() for array in model.data)
    recipes = recipes_of(X, model.inputs)
    if not recipes.any():
        return 0.0
    count = _FOLDS if len(X) < _FEWER_FROM else _FEWER_FOLDS
    folds = rng.permutation(recipes.max() + 1)[recipes] % count
    predictions = np.empty_like(Y)
    for fold in np.unique(folds):
        held_out = folds == fold
        model.set_data((X[~held_out], Y[~held_out]))
        refit(model, rng)
        posterior = conditioned(model)
        predictions[held_out] = posterior.link.to_user(posterior.mean(tf.constant(X[held_out])))[0]
    return r2(Y, predictions)
