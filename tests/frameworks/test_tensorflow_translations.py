"""Sets, strings and tables, each against TensorFlow itself."""

import numpy as np
import pytest
import tensorflow as tf
from onnx import helper

import onnx_ops
from onnx_ops.cli import main
from onnx_ops.tensorflow import from_function, from_graph_def, from_saved_model
from tests.frameworks.tensorflow_support import assert_converts, assert_same_results, spec, words
from tests.support import edge_values, our_ops, random_bits, shapes_made

pytestmark = pytest.mark.frameworks

CONTRIB = [helper.make_opsetid(onnx_ops.DOMAIN, 1)]


def set_operations(a, b):
    results = [tf.sets.union(a, b), tf.sets.intersection(a, b), tf.sets.difference(a, b, aminusb=False)]
    difference = tf.sets.difference(a, b)
    return *results, difference, tf.sparse.to_dense(results[1]), tf.sets.size(difference)


@pytest.mark.parametrize(
    ("dtype", "rows", "opset"), [(tf.int64, (3,), 11), (tf.uint8, (2, 3), 18), (tf.string, (3,), None)], ids=repr
)
def test_dense_sets(rng, dtype, rows, opset):
    def members(low, high, shape):
        numbers = rng.integers(low, high, shape)
        return numbers.astype(str).astype(object) if dtype == tf.string else numbers.astype(dtype.as_numpy_dtype)

    same = members(0, 12, (*rows, 4))
    cases = [[members(0, 12, (*rows, a)), members(0, 12, (*rows, b))] for a, b in [(9, 6), (1, 1), (3, 0), (0, 0)]]
    cases += [[same, same], [same, members(20, 30, (*rows, 2))]]
    assert_converts(set_operations, [spec(dtype, *[None] * (len(rows) + 1))] * 2, cases, opset=opset)


@pytest.mark.parametrize("first", [tf.identity, tf.sparse.from_dense], ids=["dense", "sparse"])
def test_sparse_sets(rng, first):
    cases = [[rng.integers(-high, high + 1, (4, 5)), rng.integers(-high, high + 1, (4, 3))] for high in (0, 1, 3, 99)]
    function = lambda a, b: set_operations(first(a), tf.sparse.from_dense(b))  # noqa: E731
    assert_converts(function, [spec(tf.int64, None, None)] * 2, cases)


@pytest.mark.parametrize("opset", [11, None])
def test_padding_a_ragged_matrix(opset):
    def function(values, lengths):
        by_splits = tf.RaggedTensor.from_row_lengths(values, lengths, validate=False)
        by_ids = tf.RaggedTensor.from_value_rowids(
            values, tf.repeat(tf.range(3, dtype=tf.int64), lengths), 3, validate=False
        )
        return [each.to_tensor(-1, shape=shape) for each in (by_splits, by_ids) for shape in (None, [5, 2], [2, None])]

    cases = [[np.arange(sum(lengths)), np.array(lengths)] for lengths in ([3, 0, 1], [0, 4, 0], [0, 0, 0])]
    assert_converts(function, [spec(tf.int64), spec(tf.int64, 3)], cases, opset=opset)


