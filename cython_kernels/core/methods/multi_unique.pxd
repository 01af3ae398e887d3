# The choice of method for MultiUnique. ops/multi_unique.pxd has the methods.

from contract.call cimport STRING, Call
from core.base.views cimport bits_t
from core.methods.tables cimport ONE_TABLE_LIMIT, bitmap_limit
from core.passes.key_sequence cimport KeySequence
from core.tables.bitmap cimport KeyRange, find_dense_range

cdef enum RepeatMethod:
    REPEATS_IN_STRING_INDEX
    REPEATS_IN_BITMAP
    REPEATS_IN_ONE_TABLE
    REPEATS_IN_PARTITIONS  # Partition by hash, and fill a small hash set from each partition.


cdef inline RepeatMethod method_for_repeats(
    Call* call, const KeySequence* keys, KeyRange* dense, bits_t* _width
) noexcept nogil:
    """Choose how to look for a repeat. For REPEATS_IN_BITMAP, it also writes the keys' range to `dense`."""
    if call.type == STRING:
        return REPEATS_IN_STRING_INDEX
    if find_dense_range[bits_t](call, keys, bitmap_limit(keys.size, sizeof(bits_t)), dense, NULL):
        return REPEATS_IN_BITMAP
    return REPEATS_IN_ONE_TABLE if keys.size <= ONE_TABLE_LIMIT else REPEATS_IN_PARTITIONS
