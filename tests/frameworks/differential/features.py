"""The ops of feature pipelines: sparse tensors, crosses, sparse counts, and parts of strings."""

import keras
import numpy as np
import tensorflow as tf

from tests.frameworks.cases import Case, awkward, small
from tests.frameworks.differential.pooling import COMBINERS, TABLE
from tests.frameworks.differential.programs import SENTENCES, each_text
from tests.frameworks.differential.structure import i32, i64, raw

sparse, strings = tf.sparse, tf.strings
FLOAT = ("float32",)

# In order, without entries, a batch of one, an empty batch, and in a shape that is too large to be dense.
ORDERED = [([[0, 1], [0, 2], [2, 0], [2, 1], [3, 2]], [5, 3]), ([], [2, 3]), ([[0, 2]], [1, 3]), ([], [0, 3])]
WIDE = ([[0, 2**50], [1, 0], [1, 2**53 + 1]], [2, 2**58])
UNORDERED = [([[2, 1], [0, 2], [2, 0], [0, 0]], [3, 3]), ([[1, 1], [0, 1], [1, 1]], [2, 3])]
OUTSIDE = [([[0, 1], [2, 0]], [2, 3]), ([[-1, 0]], [2, 3])]


def tensors(*layouts, values=awkward, more=lambda dtype: ()):
    def feeds(dtype):
        runs = [(i64(i).reshape(-1, len(n)), values(dtype)[: len(i)], i64(n), *more(dtype)) for i, n in layouts]
        return [*runs, (runs[0][0], runs[0][1][1:], *runs[0][2:])]

    return feeds


def of_sparse(function, rank=2):
    def call(indices, values, shape, *others):
        parts = (tf.ensure_shape(indices, [None, rank]), values, tf.ensure_shape(shape, [rank]))
        return function(tf.SparseTensor(*parts), *others)

    return call


def reductions(x):
    settings = [(0, False), (-1, False), (1, True), (None, False), (None, True), ([], False), ([0, -2], False)]
    return [
        reduce(x, axis, keepdims, output_is_sparse=is_sparse)
        for reduce in (sparse.reduce_sum, sparse.reduce_max)
        for axis, keepdims in settings[:: 1 if reduce is sparse.reduce_sum else 3]
        for is_sparse in (False, True)
    ]


def shifted(x):
    """Return a tensor that has some of the indices of x, and some others."""
    return sparse.reorder(tf.SparseTensor((x.indices + i64([0, 1])) % x.dense_shape, -x.values, x.dense_shape))


def columns(_):
    """Return feeds of ids, words, the lengths of the rows of each, and a word for each row."""
    lengths = [([2, 0, 3, 1], [3, 1, 2, 0]), ([0, 0], [0, 0]), ([0, 0], [1, 2]), ([2], [2]), ([], []), ([1], [1, 1])]
    texts = np.array(["a", "", "É", "a", "long " * 9, "日本"], object)
    return [
        (awkward("int64")[::-1][: sum(m)], i64(m), texts[: sum(n)], i64(n), texts[::-1][: len(m), None])
        for m, n in lengths
    ]


def of_columns(function):
    def call(ids, id_counts, words, word_counts, city):
        ids, words = (tf.RaggedTensor.from_row_lengths(*each) for each in ((ids, id_counts), (words, word_counts)))
        return function(ids, words, tf.reshape(city, [-1, 1]))

    return call


def without_key(*columns):
    parts = {name: [getattr(x, name) for x in columns] for name in ("indices", "values")}
    shapes = [x.dense_shape for x in columns]
    return raw.SparseCrossHashed(**parts, shapes=shapes, dense_inputs=[], num_buckets=0, strong_hash=False, salt=[1, 2])


def counted(x, weights):
    settings = [{}, {"weights": weights, "minlength": 20}, {"maxlength": 3}, {"binary_output": True, "axis": 0}]
    return [sparse.bincount(x, **{"axis": -1, **each}) for each in settings]


def keras_counts(ids, weights):
    """Keras' layers that give a sparse tensor, in a vocabulary that is too large for a dense one."""
    ids, weights = tf.reshape(ids, [-1, 2]), tf.reshape(weights, [-1, 2])
    return (
        keras.layers.Hashing(2**40, output_mode="count", sparse=True)(ids),
        keras.layers.Discretization([1.0, 2.0], output_mode="multi_hot", sparse=True)(weights),
        keras.layers.CategoryEncoding(8, "count")(ids, count_weights=weights),
    )


