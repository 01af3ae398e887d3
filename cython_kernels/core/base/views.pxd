# The key types, and memoryviews over tensors and scratch memory.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from core.base.checks cimport invariant, is_addressable

# A key: the bits of an element, in the unsigned integer of its width. A fused function that has no argument of a fused
# type takes a last one, `_width`, which is always NULL and only selects the type.
ctypedef fused bits_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

# The keys that can be hashed or partitioned. Narrower ones always fit a direct-address table, or are widened first.
ctypedef fused wide_t:
    uint32_t
    uint64_t

ctypedef fused element_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    int32_t
    int64_t

# From views.h, which only the main module can include late enough.
cdef extern from * nogil:
    uint8_t[::1] view_uint8 "VIEW_OVER"(const void*, int64_t)
    uint16_t[::1] view_uint16 "VIEW_OVER"(const void*, int64_t)
    uint32_t[::1] view_uint32 "VIEW_OVER"(const void*, int64_t)
    uint64_t[::1] view_uint64 "VIEW_OVER"(const void*, int64_t)
    int32_t[::1] view_int32 "VIEW_OVER"(const void*, int64_t)
    int64_t[::1] view_int64 "VIEW_OVER"(const void*, int64_t)

cdef extern from * nogil:
    """
    #pragma GCC diagnostic ignored "-Wattributes" /* A function in a .pxd file must be declared inline. */
    """
    # The result of a function with large buffers. Inlined, they would stay on the stack under its caller's other calls.
    ctypedef void own_frame "__attribute__((noinline)) void"

cdef enum:
    # A loop that works in stages takes this many keys through each stage, so that its buffers stay in the L1 cache.
    # They lie on the stack, and a run must fit a thread that has 64 KiB.
    BLOCK = 512


cdef inline element_t[::1] view(element_t* first, int64_t length) noexcept nogil:
    """Make a memoryview of existing memory. A view of NULL, as of an absent output, is allowed but must not be read."""
    invariant(length >= 0, "a view's length is not negative")
    invariant(first == NULL or length == 0 or is_addressable(first + length - 1), "a view lies within its buffer")
    if element_t is uint8_t:
        return view_uint8(first, length)
    elif element_t is uint16_t:
        return view_uint16(first, length)
    elif element_t is uint32_t:
        return view_uint32(first, length)
    elif element_t is uint64_t:
        return view_uint64(first, length)
    elif element_t is int32_t:
        return view_int32(first, length)
    else:
        return view_int64(first, length)


cdef inline bint is_ascending(element_t* values, int64_t count) noexcept nogil:
    """Tell whether no value is less than the one before it."""
    cdef element_t descents = 0
    cdef int64_t i
    for i in range(count - 1):
        descents |= values[i + 1] < values[i]
    return descents == 0


cdef inline int64_t ceil_div(int64_t count, int64_t step) noexcept nogil:
    return (count + step - 1) // step
