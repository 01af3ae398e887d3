# The seeded hashes of a block of keys.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from contract.keys cimport hash_below
from core.base.vector cimport hash_eight, prefetch_sequential
from core.base.views cimport wide_t


cdef inline void hash_keys(
    const wide_t[::1] keys, uint64_t seed, uint32_t limit, uint32_t[::1] hashes, bint more_follow
) noexcept nogil:
    """Write each key's hash, in [0, limit). With `more_follow`, also prefetch the keys of later blocks."""
    cdef int64_t i, count = keys.shape[0]
    for i in range(count // 8):
        if more_follow:
            prefetch_sequential(&keys[8 * i])
        hash_eight(&keys[8 * i], sizeof(wide_t), seed, limit, &hashes[8 * i])
    for i in range(count - count % 8, count):
        hashes[i] = hash_below(keys[i], seed, limit)
