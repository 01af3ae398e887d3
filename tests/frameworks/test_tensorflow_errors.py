"""What a conversion refuses, what a converted model fails on, and the words of both."""

import logging

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

import onnx_ops
from onnx_ops.tensorflow import from_function, from_graph_def, from_saved_model
from tests.frameworks.tensorflow_support import assert_converts, run, spec, words

pytestmark = pytest.mark.frameworks

v1 = tf.compat.v1
IDS = [spec(tf.int64, name="ids")]
TABLE = np.arange(8, dtype=np.float32).reshape(4, 2)


def adults(ages):
    tf.debugging.assert_greater_equal(ages, tf.constant(18, tf.int64), message="only adults may vote")
    return ages + 1


@pytest.mark.parametrize("opset", [11, None])
@pytest.mark.parametrize(
    ("function", "good", "bad", "message"),
    [
        (adults, np.int64([18]), np.int64([40, 17]), "assertion failed: only adults may vote"),
        (lambda ids: tf.gather(TABLE, ids, name="rows"), np.int64([3]), np.int64([-1]), "'rows'.*negative"),
        (tf.strings.strip, words(" a "), words("a\0b"), "NUL character"),
    ],
)
def test_a_failed_run_names_its_cause(function, good, bad, message, opset):
    session = onnx_ops.create_session(assert_converts(function, [spec(tf.constant(good).dtype)], [[good]], opset=opset))
    with pytest.raises(Exception, match=message):
        run(session, [bad])


def checks_in(model):
    return sum("negative" in node.name for node in model.graph.node)


@pytest.mark.parametrize(
    "rows",
    [
        lambda ids: ids % 4,
        lambda ids: tf.clip_by_value(ids, 0, 3),
        keras.layers.Hashing(4),
        keras.layers.IntegerLookup(vocabulary=[5, 6, 7]),
        keras.layers.Discretization([0.0, 5.0]),
    ],
)
def test_an_index_that_cannot_be_negative_gets_no_check(rows):
    model = assert_converts(lambda ids: tf.gather(TABLE, rows(ids)), IDS, [[np.int64([-9, 5, 2**40])]])
    assert (checks_in(model), checks_in(from_function(lambda ids: tf.gather(TABLE, rows(ids) - 1), IDS))) == (0, 1)


def test_a_refusal_names_each_node_once_and_the_opset_that_converts_it():
    with pytest.raises(ValueError, match=r"ops: BitwiseXor [^;]*needs opset 18 or later\. It converts at opset 18$"):
        from_function(lambda ids: tf.bitwise.bitwise_xor(ids, 5), IDS, opset=15)


def test_refusals_need_no_logging():
    logging.disable(logging.CRITICAL)
    try:
        with pytest.raises(ValueError, match=r"RFFT \(node 'rfft'\)"):
            from_function(lambda x: tf.math.real(tf.cos(tf.signal.rfft(x))), [spec(tf.float32, 3, 4)])
    finally:
        logging.disable(logging.NOTSET)


def test_a_module_of_xla_is_refused_by_name():
    def function(x):
        return xla.call_module([x], version=9, module=b"", Tout=[tf.float32], Sout=[(3,)], platforms=["CPU"])

    with pytest.raises(ValueError, match="XlaCallModule"):
        from_function(function, [spec(tf.float32, 3)])


def test_a_table_import_is_refused():
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)

    def function(keys):
        tf.raw_ops.LookupTableImportV2(table_handle=table.resource_handle, keys=keys, values=keys * 100)
        return table.lookup(keys)

    with pytest.raises(ValueError, match=r"LookupTableImportV2.*can't change a table"):
        from_function(function, IDS)


@pytest.mark.parametrize(
    "write",
    [
        lambda total, ids: total.assign(ids[:2]),
        lambda total, ids: total.assign_add(ids[:2]),
        lambda total, ids: total.scatter_nd_update([[0]], ids[:1]),
        lambda total, ids: total[0].assign(ids[0]),
        lambda total, ids: tf.cond(ids[0] > 0, lambda: total.assign_add([1, 1]), lambda: total + 0),
    ],
)
@pytest.mark.parametrize("is_read_first", [False, True])
def test_a_write_to_a_variable_that_an_output_shows_is_refused(write, is_read_first, tmp_path):
    total = tf.Variable(np.int64([1, 2]))

    def function(ids):
        before = total + ids[0]
        write(total, ids)
        return before if is_read_first else total + ids[0]

    with pytest.raises(ValueError, match="can't change a variable"):
        from_function(function, IDS)
    tf.saved_model.save(tf.train.Checkpoint(total=total), str(tmp_path), tf.function(function, input_signature=IDS))
    with pytest.raises(ValueError, match="can't change a variable"):
        from_saved_model(tmp_path)


def test_a_counter_that_no_output_shows_is_dropped():
    calls = tf.Variable(0)

    def function(ids):
        calls.assign_add(1)
        return ids * 2

    assert_converts(function, IDS, [[np.int64([4])]])


@pytest.mark.parametrize("is_v2", [False, True])
def test_switches_of_a_frozen_graph_need_no_shape(is_v2):
    (v1.enable_control_flow_v2 if is_v2 else v1.disable_control_flow_v2)()
    try:
        with tf.Graph().as_default() as graph:
            x, keep = v1.placeholder(tf.float32, [None, 2], "x"), v1.placeholder(tf.float32, name="keep")
            scaled = v1.cond(v1.placeholder(tf.bool, name="training"), lambda: x * 2, lambda: x + 1)
            tf.nn.softmax(v1.nn.dropout(scaled, keep_prob=keep) @ TABLE.T, name="y")
    finally:
        v1.enable_control_flow_v2()
    feeds = {"x:0": TABLE / 9, "keep:0": np.array(1, np.float32), "training:0": np.array(False)}
    model = from_graph_def(graph.as_graph_def(), input_names=list(feeds), output_names=["y:0"])
    with v1.Session(graph=graph) as session:
        expected = session.run("y:0", feeds)
    np.testing.assert_allclose(onnx_ops.create_session(model).run(None, feeds)[0], expected, rtol=1e-5)
