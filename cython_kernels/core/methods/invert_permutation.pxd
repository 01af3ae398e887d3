# The choice of method for InvertPermutation. ops/invert_permutation.pxd has the methods, and says what a slab is.

from contract.call cimport Lanes
from core.base.parallel cimport STREAM_GRAIN

cdef enum InvertMethod:
    INVERT_BY_SLAB  # One thread takes a slab through all the steps, while the slab is in its cache.
    INVERT_NARROWED  # One thread scatters a 64-bit vector as 32-bit positions.
    INVERT_BY_STEP  # All threads share each step.
    INVERT_BY_PARTITION  # The writes are first partitioned by their target.

cdef enum:
    DIRECT_SCATTER_BYTES = 1 << 24  # A scatter into more misses the last-level cache.


cdef inline InvertMethod method_for_inverting(Lanes lanes, size_t width, int workers) noexcept nogil:
    cdef bint is_vector = lanes.outer * lanes.inner == 1
    if width == 8 and is_vector and workers == 1 and lanes.length * 4 <= DIRECT_SCATTER_BYTES:
        return INVERT_NARROWED
    if width >= 4 and is_vector and lanes.length * width > DIRECT_SCATTER_BYTES:
        return INVERT_BY_PARTITION
    return INVERT_BY_SLAB if lanes.length * lanes.inner <= STREAM_GRAIN else INVERT_BY_STEP
