"""Type and shape inference in onnx, and the page made from the same table."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import shape_inference

from docs.make_operators_page import PAGE, operators_page
from onnx_ops.schemas.inference import shape_of
from tests.support import assert_succeeded, model_of, node, onnx_type, run_python, tensor


def inferred(op, shapes, output_count, dtype=np.float16, **attributes):
    inputs = [tensor(f"in{index}", dtype, shape) for index, shape in enumerate(shapes)]
    outputs = [f"out{index}" for index in range(output_count)]
    model = model_of([node(op, [value.name for value in inputs], outputs, **attributes)], inputs, [])
    model = shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    if None not in shapes:
        onnx.checker.check_model(model, full_check=True)
    return [(value.type.tensor_type.elem_type, shape_of(value.type)) for value in model.graph.value_info]


def known(types):
    """Without the symbols that onnx makes up for unknown lengths."""
    return [
        (element, shape and [None if str(length).startswith("unk__") else length for length in shape])
        for element, shape in types
    ]


HALF, INDEX, BOOL = map(onnx_type, (np.float16, np.int64, np.bool_))


def test_fixed_shapes():
    assert inferred("IsIn", [["B", 3], [5]], 1) == [(BOOL, ["B", 3])]
    assert inferred("IsIn", [None, [5]], 1) == [(BOOL, None)]
    assert inferred("InvertPermutation", [["B", "N"]], 1, axis=-1) == [(HALF, ["B", "N"])]
    assert inferred("HashCode", [["B", 3]], 1) == [(INDEX, [])]
    assert inferred("MultiUnique", [[2], [], None], 1) == [(BOOL, [])]


def test_the_shapes_of_sorts_and_hashes():
    assert inferred("Sort", [["B", "N"]], 2, axis=0) == [(HALF, ["B", "N"]), (INDEX, ["B", "N"])]
    assert inferred("Sort", [None], 1, axis=5) == [(HALF, None)]
    assert inferred("HashBucket", [["B", 2]], 1, object, buckets=3, key=[1, 2]) == [(INDEX, ["B", 2])]
    assert inferred("Fingerprint", [["B", 2, 3]], 1) == [(INDEX, ["B"])]
    assert known(inferred("Fingerprint", [None], 1)) == [(INDEX, [None])]


@pytest.mark.parametrize(
    ("x", "searched", "expected"),
    [
        (["B", "N"], ["B", "M"], ["B", "N"]),
        (["N"], ["B", "M"], ["B", "N"]),
        (["A", "B", "N"], ["M"], ["A", "B", "N"]),
        ([], [4], []),
        (["A", 1, 5], ["B", 4], ["A", "B", 5]),
        (["B", 5], [3, 4], [3, 5]),
        ([0, 5], ["B", 4], [0, 5]),
        (["A", 5], ["B", 4], [None, 5]),  # Either may be 1.
        ([None, 5], ["B", 4], [None, 5]),
        (None, [4], None),
        ([5], None, None),
    ],
    ids=str,
)
def test_rows_broadcast(x, searched, expected):
    assert known(inferred("IsInRow", [x, searched], 1)) == [(BOOL, expected)]
    assert known(inferred("IndexOf", [x, searched], 1)) == [(INDEX, expected)]
    assert known(inferred("SearchSorted", [searched, x], 1)) == [(INDEX, expected)]


def test_known_rows_broadcast_as_in_numpy():
    batches = [(), (0,), (1,), (2,), (3,), (1, 2), (3, 1), (2, 3)]
    for one, other in itertools.product(batches, repeat=2):
        try:
            expected = [*np.broadcast_shapes(one, other), 5]
        except ValueError:
            with pytest.raises(shape_inference.InferenceError, match="the rows of x and keys don't broadcast"):
                inferred("IndexOf", [[*one, 5], [*other, 4]], 1)
        else:
            assert inferred("IndexOf", [[*one, 5], [*other, 4]], 1) == [(INDEX, expected)]


def test_lengths_that_must_be_equal_share_a_symbol_of_their_own():
    (_, [kept]), positions = inferred("ListDiff", [["N"], ["M"]], 2)
    assert positions == (INDEX, [kept])
    assert kept not in (None, "N", "M", inferred("ListDiff", [["N"], ["M"]], 2)[0][1][0])
    values, *others = inferred("Unique", [["B", "N", 2]], 4, axis=-2)
    count = values[1][1]
    assert (values, others) == ((HALF, ["B", count, 2]), [(INDEX, [count]), (INDEX, ["N"]), (INDEX, [count])])


@pytest.mark.parametrize(("shape", "length"), [([2, 3], 6), ([], 1), ([1, "N"], "N"), (["N", 0], 0)])
def test_the_inverse_has_an_entry_for_each_element(shape, length):
    assert inferred("Unique", [shape], 3)[2] == (INDEX, [length])


@pytest.mark.parametrize(
    ("op", "shapes", "options", "message"),
    [
        ("ListDiff", [[2], [2, 2]], {}, "y must be a vector"),
        ("InvertPermutation", [[2, 3]], {}, "without an axis"),
        ("InvertPermutation", [[2]], {"dtype": np.bool_}, "bool"),
        ("Unique", [[2]], {"axis": 1}, "axis 1 is out of range"),
        ("HashCode", [[2]], {"algorithm": "md5"}, "must be 'tree' or 'legacy'"),
        ("IsIn", [[2], [2]], {"invert": 2}, "must be 0 or 1"),
        ("IsInRow", [[2], []], {}, "y must have rank 1 or more"),
        ("IndexOf", [[], [2, 2]], {}, "x can be a scalar only if keys is a vector"),
        ("SearchSorted", [[], [2]], {}, "sorted must have rank 1 or more"),
        ("SearchSorted", [[2], [2]], {"side": "up"}, "must be 'left' or 'right'"),
        ("SearchSorted", [[2], [2]], {"dtype": object}, "string"),
        ("Sort", [[]], {}, "axis -1 is out of range"),
        ("Sort", [["N", 2]], {"axis": -3}, "axis -3 is out of range"),
        ("HashBucket", [[2]], {"dtype": np.int8}, "'buckets' is missing"),
        ("HashBucket", [[2]], {"dtype": np.int8, "buckets": 0}, "an integer of 1 or more"),
        ("HashBucket", [[2]], {"dtype": np.int8, "buckets": 2, "key": [1]}, "a list of 2 integers"),
        ("HashBucket", [[2]], {"buckets": 2}, "float16"),
        ("Fingerprint", [[]], {}, "x must have rank 1 or more"),
    ],
)
def test_faulty_nodes(op, shapes, options, message):
    with pytest.raises((shape_inference.InferenceError, onnx.checker.ValidationError), match=message):
        inferred(op, shapes, 1, **options)


def test_the_operators_page_is_current():
    assert PAGE.read_text() == operators_page(), "run: python -m docs.make_operators_page"


def test_importing_is_light_and_leaves_onnx_working():
    script = """
import sys, onnx_ops
onnx_ops.get_library_path()
heavy = {"torch", "tensorflow", "transformers", "onnxruntime_extensions", "onnxscript"} & set(sys.modules)
assert not heavy, heavy
import onnx.reference, onnxscript
"""
    assert_succeeded(run_python("-c", script))
