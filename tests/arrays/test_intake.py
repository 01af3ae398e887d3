"""What the NumPy functions take: columns, lists, other iterables, times, options and the limit on threads."""

import array
import collections
import datetime
import itertools
import tracemalloc

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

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
from onnx_ops.arrays.threads import workers_for
from tests.support import assert_identical, assert_succeeded, run_python

ID = 1234567890123456789  # float64 can't tell it from its neighbours.
ALL_OUTPUTS = {"return_index": True, "return_inverse": True, "return_counts": True}


def as_views(values):
    column = pa.array(values)
    return column.cast(pa.string_view()) if column.type == pa.string() else column


def in_dictionary(column):
    """Dictionary-encode the column directly, since Arrow's own encoders lack many value types."""
    return pa.DictionaryArray.from_arrays(pa.array(range(len(column)), pa.int8()), column)


def in_runs(column):
    return pa.RunEndEncodedArray.from_arrays(pa.array(range(1, len(column) + 1), pa.int32()), column)


def in_extension(column):
    return pa.ExtensionArray.from_storage(pa.opaque(column.type, "wrapped", "tests"), column)


COLUMNS = {
    "pandas": lambda values: pd.Series(pd.array(values)),
    "pandas array": pd.array,
    "pandas index": lambda values: pd.Index(pd.array(values)),
    "pandas objects": lambda values: pd.Series(values, dtype=object),
    "pandas categories": lambda values: pd.Series(pd.array(values)).astype("category"),
    "pandas on arrow": lambda values: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values))),
    "pandas table": lambda values: pd.DataFrame({"id": pd.array(values)}),
    "pandas on a dictionary": lambda values: pd.arrays.ArrowExtensionArray(pa.array(values).dictionary_encode()),
    "pandas categories on arrow": lambda values: pd.Categorical(pd.arrays.ArrowExtensionArray(pa.array(values))),
    "pandas on a dictionary of views": lambda values: pd.arrays.ArrowExtensionArray(in_dictionary(as_views(values))),
    "polars": pl.Series,
    "polars table": lambda values: pl.DataFrame({"id": values}),
    "polars struct": lambda values: pl.DataFrame({"id": values}).to_struct(),
    "polars rows": lambda values: pl.Series(values).reshape((-1, 1)),
    "arrow": pa.array,
    "arrow chunks": lambda values: pa.chunked_array([pa.array(values)[:1], pa.array(values)[1:]]),
    "arrow dictionary": lambda values: pa.array(values).dictionary_encode(),
    "arrow dictionary of views": lambda values: in_dictionary(as_views(values)),
    "arrow runs of views": lambda values: in_runs(as_views(values)),
    "arrow runs of a dictionary": lambda values: pa.chunked_array([in_runs(in_dictionary(as_views(values)))]),
    "arrow extension of a dictionary": lambda values: in_extension(in_dictionary(as_views(values))),
    "arrow table": lambda values: pa.table({"id": values}),
    "list": list,
}


@pytest.mark.parametrize("make", COLUMNS.values(), ids=COLUMNS)
@pytest.mark.parametrize("values", [[ID, ID + 1], ["a", "b"], [True, False]], ids=["ids", "strings", "bool"])
def test_a_column_is_exact_and_its_null_is_refused(make, values):
    assert is_in(make(values), make(values[:1])).ravel().tolist() == [True, False]
    assert_identical([unique(make(values))], [np.array(sorted(values), object if values[0] == "a" else None)])
    with pytest.raises(TypeError, match="IsIn: element 2 is null"):
        is_in(make([*values, None]), make(values))
    with pytest.raises(TypeError, match="IsIn: element 2 is null"):
        is_in(make(values), make([*values, None]))


