"""Ops that move, pick and make elements."""

import numpy as np
import torch

from tests.frameworks.cases import Case, awkward, each_matrix, each_vector, matrices, small
from tests.frameworks.torch_differential.harness import ALL, IDS

F = torch.nn.functional
TWO = ("int64", "float32")


def indices(*lists):
    return [np.array(each, np.int64) for each in lists]


def rows_by_id(dtype):
    """Return feeds that include a negative id, an id past either end, and no ids."""
    x = awkward(dtype).reshape(4, 3)
    return [(x, ids) for ids in indices([2, 0, 3], [1, -1], [4], [-5], [], [1])] + [(x[:0], *indices([0]))]


def positions_in_rows(dtype):
    x = awkward(dtype).reshape(3, 4)
    return [(x, i) for i in indices([[3, 0], [1, 2], [0, 1]], [[0, -1]] * 3, [[4]] * 3, [[1]], [[0]] * 4, [[]] * 3)]


def masks(dtype):
    x, mask = awkward(dtype).reshape(4, 3), np.array([True, False, True, False])
    return [(x, mask), (x, ~(mask | ~mask)), (x, mask[:3]), (x, mask[:1]), (x[:3], mask), (x[:0], mask[:0])]


def each_length(dtype):
    return [(small(dtype)[:length],) for length in (12, 7, 3, 2, 1, 0)]


def runs_of(dtype):
    x = awkward(dtype)[[10, 10, 0, 4, 1, 1, 3, 8, 11, 11, 11, 0]]
    rows = np.repeat(x.reshape(4, 3), 2, axis=0)
    return [(x.reshape(3, 4),), (rows,), (rows.T,), (x[:1].reshape(1, 1),), (np.full((2, 2), 2**31 - 1).astype(dtype),)]


def two_batches(dtype):
    x = small(dtype).reshape(4, 3)
    return [(x, x[:, :2]), (x[:1], x[:1]), (x[:0], x[:0]), (x, x[:, :0]), (x, x[:0]), (x[:0], x[:1]), (x, x[:3])]


def sorted_rows(dtype):
    rows = np.sort(small(dtype).reshape(3, 4))
    return [(rows, rows[:, :2]), (rows[:1], rows), (rows, rows[:1]), (rows[:0], rows[:0])]


def labels(_):
    scores = small("float32").reshape(3, 4)
    return [(scores, each) for each in indices([0, 3, 1], [0, -100, 1], [0, -1, 1], [0, 4, 1], [0, 1])]


def padded_rows(dtype):
    """Return feeds that include a row that is all padding."""
    x, keeps = np.sin(np.arange(48, dtype=dtype)).reshape(2, 4, 3, 2), np.array([[1, 1, 0], [0, 0, 0]], bool)
    return [
        (x, keeps),
        (x[:1], keeps[:1]),
        (x[:, :, :1], keeps[:, :1]),
        (x[:, :, :0], keeps[:, :0]),
        (x[:0], keeps[:0]),
    ]


def attended(x, keeps):
    attend, mask = F.scaled_dot_product_attention, keeps[:, None, None]
    bias = x[..., :1].mT.masked_fill(~mask, -torch.inf)
    masked = attend(x, x, x, mask), attend(x, x, x, bias, scale=2), attend(x[:, 0], x[:, 1], x[:, 2], mask[:, 0])
    return *masked, attend(x, x.repeat(1, 1, 2, 1), x.repeat(1, 1, 2, 1), is_causal=True)


def written(write):
    def function(x, *others):
        x = x.clone()
        write(x, *others)
        return x

    return function


def ids(_):
    return [(each,) for each in indices([1, 0, 3, 1], [2, -1], [7], [], [0])]