def safe_lookups(x):
    """The forms that are shortened, with any weights that sum to 0, and some that only look like them."""
    ids, lookup = x.with_values(tf.cast(x.values, "int64") * 2), tf.nn.safe_embedding_lookup_sparse
    weights = x.with_values(1 - x.values)
    return (
        *(
            lookup(TABLE, ids, each, combiner, allow_fast_lookup=True)
            for each in (None, weights)
            for combiner in COMBINERS
        ),
        lookup(TABLE, ids, weights, default_id=3),
        lookup(TABLE, ids, weights, "sqrtn", max_norm=2.0),
        lookup([TABLE[:3], TABLE[3:]], ids),
        sparse.reshape(x, [tf.shape(x)[0], -1]).dense_shape,
    )


def weighted_ids(_):
    return [(i64(x), awkward("float32")[: len(x)]) for x in ([3, 0, 3, 3, 9, 7], [1, 1], [], [2, -1])]


def ragged_ids(_):
    rows = [([3, 3, 0, 9, 3], [2, 0, 3]), ([], [0, 0]), ([4], [1]), ([], []), ([-1], [1])]
    return [(i64(x), awkward("float32")[: len(x)], i64(lengths)) for x, lengths in rows]


def parts_of(texts, unit):
    windows = [(0, 3), (0, 0), (1, 2), (-2, 1), (-1, 5), (2, -1), (0, 2**31 - 1)]
    # A part of the bytes may be no text, so it is compared by its hash.
    return [strings.to_hash_bucket_fast(strings.substr(texts, *each, unit), 2**62) for each in windows]


WORDS = [(np.array(["Zürich", "日本語", "a\x01\x02b\n", "𐐀ab"], object),), *each_text("ab", "a", ""), SENTENCES[2]]
WINDOWS = [
    (WORDS[0][0][:, None], i32(starts), i32(counts))
    for starts, counts in [
        ([0, 2, 3], [2, 9, 0]),
        ([-3], [2]),
        ([1], [-1]),
        ([-1], [-1]),
        ([4], [1]),
        ([-9], [1]),
        ([], []),
    ]
]
FLOATS = [0.5, 1.5, 2.5, 0.125, 0.9999996, 1e-7, 16_777_216, 1e9, 2**63, 123_456_789e12, 3.4e38, -np.nan, -1e-9]

