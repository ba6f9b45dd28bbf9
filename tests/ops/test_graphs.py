import gc
import weakref

import gpflow
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp

from additive_bo.ops.runtime.graphs import traced


class Holder(gpflow.Module):
    def __init__(self):
        super().__init__()
        self.parts = {"kernels": [gpflow.kernels.Constant(2.0)]}
        self.traces = 0

    @property
    def kernel(self):
        return self.parts["kernels"][0]


def scaled_sum(holder, values, shift, x):
    holder.traces += 1
    return holder.kernel.variance * tf.reduce_sum(values) + shift + x


def call(holder, values=(1.0,), shift=0.0):
    return traced(scaled_sum, [holder, np.array(values), shift], [[]], tf.float64)(0.5).numpy()


def test_new_values_and_lengths_need_no_new_trace():
    holder = Holder()
    assert call(holder) == pytest.approx(2.5)
    holder.kernel.variance.assign(3.0)
    assert call(holder, [1.0, 2.0, 4.0], 10.0) == pytest.approx(31.5)
    assert call(holder, [True, True], np.int64(2)) == pytest.approx(8.5)
    assert holder.traces == 1


def replace_the_parameter(holder):
    holder.kernel.variance = gpflow.Parameter(5.0)


def replace_the_kernel(holder):
    holder.parts["kernels"] = [gpflow.kernels.Constant(5.0)]


def give_a_prior(holder):
    holder.kernel.variance.prior = tfp.distributions.Exponential(np.float64(1))


def freeze(holder):
    gpflow.set_trainable(holder, False)


@pytest.mark.parametrize(
    "change", [replace_the_parameter, replace_the_kernel, give_a_prior, freeze]
)
def test_a_changed_model_is_traced_once_more(change):
    holder = Holder()
    call(holder)
    change(holder)
    expected = holder.kernel.variance.numpy() + 0.5
    assert [call(holder), call(holder)] == pytest.approx([expected] * 2)
    assert holder.traces == 2


def test_a_graph_does_not_keep_its_owner_alive():
    holder = Holder()
    call(holder)
    alive = weakref.ref(holder)
    del holder
    gc.collect()
    assert alive() is None
