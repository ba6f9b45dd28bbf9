"""What the exact and the sparse GPflow models share: raw data in, the user's units out."""

from typing import Any

import gpflow
import numpy as np
import tensorflow as tf
from gpflow.conditionals.util import sample_mvn
from gpflow.utilities import assert_params_false

from additive_bo.models.arguments import as_arrays
from additive_bo.models.inputs import Inputs
from additive_bo.models.outputs import OutputScale


class UserUnits(gpflow.models.GPModel):
    """A model whose `inputs` and `outputs` describe the measures and the scale of its data."""

    inputs: Inputs
    outputs: OutputScale
    num_data: Any
    max_points = np.inf

    def set_data(self, data: Any) -> None:
        """Replace the data. Variances and the mean are rescaled to the new outputs."""
        X, Y = as_arrays(data)
        self.inputs.check(X)
        if len(X) > self.max_points:
            raise ValueError(
                f"an exact model takes at most {self.max_points} points, got {len(X)}: "
                "use build_sparse"
            )
        self.data = gpflow.models.util.data_input_to_tensor((X, self._absorb(Y)))
        self.num_data = len(X)

    def _absorb(self, Y: np.ndarray) -> np.ndarray:
        """Adapt to new outputs, and return what `data` should hold for them."""
        self.outputs.calibrate(Y)
        return Y

    def predict_y(self, Xnew: Any, *args: bool, **kwargs: bool) -> tuple[tf.Tensor, tf.Tensor]:
        return super().predict_y(self.inputs.query(Xnew), *args, **kwargs)

    def predict_f_samples(
        self,
        Xnew: Any,
        num_samples: int | None = None,
        full_cov: bool = True,
        full_output_cov: bool = False,
    ) -> tf.Tensor:
        """GPflow's method, with its jitter made relative to var(y)."""
        assert_params_false(self.predict_f_samples, full_output_cov=full_output_cov)
        mean, covariance = self.predict_f(Xnew, full_cov)
        spread = self.outputs.spread
        mean, covariance = mean / spread, covariance / self.outputs.variance
        if not full_cov:
            return spread * sample_mvn(mean, covariance, False, num_samples)
        samples = sample_mvn(tf.linalg.adjoint(mean), covariance, True, num_samples)
        return spread * tf.linalg.adjoint(samples)

    # These three describe the identity. A warped model overrides them.

    def to_user(self, z: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """y at the latent value z, and dy/dz."""
        return z, tf.ones_like(z)

    def to_latent(self, y: tf.Tensor) -> tf.Tensor:
        """z at y."""
        return y

    def noise_at(self, z: tf.Tensor) -> tf.Tensor:
        """The noise variance on the latent scale, at a latent value."""
        return self.likelihood.variance + tf.zeros_like(z)
