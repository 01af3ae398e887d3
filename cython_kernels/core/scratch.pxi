# Scratch memory: a stack on the host's allocator. Whoever starts a call rewinds it afterwards, so a
# kernel that fails just returns.

from libc.stdint cimport int64_t, uintptr_t

cdef extern from * nogil:
    """
    #include <sys/mman.h>
    #ifdef MADV_HUGEPAGE
    #define advise_huge_pages(start, bytes) madvise(start, bytes, MADV_HUGEPAGE)
    #else
    #define advise_huge_pages(start, bytes) ((void)0)
    #endif
    """
    void advise_huge_pages(void* start, size_t bytes)

cdef enum:
    ALIGNMENT = 64
    HUGE_PAGE = 1 << 21


cdef inline char* align_up(void* address, uintptr_t alignment) noexcept nogil:
    return <char*>((<uintptr_t>address + alignment - 1) & ~(alignment - 1))


cdef inline void prefer_huge_pages(void* memory, size_t bytes) noexcept nogil:
    """Spare a large buffer the address-translation miss on each random access."""
    cdef char* start = align_up(memory, HUGE_PAGE)
    if bytes >= 2 * HUGE_PAGE:
        advise_huge_pages(start, (<char*>memory + bytes - start) // HUGE_PAGE * HUGE_PAGE)


cdef void* reserve(Call* call, int64_t count, size_t item_size) noexcept nogil:
    """Uninitialised room for `count` items, aligned to a cache line. NULL if that fails."""
    cdef size_t bytes = count * item_size
    cdef char* start = align_up(call.scratch.next, ALIGNMENT)
    cdef void** block
    if call.error != NO_ERROR:
        return NULL
    if count > MOST_ITEMS:
        # An empty tensor can have an axis so long that the product above wraps.
        fail_allocation(call, <size_t>-1)
        return NULL
    if start < call.scratch.end and bytes <= <size_t>(call.scratch.end - start):
        call.scratch.next = start + bytes
        return start
    block = <void**>call.host.allocate(call, bytes + ALIGNMENT)
    if block == NULL:
        return NULL
    block[0] = call.scratch.newest_block
    call.scratch.newest_block = block
    prefer_huge_pages(block, bytes)
    return align_up(block + 1, ALIGNMENT)


cdef inline bint failed(const Call* call) noexcept nogil:
    """Whether any step so far has failed, so that one check serves several reservations."""
    return call.error != NO_ERROR


cdef void rewind_scratch(Call* call, Scratch earlier) noexcept nogil:
    """Return all that was reserved since `earlier` was copied from `call.scratch`."""
    cdef void** block
    while call.scratch.newest_block != earlier.newest_block:
        block = <void**>call.scratch.newest_block
        call.scratch.newest_block = block[0]
        call.host.release(call, block)
    call.scratch = earlier
