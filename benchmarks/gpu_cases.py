"""The work that benchmarks/gpu.py times, with the best way that we know to do each in PyTorch and in CuPy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from benchmarks.work import Work

LOOKUP_TARGET, DISTINCT_TARGET, PARITY_TARGET = 3, 2, 1


@dataclass
class Case:
    op: str
    title: str
    inputs: Sequence[Tensor]
    in_torch: Callable[..., Any]
    in_cupy: Callable[..., Any] | None = None  # Its first argument is the cupy module.
    target: float | None = None  # The speed-up that we aim for: the faster peer's time over ours.
    work: dict[str, Any] = field(default_factory=dict)  # The other fields of Work.
    yardstick: str | None = None  # If PyTorch has no such op, the name of the other work that `in_torch` does.
    more_in_torch: dict[str, Callable[..., Any]] = field(default_factory=dict)  # PyTorch's other ways, by name.

    def run(self, options: onnxruntime.SessionOptions) -> list[Any]:
        work = Work(self.op, [each.cpu().numpy() for each in self.inputs], **self.work)
        session = onnxruntime.InferenceSession(work.model().SerializeToString(), options, ["CPUExecutionProvider"])
        return session.run(None, {f"in{i}": x for i, x in enumerate(work.inputs) if i != work.constant})

    def peers(self, cupy: Any) -> dict[str, Callable[[], Any]]:
        peers: dict[str, Callable[[], Any]] = {self.yardstick or "PyTorch": partial(self.in_torch, *self.inputs)}
        peers |= {name: partial(peer, *self.inputs) for name, peer in self.more_in_torch.items()}
        if cupy and self.in_cupy:
            peers["CuPy"] = partial(self.in_cupy, cupy, *map(cupy.asarray, self.inputs))
        return peers

    def check_peers(self, cupy: Any, ours: list[Any]) -> None:
        for name, peer in () if self.yardstick else self.peers(cupy).items():
            result = peer()
            for theirs, output in zip(result if isinstance(result, tuple) else (result,), ours, strict=True):
                if not np.array_equal(torch.as_tensor(theirs).cpu().numpy(), output):
                    raise AssertionError(f"{self.op}, {self.title}: {name} disagrees with onnx-ops")


def _scatter(order: Tensor, positions: Tensor) -> Tensor:
    return torch.empty_like(order).scatter_(0, order, positions)


def _first_seen_in_torch(x: Tensor) -> tuple[Tensor, ...]:
    values, inverse = torch.unique(x, return_inverse=True)
    positions = torch.arange(len(x), device=x.device)
    order = torch.full_like(values, len(x)).scatter_reduce_(0, inverse, positions, "amin").argsort()
    return values[order], _scatter(order, positions[: len(order)])[inverse]


def _first_seen_in_cupy(cupy: Any, x: Any) -> tuple[Any, ...]:
    values, firsts, inverse = cupy.unique(x, return_index=True, return_inverse=True)
    order = firsts.argsort()
    return values[order], order.argsort()[inverse]


def _index_of_in_torch(x: Tensor, keys: Tensor) -> Tensor:
    ordered, order = keys.sort(stable=True)
    positions = torch.searchsorted(ordered, x).clamp_(max=keys.shape[-1] - 1)
    return torch.where(ordered.gather(-1, positions) == x, order.gather(-1, positions), -1)


def _is_in_row_in_torch(x: Tensor, y: Tensor) -> Tensor:
    ordered = y.sort().values
    return ordered.gather(-1, torch.searchsorted(ordered, x).clamp_(max=y.shape[-1] - 1)) == x


def _sort_in_cupy(cupy: Any, x: Any) -> tuple[Any, ...]:
    order = cupy.argsort(x, kind="stable")
    return cupy.take_along_axis(x, order, -1), order


def _search_in_cupy(cupy: Any, ordered: Any, x: Any) -> Any:
    return cupy.searchsorted(ordered, x)


def _draw(values: Tensor, count: int) -> Tensor:
    return values[torch.randint(len(values), (count,), device=values.device)]


def _lookups(keys: Tensor) -> Iterator[Case]:
    size = len(keys)
    dense = torch.randperm(size // 5, device=keys.device)
    for title, pool, members, work in [
        ("a tenth as many scattered keys", keys[: size // 5], size // 10, {}),
        ("a tenth as many dense keys", dense, size // 10, {}),
        ("5 constant keys", keys[:10], 5, {"constant": 1}),
        ("1,000 constant keys", keys[:2000], 1000, {"constant": 1}),
    ]:
        case = partial(Case, title=title, inputs=[_draw(pool, size), pool[:members]], target=LOOKUP_TARGET, work=work)
        yield case("IsIn", in_torch=torch.isin, in_cupy=lambda cupy, x, y: cupy.isin(x, y))
        yield case(
            "ListDiff",
            in_torch=lambda x, y: x[torch.isin(x, y, invert=True)],
            in_cupy=lambda cupy, x, y: x[cupy.isin(x, y, invert=True)],
        )
        yield case("IndexOf", in_torch=_index_of_in_torch)
    for length, members in [(10_000, 500), (100, 20)]:
        x, y = (_draw(keys[: 2 * members], size // length * each).view(-1, each) for each in (length, members))
        yield Case("IsInRow", f"rows of {length:,} in {members}", [x, y], _is_in_row_in_torch, target=LOOKUP_TARGET)


def _distinct_values(keys: Tensor) -> Iterator[Case]:
    size = len(keys)
    for input_count in (4, 200):
        yield Case(
            "MultiUnique",
            f"{input_count} inputs",
            keys.chunk(input_count),
            lambda *inputs: torch.cat(inputs).sort().values.diff().all(),
            lambda cupy, *inputs: cupy.diff(cupy.sort(cupy.concatenate(inputs))).all(),
            DISTINCT_TARGET,
        )
    # Rank r has a share of about 1/r.
    skewed = keys[((size // 10) ** torch.rand(size, device=keys.device, dtype=torch.float64)).long()]
    for title, x in [("a tenth distinct", _draw(keys[: size // 10], size)), ("skewed", skewed)]:
        work = {"outputs": (0, 2), "attributes": {"sorted": 0}}
        yield Case(
            "Unique", f"first seen, {title}", [x], _first_seen_in_torch, _first_seen_in_cupy, DISTINCT_TARGET, work
        )
        yield Case(
            "Unique",
            f"sorted with counts, {title}",
            [x],
            partial(torch.unique, return_counts=True),
            lambda cupy, x: cupy.unique(x, return_counts=True),
            work={"outputs": (0, 3)},
        )
    rows = _draw(keys[: size // 1000 * 100].view(-1, 100), size // 100)
    yield Case("Unique", "rows of 100", [rows], partial(torch.unique, dim=0), work={"attributes": {"axis": 0}})


def _order(keys: Tensor, floats: Tensor) -> Iterator[Case]:
    size = len(keys)
    for title, x in [
        ("int64", keys),
        ("float32", floats),
        ("rows of 200", floats.view(-1, 200)),
        ("rows of 50,000", floats.view(-1, 50_000)),
    ]:
        yield Case(
            "Sort", title, [x], lambda x: tuple(x.sort(stable=True)), _sort_in_cupy, PARITY_TARGET, {"outputs": (0, 1)}
        )
    for title, count, work in [("a tenth as many", size // 10, {}), ("100 constants", 100, {"constant": 0})]:
        inputs = [floats[:count].sort().values, floats]
        yield Case("SearchSorted", f"in {title}", inputs, torch.searchsorted, _search_in_cupy, PARITY_TARGET, work)
    rows = floats.view(-1, 200)
    yield Case(
        "SearchSorted",
        "rows of 200 in 64",
        [rows[:, :64].sort().values, rows],
        torch.searchsorted,
        target=PARITY_TARGET,
    )
    order, positions = torch.randperm(size, device=keys.device), torch.arange(size, device=keys.device)
    yield Case(
        "InvertPermutation", "against a bare scatter", [order], partial(_scatter, positions=positions), target=0.77
    )


def _hashes(keys: Tensor, floats: Tensor) -> Iterator[Case]:
    yield Case("HashCode", "float32", [floats], torch.sum, target=0.7, yardstick="a sum")
    yield Case("HashBucket", "int64", [keys], torch.neg, work={"attributes": {"buckets": 1000}}, yardstick="a negation")
    yield Case("Fingerprint", "rows of 400 bytes", [floats.view(-1, 100)], torch.sum, yardstick="a sum")


def _top_k(title: str, x: Tensor, k: int) -> Case:
    """Only the values are compared, since the peers break ties in other ways."""

    def in_cupy(cupy: Any, x: Any, _: Any) -> Any:
        return cupy.sort(x)[..., : -k - 1 : -1].copy()

    return Case("TopK", title, [x, torch.tensor(k)], lambda x, _: x.topk(k).values, in_cupy, LOOKUP_TARGET)


def _best(floats: Tensor) -> Iterator[Case]:
    logits = torch.randn_like(floats)
    yield _top_k("50 of one lane", logits, 50)
    yield _top_k("1,000 of one lane", logits, 1000)
    yield _top_k("a tenth of one lane", logits, len(logits) // 10)
    yield _top_k("50 of each 50,000", logits.view(-1, 50_000), 50)
    yield _top_k("50 of each 50,000, ascending", logits.view(-1, 50_000).sort().values, 50)
    yield _top_k("50 of each 50,000, nearly all -inf", logits.where(floats < 1e-4, -torch.inf).view(-1, 50_000), 50)
    yield _top_k("10 of each 1,000", logits.view(-1, 1000), 10)
    yield _top_k("8 of each 64", logits[: len(logits) // 64 * 64].view(-1, 64), 8)


def _sum(title: str, data: Tensor, ids: Tensor, count: int, *indices: Tensor) -> Case:
    """PyTorch's `index_add_` and CuPy's `add.at` are atomic, so their sums can differ from run to run."""
    shape = (count, *data.shape[1:])

    def index_add(data: Tensor, ids: Tensor, _: Tensor, *indices: Tensor) -> Tensor:
        return data.new_zeros(shape).index_add_(0, ids, data[indices] if indices else data)

    def index_put(data: Tensor, ids: Tensor, _: Tensor, *indices: Tensor) -> Tensor:
        return data.new_zeros(shape).index_put_((ids,), data[indices] if indices else data, accumulate=True)

    def in_cupy(cupy: Any, data: Any, ids: Any, _: Any, *indices: Any) -> Any:
        sums = cupy.zeros(shape, data.dtype)
        cupy.add.at(sums, ids, data[indices] if indices else data)
        return sums

    others: dict[str, Callable[..., Any]] = {}
    sizes = ids.bincount(minlength=count)
    offsets = torch.cat([sizes.new_zeros(1), sizes.cumsum(0)])
    if not ids.diff().ge(0).all():
        if sizes.max() < 10**5:  # It takes a segment's rows one after another.
            others["repeatable index_put_"] = index_put
    elif indices:
        others["embedding_bag"] = lambda data, *_: embedding_bag(indices[0], data, offsets[:-1], mode="sum")
    else:
        others["segment_reduce"] = lambda data, *_: torch.segment_reduce(data, "sum", offsets=offsets, unsafe=True)
    inputs = [data, ids, torch.tensor(count), *indices]
    return Case("SegmentReduce", title, inputs, index_add, in_cupy, PARITY_TARGET, more_in_torch=others)


def _pools(floats: Tensor) -> Iterator[Case]:
    size, device = len(floats), floats.device
    numbers = (3 * floats).floor() - 1  # Their sums are exact in any order.

    def draw(limit: int, count: int) -> Tensor:
        return torch.randint(limit, (count,), device=device)

    for name, width in [("scalars", 1), ("rows of 32", 32), ("rows of 128", 128)]:
        rows = size // width
        data, count = numbers[: rows * width].view(rows, width).squeeze(1), rows // 10
        ids = draw(count, rows)
        yield _sum(f"{name}, sorted ids", data, ids.sort().values, count)
        yield _sum(f"{name}, random ids", data, ids, count)
        yield _sum(f"{name}, skewed ids", data, (count ** floats[:rows].flip(0).double()).long() - 1, count)
    yield _sum("scalars, one segment", numbers, draw(1, size), 1)
    rows = size // 64
    table = numbers[: rows * 64].view(rows, 64)
    yield _sum(
        "bags of 50 rows of 64", table, torch.arange(rows, device=device) // 50, rows // 50 + 1, draw(rows, rows)
    )
    nodes = rows // 10
    yield _sum("edges to rows of 64, ten for each node", table[:nodes], draw(nodes, rows), nodes, draw(nodes, rows))


def cases(size: int, device: str) -> Iterator[Case]:
    """Yield the cases, each of `size` elements. `size` must be a multiple of 50,000."""
    torch.manual_seed(0)
    keys, floats = torch.randint(-(2**62), 2**62, (size,), device=device), torch.rand(size, device=device)
    yield from _lookups(keys)
    yield from _distinct_values(keys)
    yield from _order(keys, floats)
    yield from _hashes(keys, floats)
    yield from _best(floats)
    yield from _pools(floats)