@pytest.mark.parametrize("make", COLUMNS.values(), ids=COLUMNS)
@pytest.mark.parametrize("values", [[ID + 1, ID, ID + 1], ["é", "z", "é"]], ids=["ids", "strings"])
def test_columns_are_sorted_looked_up_and_hashed(make, values):
    column, series = make(values), pd.Series(values)
    ordered, order = sort(column, axis=0, return_index=True)
    assert ordered.ravel().tolist() == series.sort_values().tolist()
    assert order.ravel().tolist() == series.argsort(stable=True).tolist()
    assert index_of(column, values[1:]).ravel().tolist() == pd.Index(values[1:]).get_indexer(series).tolist()
    assert is_in_row(column, values[:1]).ravel().tolist() == series.isin(values[:1]).tolist()
    assert_identical(
        [hash_bucket(column, 999).ravel(), fingerprint(column)], [hash_bucket(values, 999), fingerprint(values)]
    )
    for function in (sort, fingerprint, lambda x: hash_bucket(x, 2), lambda keys: index_of(values, keys)):
        with pytest.raises(TypeError, match="element 3 is null"):
            function(make([*values, None]))


@pytest.mark.parametrize("name", ["pandas", "pandas on arrow", "polars", "arrow"])
@pytest.mark.parametrize("unit", [0.5, datetime.timedelta(1)], ids=str)
def test_a_null_among_floats_or_times_sorts_last(name, unit):
    column = COLUMNS[name]([2 * unit, None, -unit])
    assert sort(column, return_index=True)[1].tolist() == [2, 0, 1]
    assert search_sorted(sort(column), column).tolist() == [1, 2, 0]
    assert index_of(column, column).tolist() == [0, -1, 2]


@pytest.mark.parametrize(
    "name",
    [
        "pandas",
        "pandas on arrow",
        "polars",
        "arrow",
        "arrow dictionary",
        "arrow runs of views",
        "pandas categories on arrow",
    ],
)
@pytest.mark.parametrize("value", [0.5, datetime.datetime(2020, 1, 2), datetime.timedelta(1)], ids=str)
def test_a_null_among_floats_or_times_equals_nothing(name, value):
    column = COLUMNS[name]([value, None, value])
    assert is_in(column, column).tolist() == [True, False, True]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_table_of_several_types(make):
    assert unique(make({"a": [2, 1, 2], "b": [0.5, 3.0, 0.5]}), axis=0).tolist() == [[1, 3], [2, 0.5]]
    assert unique(make({"a": [ID, ID + 1], "b": np.uint64([1, 1])})).tolist() == [1, ID, ID + 1]
    assert_identical([sort(make({"a": [2], "b": np.uint64([1])}))], [np.array([[1, 2]])])
    with pytest.raises(TypeError, match="no type holds both float64 and int64"):
        unique(make({"a": [ID, ID + 1], "b": [0.5, 0.5]}))


@pytest.mark.parametrize("make", COLUMNS.values(), ids=COLUMNS)
def test_a_column_of_strings_keeps_trailing_nul(make):
    assert unique(make(["a\0", "a"])).tolist() == ["a", "a\0"]


SPARSE = [
    np.uint64([2**63 + 3, 0, 2**63 + 1, 0]),
    np.int8([3, 0, -1, 0]),
    np.float32([0.1, np.nan, 0, 0.1]),
    np.array([True, False, False, True]),
    np.array([ID, 0, ID + 1, -(2**63)], "M8[ns]"),
    np.array(["a\0", "a", "", "a\0"], object),
]


@pytest.mark.parametrize("dense", SPARSE, ids=lambda dense: str(dense.dtype))
@pytest.mark.parametrize(
    "wrap", [lambda column: column, pd.Series, pd.Index, lambda column: pd.DataFrame({"x": column})]
)
def test_a_sparse_column_is_its_dense_one(dense, wrap):
    for fill in (None, pd.Series(dense)[0], pd.Series(dense)[1]):
        column = wrap(pd.arrays.SparseArray(dense, fill_value=fill))
        assert_identical([sort(column, axis=0).ravel()], [np.sort(dense, stable=True)])
        assert_identical([fingerprint(column)], [fingerprint(dense)])


def test_categories_that_are_sparse():
    ids = np.uint64([2**63 + 3, 0, 2**62 + 1])
    categories = pd.Index(pd.arrays.SparseArray(ids))
    assert_identical([sort(pd.Categorical.from_codes([0, 1, 2, 1], categories))], [np.sort(ids[[0, 1, 2, 1]])])