@pytest.mark.parametrize("x", [np.array([-7, 7, 2**62 + 1]), np.float32([-7.5, 7.5, 1])], ids=["int", "float"])
def test_mod_has_the_sign_of_x(x):
    assert_converts(lambda x: tf.raw_ops.Mod(x=x, y=x[::-1] * 0 + 3), [spec(x.dtype)], [[x]])


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integers_are_divided_with_rounding_down(dtype):
    x = np.array([-7, -6, 0, 7, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    y = np.array([[3], [-3], [1], [np.iinfo(dtype).min], [np.iinfo(dtype).max]], dtype)
    assert_converts(lambda x, y: (x % y, x // y), [spec(dtype), spec(dtype, None, 1)], [[x, y]])


@pytest.mark.parametrize("opset", [11, None])
def test_one_hot_is_all_off_outside_its_depth(opset):
    def function(x):
        plain = [tf.one_hot(x, 3, axis=axis, dtype=dtype) for axis, dtype in [(-1, tf.float32), (0, tf.int64)]]
        return *plain, tf.one_hot(x, tf.size(x), "on", "off", axis=1), tf.one_hot(tf.size(x), 9, 0.5, -1.0)

    cases = [[np.array([[0, 2, -1], [3, -3, 2**63 - 1]])], [np.zeros((0, 3), np.int64)]]
    assert_converts(function, [spec(tf.int64, None, 3)], cases, opset=opset)


def test_bincount_of_rows(rng):
    def function(x):
        forms = [{}, {"minlength": 4, "maxlength": 4, "binary_output": True}, {"maxlength": 6, "dtype": tf.float32}]
        return [tf.math.bincount(x, axis=-1, **form) for form in forms]

    cases = [[rng.integers(9, size=shape, dtype=np.int32)] for shape in [(30, 12), (1, 1), (0, 3), (2, 0)]]
    assert our_ops(assert_converts(function, [spec(tf.int32, None, None)], cases)) == ["SegmentReduce"] * 3


def test_bincount_of_ragged_rows(rng):
    def function(values, lengths):
        rows = tf.RaggedTensor.from_row_lengths(values, lengths, validate=False)
        forms = [{"minlength": 4, "maxlength": 4, "binary_output": True}, {"maxlength": 6, "dtype": tf.float32}]
        return [tf.math.bincount(rows, axis=-1, **form) for form in forms]

    cases = [[rng.integers(9, size=sum(each)), np.int64(each)] for each in ([0, 30, 0, 0, 1, 5, 0], [1], [0, 0])]
    assert_converts(function, [spec(tf.int64)] * 2, cases)


def test_whole_slices_of_strings_are_gathered():
    def function(x):
        gathered = [tf.gather(x, positions, axis=axis) for positions in (1, [[1], [0]]) for axis in (0, -2, 2)]
        return *gathered, tf.gather(tf.strings.strip(x), [1, 1]), tf.map_fn(lambda row: row + "!", x)

    x = np.arange(24).astype(str).astype(object).reshape(4, 3, 2)
    assert_converts(function, [spec(tf.string, None, 3, 2)], [[x]])


def sentences(rng):
    alphabet = [*"aaabB Z  ,.\\\t\n\v\x01\x02\x03\x04éÉß日", ", "]
    random = words(*("".join(rng.choice(alphabet, rng.integers(12))) for _ in range(300)))
    return [[random], [words("")], [words(" ", "", ",")], [words()]]


STRING_FUNCTIONS = {
    "split": lambda x: [tf.raw_ops.StringSplitV2(input=x, sep=sep) for sep in ("", " ", "\\", ", ", "aa", "é")],
    "split at any byte": lambda x: [
        tf.raw_ops.StringSplit(input=x, delimiter=", ", skip_empty=skip) for skip in (False, True)
    ],
    "ragged split": lambda x: (tf.strings.split(x), tf.strings.split(x, ",").to_tensor("-")),
    "n-grams": lambda x: [tf.strings.ngrams(tf.strings.split(x), widths, "+") for widths in (2, [3, 1, 2])],
    "replace": lambda x: [
        tf.strings.regex_replace(x, pattern, rewrite, everywhere)
        for pattern, rewrite in [("a(b|B)", r"<\1\0>"), (".", "$0"), ("", "-"), (r"[[:punct:]]|\pL$", "")]
        for everywhere in (False, True)
    ],
    "replace by a tensor": lambda x: tf.strings.regex_replace(x, tf.constant("a+"), tf.constant("é")),
    "case and strip": lambda x: (tf.strings.lower(x), tf.strings.upper(x[None]), tf.strings.strip(x)),
    "join": lambda x: (tf.strings.join(["<", x, x[::-1]], "é"), x[:, None] + "!", tf.strings.reduce_join(x) + "?"),
    "equal": lambda x: (x == "", x != "a", x[:, None] == x[None], x != tf.strings.reduce_join(x[:1])),
}


@pytest.mark.parametrize("name", STRING_FUNCTIONS)
def test_string_ops(rng, name):
    assert_converts(STRING_FUNCTIONS[name], [spec(tf.string)], sentences(rng))


def test_reduce_join(rng):
    def function(x):
        forms = [(0, True), (-1, False), ([0, 2], True), ([2, 0], False), (None, False)]
        return [tf.strings.reduce_join(x, axis, keep, "-") for axis, keep in forms]

    cases = [[rng.integers(99, size=shape).astype(str).astype(object)] for shape in [(2, 3, 4), (2, 0, 1), (0, 2, 2)]]
    assert_converts(function, [spec(tf.string, None, None, None)], cases)


def test_a_split_that_would_differ_is_refused():
    def function(x):
        return tf.raw_ops.StringSplitV2(input=x, sep=" ", maxsplit=1), tf.raw_ops.StringSplitV2(input=x, sep=x[0])

    with pytest.raises(ValueError, match=r"(?=.*has no maxsplit)(?=.*separator must be a constant)"):
        from_function(function, [spec(tf.string)], extra_opset=CONTRIB)


def static_table(keys, values, default):
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)


class Tables(tf.Module):
    def __init__(self):
        self.numbers = static_table(["a", "é", ""], np.int64([5, 2**40, 5]), -1)
        self.names = static_table(np.int64([5, 2**40]), ["five", "many"], "?")
        self.weights = static_table(["a", "b"], np.float64([0.1, 0.2]), 0.5)
        self.nothing = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 7)
        self.mutable = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, 0)
        self.mutable.insert(np.int64([5]), np.int64([6]))

    @tf.function(input_signature=[spec(tf.string, name="x")])
    def __call__(self, x):
        numbers = self.numbers[x]
        return self.names[numbers], self.weights[x], self.nothing[x], self.mutable[numbers] + self.names.size()


TABLE_CASES = [[words("a", "b", "", "é", "A")], [words()]]


@pytest.mark.parametrize("large_model", [False, True])
def test_tables_of_a_function_which_still_runs_afterwards(large_model):
    tables = Tables()
    assert_converts(tables.__call__, None, TABLE_CASES, large_model=large_model)


@pytest.mark.parametrize("opset", [10, None])
@pytest.mark.parametrize("dtype", [np.int32, np.int64, object])
def test_large_tables_with_awkward_keys(rng, dtype, opset):
    pool = rng.permutation(np.unique(np.concatenate([edge_values(dtype), random_bits(rng, dtype, 5000)])))
    keys = tf.constant(pool[: len(pool) * 3 // 4], tf.as_dtype(dtype) if dtype is not object else tf.string)
    ranks = rng.permutation(len(keys)).astype(np.int32 if dtype is np.int32 else np.int64)
    tables = [static_table(keys, ranks + start, default) for start, default in [(0, -1), (2, 1), (2, -1)]]
    cases = [[rng.choice(pool, (50, 40))], [edge_values(dtype)[None]]]
    signature = [spec(keys.dtype, None, None)]
    model = assert_converts(lambda x: [table[x] for table in tables], signature, cases, opset=opset)
    assert our_ops(model) == ["IndexOf"] * 3


@pytest.mark.parametrize("keys", [np.int64([7, -2, 2**40]), words("7", "-2", "é")], ids=["integers", "strings"])
def test_a_vocabulary_file_or_list_with_buckets_for_other_keys(keys, tmp_path):
    (tmp_path / "keys.txt").write_text("".join(f"{key}\n" for key in keys))
    dtype = tf.constant(keys).dtype
    listed = tf.lookup.KeyValueTensorInitializer(keys, np.arange(3))
    index = tf.lookup.TextFileIndex
    filed = tf.lookup.TextFileInitializer(
        str(tmp_path / "keys.txt"), dtype, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
    )
    tables = [tf.lookup.StaticVocabularyTable(each, 50) for each in (listed, filed)]
    x = np.arange(-9, 9) if dtype == tf.int64 else np.arange(-9, 9).astype(str).astype(object)
    assert_converts(lambda x: [table[x] for table in tables], [spec(dtype)], [[x], [keys]])


def test_tables_of_a_saved_model(tmp_path):
    tables = Tables()
    tf.saved_model.save(tables, str(tmp_path), signatures=tables.__call__)
    assert_same_results(from_saved_model(tmp_path), tables, TABLE_CASES)
    assert_same_results(from_saved_model(tmp_path, concrete_function=0), tables, TABLE_CASES)


def test_tables_in_branches_and_loops():
    successor, double = (static_table(np.arange(9), values, -1) for values in (np.arange(1, 10), np.arange(9) * 2))

    def function(x):
        start = tf.cond(x[0] > 2, lambda: double[x], lambda: successor[x])
        return tf.while_loop(lambda y: double[y][0] > 0, lambda y: [successor[y]], [start])[0], double[x]

    assert_converts(function, [spec(tf.int64, 2)], [[np.array([first, 0])] for first in (1, 3, 8)])


def test_tables_of_tensorflow_1(tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x = v1.placeholder(tf.string, [None], "x")
        y = tf.identity(static_table(["a", "b"], np.int64([3, 4]), -1)[x], "y")
        v1.saved_model.simple_save(session, str(tmp_path / "saved"), {"x": x}, {"y": y}, v1.tables_initializer())
    names = {"input_names": ["x:0"], "output_names": ["y:0"]}
    for model in from_graph_def(graph.as_graph_def(), **names), from_saved_model(tmp_path / "saved"):
        assert_same_results(model, lambda _: np.int64([4, -1, 3]), [[words("b", "c", "a")]])
    assert main(["convert", str(tmp_path / "saved"), "-o", str(tmp_path / "m.onnx"), "--verify", 'x=["b","c"]']) == 0
    with pytest.raises(ValueError, match=r"LookupTableFindV2 .* its table is not initialised"):
        from_graph_def(v1.graph_util.extract_sub_graph(graph.as_graph_def(), ["y"]), **names)


@pytest.mark.parametrize("read", [lambda table, x: table[x], lambda table, x: x + table.size()], ids=["find", "size"])
def test_a_table_that_only_a_run_would_fill_is_refused(read):
    with pytest.raises(ValueError, match=r"table.*; create it outside the function"):
        from_function(lambda x: read(static_table(np.int64([1]), np.int64([5]), -1), x), [spec(tf.int64)])


def test_a_function_that_changes_a_table_is_refused():
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, 0)

    def function(x):
        table.insert(x, x)
        return table[x]

    with pytest.raises(ValueError, match=r"LookupTableInsertV2 .* can't change a table"):
        from_function(function, [spec(tf.int64)])


@pytest.mark.parametrize("form", ["ragged sum", "weighted lookup", "safe lookup"])
def test_pooled_rows_are_neither_gathered_nor_padded(form):
    table = tf.constant(np.arange(70, dtype=np.float32).reshape(10, 7))

    def pooled(ids, splits):
        rows = tf.RaggedTensor.from_row_splits(ids, splits)
        if form == "ragged sum":
            return tf.reduce_sum(tf.gather(table, rows), 1)
        lookup = tf.nn.embedding_lookup_sparse if form == "weighted lookup" else tf.nn.safe_embedding_lookup_sparse
        return lookup(table, rows.to_sparse(), tf.cast(rows + 1, "float32").to_sparse(), "sum")

    inputs = np.arange(500) % 10, np.array([0, *range(441, 501)])
    model = assert_converts(pooled, [spec("int64")] * 2, [inputs])
    assert "Unique" not in our_ops(model)
    assert max(map(np.prod, shapes_made(model, inputs))) <= 1000
