"""Every kernel against every feature of Trieste, as tabulated in docs/trieste.md.

By default each feature runs with one kernel, in rotation. The slow tests are the other cells.
"""

import pickle

import gpflow
import numpy as np
import pytest
import tensorflow as tf
import trieste
from scipy.stats import qmc
from trieste import acquisition as A
from trieste.acquisition import rule as R
from trieste.acquisition.multi_objective import Pareto
from trieste.acquisition.optimizer import (
    generate_continuous_optimizer,
    generate_random_search_optimizer,
)
from trieste.ask_tell_optimization import AskTellOptimizer
from trieste.bayesian_optimizer import BayesianOptimizer, OptimizationResult
from trieste.models import TrainableModelStack
from trieste.models.utils import get_module_with_variables
from trieste.observer import OBJECTIVE
from trieste.space import Box, CategoricalSearchSpace, DiscreteSearchSpace, LinearConstraint

import additive_bo as abo
from additive_bo.space.from_trieste import from_trieste
from additive_bo.space.sampling import from_unit
from tests.problems import BOX, LOWER, NAMES, SPAN, bowl, observe, points
from tests.references import assert_close

KERNELS = ["auto", *NAMES, "sparse"]
START, STEPS = 16, 3
# Every loop starts above the first regret and must get below the second. A random point does so
# one time in 16.
POOR, GOOD = 60, 20
# With far fewer samples, Trieste finds no point where a sure model's EI has not underflowed.
QUICK = generate_continuous_optimizer(2000, 2)
RANDOM = generate_random_search_optimizer(200)  # Trieste's other optimisers need bounds


def build(kernel, data, space=BOX):
    options = {"sparse": True} if kernel == "sparse" else {"kernel": kernel}
    return abo.build_model(data, space, num_components=2, seed=0, **options)


def ego(builder, batch_size=1):
    return R.EfficientGlobalOptimization(builder, QUICK, batch_size)


def regret(X):
    """Above the bowl's minimum. Only the first two inputs matter."""
    return bowl(np.asarray(X)[:, :2]) - 5e4


def bowl_observer(X):
    return observe(np.asarray(X), lambda X: bowl(X[:, :2]))


def poor_start(space=BOX):
    """Points spread all round the minimum, none of them near it."""
    unit = qmc.Halton(int(space.dimension), scramble=False).random(60)
    X = from_unit(from_trieste(space), unit)
    return X[regret(X)[:, 0] > POOR][:START]


def optimise(observer, space, data, models, rule, **options):
    """The result of a short loop, and the points that it added."""
    result = BayesianOptimizer(observer, space).optimize(STEPS, data, models, rule, **options)
    assert result.is_ok, result.final_result
    X = result.try_get_final_datasets()[OBJECTIVE].query_points
    assert np.all(space.contains(X))
    assert not space.has_constraints or np.all(space.is_feasible(X))
    return result, X[START:].numpy()


def loop(make_rule, space=BOX):
    def check(kernel, tmp_path):
        data = bowl_observer(poor_start(space))
        _, added = optimise(bowl_observer, space, data, build(kernel, data, space), make_rule())
        assert regret(added).min() < GOOD

    return check


def predictive_variance(kernel, tmp_path):
    data = bowl_observer(poor_start())
    model = build(kernel, data)
    model.optimize(data)
    chosen = ego(A.PredictiveVariance()).acquire_single(BOX, model, data)
    assert model.predict(chosen)[1] >= np.quantile(model.predict(points(500))[1], 0.95)


def constrained(kernel, tmp_path):
    """The limit cuts the minimum off, and leaves a regret of 10 at best."""

    def observer(X):
        return {
            OBJECTIVE: bowl_observer(X),
            "limit": observe(np.asarray(X), lambda X: 1200 - X[:, :1]),
        }

    data = observer(poor_start())
    feasibility = A.ProbabilityOfFeasibility(0.0).using("limit")
    rule = ego(A.ExpectedConstrainedImprovement(OBJECTIVE, feasibility))
    models = {tag: build(kernel, d) for tag, d in data.items()}
    _, added = optimise(observer, BOX, data, models, rule)
    assert regret(added[added[:, 0] >= 1200]).min() < 10 + GOOD


