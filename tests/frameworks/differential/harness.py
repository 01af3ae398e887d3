"""Runs a case in TensorFlow and as a converted model. Both must give the same results, or both must fail."""

import pytest
import tensorflow as tf

import onnx_ops
from onnx_ops.tensorflow import from_function
from tests.frameworks.cases import assert_close
from tests.frameworks.tensorflow_support import results_of, run
from tests.support import quiet_options


def spec_of(x, shape):
    return tf.TensorSpec(shape, tf.string if x.dtype == object else x.dtype)


def _outcome(function, inputs):
    """Return TensorFlow's results, or None if it fails."""
    try:
        return results_of(function, inputs)
    except tf.errors.NotFoundError:  # TensorFlow has no kernel, so the case itself is wrong.
        raise
    except tf.errors.OpError:
        return None


def assert_agrees(case, runs, signature, **options):
    function = tf.function(lambda *inputs: case.function(*inputs), input_signature=signature, autograph=False)
    outcomes = [_outcome(function, inputs) for inputs in runs]
    assert outcomes[0] is not None, "the first run of a case must succeed"
    session = onnx_ops.create_session(from_function(function, **options), quiet_options())
    for inputs, expected in zip(runs, outcomes, strict=True):
        print("inputs:", *(f"{x.shape} {x.tolist()}" for x in inputs))
        if expected is None:
            with pytest.raises(Exception, match="Non-zero status code"):
                run(session, inputs)
        else:
            for result, wanted in zip(run(session, inputs), expected, strict=True):
                assert_close(case, result, wanted)
