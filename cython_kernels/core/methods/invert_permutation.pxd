# The choice of method for InvertPermutation. ops/invert_permutation.pxd has the methods, and says what a slab is.

from contract.call cimport Call, Lanes
from core.base.parallel cimport STREAM_GRAIN, workers_for

cdef enum InvertMethod:
    INVERT_BY_SLAB  # One thread takes a slab through all the steps, while the slab is in its cache.
    INVERT_BY_SPAN  # Each thread reads the whole of a vector, and writes only its own span of the output.
    INVERT_BY_STEP  # All threads share each step.
    INVERT_BY_PARTITION  # The writes are first partitioned by their target.

cdef enum:
    DIRECT_SCATTER_BYTES = 1 << 24  # A scatter into more misses the last-level cache.
    MAX_SPANS = 4  # With more threads, reading all the indices on each costs more than sharing cache lines does.


cdef inline InvertMethod method_for_inverting(const Call* call, size_t width) noexcept nogil:
    cdef Lanes lanes = call.lanes
    cdef int spans = workers_for(call, lanes.length, STREAM_GRAIN)
    if width >= 4 and lanes.outer * lanes.inner == 1:
        # One thread gains from a span only by its narrower positions.
        if spans <= MAX_SPANS and lanes.length * 4 <= DIRECT_SCATTER_BYTES and (spans > 1 or width == 8):
            return INVERT_BY_SPAN
        if lanes.length * width > DIRECT_SCATTER_BYTES:
            return INVERT_BY_PARTITION
    return INVERT_BY_SLAB if lanes.length * lanes.inner <= STREAM_GRAIN else INVERT_BY_STEP
