# Bit packing: each short slice of integers from a narrow range becomes one key, which compares and sorts as the slice
# does. An element is stored as its offset in the range, and the first element takes the highest bits:
#
#   slice [5, 3, 4], range 3 to 6   ->   key 0b10_00_01

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

from contract.call cimport UINT32, UINT64, Call, Tensor
from core.base.checks cimport invariant
from core.base.parallel cimport LOOKUP_GRAIN, for_elements, task_of
from core.base.scratch cimport reserve
from core.base.vector cimport bit_length
from core.base.views cimport bits_t, view, wide_t
from core.passes.records cimport Records, row_start
from core.tables.bitmap cimport KeyRange, offset_within

cdef enum:
    PACK_GRAIN = LOOKUP_GRAIN // 2  # In slices. This many stay in the cache while they are read column by column.

cdef struct Packing:
    Records records
    void* elements
    Tensor keys
    KeyRange key_range
    int element_bits


cdef inline void pack_into(const Packing* packing, int64_t start, bits_t* source, wide_t[::1] keys) noexcept nogil:
    cdef Records records = packing.records
    cdef KeyRange key_range = packing.key_range
    cdef int64_t row, column, i, inner = records.lanes.inner
    cdef int bits = packing.element_bits
    cdef bits_t[::1] elements
    memset(&keys[0], 0, keys.shape[0] * sizeof(wide_t))
    for row in range(records.lanes.outer):
        elements = view(source + row_start(&records, start, row), keys.shape[0] * inner)
        for column in range(inner):
            for i in range(keys.shape[0]):
                keys[i] = keys[i] << bits | offset_within[bits_t](elements[i * inner + column], key_range)


cdef inline void unpack_from(const Packing* packing, int64_t start, bits_t* target, wide_t[::1] keys) noexcept nogil:
    cdef Records records = packing.records
    cdef bits_t lowest = <bits_t>packing.key_range.lowest
    cdef int64_t row, column, i, inner = records.lanes.inner
    cdef int shift = packing.element_bits * records.lanes.outer * inner
    cdef wide_t mask = (<wide_t>1 << packing.element_bits) - 1
    cdef bits_t[::1] elements
    for row in range(records.lanes.outer):
        elements = view(target + row_start(&records, start, row), keys.shape[0] * inner)
        for column in range(inner):
            shift -= packing.element_bits
            for i in range(keys.shape[0]):
                elements[i * inner + column] = lowest + <bits_t>(keys[i] >> shift & mask)


cdef inline void pack_range(Packing* packing, int64_t start, int64_t stop, int _worker, bits_t* _width) noexcept nogil:
    cdef bits_t* elements = <bits_t*>packing.elements
    if packing.keys.item_size == 4:
        pack_into[bits_t, uint32_t](packing, start, elements, view(<uint32_t*>packing.keys.data + start, stop - start))
    else:
        pack_into[bits_t, uint64_t](packing, start, elements, view(<uint64_t*>packing.keys.data + start, stop - start))


cdef inline void unpack_range(
    Packing* packing, int64_t start, int64_t stop, int _worker, bits_t* _width
) noexcept nogil:
    cdef bits_t* out = <bits_t*>packing.elements
    if packing.keys.item_size == 4:
        unpack_from[bits_t, uint32_t](packing, start, out, view(<uint32_t*>packing.keys.data + start, stop - start))
    else:
        unpack_from[bits_t, uint64_t](packing, start, out, view(<uint64_t*>packing.keys.data + start, stop - start))


cdef inline bint pack_slices(
    Call* call, Packing* packing, Records records, KeyRange key_range, bits_t* _width
) noexcept nogil:
    """Fill `packing.keys` from slices whose elements lie in `key_range`. Return False on failure."""
    cdef int64_t length = records.lanes.outer * records.lanes.inner, count = records.lanes.length
    packing.key_range = key_range
    packing.records, packing.elements = records, <void*>records.tensor.data
    packing.element_bits = bit_length(packing.key_range.size - 1) if packing.key_range.size > 1 else 0
    invariant(packing.element_bits * length <= 64, "a packed slice fits one key")
    cdef size_t width = 4 if packing.element_bits * length <= 32 else 8
    packing.keys = Tensor(reserve(call, count, width), width, count, 1, NULL, UINT32 if width == 4 else UINT64)
    if packing.keys.data:
        for_elements(call, task_of(pack_range[bits_t], packing), count, PACK_GRAIN)
    return packing.keys.data != NULL


cdef inline void unpack_slices(
    Call* call, Packing packing, const void* keys, int64_t count, bits_t* out
) noexcept nogil:
    """Write to `out` the slices that `count` packed keys stand for."""
    packing.keys.data, packing.elements = keys, out
    packing.records.lanes.length = count
    for_elements(call, task_of(unpack_range[bits_t], &packing), count, PACK_GRAIN)