def test_the_gaps_of_sparse_integers_may_be_nulls():
    column = pd.arrays.SparseArray(np.array([ID, 0]), fill_value=0)
    column.fill_value = np.nan
    with pytest.raises(TypeError, match="element 1 is null"):
        unique(column)


def test_an_encoded_arrow_column_keeps_its_type():
    runs = pa.RunEndEncodedArray.from_arrays([2, 5, 6], pa.array([7, 8, None], pa.int8()))[1:4]
    unused_null = pa.DictionaryArray.from_arrays([0, 2, 2], pa.array([7, None, 8], pa.int8()))
    for column in (runs, unused_null):
        assert_identical([sort(column)], [np.int8([7, 8, 8])])
        assert_identical([sort(pa.chunked_array([], column.type))], [np.int8([])])
    assert unique(in_dictionary(pa.array([b"b", b"a\0"], pa.binary_view()))).tolist() == [b"a\0", b"b"]
    assert_identical([unique(pa.ExtensionArray.from_storage(pa.bool8(), pa.array([2, 1], pa.int8())))], [[True]])


def test_polars_integers_of_128_bits():
    assert unique(pl.Series([ID + 1, ID], dtype=pl.Int128)).tolist() == [ID, ID + 1]


@pytest.mark.parametrize(
    "make",
    [
        *(list, tuple, set, collections.deque, iter, pd.Series),
        lambda values: dict.fromkeys(values).keys(),
        lambda values: np.array(values, object),
        lambda values: array.array("Q", values),
        lambda values: [*np.uint64(values[:2]), *values[2:]],
        lambda values: [np.uint64(values[:2]), np.int8(values[2:])],
        lambda values: [values[:2], np.int64(values[2:])],
        lambda values: [np.array(value) for value in values],
        lambda values: [*np.uint64(values[:2]), *map(float, values[2:])],
    ],
)
def test_integers_beyond_int64_in_any_container(make):
    values = [2**63 + 1, 2**63 + 2, 1, 0]
    assert_identical([unique(make(values))], [np.unique(np.uint64(values))])
    assert is_in(np.uint64([2**63 + 1, 2**63]), make(values)).tolist() == [True, False]
    assert is_in([1, 5], make(values)).tolist() == [True, False]


@pytest.mark.parametrize(
    "values",
    [
        *([1, 2], [True, 2], [True, False], [1, 2.5], [[], []], [[1, 2], (3, 4)], range(3), 7, [2**70, 0.5]),
        *([np.int8(1), np.int16(2)], [np.float32(0.1), np.float32(1)], [np.float32(0.1), 1], [np.int8(1), 2]),
        *([np.float32([1, 2]), np.float32([3, 4])], [ml_dtypes.bfloat16(1)], [np.True_, False], bytearray(b"ab")),
    ],
    ids=str,
)
def test_a_list_that_numpy_reads_exactly_has_its_type(values):
    expected = np.asarray(values)
    expected = expected.astype(float) if expected.dtype == object else expected
    assert_identical([unique(values)], [np.unique(expected)])
    assert is_in(values, values).shape == expected.shape


@pytest.mark.parametrize("make", [list, collections.deque, lambda words: [words, words], lambda words: [1, *words]])
def test_one_long_string_does_not_pad_the_others(make):
    words = make(["a"] * 5000 + ["x" * 5000])
    tracemalloc.start()
    try:
        assert len(unique(words)) == 2
    except TypeError as error:
        assert words[0] == 1 and "there are int and str" in str(error)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 5e6  # Padded, they take 100 MB.


