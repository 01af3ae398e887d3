"""Embedding lookups, reductions over ragged rows, and the other ops that are built of segment reductions."""

import numpy as np
import tensorflow as tf

from tests.frameworks.cases import Case, awkward, small
from tests.frameworks.differential.structure import SORTED, UNSORTED, i32, i64, raw

FLOAT = ("float32",)
TABLE = tf.constant(small("float32").reshape(6, 2) - 4)
COMBINERS = ("sum", "mean", "sqrtn")


def histories(*others):
    """Return feeds of ids, their weights and the lengths of their rows."""
    usual = [([1, 5, 1, 0, 3], [2, 0, 3, 0]), ([], [0, 0]), ([2], [1]), ([6], [1]), ([0, -1], [2])]
    return [(i64(ids), small("float32")[: len(ids)] - 1, i64(lengths)) for ids, lengths in (*usual, *others)]


def looked_up(lookup, as_sparse):
    def function(ids, weights, lengths):
        ids, weights = (tf.RaggedTensor.from_row_lengths(each, lengths) for each in (ids, weights))
        ids, weights = (ids.to_sparse(), weights.to_sparse()) if as_sparse else (ids, weights)
        return [lookup(TABLE, ids, each, combiner) for combiner in COMBINERS for each in (None, weights)]

    return function


def over_ragged_rows(ids, _, lengths):
    rows = tf.gather(TABLE, tf.RaggedTensor.from_row_lengths(ids, lengths))
    return [reduce(rows, 1) for reduce in (tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min, tf.reduce_prod)]


def edges(dtype):
    """Return features, and each edge's source, target and weight. A dropped edge must still have a source."""
    pairs = [([1, 0, 3, 1], [2, 2, -1, 3]), ([], []), ([-1], [0]), ([0], [4]), ([4], [-1]), ([0, 1], [0, 1, 2])]
    runs = [(small(dtype).reshape(4, 3), i64(i), i32(j), small(dtype)[: len(i)]) for i, j in pairs]
    return [*runs, (*runs[0][:3], small(dtype)[:1]), (*runs[0][:3], small(dtype)[:2])]


def messages(x, sources, targets, weights):
    rows = tf.gather(x, sources)
    return (
        tf.math.unsorted_segment_sum(rows * weights[:, None], targets, tf.shape(x)[0]),
        tf.math.unsorted_segment_max(rows, targets, 4),
    )


def matrices_of_ids(_):
    ids = small("int64").reshape(3, 4) % 3
    return [(ids, each) for each in (ids[::-1] - 1, ids.reshape(4, 3), ids + 2)] + [(ids[:0], ids[:0])]


def sparse_matrices(dtype):
    places = ([[2, 0], [0, 2], [2, 1], [2, 0]], [], [[0, -1]], [[3, 0]], [[0, 3]])
    runs = [
        (i64(each).reshape(-1, 2), small(dtype)[: len(each)], i64([3, 3]), small(dtype)[:9].reshape(3, 3))
        for each in places
    ]
    return [*runs, (*runs[0][:2], i64([4, 4]), runs[0][3])]


def sparse_products(places, values, shape, dense):
    sparse = tf.SparseTensor(places, values, shape)
    products = [tf.sparse.sparse_dense_matmul(sparse, dense, each, each) for each in (False, True)]
    return *products, tf.sparse.sparse_dense_matmul(dense, sparse)


