"""Runs a converted model beside TensorFlow."""

import keras
import numpy as np
import tensorflow as tf

import onnx_ops
from onnx_ops.tensorflow import from_function
from tests.support import assert_identical, quiet_options


def spec(dtype, *shape, name=None):
    return tf.TensorSpec(shape or [None], dtype, name)


def words(*items):
    return np.array(items, object)


def keras_model(x, make_layers):
    """Return a model that applies the layers in sequence to batches like x."""
    keras.utils.set_random_seed(0)
    output = first = keras.Input(x.shape[1:], dtype="string" if x.dtype == object else x.dtype.name, name="x")
    for layer in make_layers():
        output = layer(output)
    return keras.Model(first, output)


def as_array(tensor):
    array = np.asarray(tensor)
    array = array.astype(object) if array.dtype.kind == "S" else array
    return np.vectorize(bytes.decode, otypes=[object])(array) if array.dtype == object else array


def results_of(function, inputs):
    tensors = [tf.constant(x, tf.string if x.dtype == object else None, x.shape) for x in inputs]
    return [as_array(each) for each in tf.nest.flatten(function(*tensors), expand_composites=True)]


def run(session, inputs):
    return session.run(None, {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)})


def assert_same_results(model, function, cases):
    session = onnx_ops.create_session(model, quiet_options())
    for inputs in cases:
        assert_identical(run(session, inputs), results_of(function, inputs))


def assert_converts(function, signature, cases, **options):
    model = from_function(function, signature, **options)
    assert_same_results(model, function, cases)
    return model
