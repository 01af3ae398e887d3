# The choice of method for each row of IndexOf. lookups/key_index.pxd has the methods.

from libc.stdint cimport int64_t

from contract.call cimport STRING, Call
from core.base.vector cimport CACHE_LINE
from core.base.views cimport bits_t
from core.methods.tables cimport FEW_LOOKUPS, should_prefilter
from core.passes.key_sequence cimport KeySequence, is_float
from core.tables.bitmap cimport KeyRange, find_dense_range

cdef enum IndexMethod:
    INDEX_OF_STRINGS  # sets/string_index.pxd
    INDEX_BY_COMPARING  # Vector compares with the whole row.
    INDEX_PREFILTERED  # A position table of only those keys that are looked up.
    INDEX_AS_ARRAY  # A direct-address table, with a position for each value in the keys' range.
    INDEX_AS_HASH_TABLE  # tables/position_table.pxd

cdef enum:
    COMPARED_LINES = 4  # The most cache lines that a compared row may fill.
    MAX_COMPARED_ROW = 63  # Its matches, and one bit for "none", fit a word.


cdef inline IndexMethod method_for_index(
    Call* call, const KeySequence* keys, int64_t lookups, bint can_prefilter, KeyRange* dense, bits_t* _width
) noexcept nogil:
    """Choose how to index a row. For INDEX_AS_ARRAY, it also writes the keys' range to `dense`."""
    cdef int64_t lines = COMPARED_LINES if lookups <= FEW_LOOKUPS else 1
    # An array may take as much memory as a hash table, or more if it stays in the cache and lookups repay clearing it.
    cdef int64_t limit = min(max(keys.size * max(sizeof(bits_t) // 2, 2), min(4 * lookups, 1 << 16)), 1 << 30)
    if call.type == STRING:
        return INDEX_OF_STRINGS
    if keys.size <= MAX_COMPARED_ROW and <int64_t>(keys.size * max(sizeof(bits_t), 4)) <= lines * CACHE_LINE:
        return INDEX_BY_COMPARING
    if can_prefilter and should_prefilter(keys.size, lookups):
        return INDEX_PREFILTERED
    if not is_float(keys.rule) and find_dense_range[bits_t](call, keys, limit, dense, NULL) and dense.size <= limit:
        return INDEX_AS_ARRAY
    return INDEX_AS_HASH_TABLE
