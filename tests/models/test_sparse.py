import gpflow
import numpy as np
import pytest
import tensorflow as tf

import additive_bo as abo
from additive_bo import kernels as K
from additive_bo.models.sparse import sparse_posterior
from tests.kernels.cases import CASES
from tests.problems import wavy
from tests.references import assert_close


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_sgpr_fits_in_any_units(unit):
    (X, Y), (T, truth) = wavy(800), wavy(100, 1, noise=0)
    model = abo.build_sparse((X, unit * Y), kernel="orthogonal", num_inducing=40, max_order=2)
    abo.fit(model, seed=0, num_starts=1)
    assert isinstance(model, gpflow.models.SGPR)
    assert np.std(model.predict_f(T)[0] / unit - truth) < 0.02
    assert_close(model.predict_f(T)[1], gpflow.models.SGPR.predict_f(model, T)[1], 1e-6)


def test_svgp_classifies():
    (X, Y), (T, truth) = wavy(300), wavy(200, 1, noise=0)
    bernoulli = gpflow.likelihoods.Bernoulli()
    model = abo.build_sparse((X, Y > 0.7), likelihood=bernoulli, num_inducing=20, max_order=2)
    abo.fit(model, seed=0)
    assert isinstance(model, gpflow.models.SVGP)
    assert np.mean((model.predict_y(T)[0] > 0.5) == (truth > 0.7)) > 0.9
    assert_close(sparse_posterior(model).marginals(tf.constant(T)), model.predict_f(T), 1e-4)
    with pytest.raises(ValueError, match=r"class label from 0 to 1, got 2\.0"):
        abo.build_sparse((X[:2], [1, 2]), likelihood=bernoulli)


@pytest.mark.parametrize("name", [name for name, (width, _) in CASES.items() if width == 3])
def test_kernels_work_in_stock_models(name):
    (X, Y), make, models = wavy(12), CASES[name][1], gpflow.models
    gaussian, bernoulli = gpflow.likelihoods.Gaussian(), gpflow.likelihoods.Bernoulli()
    exact = models.GPR((X, Y), make())
    sparse = models.SGPR((X, Y), make(), X.copy())
    assert_close(sparse.posterior().predict_f(X), exact.posterior().predict_f(X), 1e-4)
    assert "kernel" in gpflow.utilities.tabulate_module_summary(exact)

    variational = models.VGP((X, Y), make(), gaussian)
    pair = [(variational.q_mu, variational.q_sqrt)]
    gpflow.optimizers.NaturalGradient(1.0).minimize(variational.training_loss, pair)
    assert_close(variational.elbo(), exact.log_marginal_likelihood(), 1e-4)

    shared = gpflow.inducing_variables.SharedIndependentInducingVariables(
        gpflow.inducing_variables.InducingPoints(X[:5])
    )
    outputs = gpflow.kernels.SeparateIndependent([make(), K.Additive(np.ones(3))])
    classifier = models.SVGP(outputs, bernoulli, shared, num_latent_gps=2)
    with tf.GradientTape() as tape:
        loss = classifier.training_loss((X, np.hstack([Y > 0, Y > 1]).astype(float)))
    gradients = tape.gradient(loss, classifier.trainable_variables)
    assert all(np.isfinite(tf.convert_to_tensor(g)).all() for g in gradients)
