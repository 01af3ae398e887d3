"""Strings that the NumPy functions read in place: Python's objects, and Arrow's buffers."""

import sys
import threading
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from onnx_ops import fingerprint, hash_bucket, hash_code, index_of, is_in, list_diff, multi_unique, sort, unique
from tests.support import assert_identical

WORDS = ["tea", "", "é" * 40, "gin", "tea", "a\0", "", "rum"]
COLUMNS = {
    "arrow": pa.array,
    "large": lambda words: pa.array(words, pa.large_string()),
    "views": lambda words: pa.array(words, pa.string_view()),
    "a slice": lambda words: pa.array([None, "before", *words, "after"])[2:-1],
    "chunks": lambda words: pa.chunked_array([[], words[:3], [], pa.array(words)[3:]], pa.string()),
    "pandas": pd.Series,
    "pandas, reversed twice": lambda words: pd.Series(words[::-1])[::-1],
    "polars": pl.Series,
    "polars chunks": lambda words: pl.concat([pl.Series(words[:1]), pl.Series(words)[1:]], rechunk=False),
}
FUNCTIONS = [
    lambda x: unique(x, return_index=True, return_inverse=True, return_counts=True),
    lambda x: [unique(x, sorted=False, axis=0)],
    lambda x: sort(x, descending=True, return_index=True),
    lambda x: list_diff(x, np.array(["tea"]), return_index=True),
    lambda x: [list_diff(x, x), list_diff(x, []), list_diff(np.array(["tea", "ale"]), x)],
    lambda x: [is_in(x, ["", "gin"]), is_in([["gin"], ["ale"]], x), index_of(x, x)],
    lambda x: [hash_bucket(x, 1000), fingerprint(x), np.array([multi_unique(x, ["ale"])])],
]


@pytest.mark.parametrize("make", COLUMNS.values(), ids=COLUMNS)
@pytest.mark.parametrize("words", [WORDS, ["", ""], ["tea"]], ids=len)
def test_a_column_gives_what_its_list_gives(make, words):
    for function in FUNCTIONS:
        results = list(function(make(words)))
        assert_identical(results, list(function(words)))
        assert all(result.flags.writeable for result in results)
    assert unique(make(words)).tolist() == sorted(set(words))


@pytest.mark.parametrize("make", COLUMNS.values(), ids=COLUMNS)
def test_a_column_is_refused_as_its_list_is(make):
    for function in (lambda x: is_in(x, [b"tea"]), lambda x: is_in([1], x), hash_code):
        with pytest.raises(TypeError) as of_list:
            function(WORDS)
        with pytest.raises(TypeError) as of_column:
            function(make(WORDS))
        assert str(of_column.value) == str(of_list.value)


@pytest.mark.parametrize("make", [pa.array, pd.Series, pl.Series])
def test_no_object_is_made_for_each_string(make):
    column = make(["x" * 1000] * 10_000)
    tracemalloc.start()
    assert is_in(column, ["x" * 1000]).all()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6  # As objects they take 10 MB.


@pytest.mark.parametrize("offsets", [[0, 9, 3], [0, -5, 3]])
def test_corrupt_offsets_are_refused(offsets):
    column = pa.StringArray.from_buffers(2, pa.py_buffer(np.int32(offsets)), pa.py_buffer(b"abc"))
    with pytest.raises(ValueError, match="offsets of this Arrow column of strings are corrupt"):
        unique(column)


@pytest.mark.parametrize("word", ["tea", "té\ud800", b"tea"], ids=ascii)
def test_no_reference_is_kept_or_lost(word):
    word = word * 2  # A new object, which nothing else refers to.
    before = sys.getrefcount(word)
    assert is_in([word] * 100, (word,)).all()
    for mixed in ([word, word, None], np.array([word, word, 1], object), [word, "a", b"a"]):
        with pytest.raises(TypeError):
            is_in([word], mixed)
    del mixed
    assert sys.getrefcount(word) == before


def test_strings_outlive_their_place_in_the_array():
    x = np.array([f"{number:100}" for number in range(50_000)], object)
    members, done = x.astype(str), threading.Event()

    def replace_all():
        while not done.is_set():
            x[:] = members  # Each becomes a new object with the same text.

    thread = threading.Thread(target=replace_all)
    thread.start()
    try:
        assert all(is_in(x, members).all() for _ in range(10))
    finally:
        done.set()
        thread.join()
