"""The baselines that a GPflow user would write: one RBF for each input, and Newton's identities."""

import gpflow
import numpy as np
import tensorflow as tf


def newton(factors: list[tf.Tensor], order: int) -> list[tf.Tensor]:
    """[e_0, …, e_order]."""
    powers, sums, e = factors, [], [tf.ones_like(factors[0])]
    for r in range(1, order + 1):
        sums.append(tf.add_n(powers))
        powers = [p * k for p, k in zip(powers, factors, strict=True)]
        e.append(tf.add_n([(-1) ** i * e[r - 1 - i] * sums[i] for i in range(r)]) / r)
    return e


class TextbookAdditive(gpflow.kernels.Kernel):
    def __init__(self, inputs: int, order: int) -> None:
        super().__init__()
        self.bases = [gpflow.kernels.RBF(lengthscales=0.5, active_dims=[d]) for d in range(inputs)]
        for base in self.bases:
            gpflow.set_trainable(base.variance, False)
        self.order = order
        variances = 0.1 ** np.arange(order + 1)
        self.variances = gpflow.Parameter(variances, transform=gpflow.utilities.positive())

    def terms(self, factors: list[tf.Tensor]) -> list[tf.Tensor]:
        return newton(factors, self.order)

    def _sum(self, factors: list[tf.Tensor]) -> tf.Tensor:
        return tf.add_n([self.variances[r] * e for r, e in enumerate(self.terms(factors))])

    def K(self, X: tf.Tensor, X2: tf.Tensor | None = None) -> tf.Tensor:
        return self._sum([base(X, X2) for base in self.bases])

    def K_diag(self, X: tf.Tensor) -> tf.Tensor:
        return self._sum([base(X, full_cov=False) for base in self.bases])


class TextbookEL(TextbookAdditive):
    def terms(self, factors: list[tf.Tensor]) -> list[tf.Tensor]:
        logs = [tf.math.log(k) for k in factors]  # exp and log are much faster than pow
        orders = range(1, self.order + 1)
        roots = (newton([tf.exp(log / r) for log in logs], r)[r] for r in orders)
        return [tf.ones_like(factors[0]), *roots]
