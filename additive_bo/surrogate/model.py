"""The Trieste model."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import gpflow
import numpy as np
import tensorflow as tf
from tensorflow.python.eager import record
from trieste.data import Dataset
from trieste.models.gpflow import GPflowPredictor
from trieste.models.gpflow.interface import EncodedSupportsCovarianceBetweenPoints
from trieste.models.interfaces import (
    EncodedFastUpdateModel,
    HasTrajectorySampler,
    SupportsGetInternalData,
)

from additive_bo.kernels.matern import SumWithLengthscales
from additive_bo.models.arguments import as_arrays
from additive_bo.models.gpr import GPR
from additive_bo.models.posterior import Factors, StoredPosterior, resolved
from additive_bo.models.sparse import SGPR, sparse_factors
from additive_bo.ops.gaussian import cholesky, warn_of_jitter
from additive_bo.ops.runtime.graphs import forget, parts, traced
from additive_bo.surrogate.contest import Schedule
from additive_bo.surrogate.sampling import LatentReparametrizationSampler, normal_samples
from additive_bo.surrogate.trajectories import InPlaceTrajectorySampler

type Moments = tuple[tf.Tensor, tf.Tensor]
_plain = tf.autograph.experimental.do_not_convert  # no Python here branches on a tensor


class Refitter(Protocol):
    schedule: Schedule

    def refit(self, rng: np.random.Generator) -> None:
        """Fit the model to its present data, in place."""


class Surrogate(
    GPflowPredictor,
    EncodedFastUpdateModel,
    EncodedSupportsCovarianceBetweenPoints,
    SupportsGetInternalData,
    HasTrajectorySampler,
):
    """A Trieste model in the user's units, whose graphs survive growing data and refits.

    Under a warp the posterior is not Gaussian. Means are then medians, variances and covariances
    come from the warp's slope there, and samples go through its exact inverse. `posterior` is the
    Gaussian on the latent scale.
    """

    def __init__(
        self, model: GPR | SGPR, data: Any, refitter: Refitter, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self._model, self.refitter, self.rng = model, refitter, rng
        self._data = as_arrays(data)
        self._parts: Hashable = None
        self.posterior = StoredPosterior(model.kernel, model.mean_function, len(model.inputs))
        self.update_posterior_cache()

    def __repr__(self) -> str:
        kernel, (rows, columns) = type(self.model.kernel).__name__, self._data[0].shape
        return f"<Surrogate with a {kernel} kernel, {rows} points in {columns} inputs>"

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unlike the cache of Trieste's own models, this one is copied whole."""
        self.__dict__.update(state)

    @property
    def model(self) -> GPR | SGPR:
        return self._model

    @property
    def _dtype(self) -> tf.DType:
        return self.model.outputs.variance.dtype

    def get_kernel(self) -> gpflow.kernels.Kernel:
        return self._kernel

    def get_internal_data(self) -> Dataset:
        return Dataset(*(tf.constant(array, self._dtype) for array in self._data))

    @_plain
    def get_observation_noise(self) -> tf.Tensor:
        """The noise variance; under a warp, that at the lowest observation."""
        lowest = self.model.to_latent(getattr(self.model, "lowest", tf.zeros([], self._dtype)))
        return self.model.noise_at(lowest) * tf.square(self.model.to_user(lowest)[1])

    def update_encoded(self, dataset: Dataset) -> None:
        self.model.set_data(dataset)
        self._data = as_arrays(dataset)
        self.update_posterior_cache()

    def optimize_encoded(self, dataset: Dataset) -> None:
        if not all(map(np.array_equal, as_arrays(dataset), self._data)):
            self.update_encoded(dataset)
        if not self.refitter.schedule.is_due(self.model.num_data):
            return
        try:
            self.refitter.refit(self.rng)
        finally:
            self.update_posterior_cache()

    def update_posterior_cache(self) -> None:
        """Call this after assigning to the GPflow model's parameters, or replacing one."""
        self._follow_replacements()
        if isinstance(self.model, SGPR):
            self.posterior.store(sparse_factors(self.model))
        else:
            shapes = [[None, len(self.model.inputs)], [None, 1]]
            graph = traced(Surrogate._refresh, self, shapes, self._dtype)
            warn_of_jitter(float(graph(*self.model.data)))

    create_posterior_cache = update_posterior_cache

    def _follow_replacements(self) -> None:
        """Graphs would go on reading a parameter or a kernel that the user has replaced."""
        model = self.model
        if (present := parts(model)) == self._parts:
            return
        forget(self)
        self._parts, self._kernel = present, model.kernel
        if not hasattr(model.kernel, "lengthscales"):
            self._kernel = SumWithLengthscales([model.kernel], model.inputs.spans)
        self.posterior.kernel, self.posterior.mean_function = model.kernel, model.mean_function

    def _refresh(self, X: tf.Tensor, Y: tf.Tensor) -> tf.Tensor:
        factors, jitter = self.model.factorise(X, Y)
        self.posterior.store(factors)
        return jitter

    @contextmanager
    def believing(self, points: np.ndarray) -> Iterator[None]:
        """Predict as if `points` had been observed at their means, which only lowers variances."""
        before = Factors(*(variable.read_value() for variable in self.posterior.factors))
        try:
            if len(points):
                traced(Surrogate._believe, self, [[None, points.shape[1]]], self._dtype)(points)
            yield
        finally:
            self.posterior.store(before)

    def _believe(self, points: tf.Tensor) -> None:
        basis, weights, whitener, noise_root = self.posterior.factors
        mean, covariance = self.posterior.joint(points)
        factor, _ = cholesky(covariance, self.model.noise_at(mean)[:, 0])
        white = tf.matmul(self.posterior.cross(points), whitener, transpose_b=True)
        count = tf.shape(points)[0]
        rows = tf.concat([-white @ whitener, tf.eye(count, dtype=points.dtype)], 1)
        blocks = [tf.pad(whitener, [[0, 0], [0, count]]), tf.linalg.triangular_solve(factor, rows)]
        longer = tf.pad(weights, [[0, count], [0, 0]])
        self.posterior.store(
            Factors(tf.concat([basis, points], 0), longer, tf.concat(blocks, 0), noise_root)
        )

    def _marginals_to_user(self, mean: tf.Tensor, variance: tf.Tensor) -> Moments:
        median, slope = self.model.to_user(mean)
        return median, tf.square(slope) * variance

    def _joint_to_user(self, mean: tf.Tensor, covariance: tf.Tensor) -> Moments:
        median, slope = self.model.to_user(mean)
        return median, (slope * covariance * tf.linalg.matrix_transpose(slope))[..., None, :, :]

    def _noisy_to_user(self, mean: tf.Tensor, variance: tf.Tensor) -> Moments:
        return self._marginals_to_user(mean, variance + self.model.noise_at(mean))

    def _samples_to_user(self, mean: tf.Tensor, covariance: tf.Tensor, count: int) -> tf.Tensor:
        jitter = 1e-11 * self.model.outputs.variance
        return self.model.to_user(normal_samples(mean, covariance, jitter, count))[0]

    def _predict(self, points: tf.Tensor) -> Moments:
        return self._marginals_to_user(*self.posterior.marginals(points))

    @_plain
    def predict_encoded(self, query_points: Any) -> Moments:
        points = self.model.inputs.query(query_points)
        if not tf.executing_eagerly() or record.could_possibly_record():  # a tape needs each step
            return self._predict(points)
        # One by one, the operations for a few points take ten times as long as their graph.
        width, shape = points.shape[-1], [*points.shape[:-1], 1]
        graph = traced(Surrogate._predict, self, [[None, width]], self._dtype)
        mean, variance = graph(tf.reshape(points, [-1, width]))
        return tf.reshape(mean, shape), tf.reshape(variance, shape)

    @_plain
    def predict_y_encoded(self, query_points: Any) -> Moments:
        return self._noisy_to_user(*self.posterior.marginals(self.model.inputs.query(query_points)))

    @_plain
    def predict_joint_encoded(self, query_points: Any) -> Moments:
        return self._joint_to_user(*self.posterior.joint(self.model.inputs.query(query_points)))

    @_plain
    def sample_encoded(self, query_points: Any, num_samples: int) -> tf.Tensor:
        points = self.model.inputs.query(query_points)
        return self._samples_to_user(*self.posterior.joint(points), num_samples)

    @_plain
    def covariance_between_points_encoded(
        self, query_points_1: Any, query_points_2: Any
    ) -> tf.Tensor:
        X, X2 = map(self.model.inputs.query, (query_points_1, query_points_2))
        slope, slope2 = (self.model.to_user(self.posterior.marginals(t)[0])[1] for t in (X, X2))
        return (slope * self.posterior.covariance(X, X2) * tf.transpose(slope2))[..., None, :, :]

    def _conditioned(self, query_points: Any, extra: Dataset, joint: bool) -> Moments:
        """The latent moments at [M, D], given more data [..., N, D]."""
        points, X = map(self.model.inputs.query, (query_points, extra.query_points))
        targets = self.model.to_latent(extra.observations)
        expected, covariance = self.posterior.joint(X)
        factor, _ = cholesky(covariance, self.model.noise_at(targets)[..., 0])
        gain = tf.linalg.triangular_solve(factor, self.posterior.covariance(X, points))
        surprise = tf.linalg.triangular_solve(factor, targets - expected)
        mean, spread = (self.posterior.joint if joint else self.posterior.marginals)(points)
        mean += tf.matmul(gain, surprise, transpose_a=True)
        if joint:
            return mean, spread - tf.matmul(gain, gain, transpose_a=True)
        return mean, resolved(spread - tf.reduce_sum(tf.square(gain), -2)[..., None], spread)

    @_plain
    def conditional_predict_f_encoded(self, query_points: Any, additional_data: Dataset) -> Moments:
        return self._marginals_to_user(*self._conditioned(query_points, additional_data, False))

    @_plain
    def conditional_predict_y_encoded(self, query_points: Any, additional_data: Dataset) -> Moments:
        return self._noisy_to_user(*self._conditioned(query_points, additional_data, False))

    @_plain
    def conditional_predict_joint_encoded(
        self, query_points: Any, additional_data: Dataset
    ) -> Moments:
        return self._joint_to_user(*self._conditioned(query_points, additional_data, True))

    @_plain
    def conditional_predict_f_sample_encoded(
        self, query_points: Any, additional_data: Dataset, num_samples: int
    ) -> tf.Tensor:
        moments = self._conditioned(query_points, additional_data, True)
        return self._samples_to_user(*moments, num_samples)

    def reparam_sampler(self, num_samples: int) -> LatentReparametrizationSampler:
        return LatentReparametrizationSampler(num_samples, self)

    def trajectory_sampler(self) -> InPlaceTrajectorySampler:
        return InPlaceTrajectorySampler(self)
