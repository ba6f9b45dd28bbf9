"""Functions drawn from a posterior, by Matheron's rule, and Trieste's interface to them."""

from functools import partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from trieste.models.interfaces import TrajectoryFunction, TrajectoryFunctionClass, TrajectorySampler

from additive_bo.kernels.capabilities import Draws, PriorSampler
from additive_bo.kernels.draws import prior_sampler
from additive_bo.models.posterior import Posterior
from additive_bo.models.twin import Twin
from additive_bo.ops.runtime.variables import Stored, assign
from additive_bo.ops.tiling import length, map_rows
from additive_bo.surrogate.cache import stored_posterior
from additive_bo.surrogate.sampling import Sampled

_POINTS_PER_TILE = 1024  # over all draws, each of which holds its features for every point
_BASIS_POINTS_PER_TILE = 4096  # no gradient is kept for these


class PosteriorDraws(NamedTuple):
    """f(x) = prior(x) + k(x, basis) pull, where `pull` [G, N, C] brings a draw onto the data.

    Wilson et al., "Efficiently Sampling Functions from Gaussian Process Posteriors", 2020.
    There are G groups of C draws, as for a `PriorSampler`.
    """

    prior: Draws
    pull: tf.Tensor


def sampler_for(posterior: Posterior) -> PriorSampler:
    """The sampler of the posterior's kernel."""
    return prior_sampler(posterior.model.kernel, posterior.factors.basis[:1].numpy())


def draw(
    posterior: Posterior, sampler: PriorSampler, rng: np.random.Generator, groups: int, count: int
) -> PosteriorDraws:
    """New draws from a posterior."""
    basis, weights, whitener, noise_root = posterior.factors
    arrays = sampler.draw(rng, groups, count)
    prior = tf.nest.map_structure(lambda array: tf.constant(array, basis.dtype), arrays)
    step = max(_BASIS_POINTS_PER_TILE // groups, 1)
    pieces = [basis[None, start : start + step] for start in range(0, len(basis), step)]
    at_basis = tf.concat([sampler.evaluate(prior, piece) for piece in pieces], 1)
    # All draws as the columns of one matrix, so that the factors are read once.
    columns = tf.reshape(tf.transpose(at_basis, [1, 0, 2]), [len(basis), -1])
    noise = noise_root @ tf.constant(rng.standard_normal(columns.shape), basis.dtype)
    pull = weights - tf.matmul(whitener, whitener @ columns + noise, transpose_a=True)
    return PosteriorDraws(prior, tf.transpose(tf.reshape(pull, [-1, groups, count]), [1, 0, 2]))


def evaluate(
    posterior: Posterior, sampler: PriorSampler, draws: PosteriorDraws, X: tf.Tensor
) -> tf.Tensor:
    """The latent draws at [G, N, D], or at [1, N, D] for all groups, as [G, N, C]."""
    update = posterior.cross(X) @ draws.pull
    return posterior.model.mean_function(X) + sampler.evaluate(draws.prior, X) + update


class Trajectory(TrajectoryFunctionClass):
    """B draws in the user's units, from [N, B, D] to [N, B, 1]. The first call fixes B.

    They are of the model as it stood at that call, or at the last `resample`.
    """

    def __init__(self, surrogate: Sampled) -> None:
        self._surrogate, self._twin = surrogate, Twin(surrogate.posterior.model)
        self._posterior = stored_posterior(self._twin.model)  # of its factors, only the basis
        self._sampler = sampler_for(surrogate.posterior._replace(model=self._twin.model))
        self._batch_size = 0
        self._prior: Draws = []  # variables, once there is a batch size
        self._pull: Stored[tf.Tensor] | None = None  # its length follows the data

    def resample(self) -> None:
        """New draws from the present posterior, in the same variables."""
        if self._pull is not None:
            assign(PosteriorDraws(self._prior, self._pull.variables), self._draw())

    def _draw(self) -> PosteriorDraws:
        present, own = self._surrogate.posterior, self._posterior.variables
        self._twin.follow()
        assign((own.link, own.factors.basis), (present.link, present.factors.basis))
        return draw(present, self._sampler, self._surrogate.rng, self._batch_size, 1)

    @tf.autograph.experimental.do_not_convert
    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        x = self._twin.model.inputs.query(x)
        if x.shape.rank != 3 or not (self._batch_size or x.shape[1]):
            raise ValueError(f"x must have shape [N, B, D] with a known B, got {x.shape}")
        if self._pull is None:
            self._batch_size = x.shape[1]
            with tf.init_scope():
                prior, pull = self._draw()
                self._prior = tf.nest.map_structure(partial(tf.Variable, trainable=False), prior)
                self._pull = Stored(pull)
        posterior = self._posterior.read()
        size = self._batch_size
        if x.shape[1] not in (None, size):
            raise ValueError(f"this trajectory has batch size {size}, got shape {x.shape}")
        by_draw = tf.transpose(tf.ensure_shape(x, [None, size, None]), [1, 0, 2])
        draws = PosteriorDraws(self._prior, tf.ensure_shape(self._pull.read(), [size, None, 1]))

        def tile(index: tf.Tensor) -> tf.Tensor:
            values = evaluate(posterior, self._sampler, draws, tf.gather(by_draw, index, axis=1))
            return tf.transpose(values[..., 0])

        latent = map_rows(tile, length(x), _POINTS_PER_TILE // size, x.dtype)
        return posterior.link.to_user(latent[..., None])[0]


class InPlaceTrajectorySampler(TrajectorySampler):
    """Trajectories that are redrawn in place, so that nothing is traced again."""

    def get_trajectory(self) -> Trajectory:
        return Trajectory(self._model)

    def resample_trajectory(self, trajectory: TrajectoryFunction) -> Trajectory:
        if not isinstance(trajectory, Trajectory):
            raise TypeError(f"trajectory must come from get_trajectory, got {trajectory!r}")
        trajectory.resample()
        return trajectory

    update_trajectory = resample_trajectory
