"""What the exact and the sparse GPflow models share: data as given, and no need to rescale them."""

import gpflow
import tensorflow as tf
from gpflow.base import MeanAndVariance, TensorType
from gpflow.conditionals.util import sample_mvn
from gpflow.utilities import assert_params_false

from additive_bo.models.arguments import Data, as_arrays
from additive_bo.models.inputs import Inputs
from additive_bo.models.outputs import OutputTransform


class ScaledModel(gpflow.models.GPModel):
    """A model whose parameters are measured against its `inputs` and its `outputs`."""

    inputs: Inputs
    outputs: OutputTransform
    max_points: int | None = None

    def set_data(self, data: Data) -> None:
        """Replace the data. Variances and the mean are rescaled to the new outputs."""
        X, Y = as_arrays(data)
        self.inputs.check(X)
        if self.max_points is not None and len(X) > self.max_points:
            raise ValueError(
                f"an exact model takes at most {self.max_points} points, got {len(X)}: "
                "use build_sparse"
            )
        self.outputs.calibrate(Y)
        self.data: tuple[tf.Tensor, ...] = tuple(
            tf.constant(array, gpflow.default_float()) for array in (X, Y)
        )
        self.num_data: TensorType = len(X)

    def predict_y(
        self, Xnew: TensorType, full_cov: bool = False, full_output_cov: bool = False
    ) -> MeanAndVariance:
        return super().predict_y(self.inputs.query(Xnew), full_cov, full_output_cov)

    def predict_f_samples(
        self,
        Xnew: TensorType,
        num_samples: int | None = None,
        full_cov: bool = True,
        full_output_cov: bool = False,
    ) -> tf.Tensor:
        """GPflow's method, with its jitter made relative to var(y)."""
        assert_params_false(self.predict_f_samples, full_output_cov=full_output_cov)
        mean, covariance = self.predict_f(Xnew, full_cov)
        scale = self.outputs.scale
        mean, covariance = mean / scale.spread, covariance / scale.variance
        if not full_cov:
            return scale.spread * sample_mvn(mean, covariance, False, num_samples)
        samples = sample_mvn(tf.linalg.adjoint(mean), covariance, True, num_samples)
        return scale.spread * tf.linalg.adjoint(samples)
