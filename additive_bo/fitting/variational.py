"""Stochastic training of an SVGP."""

import warnings

import gpflow
import numpy as np
import tensorflow as tf
from gpflow.keras import tf_keras

from additive_bo.models.inducing import choose_inducing_points
from additive_bo.models.sparse import SVGP

_BATCH = 512
_LEAST_STEPS = 500
_EPOCHS = 3
_ADAM_RATE = 0.1  # at first; the parameters are logarithms, so this is a tenth of each
# The natural step at first. Only under a Gaussian likelihood is a long one sure to give a valid
# covariance.
_GAUSSIAN_GAMMA, _OTHER_GAMMA = 0.3, 0.06
_WARM_UP_STEPS = 10
_MAX_HALVINGS = 40  # of the natural step, after which training has diverged


def train_variational(model: SVGP, rng: np.random.Generator) -> None:
    """Natural gradients for q(u) and Adam for the rest, on mini-batches, with falling rates.

    A third of the way, the kernel learned so far chooses the inducing points again.
    """
    X, Y = model.data
    steps = max(_LEAST_STEPS, _EPOCHS * len(X) // _BATCH)
    variational = [model.q_mu.unconstrained_variable, model.q_sqrt.unconstrained_variable]
    others = [v for v in model.trainable_variables if not any(v is q for q in variational)]
    adam = tf_keras.optimizers.legacy.Adam(tf.Variable(0.0), beta_2=0.99)
    natural_rate = tf.Variable(0.0, dtype=X.dtype)
    natural = gpflow.optimizers.NaturalGradient(natural_rate)

    @tf.function(autograph=False)
    def step(index: tf.Tensor, rate: tf.Tensor, gamma: tf.Tensor) -> None:
        batch = tf.gather(X, index), tf.gather(Y, index)
        adam.learning_rate.assign(rate)
        natural_rate.assign(tf.cast(gamma, X.dtype))
        if model.q_mu.trainable and model.q_sqrt.trainable:
            natural.minimize(lambda: model.training_loss(batch), [(model.q_mu, model.q_sqrt)])
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(others)
            loss = model.training_loss(batch)
        gradients = tape.gradient(loss, others, unconnected_gradients="zero")
        if others:
            finite = (tf.debugging.check_numerics(g, "gradient") for g in gradients)
            adam.apply_gradients(zip(finite, others, strict=True))

    is_gaussian = isinstance(model.likelihood, gpflow.likelihoods.Gaussian)
    full_gamma = _GAUSSIAN_GAMMA if is_gaussian else _OTHER_GAMMA
    restarted_at, halvings = 0, 0
    for t in range(steps):
        if t == steps // 3:
            _restart(model)
            restarted_at = t
        rate, gamma = _rates(1 - t / steps, t - restarted_at, full_gamma)
        index = rng.choice(len(X), min(_BATCH, len(X)), replace=False)
        try:
            step(index, tf.constant(rate), tf.constant(gamma / 2**halvings))
            halvings = max(halvings - 1, 0)
        except tf.errors.InvalidArgumentError:  # GPflow has refused to assign a NaN
            halvings += 2
            if halvings > _MAX_HALVINGS:
                message = "Training diverged, and stopped at the last valid parameters."
                warnings.warn(message, RuntimeWarning, stacklevel=3)
                return


def _restart(model: SVGP) -> None:
    """New inducing points, with q(u) back at the prior."""
    X, Z = model.data[0], model.inducing_variable.Z
    Z.assign(choose_inducing_points(model.kernel, X.numpy(), Z.shape[0]))
    model.q_mu.assign(tf.zeros_like(model.q_mu))
    model.q_sqrt.assign(tf.eye(Z.shape[0], batch_shape=model.q_mu.shape[1:], dtype=X.dtype))


def _rates(remaining: float, age: int, full_gamma: float) -> tuple[float, float]:
    """Adam's rate and the natural step, given the share of steps `remaining` and q(u)'s `age`."""
    # The other parameters wait until q(u) has something to say about them: they start once its
    # steps add up to 2, and reach their full rate at 4.
    readiness = min(max((age * full_gamma - 2) / 2, 0.0), 1.0)
    warm_up = min((age + 1) / _WARM_UP_STEPS, 1.0)
    # The natural step ends at 3% of its first size, so that q(u) averages over many batches.
    return _ADAM_RATE * remaining * readiness, full_gamma * (0.03 + remaining**2) * warm_up