def weighted_values(dtype):
    each = [i32(x) for x in ([[3, 0, 3], [1, 9, 3]], np.zeros((0, 2)), [[0, -1]])]
    return [(x, awkward(dtype)[::-1][: x.size].reshape(x.shape) // 4) for x in each]


def coordinates(dtype):
    target = small(dtype).reshape(2, 3, 2)
    each = [i32(x).reshape(len(x), 1, 2) for x in ([[1, 2], [0, 0], [1, 2]], [], [[0, 3]], [[1, -1]])]
    return [(target, places, target[0, : len(places), None]) for places in each]


CASES = [
    Case("embedding_lookup_sparse", looked_up(tf.nn.embedding_lookup_sparse, True), histories()),
    Case("ragged embedding_lookup_sparse", looked_up(tf.nn.embedding_lookup_sparse, False), histories()),
    Case("safe_embedding_lookup_sparse", looked_up(tf.nn.safe_embedding_lookup_sparse, True), histories()),
    Case("ragged safe_embedding_lookup_sparse", looked_up(tf.nn.safe_embedding_lookup_sparse, False), histories()),
    Case("reductions of ragged rows", over_ragged_rows, histories(([], []))),
    Case(
        "repeat",
        lambda x, n: (tf.repeat(x, n), tf.repeat(tf.stack([x, x], 1), tf.cast(n, "int32"), 0)),
        [
            (awkward("int64")[:length], i64(n))
            for length, n in [(3, [2, 0, 3]), (2, [-1, 2]), (2, [3]), (0, []), (3, [1, 1])]
        ],
    ),
    Case("messages", messages, edges, ("float32", "int64")),
    Case(
        "segments of gathered matrices",
        lambda i, j: tf.math.unsorted_segment_sum(tf.gather(TABLE, i), j, 3),
        matrices_of_ids,
    ),
    Case(
        "pooled embeddings",
        lambda i, j: (
            tf.reduce_mean(tf.gather(TABLE, i), 1),
            tf.reduce_sum(tf.where(j[:1, :, None] > 0, tf.gather(TABLE + 2, i), 0.0), 1),
            tf.reduce_sum(tf.gather(TABLE + 1, i) * tf.cast(j > 0, "float32")[..., None], 1),
        ),
        [*matrices_of_ids(None), (np.zeros((2, 0), i64),) * 2, (i64([[-1]]),) * 2],
    ),
    Case(
        "segments of short types",
        lambda x, ids: (tf.math.segment_sum(x, ids), tf.math.segment_max(x, ids), tf.math.segment_mean(x, ids)),
        lambda t: SORTED(t)[:5],
        ("int32", "float16", "float64"),
    ),
    Case(
        "unsorted means",
        lambda x, ids: (tf.math.unsorted_segment_mean(x, ids, 50), tf.math.unsorted_segment_sqrt_n(x, ids, 50)),
        UNSORTED,
        FLOAT,
    ),
    Case(
        "unsorted extremes of short types",
        lambda x, ids: tf.math.unsorted_segment_max(x, ids, 50),
        UNSORTED,
        ("uint8", "float16"),
    ),
    Case("sparse_dense_matmul", sparse_products, sparse_matrices, ("float32", "float64", "int32")),
    Case(
        "weighted bincount",
        lambda x, w: (tf.math.bincount(x, w, minlength=11), tf.math.bincount(x, w, maxlength=3, axis=-1)),
        weighted_values,
        ("int64", "float64"),
    ),
    Case(
        "bincount with weights or none",
        lambda x, w: raw.DenseBincount(input=x, size=4, weights=w),
        [(i32([1, 3, 1, 5]), np.float32(w)) for w in ([1, 2, 4, 8], [], [1, 2])],
    ),
    Case(
        "ragged bincount",
        lambda x, w, n: tf.math.bincount(*(tf.RaggedTensor.from_row_lengths(each, n) for each in (x, w)), axis=-1),
        histories(),
    ),
    Case(
        "sparse bincount",
        lambda x, w, n: [
            tf.math.bincount(*(tf.RaggedTensor.from_row_lengths(each, n).to_sparse() for each in (x, w)), axis=axis)
            for axis in (0, -1)
        ],
        histories(),
    ),
    Case(
        "bincount of coordinates",
        lambda i, x: raw.SparseBincount(indices=i, values=x, dense_shape=i64([2, 2]), size=3, weights=np.float32([])),
        [(i64([[0, 0], last]), i32(x)) for last in ([1, 1], [2, 1], [1, -1]) for x in ([1, 2], [3, -1], [1])],
    ),
    Case(
        "scatters by two coordinates",
        lambda x, i, u: (tf.scatter_nd(i, u, tf.shape(x)), tf.tensor_scatter_nd_add(x, i, u)),
        coordinates,
        ("float32", "uint8"),
    ),
    Case(
        "scatters that ignore bad indices",
        lambda x, i, u: raw.TensorScatterMin(tensor=x, indices=i, updates=u, bad_indices_policy="IGNORE"),
        coordinates,
        FLOAT,
    ),
]
