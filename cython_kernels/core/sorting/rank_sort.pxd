# A rank sort (enumeration sort) of up to MAX_RANK_SORTED keys. It is stable, and carries indices.
#
# A key's rank is the number of lesser keys, plus the number of equal keys before it. Counting those is quadratic, but
# runs in vectors, with no branches. The keys are moved as they are, so floats keep their bits.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from core.base.checks cimport invariant
from core.base.vector cimport VECTOR_BYTES, count_less_for_each
from core.base.views cimport bits_t, view, wide_t
from core.methods.sort cimport MAX_RANK_SORTED
from core.sorting.items cimport SortItems
from core.sorting.ordinals cimport Order, write_ordinals


cdef inline void find_ranks(const bits_t[::1] keys, Order order, wide_t[::1] ranks) noexcept nogil:
    """Write each key's position in the sorted order. `ranks` needs room for whole vectors."""
    cdef wide_t buffer[MAX_RANK_SORTED]
    cdef uint8_t taken[MAX_RANK_SORTED]
    cdef wide_t[::1] ordinals = view(&buffer[0], keys.shape[0])
    cdef wide_t less, sign = <wide_t>1 << (8 * sizeof(wide_t) - 1)
    cdef int64_t i, start = 0, count = keys.shape[0], lanes = VECTOR_BYTES // sizeof(wide_t)
    memset(buffer, 0, VECTOR_BYTES)
    memset(taken, 0, MAX_RANK_SORTED)
    write_ordinals[bits_t, wide_t](keys, order, ordinals)
    # count_less_for_each compares signed numbers.
    for i in range(count):
        ordinals[i] ^= sign
    while count - start > 3 * lanes:
        count_less_for_each(buffer + start, 4, buffer, count, &ranks[start], sizeof(wide_t))
        start += 4 * lanes
    while start < count:
        count_less_for_each(buffer + start, 1, buffer, count, &ranks[start], sizeof(wide_t))
        start += lanes
    # Equal keys have the same count, and take the ranks from there on in their input order.
    for i in range(count):
        less = ranks[i]
        ranks[i] = less + taken[less]
        taken[less] += 1


cdef inline void scatter_by_rank(
    const bits_t[::1] keys, Order order, SortItems out, int64_t stride, wide_t* _width
) noexcept nogil:
    cdef wide_t ranks[MAX_RANK_SORTED]
    cdef int64_t i, extent = (keys.shape[0] - 1) * stride + 1
    cdef bits_t[::1] ordered = view(<bits_t*>out.keys, extent)
    cdef int64_t[::1] indices = view(out.indices, extent)
    find_ranks[bits_t, wide_t](keys, order, view(&ranks[0], MAX_RANK_SORTED))
    for i in range(keys.shape[0]):
        ordered[ranks[i] * stride] = keys[i]
    if out.indices:
        for i in range(keys.shape[0]):
            indices[ranks[i] * stride] = i


cdef inline void rank_sort(bits_t* source, int64_t count, int64_t stride, Order order, SortItems out) noexcept nogil:
    """Sort `count` keys from `source` into `out`. In both, the keys lie `stride` elements apart."""
    cdef bits_t keys[MAX_RANK_SORTED]
    cdef int64_t i
    invariant(0 < count <= MAX_RANK_SORTED, "a rank sort's keys fit its buffers")
    if stride == 1:
        memcpy(keys, source, count * sizeof(bits_t))
    else:
        for i in range(count):
            keys[i] = source[i * stride]
    if bits_t is uint64_t:
        scatter_by_rank[bits_t, uint64_t](view(&keys[0], count), order, out, stride, NULL)
    else:
        scatter_by_rank[bits_t, uint32_t](view(&keys[0], count), order, out, stride, NULL)
