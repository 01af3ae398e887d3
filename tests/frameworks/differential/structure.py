"""Ops that move elements: shapes, slices, gathers, scatters, segments, ragged and sparse tensors."""

import numpy as np
import tensorflow as tf

from tests.frameworks.cases import FLOATS, INTEGERS, MOVED, WIDE, Case, awkward, each_matrix, finite, matrices, small

raw = tf.raw_ops
i32, i64, f32 = np.int32, np.int64, np.float32


def with_each(*others, values=awkward):
    """Return feeds that pair a 3 x 4 matrix with each of the other arguments in turn."""
    return lambda dtype: [
        (matrices(dtype, values)[0], *(each if isinstance(each, tuple) else (each,))) for each in others
    ]


def histories(dtype):
    """Values and the lengths of their rows."""
    return [(awkward(dtype)[: sum(lengths)], i64(lengths)) for lengths in ([3, 0, 1, 5], [0, 0, 0], [1], [])]


def ragged(function):
    return lambda values, lengths: function(tf.RaggedTensor.from_row_lengths(values, lengths))


def segments(*ids):
    def feeds(dtype):
        rows = (awkward if dtype in INTEGERS else small)(dtype).reshape(6, 2)
        with_nan = [(awkward(dtype).reshape(6, 2) / 1e3, i64(ids[0]))] if dtype in FLOATS else []
        return [(rows[: len(each)], i64(each)) for each in ids] + with_nan + [(rows[:2], i64(ids[0]))]

    return feeds


SORTED = segments([0, 0, 0, 2, 5, 5], [], [0, 0, 0, 0, 0, 99], [1, 0], [-1, 0])
UNSORTED = segments([2, 0, 2, -1, 2, 4], [], [3] * 6, [-5], [50])
SPARSE = [
    (i64(each).reshape(-1, 2), i64([5, 2**53 + 1, 7][: len(each)]), i64([4, 3]))
    for each in ([[0, 2], [2, 0], [2, 1]], [], [[2, 0], [0, 1]], [[1, 1], [1, 1]], [[0, -1]], [[4, 0]], [[0, 3]])
]
SCATTERS = [i64(each).reshape(-1, 1) for each in ([2, 0, 2], [], [0, -1], [3])]


def scatters(dtype):
    rows = matrices(dtype, awkward if dtype in INTEGERS else small)[0]
    with_nan = [(matrices(dtype)[0], SCATTERS[0], matrices(dtype)[0][::-1])] if dtype in FLOATS else []
    return [(rows, indices, rows[: len(indices)]) for indices in SCATTERS] + with_nan


def bounds(*triples):
    return lambda dtype: [tuple(np.array(each, dtype) for each in triple) for triple in triples]


