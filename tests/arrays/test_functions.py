"""The NumPy functions."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from onnxscript import BOOL, INT64, script
from onnxscript import opset19 as op

import onnx_ops
from onnx_ops import (
    fingerprint,
    hash_bucket,
    hash_code,
    index_of,
    invert_permutation,
    is_in,
    is_in_row,
    list_diff,
    multi_unique,
    search_sorted,
    sort,
    unique,
)
from tests.support import ANY_DTYPES, FIXED_WIDTH_DTYPES, assert_identical, edge_values, run_reference, value_pool

ALL_OUTPUTS = {"return_index": True, "return_inverse": True, "return_counts": True}
ROWS = INT64[None, None]


@pytest.mark.parametrize("dtype", ANY_DTYPES, ids=str)
def test_against_the_reference(rng, dtype):
    pool = value_pool(rng, dtype, 40)
    x, y = rng.choice(pool, 300), rng.choice(pool, 20)
    assert_identical(list_diff(x, y, return_index=True), run_reference("ListDiff", x, y))
    assert_identical([is_in(x, y, invert=True)], run_reference("IsIn", x, y, invert=1))
    assert multi_unique(x[:3], y[:3]) == run_reference("MultiUnique", x[:3], y[:3])[0]
    assert_identical(unique(x, sorted=False, **ALL_OUTPUTS), run_reference("Unique", x, sorted=0))
    rows = x.reshape(2, -1)
    assert_identical(unique(rows, axis=-1, **ALL_OUTPUTS), run_reference("Unique", rows, axis=-1))


@pytest.mark.parametrize("dtype", ANY_DTYPES, ids=str)
def test_rows_sorts_and_hashes_against_the_reference(rng, dtype):
    pool = value_pool(rng, dtype, 40)
    x, y = rng.choice(pool, (2, 1, 50)), rng.choice(pool, (3, 20))
    assert_identical([is_in_row(x, y, invert=True)], run_reference("IsInRow", x, y, invert=1))
    assert_identical([index_of(x, y)], run_reference("IndexOf", x, y))
    assert_identical(
        sort(y, axis=0, descending=True, return_index=True), run_reference("Sort", y, axis=0, descending=1)
    )
    assert_identical([fingerprint(y)], run_reference("Fingerprint", y))
    if dtype.kind not in "bO":
        assert_identical(
            [search_sorted(sort(y), x, side="right")], run_reference("SearchSorted", sort(y), x, side="right")
        )
    if dtype.kind in "iuO":
        assert_identical(
            [hash_bucket(x, 99, key=(2**63, 1))], run_reference("HashBucket", x, buckets=99, key=[-(2**63), 1])
        )


@pytest.mark.parametrize("dtype", ["i1", "u8", "f2", ">f8", "M8[ns]", ">m8[D]"])
def test_sort_search_and_lookup_against_numpy(rng, dtype):
    missing = [] if np.dtype(dtype).kind in "iu" else ["NaT" if np.dtype(dtype).kind in "Mm" else "nan"]
    pool = np.concatenate([np.arange(-9, 9).astype(dtype), np.array(missing, dtype)])
    x, y = rng.choice(pool, (4, 60)).astype(dtype), rng.choice(pool, (4, 25)).astype(dtype)
    for axis in (0, -1):
        values, order = sort(x, axis=axis, return_index=True)
        # NumPy's unstable sort gives NaN other bits.
        expected = [np.sort(x, axis, stable=True).astype(pool.dtype), x.argsort(axis, stable=True)]
        assert_identical([values, order], expected)
        backwards = x.shape[axis] - 1 - np.flip(np.flip(x, axis).argsort(axis, stable=True), axis)
        assert_identical([sort(x, axis=axis, descending=True, return_index=True)[1]], [backwards])
    for side in ("left", "right"):
        expected = [np.searchsorted(np.sort(row), values, side) for row, values in zip(y, x, strict=True)]
        assert_identical([search_sorted(np.sort(y), x, side=side)], [expected])
        assert_identical([search_sorted(np.sort(y[0]), x[0, 0], side=side)], [expected[0][0]])
    equal = x[:, :, None] == y[:, None, :]
    found = equal.any(-1)
    assert_identical([is_in_row(x, y), is_in_row(x, y, invert=True)], [found, ~found])
    assert_identical([index_of(x, y)], [np.where(found, equal.argmax(-1), -1)])


@pytest.mark.parametrize("function", [is_in_row, index_of, lambda x, rows: search_sorted(rows, x)])
def test_a_row_that_a_view_repeats_is_not_copied(rng, function):
    x, row = rng.integers(9000, size=(500, 3)), np.arange(0, 9000, 2)
    tracemalloc.start()
    try:
        actual = function(x, np.broadcast_to(row, (500, len(row))))
        assert tracemalloc.get_traced_memory()[1] < 1e6  # Copied, the rows take 18 MB.
    finally:
        tracemalloc.stop()
    assert_identical([actual], [function(x, row)])
    for shape in [(3,), (1, 3), (2, 3), (4, 1, 3), (4, 2, 3)]:
        x = rng.integers(6, size=shape)
        for rows in (np.broadcast_to([1, 3], (4, 2, 2)), np.broadcast_to([[1], [3]], (4, 2, 2))):
            assert_identical([function(x, rows)], [function(x, rows.copy())])


def test_empty_rows_and_batches():
    none, three = np.empty((2, 0), np.int8), np.ones((2, 3), np.int8)
    zeros = np.zeros((2, 3), np.int64)
    assert_identical(
        [is_in_row(three, none), index_of(three, []), search_sorted([], three)], [zeros > 0, zeros - 1, zeros]
    )
    for empty in (none, none.T):
        positions = empty.astype(np.int64)
        assert_identical(sort(empty, return_index=True), [empty, positions])
        assert_identical([index_of(empty, [1]), search_sorted([1], empty), hash_bucket(empty, 2)], [positions] * 3)
    assert_identical([fingerprint(none), fingerprint(none.T)], [fingerprint([b"", b""]), zeros[0, :0]])
    assert_identical([hash_bucket([], 2), fingerprint([]), index_of([], ["a"])], [zeros[0, :0]] * 3)
    assert index_of(["a"], []).tolist() == index_of(np.array([1], "M8[s]"), []).tolist() == [-1]


def test_any_byte_but_zero_is_true_in_sorts_rows_and_hashes():
    odd, plain = np.uint8([2, 0, 255, 1]).view(bool), np.array([True, False, True, True])
    assert sort(odd, return_index=True)[1].tolist() == [1, 0, 2, 3]
    assert index_of(odd, [False, True]).tolist() == [1, 0, 1, 1]
    assert_identical([is_in_row(odd, odd[:1]), fingerprint(odd)], [plain, fingerprint(plain)])


def test_hashes_that_tensorflow_documents():
    assert hash_bucket(["Hello", "TensorFlow", "2.x"], 3).tolist() == [0, 2, 2]
    assert hash_bucket(["Hello", "TF"], 3, key=[1, 2]).tolist() == [2, 0]


def test_an_integer_is_hashed_as_its_text():
    for integers in ([0, -1, -(2**63)], [2**64 - 1], np.int8([[-128], [7]]), 5):
        texts = np.asarray(integers).astype(str)
        assert_identical([hash_bucket(integers, 2**63 - 1)], [hash_bucket(texts, 2**63 - 1)])


def _unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "disguise",
    [np.asfortranarray, _unaligned, np.ndarray.tolist, lambda x: x.astype(">i8"), lambda x: np.repeat(x, 2, 1)[:, ::2]],
    ids=["fortran", "unaligned and read-only", "list", "byte-swapped", "strided"],
)
def test_the_layout_makes_no_difference(rng, disguise):
    x = rng.random((30, 70)).argsort(1)
    assert hash_code(disguise(x)) == hash_code(x) == run_reference("HashCode", x)[0]
    assert_identical([invert_permutation(disguise(x), axis=1)], [x.argsort(1)])
    assert_identical([is_in(disguise(x), disguise(x[:1, :9]))], [np.isin(x, x[0, :9])])
    assert_identical(unique(disguise(x), return_counts=True), np.unique(x, return_counts=True))
    assert_identical(sort(disguise(x), axis=0, return_index=True), [np.sort(x, 0), x.argsort(0, stable=True)])
    assert_identical([index_of(disguise(np.sort(x)), disguise(x))], [x.argsort(1)])
    assert_identical([search_sorted(disguise(np.sort(x)), disguise(x))], [x])
    assert_identical([is_in_row(disguise(x), disguise(x[:, :9]))], [np.tile(np.arange(70) < 9, (30, 1))])
    assert_identical([hash_bucket(disguise(x), 99), fingerprint(disguise(x))], [hash_bucket(x, 99), fingerprint(x)])


@pytest.mark.parametrize("dtype", ["U", "S", ">U", object, np.dtypes.StringDType()])
def test_string_arrays_keep_their_type(dtype):
    x = np.array(["b", "a\0c", "", "b", "a"], dtype)
    assert_identical([unique(x), list_diff(x, x[3:])], [x[[2, 4, 1, 0]], x[[1, 2]]])
    assert_identical(sort(x, return_index=True), [x[[2, 4, 1, 0, 3]], np.array([2, 4, 1, 0, 3])])
    grid = x[:4].reshape(2, 2).T
    assert_identical([sort(grid, axis=0, descending=True)], [x[[[0, 3], [1, 2]]]])
    assert index_of(x, x[::-1]).tolist() == [1, 3, 2, 1, 0]
    assert is_in_row(x[:2], grid).tolist() == [[True, False], [True, True]]
    texts = [["b", ""], ["a\0c", "b"]]
    assert_identical([hash_bucket(grid, 999), fingerprint(grid)], [hash_bucket(texts, 999), fingerprint(texts)])


def test_lists_of_strings_keep_trailing_nul():
    assert list_diff(["a\0", "a", "\udc80"], ["a"]).tolist() == ["a\0", "\udc80"]
    assert multi_unique([b"\xff"], [b"\xff\0"])


@pytest.mark.parametrize("x_type", FIXED_WIDTH_DTYPES, ids=str)
def test_two_types_are_compared_exactly_or_refused(x_type):
    refused = set()
    for y_type in FIXED_WIDTH_DTYPES:
        x, y = edge_values(x_type), edge_values(y_type)
        try:
            with np.errstate(invalid="ignore"):
                found, kept = is_in(x, y), list_diff(x, y)
        except TypeError as error:
            assert str(x_type) in str(error) and str(y_type) in str(error)
            refused.add(y_type.name)
        else:
            assert_identical([found, kept], [*run_reference_on_mixed(x, y), x[~found]])
    floats = {"float16", "bfloat16", "float32", "float64"}
    expected = {"int64": {"uint64", *floats}, "uint64": {"int8", "int16", "int32", "int64", *floats}}
    others = {"int64", "uint64"} if x_type.name in floats else {"uint64"} if x_type.kind == "i" else set()
    assert refused == expected.get(x_type.name, others)


def run_reference_on_mixed(x, y):
    """Python compares its own integers and floats exactly."""
    members = y.astype(object).tolist()
    return [np.array([any(value == member for member in members) for value in x.astype(object).tolist()])]


def test_lists_take_the_type_of_the_array():
    assert is_in(np.array([2**64 - 1, 3], np.uint64), [3]).tolist() == [False, True]
    assert is_in(np.float32([0.1, 2]), [0.1, 2]).tolist() == [False, True]
    assert is_in(np.uint8([255]), [-1]).tolist() == [False]
    assert is_in(np.array([2], ml_dtypes.bfloat16), {2}).tolist() == [True]
    assert search_sorted(np.uint8([1, 255]), [-1, 1.5, 300]).tolist() == [0, 1, 2]
    assert search_sorted(np.float32([0.1]), 0.1, side="right") == 0
    assert index_of(np.uint64([2**64 - 1, 3]), [3, 2**64 - 1]).tolist() == [1, 0]
    assert is_in([1, 2], [2.0, 2.5]).tolist() == [False, True]
    assert_identical([list_diff(np.array([2**60]), []), is_in("a", [])], [np.array([2**60]), np.array(False)])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: is_in(np.array([2**53 + 1]), [0.5]), TypeError, "no type holds both float64 and int64"),
        (lambda: is_in([2**53 + 1], [0.5]), TypeError, "no type holds both"),
        (lambda: unique([np.int64(2**53 + 1), 0.5]), TypeError, "no one type holds all"),
        (lambda: unique([2**53 + 1, 0.5]), TypeError, "no one type holds all"),
        (lambda: unique([2**63 + 1, -1]), TypeError, "no one type holds all"),
        (lambda: unique([2**70]), TypeError, "an integer needs 71 bits"),
        (lambda: unique([1, "1"]), TypeError, "there are int and str"),
        (lambda: is_in(["1"], [1]), TypeError, "cannot compare strings with numbers"),
        (lambda: is_in(["a"], [b"a"]), TypeError, "there are bytes and str"),
        (lambda: unique([1j]), TypeError, "Unique: values must be all real numbers.*there are complex"),
        (lambda: unique(np.array([1j])), TypeError, "Unique: the input cannot have type complex128"),
        (lambda: unique(np.ma.array([1, 2], mask=[0, 1])), TypeError, "would lose its mask"),
        (lambda: hash_code(np.array(["a"])), TypeError, "HashCode: the input cannot have type <U1"),
        (lambda: hash_code([1], algorithm="md5"), ValueError, "must be 'tree' or 'legacy'"),
        (lambda: invert_permutation([True]), TypeError, "cannot have type bool"),
        (lambda: invert_permutation([0, 2, 2]), ValueError, r"x\[2\] = 2 is repeated"),
        (lambda: list_diff([[1]], [1]), ValueError, "x must be a vector"),
        (lambda: is_in_row([[1]] * 2, [[1]] * 3), ValueError, "IsInRow: .*broadcast"),
        (lambda: is_in_row([[1]] * 2, np.broadcast_to(1, (3, 1))), ValueError, "IsInRow: .*broadcast"),
        (lambda: is_in_row([1], 1), ValueError, "y must have rank 1 or more"),
        (lambda: index_of(1, [[1]]), ValueError, "x can be a scalar only if keys is a vector"),
        (lambda: index_of(["1"], [1]), TypeError, "cannot compare strings with numbers"),
        (lambda: search_sorted([[1, 2], [2, 1]], [1]), ValueError, r"ascending order: sorted\[1, 1\]"),
        (lambda: search_sorted([np.nan, 1], [1]), ValueError, r"ascending order: sorted\[1\]"),
        (lambda: search_sorted(np.array(["NaT", 1], "m8[s]"), []), ValueError, r"ascending order: sorted\[1\]"),
        (lambda: search_sorted([1], [1], side="Left"), ValueError, "side must be 'left' or 'right'"),
        (lambda: search_sorted(["a"], ["a"]), TypeError, "SearchSorted: the input cannot have type"),
        (lambda: search_sorted(np.int64([2**53 + 1]), [0.5]), TypeError, "no type holds both"),
        (lambda: sort([2**64, 1]), TypeError, "an integer needs 65 bits"),
        (lambda: hash_bucket([-1, 2**63], 2), TypeError, "no one type holds all the integers"),
        (lambda: hash_bucket(np.array([1], "M8[D]"), 2), TypeError, "cannot have type datetime64"),
        (lambda: sort([1], axis=0.0), TypeError, "axis must be an integer"),
        (lambda: sort(1), ValueError, "axis -1 is out of range"),
        (lambda: sort([1], axis=None), TypeError, "axis must be an integer"),
        (lambda: sort([1], descending="yes"), TypeError, "descending must be True or False"),
        (lambda: sort(["a", None]), TypeError, "element 1 is null"),
        (lambda: hash_bucket([1], 0), ValueError, "buckets must be an integer of 1 or more"),
        (lambda: hash_bucket([1], 2.0), TypeError, "buckets must be an integer"),
        (lambda: hash_bucket([1.0], 2), TypeError, "cannot have type float64"),
        (lambda: hash_bucket([1], 2, key=7), TypeError, "key must be two integers"),
        (lambda: hash_bucket([1], 2, key={2, 1}), TypeError, "key must be two integers"),
        (lambda: hash_bucket([1], 2, key=(1, 2**64)), ValueError, "key must be two integers of 64 bits"),
        (lambda: fingerprint("text"), ValueError, "x must have rank 1 or more"),
        (lambda: onnx_ops.opset.HashBucket(np.array([1])), ValueError, "'buckets' is missing"),
        (lambda: onnx_ops.opset.Sort(np.array([1]), dim=0), TypeError, "has no attribute 'dim'"),
        (lambda: unique([1], axis=1), ValueError, "axis 1 is out of range"),
        (lambda: unique(np.empty((2**45, 0)), axis=0), MemoryError, "Unique: out of memory"),
        (lambda: unique(np.empty((2**61 + 1, 0), bool), axis=0), MemoryError, "Unique: out of memory"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_eager_onnxscript_opset_runs_the_same_kernels():
    ours = onnx_ops.opset

    @script()
    def ranks_of_the_rest(x: INT64[None], y: INT64[None]) -> INT64[None]:
        rest, _positions = ours.ListDiff(x, y)
        _values, _firsts, inverse, _counts = ours.Unique(rest, sorted=1)
        return op.Add(ours.InvertPermutation(inverse), op.Cast(ours.MultiUnique(rest, y), to=7))

    x, y = np.array([30, 5, 10, 20]), np.array([5])
    session = onnx_ops.create_session(ranks_of_the_rest.to_model_proto())
    assert_identical([ranks_of_the_rest(x, y), *session.run(None, {"x": x, "y": y})], [np.array([2, 3, 1])] * 2)


def test_the_onnxscript_forms_of_rows_sorts_and_hashes(rng):
    ours = onnx_ops.opset

    @script()
    def features(x: ROWS, y: ROWS) -> tuple[ROWS, BOOL[None, None], ROWS, ROWS, ROWS, INT64[None]]:
        ordered, order = ours.Sort(y)
        unseen = ours.IsInRow(x, y, invert=1)
        positions = ours.IndexOf(x, y)
        bins = ours.SearchSorted(ordered, x, side="right")
        buckets = ours.HashBucket(x, buckets=50, key=[1, -2])
        return order, unseen, positions, bins, buckets, ours.Fingerprint(x)

    x, y = rng.integers(9, size=(2, 3, 5))
    expected = [y.argsort(stable=True), is_in_row(x, y, invert=True), index_of(x, y)]
    expected += [search_sorted(np.sort(y), x, side="right"), hash_bucket(x, 50, key=[1, -2]), fingerprint(x)]
    assert_identical(features(x, y), expected)
    session = onnx_ops.create_session(features.to_model_proto(opset_version=19))
    assert_identical(session.run(None, {"x": x, "y": y}), expected)