CASES = [
    Case("embedding", lambda x, i: F.embedding(i, x), rows_by_id, TWO),
    Case("index_select", lambda x, i: (x.index_select(0, i), x.T.index_select(-1, i.int())), rows_by_id, ALL),
    Case("indexing", lambda x, i: (x[i], x.T[:, i], x[i.int(), 1], x[i[:, None], i % 3]), rows_by_id, ALL),
    Case("take", lambda x, i: x.take(i * 3), rows_by_id, TWO),
    Case("gather", lambda x, i: x.gather(1, i), positions_in_rows, ALL),
    Case("scatter", lambda x, i: (x.scatter(1, i, 1), x.scatter(1, i, x.flip(0))), positions_in_rows, ALL),
    Case("index_copy", lambda x, i: x.index_copy(0, i, x[i % 2]), lambda t: rows_by_id(t)[:-1], TWO),
    Case("index_fill", lambda x, i: x.index_fill(0, i, 7), rows_by_id, TWO),
    Case("assignment by index", written(lambda x, i: x.__setitem__(i, 1)), rows_by_id, ALL),
    Case("assignment by mask", written(lambda x, m: x.__setitem__(m, 1)), masks, ALL),
    Case("assignment of a selection", written(lambda x, m: x.__setitem__(m, x[m] * 2)), masks, TWO),
    Case("assignment to a slice", written(lambda x: x[:, 1:].copy_(x[:, :-1] + 1)), each_matrix, TWO),
    Case(
        "assignments to other slices",
        lambda x: [written(lambda x, part=part: x[..., part].fill_(1))(x) for part in np.s_[-1:, :-9, 3:1, 1:3, ::2]],
        each_matrix,
        ("int64", "bool"),
    ),
    Case("masks", lambda x, m: (x[m], x.T[:, m], x[m, 1:], x[x != 0]), masks, ALL),
    Case("masked_select", lambda x, m: (x.masked_select(m[:, None]), x[:, 0].masked_select(m)), masks, TWO),
    Case("masked_scatter", lambda x: x.masked_scatter(x > 2, x * 2), each_matrix, TWO),
    Case(
        "nonzero",
        lambda x: (x.nonzero(), *torch.where(x), x.sum().nonzero(), x.nonzero_static(size=9)),
        each_matrix,
        ALL,
    ),
    Case("one_hot", lambda i: F.one_hot(i, 4), ids),
    Case("bincount", lambda i: (i.bincount(), i.int().bincount(minlength=5)), ids),
    Case("repeat_interleave", lambda i: (i.repeat_interleave(2), i.repeat_interleave(i)), ids),
    Case("repeats by a length", lambda x: x.repeat_interleave(x.shape[1], 0), each_matrix, ("int64",)),
    Case("repeats of each", lambda x, i: x.repeat_interleave(i), [indices([4, 5], [2, 0]), indices([4, 5, 6], [1, 1])]),
    Case("an input as it is", lambda x: x.t(), each_length, ("int64",)),
    Case("losses", lambda x, i: (F.cross_entropy(x, i), F.nll_loss(x, i, reduction="none")), labels),
    Case(
        "unique_consecutive",
        lambda x: [x.unique_consecutive(True, True, dim) for dim in (None, 0, -1)],
        runs_of,
        ("int64", "int32", "float32", "bool"),
    ),
    Case(
        "unique_consecutive, and what reads its shape",
        lambda x: [
            (y[y != 0], y.sum(-1), y.new_ones(y.shape)) for y in (x.unique_consecutive(dim=-1), x.unique(dim=-1))
        ],
        runs_of,
        ("int64",),
    ),
    Case("unique_consecutive of few", lambda x: x.unique_consecutive(True, True), each_length, IDS),
    Case("unique", lambda x: x.unique(return_inverse=True, return_counts=True), each_matrix, IDS),
    Case("searchsorted by row", torch.searchsorted, sorted_rows, TWO),
    Case("slices", lambda x: (x[:5], x[1:], x[-3:], x[::2], x[2:4], x[1:] - x[:-1], x.diff()), each_length, IDS),
    Case("lengths of slices", lambda x: x.sum() + x[:5].shape[0] + x[2:].shape[0], each_length, IDS),
    Case("chunks", lambda x: (*x.chunk(2), *x.view(-1, 1).repeat(1, 5).split(2, 1)), lambda t: each_length(t)[:4], IDS),
    Case("elements", lambda x: (x[0], x[-2]), each_length, IDS),
    Case("narrow", lambda x: (x.narrow(0, 1, 2), x.narrow(0, -2, 2)), each_length, IDS),
    Case("unfold", lambda x: x.unfold(0, 3, 2), each_length, IDS),
    Case("neighbours", lambda x: x.unfold(1, 2, 1), lambda t: [*each_matrix(t), (small(t)[:, None],)], IDS),
    Case("view", lambda x: x.view(-1, 2), each_length, IDS),
    Case("reshape", lambda x: (x.T.reshape(-1), x.reshape(x.shape[1], x.shape[0]), x.flatten()), each_matrix, TWO),
    Case("squeeze", lambda x: (x.squeeze(0), x.squeeze(), x[:, None].squeeze(-1)), each_length, IDS),
    Case("roll and flip", lambda x: (x.roll(1), x.roll((-1, 5), (0, -1)), x.flip(0), x.flip(0, 1)), each_matrix, ALL),
    Case("repeat", lambda x: (x.repeat(2, 1), x.tile(2), x[None].expand(2, -1, -1)), each_matrix, ALL),
    Case("pad", lambda x: (F.pad(x, (1, 2), value=1), F.pad(x, (0, 0, 2, 0))), each_matrix, ALL),
    Case("pad or cut to a length", lambda x: F.pad(x, (0, 5 - x.shape[0]), value=2**24 + 1), each_length, IDS),
    Case("triangles", lambda x: (x.tril(), x.triu(1), x.diagonal(), x[None].diagonal(-1, 2, 1)), each_matrix, ALL),
    Case("cat", lambda x, y: torch.cat([x, y], 1), two_batches, ALL),
    Case("cat of types", lambda x: torch.cat([x, x.int(), x > 0]), each_vector, IDS),
    Case("stack", lambda x, y: torch.stack([x[:, :1].sum(1), y.sum(1)], 1), two_batches, TWO),
    Case("halves of an odd row", lambda x: (x[:, :1], x[:, 1:3]), [[matrices("int64")[1]]]),
    Case("meshgrid", lambda x: (*torch.meshgrid(x, x, indexing="ij"), x.outer(x)), each_length, IDS),
    Case(
        "ranges",
        lambda x: [torch.arange(x.shape[0]), torch.arange(2**53, 2**53 + x.shape[0]), torch.arange(0, 1e3, 0.1)],
        each_length,
        ("int64",),
        error=1,
    ),
    Case("range to a value", lambda x: torch.arange(x.item()), [indices(3), indices(0), indices(-1)]),
    Case(
        "constants",
        lambda x: (torch.full_like(x, 1), torch.full(x.shape, 2**53 + 1), x.new_zeros(x.shape), torch.ones_like(x)),
        each_matrix,
        ALL,
    ),
    Case("eye", lambda x: torch.eye(x.shape[0], dtype=x.dtype), each_length, TWO),
    Case("attention", attended, padded_rows, ("float32", "float64"), floor=16),
    Case("views of decompositions", lambda x: torch.ops.aten._unsafe_view(x, x.shape[::-1]), each_matrix, ("int64",)),
    Case("shuffle", lambda x: x[torch.randperm(x.shape[0])].sort().values, each_length, IDS),
]