CASES = [
    Case(
        "sparse reorder",
        of_sparse(lambda x: (sparse.reorder(x), sparse.transpose(x))),
        tensors(*UNORDERED, *ORDERED, *OUTSIDE, WIDE),
        ("float32", "string", "bool"),
    ),
    Case(
        "sparse concat",
        of_sparse(lambda x: [sparse.concat(axis, [x, sparse.retain(x, x.indices[:, 1] > 0), x]) for axis in (0, -1)]),
        tensors(*ORDERED, UNORDERED[0], *OUTSIDE, WIDE),
        ("int64", "string"),
    ),
    Case(
        "sparse concat of other shapes",
        of_sparse(lambda x: sparse.concat(1, [x, sparse.transpose(x)])),
        tensors(UNORDERED[0], *ORDERED),
        FLOAT,
    ),
    Case(
        "sparse slice",
        of_sparse(sparse.slice),
        lambda dtype: [
            (*x, i64(start), i64(size))
            for x in tensors(*ORDERED, UNORDERED[0], WIDE)(dtype)
            for start, size in [
                ([0, 1], [3, 2**60]),
                ([1, 0], [9, 1]),
                ([7, -1], [1, 2]),
                ([0, 0], [1, -1]),
                ([0], [1]),
            ]
        ],
        ("float32", "string"),
    ),
    Case(
        "sparse split",
        of_sparse(lambda x: (sparse.split(x, 2, -1), sparse.split(x, 2, 0))),
        tensors(*ORDERED, *UNORDERED),
        FLOAT,
    ),
    Case(
        "sparse by dense",
        of_sparse(lambda x, y: (x * y, x * y[:1, None], x * y[0], x / (y + 1), x * tf.ones(x.dense_shape, y.dtype))),
        lambda dtype: [
            *tensors(*ORDERED, *UNORDERED, *OUTSIDE, more=lambda dtype: [small(dtype)[:3]])(dtype),
            *(tensors(ORDERED[0], more=lambda dtype, y=y: [np.array(y, dtype)])(dtype)[0] for y in ([2], [1, 2], [-1])),
        ],
        ("float32", "int32"),
    ),
    Case(
        "sparse reductions",
        of_sparse(reductions),
        tensors(*ORDERED, *UNORDERED, *OUTSIDE, values=lambda dtype: small(dtype) - 4),
        ("float32", "int64"),
    ),
    Case(
        "sparse sums with NaN",
        of_sparse(lambda x: [sparse.reduce_sum(x, 1), sparse.reduce_sum(x, 0, output_is_sparse=True)]),
        tensors(*ORDERED, WIDE),
        FLOAT,
    ),
    Case(
        "sparse reductions of three axes",
        of_sparse(lambda x: [sparse.reduce_max(x, 1, output_is_sparse=each) for each in (False, True)], 3),
        tensors(([[1, 0, 2], [0, 1, 0], [1, 1, 2]], [2, 2, 3]), ([], [2, 0, 1]), values=small),
        FLOAT,
    ),
    Case(
        "sparse with sparse",
        of_sparse(
            lambda x: (
                *(sparse.add(x, shifted(x), threshold) for threshold in (0, 3)),
                sparse.maximum(x, shifted(x)),
                sparse.minimum(x, shifted(x)),
                sparse.add(x, tf.ones(x.dense_shape, x.dtype)),
            )
        ),
        tensors(*ORDERED[:3], values=small),
        ("float32", "int64"),
    ),
    Case("sparse softmax", of_sparse(sparse.softmax), tensors(*ORDERED, UNORDERED[0], values=small), FLOAT),
    Case(
        "safe lookups",
        of_sparse(safe_lookups),
        tensors(*ORDERED, UNORDERED[0], *OUTSIDE, values=lambda _: np.float32([0, 2, -1, 1, 0.5])),
    ),
    Case(
        "row ids",
        lambda splits: tf.ragged.row_splits_to_segment_ids(splits, out_type="int64"),
        [(i32(each),) for each in ([0, 2, 2, 5], [0], [0, 0], [3, 4], [0, 3, 1, 2])],
    ),
    Case(
        "sparse crosses",
        of_columns(
            lambda ids, words, city: (
                sparse.cross_hashed([(a := ids.to_sparse()), city, (b := words.to_sparse())], 1000),
                sparse.cross_hashed([b, a, b, tf.concat([city, city], 1)], hash_key=7),
                sparse.cross_hashed([a]),
                without_key(a, b),
                sparse.cross([b, a]),
            )
        ),
        columns,
    ),
    Case(
        "ragged crosses",
        of_columns(
            lambda ids, words, city: (
                tf.ragged.cross_hashed([city, city, words.to_sparse(), ids], 1000),
                tf.ragged.cross_hashed([ids.with_row_splits_dtype("int32"), city]),
                tf.ragged.cross([words, city, ids]),
            )
        ),
        columns,
    ),
    Case(
        "crosses of bad splits",
        lambda x, splits: tf.ragged.cross_hashed([tf.RaggedTensor.from_row_splits(x, splits, validate=False)]),
        [(i64([4, 5, 6]), i64(each)) for each in ([0, 1, 3], [0, 1, 2], [1, 2, 3], [0, 2, 1, 3], [0, 5])],
    ),
    Case("sparse counts", lambda *x: counted(*(tf.reshape(each, [-1, 2]) for each in x)), weighted_ids),
    Case(
        "sparse counts of rows",
        lambda ids, weights, lengths: [
            counted(*(form(tf.RaggedTensor.from_row_lengths(each, lengths)) for each in (ids, weights)))
            for form in (tf.identity, tf.RaggedTensor.to_sparse)
        ],
        ragged_ids,
    ),
    Case("sparse Keras layers", keras_counts, weighted_ids),
    Case(
        "regex_full_match",
        lambda x: [
            strings.regex_full_match(x, each)
            for each in (r"\pL+ .", "", ".*", "(?s).+", "Σ|a,b", r"(?i)i̇zmir|straße.*", r"(?m)^a.*$\s", r".\Q,b")
        ],
        SENTENCES,
    ),
    Case("string lengths", lambda x: (strings.length(x), strings.length(x, "UTF8_CHAR")), [*SENTENCES, *WORDS]),
    Case("length of a split character", lambda x: strings.length(strings.substr(x, 0, 2)), WORDS),
    Case("substr", lambda x: [parts_of(x, unit) for unit in ("BYTE", "UTF8_CHAR")], WORDS),
    Case(
        "substr of fed windows",
        lambda *x: strings.to_hash_bucket_fast(strings.substr(*x), 2**62),
        WINDOWS,
    ),
    Case("characters of fed windows", lambda *x: strings.substr(*x, "UTF8_CHAR"), WINDOWS),
    Case(
        "as_string of floats",
        lambda x: [tf.as_string(x, precision=each) for each in (-1, 0, 2, 12)],
        lambda dtype: [
            (x,)
            for x in (
                awkward(dtype),
                np.float32(FLOATS[: 6 if dtype == "float16" else None]).astype(dtype),
                awkward(dtype)[:0],
            )
        ],
        ("float32", "float16", "float64"),
        refused={"float64": "AsString.*float32"},
    ),
]
