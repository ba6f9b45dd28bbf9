"""The Trieste model."""

import gpflow
import numpy as np
import tensorflow as tf
from gpflow.base import MeanAndVariance, TensorType
from tensorflow.python.eager import record
from trieste.data import Dataset
from trieste.models.gpflow import GPflowPredictor
from trieste.models.gpflow.interface import EncodedSupportsCovarianceBetweenPoints
from trieste.models.interfaces import (
    EncodedFastUpdateModel,
    HasTrajectorySampler,
    SupportsGetInternalData,
)

from additive_bo.fitting.multistart import has_constant_outputs
from additive_bo.models.arguments import Arrays, Data, as_arrays
from additive_bo.models.gpr import GPR
from additive_bo.models.outputs import Link, marginals_to_user
from additive_bo.models.posterior import Factors, Posterior
from additive_bo.models.sparse import SGPR, sparse_posterior
from additive_bo.ops.gaussian import warn_of_jitter
from additive_bo.ops.runtime.graphs import traced
from additive_bo.ops.runtime.variables import Stored, assign
from additive_bo.surrogate.penalties import PenaltyCap
from additive_bo.surrogate.refitting import Refitter, Schedule
from additive_bo.surrogate.sampling import LatentReparametrizationSampler, user_samples
from additive_bo.surrogate.trajectories import InPlaceTrajectorySampler

_no_autograph = tf.autograph.experimental.do_not_convert  # no Python here branches on a tensor


