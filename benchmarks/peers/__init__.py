"""The same work in other libraries, each by the best idioms we know.

A peer gets its input in its own format, and leaves its output in its own; neither conversion is timed.
"""

from collections.abc import Container, Iterator

import onnx_ops
from benchmarks.peers import distinct, hashes, ordering, pooling, rows, sets
from benchmarks.peers.base import Peer
from benchmarks.work import Work

__all__ = ["Peer", "peers_for"]

_WITH_LOWERED = {
    "IsIn": sets.membership,
    "ListDiff": sets.membership,
    "InvertPermutation": ordering.inverse,
    "MultiUnique": distinct.all_distinct,
    "Unique": distinct.unique,
    "IsInRow": rows.row_membership,
}
_OTHERS = {
    "IndexOf": rows.first_positions,
    "SearchSorted": rows.insertion_positions,
    "Sort": ordering.sort_order,
    "TopK": ordering.largest,
    "SegmentReduce": pooling.segment_sums,
    "HashCode": hashes.checksum,
    "HashBucket": hashes.buckets,
    "Fingerprint": hashes.fingerprints,
}
# Beyond this a lowered graph takes seconds, and is far from the fastest.
_LOWERED_UP_TO = 2_000_000


def peers_for(work: Work, wanted: Container[str] | None = None) -> Iterator[Peer]:
    """Yield the peers that can do the work: all of them, or those that `wanted` names."""

    def is_wanted(name: str) -> bool:
        return wanted is None or name in wanted

    yield from (peer for peer in (_WITH_LOWERED | _OTHERS)[work.op](work) if is_wanted(peer[0]))
    if is_wanted("standard ONNX") and work.op in _WITH_LOWERED and sum(x.size for x in work.inputs) <= _LOWERED_UP_TO:
        run = work.runner(onnx_ops.lower(work.model()))
        yield "standard ONNX", lambda: tuple(run())
