"""Inference and validation of the ops that have a length input, inputs with types of their own, or optional inputs."""

import re

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper, shape_inference
from onnx.reference import ReferenceEvaluator
from onnxscript import optimizer

from onnx_ops import reference
from onnx_ops.schemas.inference import shape_of
from onnx_ops.schemas.validation import find_problems
from tests.support import model_of, node, onnx_type, session_of, tensor

FLOAT, INDEX = onnx_type(np.float32), onnx_type(np.int64)


def floats(*shape):
    return np.float32, list(shape)


def ids(*shape, dtype=np.int64):
    return dtype, list(shape)


def model_with(op, *inputs, **attributes):
    """An input is a type with a shape, None if it is left out, or the value of an initializer."""
    names = ["" if each is None else f"in{index}" for index, each in enumerate(inputs)]
    named = {name: each for name, each in zip(names, inputs, strict=True) if name}
    fed = [tensor(name, *each) for name, each in named.items() if isinstance(each, tuple)]
    constants = {name: each for name, each in named.items() if not isinstance(each, tuple)}
    return model_of([node(op, names, ["first", "second"], **attributes)], fed, [], constants)


def inferred(model, **options):
    """The two outputs' types and shapes, with "?" for a length that inference had to name."""
    model = shape_inference.infer_shapes(model, check_type=True, strict_mode=True, **options)
    assert not find_problems(model)
    types = [value.type for value in model.graph.value_info if value.name in ("first", "second")]
    made_up = {each for value in types for each in shape_of(value) or () if str(each).startswith("length_")}
    assert len(made_up) <= 1
    return [
        (
            value.tensor_type.elem_type,
            shape_of(value) and ["?" if each in made_up else each for each in shape_of(value)],
        )
        for value in types
    ]


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("axis", [-1, 0, 2, -3])
def test_top_k_has_the_shapes_of_the_standard_op(k, axis):
    ours = model_with("TopK", floats(3, "N", 5), [k], axis=axis)
    standard = model_with("TopK", floats(3, "N", 5), [k], axis=axis)
    standard.graph.node[0].domain = ""
    onnx.checker.check_model(ours, full_check=True)
    assert inferred(ours) == inferred(standard)


@pytest.mark.parametrize(
    ("op", "inputs", "first", "second"),
    [
        ("TopK", [floats("B", 5), ids()], ["B", "?"], ["B", "?"]),
        ("TopK", [floats("B", "N"), [[9]]], ["B", 9], ["B", 9]),
        ("TopK", [floats("B", 5), 0], ["B", 0], ["B", 0]),
        ("TopK", [(np.float32, None), 2], None, None),
        ("SegmentReduce", [floats("E", 8), ids("E", dtype=np.int32), 3], [3, 8], [3]),
        ("SegmentReduce", [floats(4), ids(4), 0], [0], [0]),
        ("SegmentReduce", [floats(4, "C"), ids(4), ids(1)], ["?", "C"], ["?"]),
        ("SegmentReduce", [floats(4, 2), ids(9), 3, ids(9, dtype=np.int32), floats(9)], [3, 2], [3]),
        ("SegmentReduce", [floats(4, "C"), ids(4), ids(), None, None, floats("N", 2)], ["N", 2], ["N"]),
        ("SegmentReduce", [(np.float32, None), ids(4), 3, None, None, floats("N", 2)], [3, 2], [3]),
        ("SegmentReduce", [(np.float32, None), ids(4), 3, None, None], None, [3]),
    ],
)
def test_shapes(op, inputs, first, second):
    assert inferred(model_with(op, *inputs)) == [(FLOAT, first), (INDEX, second)]


def with_computed_count(*nodes):
    pooling = node("SegmentReduce", ["data", "ids", "count"], ["first", "second"])
    inputs = [tensor("data", *floats("E", 2)), tensor("ids", *ids("E")), tensor("nodes", *floats("N"))]
    return model_of([*nodes, pooling], inputs, [])


@pytest.mark.parametrize(
    "holding",
    [
        lambda n: {"value_int": n},
        lambda n: {"value_ints": [n]},
        lambda n: {"value": numpy_helper.from_array(np.int64(n))},
    ],
)
def test_a_constant_node_gives_the_length(holding):
    valid, faulty = (with_computed_count(helper.make_node("Constant", [], ["count"], **holding(n))) for n in (3, -1))
    assert inferred(valid) == [(FLOAT, [3, 2]), (INDEX, [3])]
    assert "count = -1 is negative" in find_problems(faulty)[0]


def test_a_length_that_is_read_from_a_shape_keeps_its_name():
    model = with_computed_count(helper.make_node("Shape", ["nodes"], ["count"]))
    names = ["N"] if tuple(map(int, onnx.__version__.split(".")[:2])) >= (1, 24) else ["N", "?"]
    assert inferred(model, data_prop=True) in ([(FLOAT, [name, 2]), (INDEX, [name])] for name in names)