def hypervolume(kernel, tmp_path):
    """The front is the segment between two minima, and the start misses much of its volume."""
    shift = SPAN * [0.2, -0.2]

    def both(X):
        return np.hstack([regret(X), regret(X - shift)])

    def volume(X):
        return Pareto(tf.constant(both(X))).hypervolume_indicator(
            tf.constant([1e3, 1e3], tf.float64)
        )

    start = poor_start()
    stack = TrainableModelStack(*((build(kernel, (start, y)), 1) for y in both(start).T))
    observer, rule = lambda X: observe(X.numpy(), both), ego(A.ExpectedHypervolumeImprovement())
    _, added = optimise(observer, BOX, observe(start, both), stack, rule)
    before, after = (1e6 - volume(X) for X in (start, np.vstack([start, added])))
    assert after < before / 2


def ask_tell_state(kernel, tmp_path):
    data = observe(points(8))
    first = AskTellOptimizer(BOX, data, build(kernel, data), abo.build_rule(BOX, seed=0))
    first.tell(observe(first.ask().numpy()))
    state = pickle.loads(pickle.dumps(first.to_state(copy=True)))
    second = AskTellOptimizer.from_state(state, BOX, abo.build_rule(BOX, seed=1))
    assert_close(second.model.predict(points(3, 1)), first.model.predict(points(3, 1)), 1e-14)
    second.tell(observe(second.ask().numpy()))
    assert (len(first.dataset), len(second.dataset)) == (9, 10)


def history_and_tensorboard(kernel, tmp_path):
    data = bowl_observer(poor_start())
    with trieste.logging.tensorboard_writer(tf.summary.create_file_writer(str(tmp_path / "log"))):
        model, rule = build(kernel, data), abo.build_rule(BOX, seed=0)
        result, added = optimise(bowl_observer, BOX, data, model, rule, track_path=tmp_path / "run")
    assert regret(added).min() < GOOD
    loaded = OptimizationResult.from_path(tmp_path / "run")
    sizes = [len(step.model.get_internal_data()) for step in loaded.history]
    assert sizes == list(range(START, START + STEPS))
    models = (r.try_get_final_model() for r in (loaded, result))
    assert_close(*(model.predict(points(3, 1)) for model in models), 1e-14)
    assert b"kernel" in next((tmp_path / "log").iterdir()).read_bytes()


def saved_model(kernel, tmp_path):
    model = build(kernel, observe(points(8)))
    module = get_module_with_variables(model)
    module.predict = tf.function(
        model.predict, input_signature=[tf.TensorSpec([None, 2], tf.float64)]
    )
    tf.saved_model.save(module, str(tmp_path))
    assert b"PyFunc" not in (tmp_path / "saved_model.pb").read_bytes()
    saved = tf.saved_model.load(str(tmp_path))
    assert_close(saved.predict(points(3, 1)), model.predict(points(3, 1)), 1e-8)
    assert "kernel" in gpflow.utilities.tabulate_module_summary(model.model)


def gumbel_entropy_search():
    sampler = A.GumbelSampler(sample_min_value=True)
    return A.MinValueEntropySearch(BOX, grid_size=50, min_value_sampler=sampler)


def region(kind):
    return R.BatchTrustRegionBox(kind(BOX), ego(A.LogExpectedImprovement()))


