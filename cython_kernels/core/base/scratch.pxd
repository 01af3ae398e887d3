# Scratch memory: an arena (a bump allocator) on the host's allocator, which is freed like a stack.
#
# `reserve` takes memory from the current buffer, or allocates a block. To free it, copy `call.scratch` first and pass
# the copy to rewind_scratch. Whoever starts a call rewinds afterwards, so a kernel that fails just returns.
#
#   newest_block -> [ link | padding | bytes, aligned to 64 ]
#                      '-> [ link | padding | bytes ] -> ... -> NULL

from libc.stdint cimport int64_t, uintptr_t

from contract.call cimport MAX_ITEMS, Call, Scratch
from contract.messages cimport fail_allocation, failed
from core.base.checks cimport invariant, poison
from core.base.platform cimport POOLS_SCRATCH, advise_huge_pages

cdef enum:
    ALIGNMENT = 64
    HUGE_PAGE = 1 << 21
    # A small reservation allocates a buffer of 1/SPARE_SHARE of the memory already held, up to MAX_SPARE bytes. So
    # many small reservations need few allocations.
    SPARE_SHARE = 8
    MAX_SPARE = 1 << 18


cdef inline char* align_up(void* address, uintptr_t alignment) noexcept nogil:
    return <char*>((<uintptr_t>address + alignment - 1) & ~(alignment - 1))


cdef inline void prefer_huge_pages(void* memory, size_t bytes) noexcept nogil:
    """Ask for huge pages behind a large buffer, so that random accesses seldom miss the TLB."""
    cdef char* start = align_up(memory, HUGE_PAGE)
    if bytes >= 2 * HUGE_PAGE:
        advise_huge_pages(start, (<char*>memory + bytes - start) // HUGE_PAGE * HUGE_PAGE)


cdef inline char* allocate_block(Call* call, size_t bytes) noexcept nogil:
    """Allocate a block from the host, push it on the stack, and return its usable bytes, or NULL."""
    cdef void** block = <void**>call.host.allocate(call, bytes + ALIGNMENT)
    if block == NULL:
        return NULL
    block[0] = call.scratch.newest_block
    call.scratch.newest_block = block
    call.scratch.allocated += bytes + ALIGNMENT
    call.peak_allocated = max(call.peak_allocated, call.scratch.allocated)
    prefer_huge_pages(block, bytes)
    cdef char* start = align_up(block + 1, ALIGNMENT)
    # What alignment leaves over could hide a short overrun. An allocator that aligns its blocks leaves nothing.
    poison(start + bytes, <char*>block + ALIGNMENT - start)
    return start


cdef inline bint renew_buffer(Call* call, size_t bytes) noexcept nogil:
    """Serve the next reservations from a new block of this size."""
    cdef char* start = allocate_block(call, bytes)
    if start:
        call.scratch.next = start
        call.scratch.end = start + bytes
    return start != NULL


cdef inline Scratch scratch_over(char* buffer, size_t bytes) noexcept nogil:
    """Return an empty stack that serves reservations from `buffer` first."""
    cdef char* end = buffer
    if bytes:
        end += bytes
    return Scratch(buffer, end, NULL, 0)


cdef inline void* reserve(Call* call, int64_t count, size_t item_size) noexcept nogil:
    """Return uninitialised room for `count` items, aligned to a cache line.

    It returns NULL if it fails, or if the call has failed before. So one test of `failed` serves several reservations.
    """
    cdef size_t bytes = count * item_size
    cdef char* start = align_up(call.scratch.next, ALIGNMENT)
    cdef size_t spare = min(call.scratch.allocated // SPARE_SHARE, MAX_SPARE)
    if failed(call):
        return NULL
    invariant(count >= 0, "a reservation's count is not negative")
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
    """Free all that was reserved since `earlier` was copied from `call.scratch`."""
    cdef void** block
    while call.scratch.newest_block != earlier.newest_block:
        block = <void**>call.scratch.newest_block
        invariant(block != NULL, "scratch is rewound to an earlier state of the same stack")
        call.scratch.newest_block = block[0]
        call.host.release(call, block)
    call.scratch = earlier
