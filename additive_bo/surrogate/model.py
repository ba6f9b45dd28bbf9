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
from trieste.models.optimizer import Optimizer

from additive_bo.fitting.multistart import has_constant_outputs
from additive_bo.models.arguments import Arrays, Data, as_arrays
from additive_bo.models.gpr import GPR
from additive_bo.models.noise import RowNoise
from additive_bo.models.outputs import marginals_to_user
from additive_bo.models.posterior import Posterior
from additive_bo.models.sparse import SGPR
from additive_bo.models.views import joint_to_user, noisy_to_user, user_samples
from additive_bo.ops.runtime.graphs import traced
from additive_bo.surrogate.cache import SearchPosterior, refresh, stored_posterior
from additive_bo.surrogate.contest import Contest
from additive_bo.surrogate.lengthscales import WithLengthscales
from additive_bo.surrogate.refitting import Refitter, Schedule
from additive_bo.surrogate.residual_fit import ResidualFit
from additive_bo.surrogate.sampling import LatentReparametrizationSampler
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
    """

    def __init__(self, model: GPR | SGPR, refitter: Refitter, rng: np.random.Generator) -> None:
        self._residual_fit = ResidualFit(model)
        super().__init__(Optimizer(self._residual_fit))
        self._model, self._data = model, as_arrays(model.data)
        self.refitter, self.schedule, self.rng = refitter, Schedule(), rng
        self._stored = stored_posterior(model)
        self._search = None
        if isinstance(refitter, Contest) and refitter.averages:
            self._search = SearchPosterior(refitter)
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

    @property
    def posterior_for_search(self) -> Posterior:
        """That of the best single fit, which is too sure of itself, but finds a minimum sooner."""
        if self._search and len(self._data[0]):
            return self._search.posterior(self._stored)
        return self.posterior

    def get_kernel(self) -> gpflow.kernels.Kernel:
        kernel = self.model.kernel
        has_its_own = hasattr(kernel, "lengthscales") and (
            np.size(kernel.lengthscales) in (1, len(self.model.inputs))
        )
        return kernel if has_its_own else WithLengthscales(self.model)

    def get_mean_function(self) -> gpflow.functions.MeanFunction:
        if isinstance(self.model, GPR) and self.model.is_warped:
            raise NotImplementedError(
                "under a warp, the kernel and the mean function are not in the units of the data, "
                "so a sampler cannot be built from them. Use model.trajectory_sampler(), or "
                "build_model(..., warp=False)"
            )
        if isinstance(self.model.likelihood, RowNoise):
            raise NotImplementedError(
                "Trieste's own samplers would give every row the same noise. Use "
                "model.trajectory_sampler()"
            )
        return self.model.mean_function

    def get_internal_data(self) -> Dataset:
        return Dataset(*(tf.constant(array, self.posterior.dtype) for array in self._data))

    @_no_autograph
    def get_observation_noise(self) -> tf.Tensor:
        """The noise variance; under a warp, that at the lowest observation."""
        posterior = self.posterior
        lowest = posterior.link.to_latent(tf.convert_to_tensor(self.model.outputs.lowest))
        _, slope = posterior.link.to_user(lowest)
        return posterior.noise_at(lowest) * tf.square(slope)

    def _arrays(self, data: Data) -> Arrays:
        """A trust region may hold no data at all."""
        if isinstance(data, Dataset) and not len(data):
            return self._data[0][:0], self._data[1][:0]
        return as_arrays(data)

    def has_data(self, data: Data) -> bool:
        """Whether these are the data that it was last given."""
        return all(map(np.array_equal, self._arrays(data), self._data))

    def _set_data(self, data: Data) -> None:
        arrays = self._arrays(data)
        if len(arrays[0]):
            self.model.set_data(arrays)
        self._data = arrays

    def update_encoded(self, dataset: Data) -> None:
        self._set_data(dataset)
        self.update_posterior_cache()
        if self._residual_fit.due:
            self._residual_fit.due = False
            self.optimize_encoded(dataset)

    def optimize_encoded(self, dataset: Data) -> None:
        is_new = not self.has_data(dataset)
        if is_new:
            self._set_data(dataset)
        rows = len(self._data[0])
        is_due = rows > 0 and self.schedule.is_due(rows) and not has_constant_outputs(self.model)
        try:
            if is_due:
                self.refitter.refit(self.rng)
                self.schedule.record_refit(rows)
        finally:
            if is_new or is_due:  # once for both, since it factorises the covariance matrix
                self.update_posterior_cache()

    def update_posterior_cache(self) -> None:
        """Call this after assigning to the GPflow model's parameters, or replacing one."""
        refresh(self._stored)
        if not len(self._data[0]):  # the prior, on the scale of the last data
            factors = self._stored.variables.factors
            for variable in (factors.weights, factors.whitener, factors.noise_root):
                variable.assign(tf.zeros_like(variable))
        if self._search:
            self._search.forget()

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
        return noisy_to_user(posterior, *posterior.marginals(self._query(query_points)))

    @_no_autograph
    def predict_joint_encoded(self, query_points: TensorType) -> MeanAndVariance:
        posterior = self.posterior
        return joint_to_user(posterior.link, *posterior.joint(self._query(query_points)))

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

    def _to_user(self, query_points: TensorType, mean: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """A conditional mean's median, with the present latent mean and the link's slope there.

        Trieste asks for variances given made-up observations, so those must not move the slope.
        """
        posterior = self.posterior
        present, _ = posterior.marginals(self._query(query_points))
        return posterior.link.to_user(mean)[0], present, posterior.link.to_user(present)[1]

    @_no_autograph
    def conditional_predict_f_encoded(
        self, query_points: TensorType, additional_data: Dataset
    ) -> MeanAndVariance:
        mean, variance = self._given(query_points, additional_data, joint=False)
        median, _, slope = self._to_user(query_points, mean)
        return median, tf.square(slope) * variance

    @_no_autograph
    def conditional_predict_y_encoded(
        self, query_points: TensorType, additional_data: Dataset
    ) -> MeanAndVariance:
        mean, variance = self._given(query_points, additional_data, joint=False)
        median, present, slope = self._to_user(query_points, mean)
        return median, tf.square(slope) * (variance + self.posterior.noise_at(present))

    @_no_autograph
    def conditional_predict_joint_encoded(
        self, query_points: TensorType, additional_data: Dataset
    ) -> MeanAndVariance:
        mean, covariance = self._given(query_points, additional_data, joint=True)
        median, _, slope = self._to_user(query_points, mean)
        return median, (slope * covariance * tf.linalg.matrix_transpose(slope))[..., None, :, :]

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


def _predict(posterior: Posterior, points: tf.Tensor) -> MeanAndVariance:
    return marginals_to_user(posterior.link, *posterior.marginals(points))
