# The choice of method for IsIn, IsInRow and ListDiff.

from libc.stdint cimport int64_t

from contract.call cimport STRING, Call
from core.base.views cimport bits_t
from core.methods.tables cimport FEW_LOOKUPS, MAX_COMPARED_KEYS, bitmap_limit
from core.passes.key_sequence cimport KeySequence
from core.tables.bitmap cimport KeyRange, find_dense_range

cdef enum SetMethod:
    SET_OF_STRINGS  # sets/string_index.pxd
    SET_BY_COMPARING  # Vector compares with each member, in sets/key_set.pxd.
    SET_AS_BITMAP  # tables/bitmap.pxd
    SET_AS_HASH_TABLE  # tables/table.pxd

cdef enum:
    # The most bytes of members for which compares beat a lookup in a bitmap, and one in a hash table. The limits are
    # in bytes because a vector holds twice as many 32-bit keys as 64-bit ones.
    COMPARED_BYTES_IF_DENSE = 64
    COMPARED_BYTES = 128
    CACHED_BITS = 1 << 22  # A bitmap of this many bits stays in L2, so it beats a hash table of any size.


cdef inline SetMethod method_for_set(
    Call* call, const KeySequence* members, int64_t lookups, KeyRange* dense, bits_t* _width
) noexcept nogil:
    """Choose how to hold a set. For SET_AS_BITMAP, it also writes the members' range to `dense`.

    A set of numbers that is much larger than its lookups may have been reduced before this: see should_prefilter.
    """
    # A bitmap may be larger than a table would be, if the lookups repay clearing it.
    cdef int64_t limit = max(bitmap_limit(members.size, sizeof(bits_t)), min(lookups * 32, CACHED_BITS))
    cdef bint are_few = members.size <= MAX_COMPARED_KEYS
    if call.type == STRING:
        return SET_OF_STRINGS
    if are_few and (members.size * sizeof(bits_t) <= COMPARED_BYTES_IF_DENSE or lookups <= FEW_LOOKUPS):
        return SET_BY_COMPARING
    if find_dense_range[bits_t](call, members, limit, dense, NULL):
        return SET_AS_BITMAP
    if are_few and members.size * sizeof(bits_t) <= COMPARED_BYTES:
        return SET_BY_COMPARING
    return SET_AS_HASH_TABLE