class Surrogate(
    GPflowPredictor,
    EncodedFastUpdateModel,
    EncodedSupportsCovarianceBetweenPoints,
    SupportsGetInternalData,
    HasTrajectorySampler,
):
    """A Trieste model in the user's units, whose graphs survive growing data and refits.

    Under a warp the posterior is not Gaussian. Means are then medians, variances and covariances
    come from the warp's slope there, and samples go through its exact inverse.

    It keeps the `data` as they were told, and gives the GPflow `model` what the `cap` leaves.
    """

    def __init__(
        self,
        model: GPR | SGPR,
        data: Arrays,
        refitter: Refitter,
        cap: PenaltyCap | None,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self._model, self._data, self._cap = model, data, cap
        self.refitter, self.schedule, self.rng = refitter, Schedule(), rng
        # The variables are made for a posterior of the right form, and then get the real one.
        link = model.outputs.forward(model.data[1]).link
        empty = tf.zeros([0, 0], gpflow.default_float())
        self._stored = Stored(Posterior(model, link, Factors(empty, empty, empty, empty)))
        self.update_posterior_cache()

    def __repr__(self) -> str:
        kernel, (rows, columns) = type(self.model.kernel).__name__, self._data[0].shape
        return f"<Surrogate with a {kernel} kernel, {rows} points in {columns} inputs>"

    def __setstate__(self, state: dict[str, object]) -> None:
        """Unlike the cache of Trieste's own models, this one is copied whole."""
        self.__dict__.update(state)

    @property
    def model(self) -> GPR | SGPR:
        return self._model

    @property
    def posterior(self) -> Posterior:
        """The Gaussian on the latent scale. It holds until the next update or refit.

        A graph that reads this property follows those.
        """
        return self._stored.read()

    def get_kernel(self) -> gpflow.kernels.Kernel:
        kernel = self.model.kernel
        if hasattr(kernel, "lengthscales"):
            return kernel
        return _WithLengthscales(kernel, self.model.inputs.spans)

    def get_internal_data(self) -> Dataset:
        return Dataset(*(tf.constant(array, self.posterior.dtype) for array in self._data))

    @_no_autograph
    def get_observation_noise(self) -> tf.Tensor:
        """The noise variance; under a warp, that at the lowest observation."""
        posterior = self.posterior
        lowest = posterior.link.to_latent(tf.convert_to_tensor(self.model.outputs.lowest))
        _, slope = posterior.link.to_user(lowest)
        return posterior.noise_at(lowest) * tf.square(slope)

    def has_data(self, data: Data) -> bool:
        """Whether these are the data that it was last given."""
        return all(map(np.array_equal, as_arrays(data), self._data))

    def _set_data(self, data: Data) -> None:
        X, Y = as_arrays(data)
        self.model.set_data((X, Y if self._cap is None else self._cap(Y)))
        self._data = (X, Y)

    def update_encoded(self, dataset: Data) -> None:
        self._set_data(dataset)
        self.update_posterior_cache()

    def optimize_encoded(self, dataset: Data) -> None:
        is_new = not self.has_data(dataset)
        if is_new:
            self._set_data(dataset)
        rows = self.model.num_data
        is_due = self.schedule.is_due(rows) and not has_constant_outputs(self.model)
        try:
            if is_due:
                self.refitter.refit(self.rng)
                self.schedule.record_refit(rows)
        finally:
            if is_new or is_due:  # once for both, since it factorises the covariance matrix
                self.update_posterior_cache()

    def update_posterior_cache(self) -> None:
        """Call this after assigning to the GPflow model's parameters, or replacing one."""
        variables = self._stored.variables
        if isinstance(self.model, SGPR):
            assign(variables, sparse_posterior(self.model))
        else:
            shapes: list[list[int | None]] = [[None, len(self.model.inputs)], [None, 1]]
            store = traced(_store_posterior, [variables], shapes, variables.dtype)
            warn_of_jitter(float(store(*self.model.data)))

    create_posterior_cache = update_posterior_cache

    def _query(self, points: TensorType) -> tf.Tensor:
        return self.model.inputs.query(points)

    @_no_autograph
    def predict_encoded(self, query_points: TensorType) -> MeanAndVariance:
        points = self._query(query_points)
        if not tf.executing_eagerly() or record.could_possibly_record():  # a tape needs each step
            return _predict(self.posterior, points)
        # One by one, the operations for a few points take ten times as long as their graph.
        width, shape = points.shape[-1], [*points.shape[:-1], 1]
        graph = traced(_predict, [self._stored.variables], [[None, width]], points.dtype)
        mean, variance = graph(tf.reshape(points, [-1, width]))
        return tf.reshape(mean, shape), tf.reshape(variance, shape)

    @_no_autograph
    def predict_y_encoded(self, query_points: TensorType) -> MeanAndVariance:
        posterior = self.posterior
        return _noisy_to_user(posterior, *posterior.marginals(self._query(query_points)))

    @_no_autograph
    def predict_joint_encoded(self, query_points: TensorType) -> MeanAndVariance:
        posterior = self.posterior
        return _joint_to_user(posterior.link, *posterior.joint(self._query(query_points)))

    @_no_autograph
    def sample_encoded(self, query_points: TensorType, num_samples: int) -> tf.Tensor:
        posterior = self.posterior
        return user_samples(posterior, *posterior.joint(self._query(query_points)), num_samples)

    @_no_autograph
    def covariance_between_points_encoded(
        self, query_points_1: TensorType, query_points_2: TensorType
    ) -> tf.Tensor:
        posterior, X, X2 = self.posterior, self._query(query_points_1), self._query(query_points_2)
        _, slope = posterior.link.to_user(posterior.marginals(X)[0])
        _, slope2 = posterior.link.to_user(posterior.marginals(X2)[0])
        return (slope * posterior.covariance(X, X2) * tf.transpose(slope2))[..., None, :, :]

    def _given(self, query_points: TensorType, extra: Dataset, joint: bool) -> MeanAndVariance:
        X, extra_X = self._query(query_points), self._query(extra.query_points)
        return self.posterior.moments_given(X, extra_X, extra.observations, joint)

    @_no_autograph
    def conditional_predict_f_encoded(
        self, query_points: TensorType, additional_data: Dataset
    ) -> MeanAndVariance:
        mean, variance = self._given(query_points, additional_data, joint=False)
        return marginals_to_user(self.posterior.link, mean, variance)

    @_no_autograph
    def conditional_predict_y_encoded(
        self, query_points: TensorType, additional_data: Dataset
    ) -> MeanAndVariance:
        mean, variance = self._given(query_points, additional_data, joint=False)
        return _noisy_to_user(self.posterior, mean, variance)

    @_no_autograph
    def conditional_predict_joint_encoded(
        self, query_points: TensorType, additional_data: Dataset
    ) -> MeanAndVariance:
        mean, covariance = self._given(query_points, additional_data, joint=True)
        return _joint_to_user(self.posterior.link, mean, covariance)

    @_no_autograph
    def conditional_predict_f_sample_encoded(
        self, query_points: TensorType, additional_data: Dataset, num_samples: int
    ) -> tf.Tensor:
        mean, covariance = self._given(query_points, additional_data, joint=True)
        return user_samples(self.posterior, mean, covariance, num_samples)

    def reparam_sampler(self, num_samples: int) -> LatentReparametrizationSampler:
        return LatentReparametrizationSampler(num_samples, self)

    def trajectory_sampler(self) -> InPlaceTrajectorySampler:
        return InPlaceTrajectorySampler(self)


class _WithLengthscales(gpflow.kernels.Sum):
    """A kernel that has no `lengthscales`, with some for TuRBO, which needs them."""

    def __init__(self, kernel: gpflow.kernels.Kernel, lengthscales: np.ndarray) -> None:
        super().__init__([kernel])
        self.lengthscales = tf.constant(lengthscales)


def _store_posterior(stored: Posterior, X: tf.Tensor, Y: tf.Tensor) -> tf.Tensor:
    posterior, jitter = stored.model.condition(X, Y)
    assign(stored, posterior)
    return jitter


def _predict(posterior: Posterior, points: tf.Tensor) -> MeanAndVariance:
    return marginals_to_user(posterior.link, *posterior.marginals(points))


def _noisy_to_user(posterior: Posterior, mean: tf.Tensor, variance: tf.Tensor) -> MeanAndVariance:
    return marginals_to_user(posterior.link, mean, variance + posterior.noise_at(mean))


def _joint_to_user(link: Link, mean: tf.Tensor, covariance: tf.Tensor) -> MeanAndVariance:
    median, slope = link.to_user(mean)
    return median, (slope * covariance * tf.linalg.matrix_transpose(slope))[..., None, :, :]