def test_a_default_and_external_data_are_not_read():
    model = model_with("TopK", floats(5), [7])
    model.graph.input.append(tensor("in1", *ids(1)))
    assert not find_problems(model)
    model = model_with("TopK", floats(5), [7])
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "elsewhere")
    assert inferred(model) == [(FLOAT, ["?"]), (INDEX, ["?"])]


def test_indices_of_unknown_type_still_give_the_number_of_rows():
    model = model_with("SegmentReduce", floats(4, 2), ids(9), 3, ids(9))
    model.graph.node.insert(0, node("Foreign", ["in3"], ["untyped"]))
    model.graph.node[1].input[3] = "untyped"
    assert not find_problems(model)
    assert shape_of(shape_inference.infer_shapes(model).graph.value_info[0].type) == [3, 2]


POOLED = [floats(4, 2), ids(4), 3]


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("TopK", [floats(2, 5), 7], {}, "k = 7 is out of range [0, 5]"),
        ("TopK", [floats(2, 5), 3], {"axis": 0}, "k = 3 is out of range [0, 2]"),
        ("TopK", [floats(5), -1], {}, "k = -1 is out of range [0, 5]"),
        ("TopK", [floats("N"), -1], {}, "k = -1 is negative"),
        ("TopK", [floats(5), [1, 2]], {}, "k must have one element, but has 2"),
        ("TopK", [floats(5), ids("N", 0)], {}, "k must have one element, but has 0"),
        ("TopK", [floats(), 0], {}, "axis -1 is out of range for an input of rank 0"),
        ("SegmentReduce", [floats(), ids(1), 1], {}, "data must have rank 1 or more, but is a scalar"),
        ("SegmentReduce", [floats(4), ids(4), -1], {}, "count = -1 is negative"),
        ("SegmentReduce", [floats(4), ids(4, 1), 1], {}, "segment_ids must be a vector (rank 1), but has rank 2"),
        ("SegmentReduce", [floats(4), ids(5), 1], {}, "segment_ids has length 5, but data has length 4"),
        ("SegmentReduce", [floats(5), ids(5), 1, ids(4)], {}, "segment_ids has length 5, but indices has length 4"),
        ("SegmentReduce", [floats("E"), ids(5), 1, None, floats(4)], {}, "weights has length 4, but segment_ids has"),
        (
            "SegmentReduce",
            [*POOLED, None, None, floats(2, 2)],
            {},
            "initial must have length 3 along axis 0, but has 2",
        ),
        (
            "SegmentReduce",
            [*POOLED, None, None, floats(3, 1)],
            {},
            "initial must have length 2 along axis 1, but has 1",
        ),
        ("SegmentReduce", [*POOLED, None, None, floats()], {}, "initial must have rank 2, but has 0"),
        ("SegmentReduce", [*POOLED, None, None, floats(3, 2)], {"reduction": "mean"}, "'mean' takes no initial"),
        ("SegmentReduce", [*POOLED, None, floats(4)], {"reduction": "max"}, "reduction 'max' takes no weights"),
        ("SegmentReduce", [ids(4), ids(4), 3], {"reduction": "mean"}, "reduction 'mean' cannot take type int64"),
    ],
)
def test_inference_and_validation_name_the_same_fault(op, inputs, attributes, message):
    model = model_with(op, *inputs, **attributes)
    assert message in find_problems(model)[0]
    with pytest.raises(shape_inference.InferenceError, match=re.escape(message)):
        shape_inference.infer_shapes(model, strict_mode=True)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("TopK", [floats(5)], "takes 2 inputs, but has 1"),
        ("TopK", [floats(5), np.int32(2)], "k must have type int64, but has type int32"),
        ("SegmentReduce", POOLED[:2], "takes 3 to 6 inputs, but has 2"),
        ("SegmentReduce", [*POOLED, None, None, None, ids()], "takes 3 to 6 inputs, but has 7"),
        ("SegmentReduce", [floats(4), None, 3], "its input 'segment_ids' is left unnamed, but is not optional"),
        ("SegmentReduce", [floats(4), floats(4), 3], "segment_ids must have type int32 or int64, but has type float"),
        ("SegmentReduce", [*POOLED, None, ids(4)], "data and weights must have one type, but have float and int64"),
    ],
)
def test_faulty_signatures(op, inputs, message):
    model = model_with(op, *inputs)
    assert message in find_problems(model)[0]
    with pytest.raises((shape_inference.InferenceError, onnx.checker.ValidationError)):
        onnx.checker.check_model(model, full_check=True)


def test_each_top_k_keeps_its_own_meaning_in_one_model():
    """Only ours takes a scalar `k`, and keeps the order of `x` with `sorted=0`."""
    nodes = [
        node("TopK", ["x", "two"], ["ours"], sorted=0),
        helper.make_node("TopK", ["x", "k"], ["standard", "positions"]),
    ]
    model = model_of(nodes, [], ["ours", "standard"], {"x": np.float32([5, 1, 9]), "two": 2, "k": [2]})
    for runner in (
        ReferenceEvaluator(model, new_ops=reference.OPS),
        session_of(model),
        session_of(optimizer.optimize(model)),
    ):
        assert [each.tolist() for each in runner.run(None, {})] == [[5, 9], [9, 5]]