CASES = [
    Case(
        "flatten", lambda x: (tf.reshape(x[..., None], [tf.shape(x)[0], -1]), tf.reshape(x, [-1])), each_matrix, MOVED
    ),
    Case("reshape of a transpose", lambda x: tf.reshape(tf.transpose(x), tf.shape(x)), each_matrix, MOVED),
    Case(
        "reshape by another's length",
        lambda x, y: tf.reshape(x, [tf.shape(y)[0], -1]),
        with_each([1, 2], [1] * 5, [1])("int64"),
    ),
    Case(
        "reshape to a fed shape",
        tf.reshape,
        [
            (x, i32(shape))
            for x in matrices("int64")
            for shape in ([2, 6], [-1, 2], [0, 5], [0, -1], [5, 0], [-2, -6], [-1, -1])
        ],
    ),
    Case(
        "shapes",
        lambda x: (tf.shape(x), tf.size(x), tf.rank(x), tf.shape_n([x, x[1:]]), tf.zeros_like(x)),
        each_matrix,
        MOVED,
    ),
    Case("broadcast_to", tf.broadcast_to, with_each([2, 3, 4], [0, 3, 4], [1, 3, 1], [2, 2, 4]), MOVED),
    Case(
        "broadcast shape",
        lambda x, y: tf.broadcast_dynamic_shape(tf.shape(x), y),
        with_each(i32([5, 1, 1]), i32([2]), i32([0, 3, 1]))("int64"),
    ),
    Case(
        "fill and tile",
        lambda x, n: (tf.fill([n, 2], x[0, 0]), tf.tile(x, [n, 2])),
        with_each(i32(2), i32(0), i32(-1)),
        (*MOVED, "float16"),
    ),
    Case(
        "stack and concat",
        lambda x: (tf.stack([x, x], -1), tf.concat([x, x[:, :1]], -1), tf.expand_dims(x, -2)),
        each_matrix,
        MOVED,
    ),
    Case("unstack and squeeze", lambda x: (tf.unstack(x, 3), tf.squeeze(x[:, 3:], 1)), each_matrix, MOVED),
    Case("split", lambda x: tf.split(x, 2, 1), each_matrix, MOVED),
    Case(
        "split by sizes",
        lambda x, n: (tf.split(x, [1, -1], 1), tf.split(x, [-1, n], 0)),
        with_each(i32(1), i32(0), i32(4)),
        ("int64",),
    ),
    Case(
        "slices",
        lambda x: [x[-2:0], x[:, ::-1], x[-9::-1], x[:, 9:-9:-2], x[None, ..., 1:, None], x[..., -2:], x[5:]],
        each_matrix,
        MOVED,
    ),
    Case("indices", lambda x: [x[-1], x[2, None, -4], x[None, :, 0, None], x[..., None, 1]], each_matrix, MOVED),
    Case(
        "fed slices",
        lambda x, a, b, c: [x[a:b], x[:, a:], x[:b, None], x[a:b:c], x[::c, :b:c]],
        with_each(
            *(tuple(i32(each)) for each in [(1, 3, 1), (-1, 0, -1), (-9, -9, -2), (2**24 + 1, 2**30, 2), (0, 1, 0)])
        )("int64"),
    ),
    Case("a long fed slice", lambda n: tf.shape(tf.zeros([2**24 + 9, 0])[:n, :]), [(i32(2**24 + 1),)]),
    Case("fed index", lambda x, i: (x[i], x[:, i]), with_each(*i32([1, -1, -3, 3, -4])), MOVED),
    Case(
        "slice",
        tf.slice,
        with_each(
            *(
                tuple(i32(each))
                for each in [
                    ([1, 2], [2, -1]),
                    ([3, 0], [0, 4]),
                    ([1, 2], [3, 1]),
                    ([-1, 0], [1, 1]),
                    ([0, 5], [1, -1]),
                ]
            )
        ),
        ("int64",),
    ),
    Case("constant slice", lambda x: tf.slice(x, [1, 0], [-1, 4]), each_matrix, ("int64",)),
    Case(
        "reverse",
        lambda x: (tf.reverse(x, [0]), tf.reverse(x, [-1, 0]), tf.roll(x, [5, -1], [0, -1]), tf.roll(x, [1], [1])),
        each_matrix,
        MOVED,
    ),
    Case(
        "reverse_sequence",
        lambda x, n: tf.reverse_sequence(x, n, 1, 0),
        with_each([4, 0, 2], [5, 1, 1], [-1, 1, 1]),
        ("int64",),
    ),
    Case(
        "pad",
        lambda x: tf.pad(x, [[1, 0], [2, 3]], constant_values=tf.constant(awkward(x.dtype.name)[1], x.dtype)),
        each_matrix,
        (*MOVED, "uint64", "uint8", "float64"),
    ),
    Case("fed pad", tf.pad, with_each(i32([[1, 0], [2, 3]]), i32([[0, 0], [-1, 0]])), ("int64", "float32")),
    Case(
        "pad to a length",
        lambda x: tf.pad(x, [[0, 0], [0, 4 - tf.shape(x)[1]]]),
        lambda t: [*each_matrix(t), (small(t)[None],)],
        ("int64",),
    ),
    *(
        Case(
            f"{mode} pad",
            lambda x, mode=mode: tf.pad(x, [[0, 0], [2, 3]], mode),
            lambda t: each_matrix(t)[:2],
            ("float32", "int64"),
        )
        for mode in ("reflect", "symmetric")
    ),
    Case(
        "range",
        tf.range,
        bounds((2, 9, 3), (5, 5, 1), (5, -3, -2), (5, 0, 1), (0, 5, 0), (1_700_000_001, 1_700_000_900, 200)),
        ("int64", "int32", "float64"),
    ),
    Case("range of floats", tf.range, bounds((0, 1000, 0.1), (1, 0, -0.25), (1, 0, 1)), ("float32",), error=2),
    Case(
        "sequence_mask",
        lambda n: (tf.sequence_mask(n), tf.sequence_mask(n, 2, tf.int64)),
        [(i32(n),) for n in ([3, 0, 1], [], [-1])],
    ),
    Case("repeat", lambda x, n: tf.repeat(x, n, 0), with_each([2, 0, 1], [0, 0, 0], [1, 1]), ("int64", "string")),
    Case(
        "gather",
        lambda x, i: (tf.gather(x, i), tf.gather(x, i[None], axis=-1)),
        with_each(i64([2, 0, 2]), i64([]), i64([-1]), i64([3])),
        MOVED,
    ),
    Case(
        "batched gather",
        lambda x, i: [tf.gather(x, i, batch_dims=1), tf.gather(x[:, None], i, axis=-1, batch_dims=1)],
        lambda t: [
            *with_each(i32([[3], [0], [1]]), i32([[0], [-1], [0]]), i32([[0], [4], [0]]))(t),
            (matrices(t)[2], np.zeros((0, 2), i32)),
        ],
        MOVED,
    ),
    Case(
        "gather_nd",
        lambda x, i: (tf.gather_nd(x, i), tf.gather_nd(x, i[:, :1])),
        with_each(i32([[2, 3], [0, 0]]), np.zeros((0, 2), i32), i32([[0, -1]]), i32([[3, 0]])),
        MOVED,
    ),
    Case(
        "gather_nd in batches",
        lambda x, i: tf.gather_nd(x, i, batch_dims=1),
        with_each(i32([[3], [0], [1]]), i32([[3], [-1], [1]]))("int64"),
    ),
    Case(
        "boolean_mask",
        lambda x: (tf.boolean_mask(x, x > 2), tf.boolean_mask(x, tf.reduce_any(x < 0, 1))),
        each_matrix,
        ("int64", "float32"),
    ),
    Case(
        "partition",
        lambda x, ids: tf.dynamic_partition(x, ids, 3),
        with_each(*map(i32, ([2, 0, 2], [3, 0, 0], [0, -1, 0], [0, 0]))),
        MOVED,
    ),
    Case(
        "stitch",
        lambda x, a, b: tf.dynamic_stitch([a, b], [x, x[::-1][:2]]),
        with_each(
            *(
                (i32(a), i32(b))
                for a, b in [([0, 1, 2], [2, 0]), ([4, 4, 1], [0, 6]), ([0, -1, 2], [3, 4]), ([0, 1], [2, 3])]
            )
        ),
        MOVED,
    ),
    Case("stitch of nothing", lambda x: tf.dynamic_stitch([tf.range(tf.shape(x)[0])], [x]), each_matrix, ("int64",)),
    Case("one_hot", lambda x, n: tf.one_hot(x, n), [(awkward("int64"), i32(n)) for n in (4, 0, -1)]),
    Case(
        "bincount",
        lambda x: (tf.math.bincount(x), tf.math.bincount(x, maxlength=3, axis=-1, binary_output=True)),
        [(i32(x),) for x in ([[3, 0, 3], [1, 9, 3]], np.zeros((0, 2)), [[0, -1]])],
    ),
    Case(
        "unique",
        lambda x: (tuple(tf.unique_with_counts(x)), raw.ListDiff(x=x, y=x[3:4]).out),
        lambda t: [(finite(t),), (finite(t)[:0],)],
        ("int64", "float32", "float16", "string"),
    ),
    Case(
        "searchsorted",
        lambda x, y: (tf.searchsorted(x, y), tf.searchsorted(x, y, "right")),
        lambda t: [(np.sort(finite(t))[:n], awkward(t)[:m]) for n, m in [(12, 12), (0, 2), (2, 0), (0, 0)]],
        WIDE,
    ),
    Case(
        "sets",
        lambda x, y: tf.sets.intersection(x, y),
        with_each(matrices("int64")[0][:, 1:], matrices("int64")[0][:2])("int64"),
    ),
    Case("scatter_nd", lambda x, i, u: tf.scatter_nd(i, u, tf.shape(x, tf.int64)), scatters, (*WIDE, "float16")),
    Case(
        "scatter of sums",
        lambda x, i, u: (tf.tensor_scatter_nd_add(x, i, u), tf.tensor_scatter_nd_sub(x, i, u)),
        scatters,
        WIDE,
    ),
    Case(
        "scatter of extremes",
        lambda x, i, u: (tf.tensor_scatter_nd_max(x, i, u), tf.tensor_scatter_nd_min(x, i, u)),
        scatters,
        WIDE,
    ),
    Case(
        "scatter of elements",
        lambda x, i: (tf.tensor_scatter_nd_update(x, i, x[0, :2]), tf.tensor_scatter_nd_add(x, i, x[0, :2])),
        with_each(*map(i32, ([[2, 3], [0, 1]], [[0, 0], [0, -1]], [[0, 0], [0, 4]]))),
        ("int64",),
    ),
    *(
        Case(f"segment_{kind}", getattr(tf.math, f"segment_{kind}"), SORTED, ("int64", "float32"))
        for kind in ("sum", "prod", "max", "min", "mean")
    ),
    *(
        Case(
            f"unsorted_segment_{kind}",
            lambda x, ids, kind=kind: getattr(tf.math, f"unsorted_segment_{kind}")(x, ids, 50),
            UNSORTED,
            ("int64", "float32"),
        )
        for kind in ("sum", "prod", "max", "min")
    ),
    Case(
        "segments of a matrix of ids",
        lambda x, ids: tf.math.unsorted_segment_mean(x, ids, 3),
        with_each(small("int32").reshape(3, 4) % 2, values=small),
        ("float32",),
    ),
    Case(
        "sparse segments",
        lambda x, i, ids: [
            tf.sparse.segment_sum(x, i, ids),
            tf.sparse.segment_mean(x, i, ids, 5),
            tf.sparse.segment_sqrt_n(x, i, ids),
        ],
        with_each(
            *(tuple(i32(each).reshape(2, -1)) for each in ([2, 0, 2, 0, 3, 3], [], [-1, 0], [0, 0, 1, 0], [0, 5])),
            values=small,
        ),
        ("float32", "float64"),
    ),
    Case("sparse to dense", lambda *x: tf.sparse.to_dense(tf.SparseTensor(*x), -1), SPARSE),
    Case(
        "sparse from dense",
        lambda x: (s := tf.sparse.from_dense(x), tf.sparse.to_dense(tf.sparse.reshape(s, [-1, 2]))),
        each_matrix,
        ("int64", "string"),
    ),
    Case(
        "sparse reshape",
        lambda i, v, s: tf.sparse.reshape(tf.SparseTensor(i, v, s), [2, -1, 2]),
        [*SPARSE[:4], (*SPARSE[1][:2], i64([3, 3]))],
    ),
    Case("fill_empty_rows", lambda *x: tf.sparse.fill_empty_rows(tf.SparseTensor(*x), 9), SPARSE),
    Case(
        "embedding bags",
        lambda ids: tf.nn.safe_embedding_lookup_sparse(f32(small("int32").reshape(6, 2)), tf.sparse.from_dense(ids)),
        [(i64(ids),) for ids in ([[0, 0], [3, 5], [-1, 1]], [[0, 0]], np.zeros((0, 2)), [[6, 1]])],
    ),
    Case(
        "ragged to dense",
        ragged(lambda x: [x.to_tensor(), x.to_tensor(shape=[5, 2]), x.to_sparse(), x.row_lengths(), x.value_rowids()]),
        histories,
        MOVED,
    ),
    Case("ragged slices", ragged(lambda x: [x[:, -2:], x[:, :2], x[1:], x[:, ::-1]]), histories, ("int64", "string")),
    Case(
        "ragged rows of rows",
        ragged(
            lambda x: [
                (y := x.with_values(tf.stack([x.values] * 2, 1))).to_tensor(shape=[None, 2, 2]),
                y.to_sparse(),
                y[:, -1:],
            ]
        ),
        histories,
        ("float32", "string"),
    ),
    Case(
        "nested ragged",
        ragged(
            lambda x: [
                (y := tf.RaggedTensor.from_row_splits(x, [0, 0, x.nrows()])).to_tensor(),
                y.to_sparse(),
                tf.gather(y, [[1, 0], [1, 1]]),
            ]
        ),
        histories,
        ("int64",),
    ),
    Case(
        "ragged gather",
        lambda x, i: tf.gather(tf.RaggedTensor.from_tensor(x, [2, 0, 4]), i),
        with_each(i64([2, 1, 2]), i64([1]), i64([]), i64([-1]), i64([3])),
        ("int64",),
    ),
    Case(
        "ragged reductions",
        ragged(lambda x: [each(x, 1) for each in (tf.reduce_sum, tf.reduce_max, tf.reduce_min)]),
        histories,
        ("int64", "float32"),
    ),
    Case(
        "ragged concat and mask",
        ragged(lambda x: [tf.concat([x, x], 1), tf.ragged.boolean_mask(x, x > 2)]),
        histories,
        ("int64",),
    ),
    Case(
        "invalid row lengths",
        ragged(lambda x: x.flat_values + 1),
        [(i64([1, 2]), i64(n)) for n in ([2, 0], [3, -1], [1])],
    ),
    Case(
        "ragged range",
        tf.ragged.range,
        bounds(([5, 0, 0], [0, 7, -7], [1, 3, -3]), ([0, 0], [0, 0], [1, 1]), ([], [], []), ([0], [1], [0])),
        WIDE,
    ),
]
