# Scratch memory: a stack on the host's allocator. Whoever starts a call rewinds it afterwards, so a
# kernel that fails just returns.

from libc.stdint cimport int64_t, uintptr_t

from contract.call cimport MAX_ITEMS, Call, Scratch
from contract.messages cimport fail_allocation, failed
from core.base.platform cimport POOLS_SCRATCH, advise_huge_pages

cdef enum:
    ALIGNMENT = 64
    HUGE_PAGE = 1 << 21
    # A small reservation takes a block with room for more, of this share of all that is held. So many small ones
    # need few allocations.
    SPARE_SHARE = 8
    MAX_SPARE = 1 << 18


cdef inline char* align_up(void* address, uintptr_t alignment) noexcept nogil:
    return <char*>((<uintptr_t>address + alignment - 1) & ~(alignment - 1))


cdef inline void prefer_huge_pages(void* memory, size_t bytes) noexcept nogil:
    """Spare a large buffer the address-translation miss on each random access."""
    cdef char* start = align_up(memory, HUGE_PAGE)
    if bytes >= 2 * HUGE_PAGE:
        advise_huge_pages(start, (<char*>memory + bytes - start) // HUGE_PAGE * HUGE_PAGE)


cdef inline char* allocate_block(Call* call, size_t bytes) noexcept nogil:
    """A new block from the host."""
    cdef void** block = <void**>call.host.allocate(call, bytes + ALIGNMENT)
    if block == NULL:
        return NULL
    block[0] = call.scratch.newest_block
    call.scratch.newest_block = block
    call.scratch.allocated += bytes + ALIGNMENT
    call.peak_allocated = max(call.peak_allocated, call.scratch.allocated)
    prefer_huge_pages(block, bytes)
    return align_up(block + 1, ALIGNMENT)


cdef inline bint renew_buffer(Call* call, size_t bytes) noexcept nogil:
    """Serve the next reservations from a new block of this size."""
    cdef char* start = allocate_block(call, bytes)
    if start:
        call.scratch.next = start
        call.scratch.end = start + bytes
    return start != NULL


cdef inline Scratch scratch_over(char* buffer, size_t bytes) noexcept nogil:
    cdef char* end = buffer
    if bytes:
        end += bytes
    return Scratch(buffer, end, NULL, 0)


cdef inline void* reserve(Call* call, int64_t count, size_t item_size) noexcept nogil:
    """Uninitialised room for `count` items, aligned to a cache line. NULL if that fails."""
    cdef size_t bytes = count * item_size
    cdef char* start = align_up(call.scratch.next, ALIGNMENT)
    cdef size_t spare = min(call.scratch.allocated // SPARE_SHARE, MAX_SPARE)
    if failed(call):
        return NULL
    if count > MAX_ITEMS:
        # An empty tensor can have an axis so long that the product above wraps.
        fail_allocation(call, <size_t>-1)
        return NULL
    if start < call.scratch.end and bytes <= <size_t>(call.scratch.end - start):
        call.scratch.next = start + bytes
        return start
    if POOLS_SCRATCH and bytes < spare:
        return reserve(call, count, item_size) if renew_buffer(call, spare) else NULL
    return allocate_block(call, bytes)


cdef inline void rewind_scratch(Call* call, Scratch earlier) noexcept nogil:
    """Return all that was reserved since `earlier` was copied from `call.scratch`."""
    cdef void** block
    while call.scratch.newest_block != earlier.newest_block:
        block = <void**>call.scratch.newest_block
        call.scratch.newest_block = block[0]
        call.host.release(call, block)
    call.scratch = earlier