@pytest.mark.parametrize("dtype", ["M8[ns]", ">M8[s]", "m8[us]"])
def test_times_against_numpy(rng, dtype):
    pool = np.append(rng.integers(0, 9, 9) + 2**60, [-5, 0, -(2**63)]).astype(dtype)
    x, y = rng.choice(pool, 200), pool[7:]
    found = (x[:, None] == y).any(1)
    assert is_in(x, y).tolist() == found.tolist()
    assert list_diff(x, y).astype(np.int64).tolist() == x[~found].astype(np.int64).tolist()
    assert (multi_unique(pool[-3:], pool[-1:]), multi_unique(pool[-3:], pool[-2:])) == (True, False)
    assert hash_code(x) == hash_code(x.astype(np.int64))
    values, first, inverse, counts = unique(x, **ALL_OUTPUTS)
    expected, expected_counts = np.unique(x, return_counts=True, equal_nan=False)
    assert counts.tolist() == expected_counts.tolist()
    for actual, wanted in ((values, expected), (x[first], expected), (values[inverse], x)):
        np.testing.assert_array_equal(actual, wanted)


@pytest.mark.parametrize("sorted", [True, False])
def test_rows_with_nat_are_treated_as_rows_with_nan(rng, sorted):
    numbers = rng.choice([1, 2, np.nan], (30, 2))
    _, *actual = unique(numbers.astype("m8[s]"), axis=0, sorted=sorted, **ALL_OUTPUTS)
    assert_identical(actual, unique(numbers, axis=0, sorted=sorted, **ALL_OUTPUTS)[1:])


def test_dates_in_different_units():
    dates = ["1970", "2001", "2001-02", "2001-02-01T00:00:00.000000001", "2000-12-28", "NaT"]
    for left, right in itertools.product(["Y", "M", "W", "D", "7h", "ms", "ns"], repeat=2):
        x, y = (np.array(dates, "M8[ns]").astype(f"M8[{unit}]") for unit in (left, right))
        assert is_in(x, y).tolist() == (x.astype("M8[ns]")[:, None] == y.astype("M8[ns]")).any(1).tolist()
        assert is_in_row(x, y).tolist() == is_in(x, y).tolist()
        assert (
            search_sorted(sort(y), x).tolist() == np.sort(y.astype("M8[ns]")).searchsorted(x.astype("M8[ns]")).tolist()
        )


def test_a_time_beyond_the_finer_unit_never_wraps_round():
    far = np.array(["9999-12-31", "2020-01-01"], "M8[D]")
    wrapped = np.array([(days * 86400 * 10**9 + 2**63) % 2**64 - 2**63 for days in far.view("i8").tolist()], "M8[ns]")
    assert is_in(far, wrapped).tolist() == is_in(wrapped, far).tolist() == [False, True]
    assert_identical([list_diff(far, wrapped)], [far[:1]])
    assert index_of(far, wrapped).tolist() == index_of(wrapped, far).tolist() == [-1, 1]
    for call in (
        lambda: multi_unique(far, wrapped),
        lambda: unique([far[0], wrapped[0]]),
        lambda: search_sorted(far[:1], wrapped),
    ):
        with pytest.raises(TypeError, match=r"no type holds both datetime64\[D\] and datetime64\[ns\]"):
            call()


def test_the_extreme_times_keep_their_order_and_their_counts():
    times = np.array([-(2**63), 2**63 - 1, 1 - 2**63]).view("m8[ns]")
    assert_identical([sort(times), search_sorted(sort(times), times)], [times[::-1], np.array([2, 1, 0])])
    assert_identical([fingerprint(times)], [fingerprint(times.view(np.int64))])


def test_times_of_python_and_pandas():
    stamps = pd.Series(pd.to_datetime([1, 2, 0], unit="ns", utc=True)).dt.tz_convert("Asia/Tokyo")
    assert is_in(stamps, [stamps[1], pd.NaT]).tolist() == [False, True, False]
    midnight = datetime.datetime(1970, 1, 1, 2, tzinfo=datetime.timezone(datetime.timedelta(hours=2)))
    for same in (midnight, datetime.date(1970, 1, 1)):
        assert is_in(stamps, [same]).tolist() == [False, False, True]
    assert is_in([pd.Timedelta(1, "D"), pd.NaT], [datetime.timedelta(hours=24)]).tolist() == [True, False]