TABLE = DiscreteSearchSpace(tf.constant(points(60, 5)))
MIXED = (
    BOX
    * CategoricalSearchSpace(3)
    * DiscreteSearchSpace(tf.constant([[1.0], [2.0], [8.0]], tf.float64))
)
CUT = Box(
    list(LOWER),
    list(LOWER + SPAN),
    [LinearConstraint(np.array([1 / SPAN]), np.array([0.0]), np.array([2.5]))],
)
FEATURES = {
    "expected_improvement": loop(lambda: ego(A.ExpectedImprovement())),
    "log_expected_improvement": loop(lambda: ego(A.LogExpectedImprovement())),
    "augmented_ei": loop(lambda: ego(A.AugmentedExpectedImprovement())),
    "lower_confidence_bound": loop(lambda: ego(A.NegativeLowerConfidenceBound())),
    "min_value_entropy": loop(lambda: ego(A.MinValueEntropySearch(BOX, grid_size=50))),
    "gumbel_entropy": loop(lambda: ego(gumbel_entropy_search())),
    "gibbon": loop(lambda: ego(A.GIBBON(BOX, grid_size=50), 2)),
    "batch_monte_carlo_ei": loop(lambda: ego(A.BatchMonteCarloExpectedImprovement(20), 2)),
    "local_penalisation": loop(lambda: ego(A.LocalPenalization(BOX, 50), 2)),
    "continuous_thompson": loop(lambda: ego(A.ParallelContinuousThompsonSampling(), 3)),
    "fantasizing": loop(lambda: ego(A.Fantasizer(), 2)),
    "discrete_thompson": loop(lambda: R.DiscreteThompsonSampling(100, 2)),
    "greedy_thompson": loop(lambda: ego(A.GreedyContinuousThompsonSampling(), 2)),
    "trego": loop(lambda: region(R.TREGOBox)),
    "turbo": loop(lambda: region(R.TURBOBox)),
    "asynchronous": loop(
        lambda: R.AsynchronousOptimization(A.BatchMonteCarloExpectedImprovement(20), QUICK)
    ),
    "asynchronous_greedy": loop(lambda: R.AsynchronousGreedy(A.LocalPenalization(BOX, 50), QUICK)),
    "constrained_improvement": constrained,
    "hypervolume": hypervolume,
    "predictive_variance": predictive_variance,
    "constrained_box": loop(lambda: ego(A.ExpectedImprovement(CUT)), CUT),
    "discrete_space": loop(R.EfficientGlobalOptimization, TABLE),
    "mixed_space": loop(lambda: R.EfficientGlobalOptimization(optimizer=RANDOM), MIXED),
    "default_rule_batch": loop(lambda: abo.build_rule(MIXED, 2, seed=0), MIXED),
    "ask_tell_state": ask_tell_state,
    "history_and_tensorboard": history_and_tensorboard,
    "saved_model": saved_model,
}


@pytest.mark.parametrize(
    ("feature", "kernel"),
    [
        pytest.param(feature, kernel, marks=[] if i % len(KERNELS) == j else pytest.mark.slow)
        for i, feature in enumerate(FEATURES)
        for j, kernel in enumerate(KERNELS)
    ],
)
def test_cell(feature, kernel, tmp_path):
    tf.random.set_seed(0)
    FEATURES[feature](kernel, tmp_path)


def test_gumbel_samples_have_the_quartiles_of_the_minimum(rng):
    """The sampler calls float() on a one-element array, which raises from NumPy 2.4 on."""
    tf.random.set_seed(0)
    model, X = build("matern", observe(points(6))), tf.constant(points(30, 1))
    mean, variance = (moment.numpy()[:, 0] for moment in model.predict_y(X))
    minima = rng.normal(mean, np.sqrt(variance), (20_000, len(X))).min(axis=1)
    samples = A.GumbelSampler(sample_min_value=True).sample(model, 20_000, X)
    actual, expected = (np.quantile(draws, [0.25, 0.75]) for draws in (samples, minima))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=0.05 * np.ptp(expected))


def test_entropy_search_with_the_gumbel_sampler_improves():
    tf.random.set_seed(0)
    data = observe(points(6))
    loop = AskTellOptimizer(BOX, data, build("auto", data), ego(gumbel_entropy_search()))
    for _ in range(8):
        loop.tell(observe(loop.ask().numpy()))
    before, after = (np.min(d.observations) - 5e4 for d in (data, loop.dataset))
    assert after < before / 10
