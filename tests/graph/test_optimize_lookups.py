"""The rules for SearchSorted, IndexOf and HashBucket, on the forms they must rewrite and the near misses."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import onnx_ops
from tests.graph.rewriting import assert_left, assert_rewritten, draw, parse
from tests.support import assert_identical, onnx_type, our_ops, strings, tensor

BOUNDS = [-np.inf, -0.0, 0.0, 1, 1, 4, *range(5, 2000, 40), np.inf]
TYPE_NAMES = {"f2": "float16", "f4": "float", "f8": "double", "i4": "int32", "i8": "int64"}


def counter(comparison, bounds=BOUNDS, dtype="f4", count="i8", inputs="", opset=20):
    """Return a model that counts the flags `e`, which compare `c` (x with one more axis) with the bounds `b`."""
    axes = (
        ("(x, last)", "<keepdims = 0> (f, last)")
        if opset >= 13
        else ("<axes = [2]> (x)", "<keepdims = 0, axes = [2]> (f)")
    )
    body = f"c = Unsqueeze {axes[0]} {comparison} f = Cast <to = {onnx_type(count)}> (e) out = ReduceSum {axes[1]}"
    model = parse(f"({TYPE_NAMES[dtype]}[B, N] x {inputs}) => ({TYPE_NAMES[count]}[B, N] out)", body, opset=opset)
    model.graph.initializer.append(numpy_helper.from_array(np.array(bounds, dtype), "b"))
    return model


@pytest.mark.parametrize("negation", ["Identity", "Not"])
@pytest.mark.parametrize("operands", ["c, b", "b, c"])
@pytest.mark.parametrize("op", ["Less", "LessOrEqual", "Greater", "GreaterOrEqual"])
def test_a_count_of_comparisons(rng, op, operands, negation):
    assert_rewritten(rng, counter(f"g = {op}({operands}) e = {negation}(g)"), ["SearchSorted"])


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": "f2", "count": "f4"},
        {"dtype": "f8", "count": "i4"},
        {"dtype": "f8", "opset": 9},
        {"dtype": "i8", "bounds": [-(2**63), 1, 1, *range(7, 50), 2**63 - 1]},
        {"dtype": "i4", "bounds": [[np.arange(500) * 3]]},
    ],
)
def test_counts_of_other_types_and_shapes(rng, options):
    assert_rewritten(rng, counter("e = Greater(c, b)", **options), ["SearchSorted"])


@pytest.mark.parametrize("bounds", [BOUNDS[::-1], [np.nan, *BOUNDS]], ids=["descending", "NaN"])
def test_constant_bounds_are_sorted_beforehand(rng, bounds):
    assert_rewritten(rng, counter("e = Greater(c, b)", bounds * 2), ["SearchSorted"])


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"bounds": [1, 2]}, "too few pairs"),
        ({"count": "f2"}, "overflow or be rounded"),
        ({"opset": 8}, "opset 9"),
    ],
)
def test_count_near_misses(options, reason):
    assert_left(counter("e = Greater(c, b)", **options), "SearchSorted", reason)


def test_an_ordinary_count_is_not_reported():
    lines = []
    onnx_ops.optimize(counter("e = Greater(c, b)", bounds=0), report=lines.append)
    assert not lines


KEYS = np.arange(1200)[::-1] * 3 - 6
MANY = 16_384
WORDS = {"i8": "int64", "f4": "float", "O": "string"}


def column(dtype, numbers):
    return strings(*(f"é{each}" + "\0" * (each % 2) for each in numbers)) if dtype == "O" else numbers.astype(dtype)


def encoder(keys, values, shape=(MANY,), opset=20, version=2, **attributes):
    for name, items in (("keys", keys), ("values", values)):
        word = WORDS.get(items.dtype.str[1:])
        if version >= 4 and (name == "keys" or word is None):
            attributes[f"{name}_tensor"] = numpy_helper.from_array(items)
        else:
            attributes[f"{name}_{word}s"] = items.tolist()
    node = helper.make_node("LabelEncoder", ["x"], ["y"], domain="ai.onnx.ml", **attributes)
    graph = helper.make_graph([node], "g", [tensor("x", keys.dtype, shape)], [tensor("y", values.dtype, shape)])
    imports = [helper.make_opsetid("ai.onnx.ml", version), *[helper.make_opsetid("", opset)] * bool(opset)]
    return helper.make_model(graph, ir_version=9, opset_imports=imports)


def lookups(rng, dtype, shapes=((MANY,),)):
    def feed(shape):
        if dtype == "O":
            return column(dtype, rng.integers(-9, 4000, size=shape))
        return draw(rng, dtype, shape)

    return [{"x": feed(shape)} for shape in shapes * 2]


@pytest.mark.parametrize("version", [2, 4])
@pytest.mark.parametrize("has_default", [False, True])
@pytest.mark.parametrize(("key", "value"), [("i8", "i8"), ("i8", "f4"), ("f4", "i8")])
def test_a_large_label_encoder(rng, key, value, has_default, version):
    default = {f"default_{WORDS[value]}": column(value, np.array([77])).tolist()[0]} if has_default else {}
    model = encoder(column(key, KEYS), column(value, KEYS // 7), version=version, **default)
    assert_rewritten(rng, model, ["IndexOf"], lookups(rng, key))


def test_a_table_in_tensors(rng):
    default = numpy_helper.from_array(np.array([np.nan]))
    model = encoder(KEYS.astype("f8"), KEYS / 7, version=4, default_tensor=default)
    assert_rewritten(rng, model, ["IndexOf"], lookups(rng, "f8"))


@pytest.mark.parametrize("opset", [0, 11, 20])
def test_encoded_matrices(rng, opset):
    shape = (MANY // 2, 2)
    assert_rewritten(rng, encoder(KEYS, KEYS * 2, shape, opset), ["IndexOf"], lookups(rng, "i8", [shape]))


def mapper(dtype, shape):
    table = {"cats_int64s": KEYS.tolist(), "cats_strings": column("O", KEYS).tolist(), "default_string": "none"}
    node = helper.make_node("CategoryMapper", ["x"], ["y"], domain="ai.onnx.ml", **table)
    ports = [tensor("x", dtype, shape)], [tensor("y", "i8" if dtype == "O" else "O", shape)]
    imports = [helper.make_opsetid("ai.onnx.ml", 1), helper.make_opsetid("", 20)]
    return helper.make_model(helper.make_graph([node], "g", *ports), ir_version=9, opset_imports=imports)


@pytest.mark.parametrize("dtype", ["i8", "O"])
def test_a_category_mapper(rng, dtype):
    assert_rewritten(rng, mapper(dtype, [4096]), ["IndexOf"], lookups(rng, dtype, [(4096,)]))
    assert_left(mapper(dtype, ["N"]), "IndexOf", "4,096 elements or more: .* fixed shape")


@pytest.mark.parametrize(("default", "nodes"), [(-1, ["IndexOf"]), (0, ["IndexOf", "GatherElements"])])
def test_values_that_are_the_positions_need_no_table(rng, default, nodes):
    model = encoder(KEYS, np.arange(len(KEYS)), default_int64=default)
    optimized = assert_rewritten(rng, model, ["IndexOf"], lookups(rng, "i8"))
    assert [node.op_type for node in optimized.graph.node if node.op_type != "Constant"] == nodes


@pytest.mark.parametrize(
    ("keys", "options", "reason"),
    [
        (KEYS, {"shape": [8]}, "16,384 elements or more$"),
        (KEYS, {"shape": ["B", 64]}, "fixed shape"),
        (column("O", KEYS), {}, "as fast as ours for strings"),
        (np.append(KEYS, KEYS[0]), {}, "repeated"),
        (np.append(KEYS, -0.0).astype("f4"), {}, "repeated"),
        (np.append(KEYS, np.nan).astype("f4"), {"version": 4}, "NaN"),
        (KEYS, {"opset": 10}, "opset 11"),
    ],
)
def test_label_encoder_near_misses(keys, options, reason):
    assert_left(encoder(keys, np.arange(len(keys)) * 2, **options), "IndexOf", reason)


WRONG_HASH = f"{onnx_ops.DOMAIN}.StringToHashBucketFast"


def hasher(element_type, body, more=""):
    model = parse(f"({element_type}[N] x {more}) => (int64[N] out)", body)
    model.graph.initializer.append(numpy_helper.from_array(np.array([10]), "ten"))
    return model


def test_the_wrong_hash_is_mended_and_said_to_change_the_result():
    model, lines = hasher("string", f"out = {WRONG_HASH}(x, ten)"), []
    mended = onnx_ops.optimize(model, report=lines.append)
    (line,) = lines
    assert "by HashBucket, which changes the result" in line
    words = column("O", np.arange(50))
    assert_identical(onnx_ops.create_session(mended).run(None, {"x": words}), [onnx_ops.hash_bucket(words, 10)])
    with pytest.warns(UserWarning, match="changes the result") as caught:
        assert onnx_ops.optimize(model) == mended
    assert caught[0].filename == __file__


def test_integers_are_hashed_without_becoming_text():
    hashed = f"out = {onnx_ops.DOMAIN}.HashBucket <buckets = 10> (t)"
    model, expected = (
        hasher("int64", f"t = Cast <to = 8> (x) {last}") for last in (f"out = {WRONG_HASH}(t, ten)", hashed)
    )
    mended = onnx_ops.optimize(model, report=[].append)
    assert len(mended.graph.node) == 1
    onnx.checker.check_model(mended, full_check=True)
    feeds = {"x": np.array([-(2**63), *range(-50, 50), 2**63 - 1])}
    assert_identical(*(onnx_ops.create_session(each).run(None, feeds) for each in (mended, expected)))


def test_other_hashes_are_left():
    assert_left(hasher("string", f"out = {WRONG_HASH}(x, ten)", ", int64[1] ten"), "HashBucket", "other buckets")
    right = hasher("string", f"out = {onnx_ops.DOMAIN}.StringToHashBucket(x, ten)")
    assert not our_ops(onnx_ops.optimize(right))