def _holding_itself():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: unique([[1]], axis=0.5), TypeError, "Unique: axis must be an integer, but is 0.5"),
        (lambda: invert_permutation([0], axis=np.float32(0)), TypeError, "axis must be an integer"),
        (lambda: unique([1], axis=2**64), ValueError, "out of range"),
        (lambda: unique([1], sorted="no"), TypeError, "sorted must be True or False"),
        (lambda: is_in([1], [1], invert=0.5), TypeError, "invert must be True or False"),
        (lambda: list_diff([1], [1], return_index=0.5), TypeError, "return_index must be True or False"),
        (lambda: hash_code([2**63, -1]), TypeError, "neither int64 nor uint64"),
        (lambda: unique([10**400, 0.5]), TypeError, "no one type holds all"),
        (lambda: unique([[1], [1, 2]]), ValueError, "not rectangular"),
        (lambda: unique(_holding_itself()), ValueError, "nested more than"),
        (lambda: unique(pl.Series([[ID, None], [ID + 1, 1]])), TypeError, "are themselves lists"),
        (lambda: unique(pl.Series([[1]], dtype=pl.List(pl.Int128))), TypeError, "are themselves lists"),
        (lambda: unique(pa.array([["a"]], pa.list_(pa.string_view()))), TypeError, "are themselves lists"),
        (lambda: unique(in_dictionary(pa.array([[ID, None]]))), TypeError, "are themselves lists"),
        (lambda: unique([1, np.timedelta64(1, "ns")]), TypeError, "there are int and timedelta64"),
        (lambda: unique({1: 2}), TypeError, "there are dict"),
        (lambda: unique([np.ma.array([1], mask=[1])]), TypeError, "would lose its mask"),
        (lambda: unique([datetime.timedelta.max]), TypeError, "beyond the range"),
        (lambda: is_in(np.array([1], "m8[s]"), [1]), TypeError, "cannot compare numbers with durations"),
        (lambda: is_in(np.array([1], "m8[s]"), np.array([1], "M8[s]")), TypeError, "durations with dates"),
        (lambda: is_in(np.array([1], "m8[M]"), np.array([30], "m8[D]")), TypeError, "no type holds both"),
        (lambda: invert_permutation(np.array([0], "m8[s]")), TypeError, "cannot have type timedelta64"),
        (lambda: onnx_ops.set_max_threads(0), ValueError, "must be 1 or more"),
        (lambda: onnx_ops.set_max_threads(1.5), TypeError, "must be an integer"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_limit_on_threads(monkeypatch):
    monkeypatch.setattr("onnx_ops._native.usable_processors", lambda: 8)
    assert onnx_ops.set_max_threads(3) is None
    try:
        assert (workers_for(1000), workers_for(10**6)) == (1, 3)
    finally:
        assert onnx_ops.set_max_threads(None) == 3
    assert (workers_for(600_000), workers_for(10**7)) == (4, 8)


def test_no_data_frame_library_is_needed():
    hide = "import sys; sys.modules.update(pandas=None, polars=None, pyarrow=None); "
    assert_succeeded(run_python("-c", hide + "import onnx_ops; assert onnx_ops.multi_unique(bytearray(b'ab'), {1})"))


@pytest.mark.parametrize(
    ("coarse", "fine", "last"),
    [
        ("M8[Y]", "M8[ns]", 292),
        ("M8[M]", "M8[ns]", 3507),
        ("M8[D]", "M8[ns]", 106_751),
        ("m8[10s]", "m8[5ns]", (2**63 - 1) // (2 * 10**9)),
        ("m8[W]", "m8[D]", (2**63 - 1) // 7),
        ("m8[Y]", "m8[M]", (2**63 - 1) // 12),
    ],
)
def test_the_last_time_that_a_finer_unit_holds(coarse, fine, last):
    times = np.array([-last, last, last + 1, -(2**63)]).view(coarse)
    assert is_in(times, times[:2].astype(fine)).tolist() == [True, True, False, False]
    assert not multi_unique(times[:2], times[1:2].astype(fine))
    with pytest.raises(TypeError):
        multi_unique(times[2:3], times[:2].astype(fine))
