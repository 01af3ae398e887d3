"""Scatters that reduce, bags, bins, and the elements of a given rank."""

import numpy as np
import torch

from tests.frameworks.cases import Case, awkward, matrices, small
from tests.frameworks.torch_differential.structure import TWO, indices, positions_in_rows

F = torch.nn.functional
REDUCTIONS = ("sum", "prod", "mean", "amax", "amin")
FLOAT = ("float32",)
ALL_OF_A_TABLE = torch.arange(6)[:, None], torch.arange(2)  # With padding, PyTorch traces only a fixed shape.


def exact(dtype):
    """Return values whose sums are the same in any order, with a NaN and an infinity, or with integers that wrap."""
    if dtype == "bool" or np.dtype(dtype).kind != "f":
        return awkward(dtype)
    return np.array([3, -1, np.nan, 0.5, 3, -2, 5, -np.inf, 4, 9, -2, 6], dtype)


def rows_and_ids(dtype):
    """Return a target, ids and a row for each. Some ids repeat, are negative or too large, or lack their row."""
    x, rows = exact(dtype)[::-1].reshape(4, 3), exact(dtype).reshape(4, 3)
    each = indices([2, 0, 2, 2], [1, 1], [], [0, -1], [4], [-5])
    odd = [(x, each[0], rows[:3]), (x, each[1], rows[:2, :2]), (x[:0], each[2], rows[:0]), (x[:0], each[1], rows[:2])]
    return [(x, ids, rows[: len(ids)]) for ids in each] + odd


def every_way(reduce, *reductions):
    return lambda *inputs: [
        reduce(*inputs, reduction, include_self=each) for reduction in reductions for each in (True, False)
    ]


def by_expanded_ids(x, ids, rows, reduction, **options):
    return x.scatter_reduce(0, ids[:, None].expand(-1, rows.shape[1]), rows, reduction, **options)


def into_zeros(x, ids, rows, reduction, **options):
    return torch.zeros_like(x).scatter_reduce(0, ids.view(-1, 1).expand_as(rows), rows, reduction, **options)


def along_other_axes(x, ids, rows):
    stack, slices = torch.stack([x, x]), torch.stack([rows, rows.flip(0)])
    return (
        x.T.index_add(-1, ids.int(), rows.T, alpha=3),
        stack.index_reduce(1, ids, slices, "amax", include_self=False),
        stack.scatter_add(-2, ids[:, None].expand_as(slices), slices),
        x[:, 0].scatter_add(0, ids, rows[:, 0]),
    )


def edges(dtype):
    """Return features, and each edge's source, target and weight."""
    x, weights = exact(dtype).reshape(4, 3), small(dtype)
    pairs = [
        *(([1, 0, 3, 1, 1], [2, 2, 0, 2, 3]), ([], []), ([-1, 0], [0, 0]), ([0, 1], [0, -1])),
        *(([4], [0]), ([0], [4]), ([-5], [0]), ([0, 1], [0, 1, 2])),
    ]
    runs = [(x, *indices(*pair), weights[: len(pair[0])]) for pair in pairs]
    return [*runs, (*runs[0][:3], weights[:2])]


def bags(dtype):
    table, weights = small(dtype).reshape(6, 2) - 4, small(dtype) / 2
    pairs = [
        *(([1, 5, 0, 1, 3, 1], [0, 2, 2, 5]), ([1, 1, 2], [0, 2, 3]), ([], [0, 0]), ([4], [0])),
        *(([0, -1], [0, 1]), ([6], [0, 0]), ([1, 2], [1, 2]), ([1, 2], [0, 3]), ([1, 2], [0, 2**32 + 1])),
    ]
    return [(table, *indices(*pair), weights[: len(pair[0])]) for pair in pairs]


def in_every_mode(**options):
    def pooled(table, ids, offsets, weights):
        table = table[ALL_OF_A_TABLE] if "padding_idx" in options else table
        plain = [F.embedding_bag(ids, table, offsets, mode=mode, **options) for mode in ("sum", "mean", "max")]
        return *plain, F.embedding_bag(
            ids.int(), table, offsets.int(), None, 2, False, "sum", False, weights, **options
        )

    return pooled


def padded_ids(dtype):
    table, weights = small(dtype).reshape(6, 2), small(dtype).reshape(3, 4)
    each = indices([[1, 0, 5], [0, 0, 0]], [[2]], np.zeros((0, 2)), [[0, -1]], [[6]])
    return [(table, ids, weights[: len(ids), : ids.shape[1]]) for ids in each]


