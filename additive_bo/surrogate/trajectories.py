"""Functions drawn from a posterior, by Matheron's rule, and Trieste's interface to them."""

from typing import Any

import numpy as np
import tensorflow as tf
from trieste.models.interfaces import TrajectoryFunctionClass, TrajectorySampler

from additive_bo.kernels.draws import prior_sampler
from additive_bo.models.posterior import Posterior
from additive_bo.ops.tiling import length, map_rows

_POINTS_PER_TILE = 1024


class PosteriorSampler:
    """f(x) = prior(x) + k(x, basis) v, where v pulls the prior draw onto the data.

    Wilson et al., "Efficiently Sampling Functions from Gaussian Process Posteriors", 2020.
    Groups and counts are as in `prior_draws`.
    """

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior
        self.prior = prior_sampler(posterior.kernel, posterior.factors.basis.numpy()[:1])

    def draw(self, rng: np.random.Generator, groups: int, count: int) -> Any:
        """Nested tensors that fix the draws."""
        basis, weights, whitener, noise_root = map(tf.convert_to_tensor, self.posterior.factors)
        arrays = self.prior.draw(rng, groups, count)
        state = tf.nest.map_structure(lambda array: tf.constant(array, basis.dtype), arrays)
        step = max(_POINTS_PER_TILE * 4 // groups, 1)
        pieces = [basis[None, start : start + step] for start in range(0, len(basis), step)]
        at_basis = tf.concat([self.prior.evaluate(state, piece) for piece in pieces], 1)
        # All draws as the columns of one matrix, so that the factors are read once.
        columns = tf.reshape(tf.transpose(at_basis, [1, 0, 2]), [len(basis), -1])
        noise = noise_root @ tf.constant(rng.standard_normal(columns.shape), basis.dtype)
        pull = weights - tf.matmul(whitener, whitener @ columns + noise, transpose_a=True)
        return [state, tf.transpose(tf.reshape(pull, [-1, groups, count]), [1, 0, 2])]

    def evaluate(self, state: Any, X: tf.Tensor) -> tf.Tensor:
        """The latent draws at [G, N, D], or at [1, N, D] for all groups, as [G, N, C]."""
        prior, pull = state
        update = self.posterior.cross(X) @ pull
        return self.posterior.mean_function(X) + self.prior.evaluate(prior, X) + update


class Trajectory(TrajectoryFunctionClass):
    """B draws in the user's units, from [N, B, D] to [N, B, 1]. The first call fixes B."""

    def __init__(self, surrogate: Any) -> None:
        self._model, self._rng = surrogate.model, surrogate.rng
        self._sampler = PosteriorSampler(surrogate.posterior)
        self._batch_size = 0
        self._state: Any = None

    def _allocate(self, state: Any) -> None:
        prior = tf.nest.map_structure(lambda t: tf.Variable(t, trainable=False), state[0])
        shape = [self._batch_size, None, 1]
        self._state = [prior, tf.Variable(state[1], trainable=False, shape=shape)]

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copied variable forgets that its shape may change."""
        self.__dict__.update(state)
        if self._state is not None:
            self._allocate(self._state)

    def resample(self) -> None:
        """New draws from the present posterior, in the same variables."""
        if not self._batch_size:
            return
        state = self._sampler.draw(self._rng, self._batch_size, 1)
        if self._state is None:
            self._allocate(state)
        tf.nest.map_structure(lambda variable, value: variable.assign(value), self._state, state)

    @tf.autograph.experimental.do_not_convert
    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        x = self._model.inputs.query(x)
        if x.shape.rank != 3 or not (self._batch_size or x.shape[1]):
            raise ValueError(f"x must have shape [N, B, D] with a known B, got {x.shape}")
        if not self._batch_size:
            self._batch_size = x.shape[1]
            with tf.init_scope():
                self.resample()
        if x.shape[1] not in (None, self._batch_size):
            raise ValueError(
                f"this trajectory has batch size {self._batch_size}, got shape {x.shape}"
            )
        by_draw = tf.transpose(tf.ensure_shape(x, [None, self._batch_size, None]), [1, 0, 2])

        def tile(index: tf.Tensor) -> tf.Tensor:
            values = self._sampler.evaluate(self._state, tf.gather(by_draw, index, axis=1))
            return tf.transpose(values[..., 0])

        latent = map_rows(tile, length(x), _POINTS_PER_TILE // self._batch_size, x.dtype)
        return self._model.to_user(latent[..., None])[0]


class InPlaceTrajectorySampler(TrajectorySampler):
    """Trajectories that are redrawn in place, so that nothing is traced again."""

    def get_trajectory(self) -> Trajectory:
        return Trajectory(self._model)

    def resample_trajectory(self, trajectory: Any) -> Any:
        trajectory.resample()
        return trajectory

    update_trajectory = resample_trajectory
