# What every sort moves: an array of keys, and optionally a parallel array of indices.

from libc.stdint cimport int64_t

from contract.call cimport Call
from core.base.scratch cimport reserve

cdef struct SortItems:
    void* keys
    int64_t* indices  # For each key, its position before the sort, as argsort gives it; or NULL.


cdef inline SortItems reserve_sort_items(Call* call, int64_t count, size_t width, bint with_indices) noexcept nogil:
    cdef int64_t* indices = <int64_t*>reserve(call, count, 8) if with_indices else NULL
    return SortItems(reserve(call, count, width), indices)


cdef inline SortItems items_from(SortItems items, int64_t start, size_t width) noexcept nogil:
    """Return the items from position `start` on."""
    cdef int64_t* indices = items.indices + start if items.indices else NULL
    return SortItems(<char*>items.keys + start * width, indices)
