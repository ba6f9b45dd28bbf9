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

    # Only under a Gaussian likelihood is a long natural step sure to give a valid covariance.
    reach = 0.3 if isinstance(model.likelihood, gpflow.likelihoods.Gaussian) else 0.06
    Z, first, failures = model.inducing_variable.Z, 0, 0
    for t in range(steps):
        if t == steps // 3:
            Z.assign(choose_inducing_points(model.kernel, X.numpy(), Z.shape[0]))
            model.q_mu.assign(tf.zeros_like(model.q_mu))
            model.q_sqrt.assign(tf.eye(Z.shape[0], batch_shape=model.q_mu.shape[1:], dtype=X.dtype))
            first = t
        left = 1 - t / steps
        # The other parameters wait until q(u) has something to say about them.
        rate = 0.1 * left * min(1.0, max(0.0, ((t - first) * reach - 2) / 2))
        gamma = reach * (0.03 + left**2) * min(1.0, (t - first + 1) / 10) / 2**failures
        index = rng.choice(len(X), min(_BATCH, len(X)), replace=False)
        try:
            step(index, tf.constant(rate), tf.constant(gamma))
            failures = max(failures - 1, 0)
        except tf.errors.InvalidArgumentError:  # GPflow has refused to assign a NaN
            failures += 2
            if failures > 40:
                message = "Training diverged, and stopped at the last valid parameters."
                warnings.warn(message, RuntimeWarning, stacklevel=3)
                return
