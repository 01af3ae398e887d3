"""A piece of work for each path through the device kernels that allocates or launches in a way of its own."""

from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    op: str
    inputs: list
    attributes: dict = {}  # noqa: RUF012
    constant: bool = False


_rng = np.random.default_rng(0)
_order = _rng.permutation(20_000)
_x = _order % 5000 * 1_000_003
_keys, _rows = _x[:1000].copy(), _x.reshape(100, -1)
# Sums of these are exact in any order.
_table, _ids = (_x.reshape(-1, 8) % 9).astype(np.float32), _order[:2500] % 300

CASES = {
    "IsIn, tiny set": Case("IsIn", [_x, _keys[:8]]),
    "IsIn": Case("IsIn", [_x, _keys]),
    "IsIn, large set": Case("IsIn", [_x, _order]),
    "IsIn, constant": Case("IsIn", [_x, _keys], constant=True),
    "IsIn, bool": Case("IsIn", [_x > 0, _keys > 0]),
    "IsInRow": Case("IsInRow", [_rows, _keys.reshape(100, -1)]),
    "IndexOf": Case("IndexOf", [_x, _keys]),
    "IndexOf, constant": Case("IndexOf", [_x, _keys], constant=True),
    "ListDiff": Case("ListDiff", [_x, _keys]),
    "ListDiff, constant": Case("ListDiff", [_x, _keys], constant=True),
    "SearchSorted": Case("SearchSorted", [np.sort(_keys), _x]),
    "SearchSorted, constant": Case("SearchSorted", [np.sort(_keys), _x], constant=True),
    "MultiUnique, 50 inputs": Case("MultiUnique", np.split(_order, 50)),
    "Unique, first seen": Case("Unique", [_x], {"sorted": 0}),
    "Unique, many elements": Case("Unique", [np.tile(_x, 2)], {"sorted": 0}),
    "Unique, sorted": Case("Unique", [_x]),
    "Unique, long slices": Case("Unique", [_x.reshape(500, 40)], {"axis": 0}),
    "Sort, short lanes": Case("Sort", [_rows]),
    "Sort, one long lane": Case("Sort", [_x.astype(np.float32)]),
    "Sort, long lanes": Case("Sort", [_x.astype(np.float32).reshape(4, -1)]),
    "InvertPermutation": Case("InvertPermutation", [_order]),
    "HashCode": Case("HashCode", [_x]),
    "HashBucket": Case("HashBucket", [_x], {"buckets": 1000}),
    "Fingerprint": Case("Fingerprint", [_rows]),
    "TopK, short lanes": Case("TopK", [_rows[:20], np.array([1])]),
    "TopK, much of short lanes": Case("TopK", [_rows[:20], np.array([150])], {"sorted": 0}),
    "TopK, one long lane": Case("TopK", [_x[:9000].astype(np.float32), np.array([50])]),
    "TopK, large k": Case("TopK", [_x[:5000].astype(np.float32), np.array([1500])]),
    "SegmentReduce, sorted ids": Case("SegmentReduce", [_table[:500], np.sort(_ids[:500]), np.array([300])]),
    "SegmentReduce, one long segment": Case(
        "SegmentReduce", [_table, 0 * _ids[:500], np.array([1]), _ids[:500], _table[:500, 0]], {"reduction": "mean"}
    ),
    "SegmentReduce, inputs left out": Case(
        "SegmentReduce", [_table[:500], _ids[:500], np.array([300]), None, None, _table[:300]]
    ),
}