def pooled_embeddings(table, ids, weights):
    """Each reads its own rows, so that they can be left unmade."""
    sums = F.embedding(ids, table).sum(1), (F.embedding(ids, table + 1) * weights[..., None]).sum(-2, keepdim=True)
    return *sums, (table + 2)[ids].mean(1), (table + 3)[torch.stack([ids, ids])].sum(2)


def runs(*lists):
    return lambda dtype: [(exact(dtype).reshape(6, 2), each) for each in indices(*lists)]


def by_runs(name, **options):
    return lambda x, runs: [
        torch.segment_reduce(x, reduction, **{name: runs}, initial=initial, **options)
        for reduction in ("sum", "mean", "max", "min", "prod")
        for initial in (None, 2)
    ]


def weighted_ids(dtype):
    each = indices([1, 0, 3, 1], [2, -1], [7])
    return [(ids, small(dtype)[: len(ids)]) for ids in each] + [(each[0], small(dtype)[:3])]


def near_edges(dtype):
    x = (np.arange(-40, 81) / 30).astype(dtype)
    return [(x,), (np.nextafter(x, 9),), (x[:0],), (x[:1],), (np.full(3, 1e4, dtype),), (awkward(dtype),)]


def without_ties(dtype):
    x = np.array([3, 1, 7, 0, 8, 2, 5, 11, 4, 9, 10, 6]).astype(dtype)
    with_nan = [np.where(x % 5 == 2, np.nan, x).astype(dtype).reshape(3, 4)] if x.dtype.kind == "f" else []
    return [(each,) for each in (*matrices(dtype, lambda _: x), x[:1].reshape(1, 1), *with_nan)]


