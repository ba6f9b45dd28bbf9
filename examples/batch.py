"""Five evaluations at a time, by the default rule and by Trieste's Thompson sampling."""

import os

# Keep TensorFlow's start-up messages out of the output. This must come before it is imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import tensorflow as tf
from trieste.acquisition import EfficientGlobalOptimization, ParallelContinuousThompsonSampling
from trieste.bayesian_optimizer import BayesianOptimizer
from trieste.objectives import Branin, mk_observer

import additive_bo as abo

tf.random.set_seed(0)
space, observer = Branin.search_space, mk_observer(Branin.objective)
data = observer(space.sample_sobol(6))
rules = {
    "default": abo.build_rule(space, batch_size=5),
    "Thompson": EfficientGlobalOptimization(
        ParallelContinuousThompsonSampling(), num_query_points=5
    ),
}
for name, rule in rules.items():
    result = BayesianOptimizer(observer, space).optimize(
        5, data, abo.build_model(data, space), rule
    )
    regret = result.try_get_optimal_point()[1] - Branin.minimum
    print(f"{name}: regret {regret[0]:.2g} after 5 batches")
