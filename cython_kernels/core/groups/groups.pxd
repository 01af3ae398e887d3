# What every way of grouping gives, and the counting of its sizes.

from libc.stdint cimport int64_t, uint32_t

# The distinct keys of a sequence, in the order they first appear.
cdef struct Groups:
    int64_t count
    int64_t* firsts  # Where each first appears.
    int64_t* sizes  # How often each appears; NULL unless asked for.


cdef inline void clear_new_sizes(int64_t* sizes, int64_t earlier_count, int64_t count) noexcept nogil:
    cdef int64_t code
    for code in range(earlier_count, count):
        sizes[code] = 0


cdef inline void add_to_histogram(const uint32_t[::1] codes, int64_t[::1] sizes) noexcept nogil:
    cdef int64_t i
    for i in range(codes.shape[0]):
        sizes[codes[i]] += 1