def each_matrix_and_ties(dtype):
    return [(x,) for x in matrices(dtype)] + [(small(dtype).reshape(2, 6) // 3,)]


CASES = [
    Case(
        "index_add",
        lambda x, i, rows: x.index_add(0, i, rows),
        lambda t: rows_and_ids(t)[:-1],
        (*TWO, "uint8", "bool", "float16"),
    ),
    Case(
        "index_reduce",
        every_way(lambda x, i, *r, **o: x.index_reduce(0, i, *r, **o), *REDUCTIONS[1:]),
        rows_and_ids,
        TWO,
    ),
    Case("scatter_reduce of rows", every_way(by_expanded_ids, *REDUCTIONS), rows_and_ids, TWO),
    Case("scatter_reduce of flags", every_way(by_expanded_ids, "sum", "prod", "amax"), rows_and_ids, ("bool",)),
    Case(
        "scatter_reduce into zeros", every_way(into_zeros, "mean", "amax", "prod"), lambda t: rows_and_ids(t)[:6], FLOAT
    ),
    Case(
        "scatter_reduce of elements",
        every_way(lambda x, i, *r, **o: x.scatter_reduce(1, i // 2 * 2, x.flip(1), *r, **o), *REDUCTIONS),
        lambda t: [(exact(t).reshape(3, 4), i) for _, i in positions_in_rows(t)],
        TWO,
    ),
    Case(
        "scatter_add of elements",
        lambda x, i: (x.T.scatter_add(0, i.T, x.T), x[None].scatter_add(2, i[None], x[None])),
        lambda t: [*positions_in_rows(t), (small(t).reshape(3, 4), *indices([[2**62]]))],
        TWO,
    ),
    Case("scatter of a sum", lambda x, i: x.scatter(1, i, 2, reduce="add"), positions_in_rows, ("int64",)),
    Case("scatters along other axes", along_other_axes, lambda t: rows_and_ids(t)[:6], TWO),
    Case(
        "scatters into a scalar",
        lambda x: (x[0].index_add(0, x[1].long() * 0, x[2]), x[0].scatter_reduce(0, x[1].long() * 0, x[2], "mean")),
        [(small("float32"),)],
    ),
    Case(
        "index_put of sums",
        lambda x, i, rows: (
            x.index_put((i,), rows, accumulate=True),
            x.index_put((i, i % 3 - 1), rows[:, 0], accumulate=True),
            x.index_put((i[:, None],), rows.sum(0).to(x.dtype), accumulate=True),
            torch.ops.aten.index_put(x.T, [None, i], rows.T, True),
        ),
        lambda t: rows_and_ids(t)[:6],
        (*TWO, "bool", "float16"),
    ),
    Case("messages", lambda x, i, j, w: x.index_add(0, j, x[i] * w[:, None]), edges, TWO),
    Case(
        "messages that wrap", lambda x, i, j, w: x.index_put((j,), w[:, None] * x.index_select(0, i), True), edges, TWO
    ),
    Case(
        "messages by scatters",
        lambda x, i, j, _: [by_expanded_ids(x, j, x[i], each, include_self=False) for each in ("mean", "amax")],
        lambda t: [
            *edges(t),
            (edges(t)[0][0], *indices([0, 1, 2], [1, 1]), small(t)),
            (edges(t)[0][0], *indices([0, 1, 9], [1, 1]), small(t)),
        ],
        FLOAT,
    ),
    Case("messages in a batch", lambda x, i, j, w: x.T.index_add(1, j, x.T[:, i] * w), edges, FLOAT),
    Case("embedding_bag", in_every_mode(), bags, ("float32", "float64", "float16")),
    Case("embedding_bag with padding", in_every_mode(padding_idx=1), bags, FLOAT),
    Case(
        "embedding_bag with a last offset",
        in_every_mode(include_last_offset=True),
        lambda t: bags(t)[:3] + bags(t)[6:],
        ("float32", "float64"),
    ),
    Case(
        "embedding_bag with both", in_every_mode(include_last_offset=True, padding_idx=1), lambda t: bags(t)[:3], FLOAT
    ),
    Case(
        "embedding_bag of a matrix",
        lambda x, i, w: (
            F.embedding_bag(i, x[ALL_OF_A_TABLE], padding_idx=0),
            F.embedding_bag(i, x, mode="sum", per_sample_weights=w),
        ),
        padded_ids,
        FLOAT,
    ),
    Case(
        "pooled embeddings",
        pooled_embeddings,
        lambda t: [*padded_ids(t), (padded_ids(t)[0][0], *indices([[], []]), np.ones((2, 0), t))],
        FLOAT,
    ),
    Case("segments by lengths", by_runs("lengths"), runs([2, 0, 4], [6], [1, 2], [-1, 7], [5, 2]), FLOAT),
    Case("segments by offsets", by_runs("offsets"), runs([0, 2, 2, 6], [1, 1, 3], [0], [0, 3, 2]), ("float64",)),
    Case(
        "segments in each lane",
        lambda x, n: [torch.segment_reduce(x.T, "max", axis=1, **{name: n}) for name in ("lengths", "offsets")],
        runs([[0, 2, 4], [1, 1, 4]], [[3, 3], [0, 6]], [[1, 2], [0, 6]]),
        FLOAT,
    ),
    Case(
        "weighted bincount",
        lambda i, w: (i.bincount(w), i.byte().bincount(w, minlength=6)),
        weighted_ids,
        (*TWO, "float64"),
    ),
    Case("histc", lambda x: (x.histc(30, -1, 2), x.histc(7, 0.1, 0.8)), near_edges, ("float32", "float64", "float16")),
    Case("histc of the data's range", lambda x: x.histc(12), near_edges, ("float32", "float64")),
    Case(
        "topk",
        lambda x: (x.topk(2).values, x.topk(x.shape[0] // 2, 0, False).values),
        each_matrix_and_ties,
        (*TWO, "uint8", "float16"),
    ),
    Case(
        "indices of topk",
        lambda x: (x.topk(1, 0), x.topk(2, sorted=False).indices.sort().values, x.sum().topk(1)),
        without_ties,
        TWO,
    ),
    Case("kthvalue", lambda x: (x.kthvalue(3), x.kthvalue(1, 0, keepdim=True)), lambda t: without_ties(t)[:5], TWO),
    Case(
        "kthvalue of ties",
        lambda x: x.kthvalue(x.shape[1] - 1).values,
        lambda t: each_matrix_and_ties(t) + without_ties(t),
        TWO,
    ),
    Case(
        "median",
        lambda x: (x.median(-1), x.T.median(0, keepdim=True), x.nanmedian(1)),
        each_matrix_and_ties,
        (*TWO, "uint8"),
    ),
    Case(
        "median of all",
        lambda x: (x.median(), x.nanmedian(), x.sum().median(0)),
        each_matrix_and_ties,
        (*TWO, "float64"),
    ),
]
