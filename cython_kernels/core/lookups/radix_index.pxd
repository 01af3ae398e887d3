# A guide to ascending ordinals: from an ordinal, in a load or three, to a place shortly before where it belongs.
#
# Coarse bins divide the range evenly. If some are too full, the places at their ends are interpolated, which gives fine
# bins that are about equally full however the ordinals are spread: floats, for one, crowd into a few exponents.

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

from contract.call cimport Call
from core.base.parallel cimport LOOKUP_GRAIN, for_elements, task_of
from core.base.scratch cimport reserve
from core.base.vector cimport CACHE_LINE, atomic_max, bit_length, prefetch
from core.base.views cimport BLOCK, ceil_div, view, wide_t

cdef enum:
    MAX_COARSE_BITS = 12  # Keeps their places in the first-level cache.

cdef struct RadixIndex:
    uint64_t lowest
    uint64_t span
    int scale  # The shift that takes the span to the top of its word.
    int coarse_bits
    uint32_t* coarse  # The place of the first ordinal in each bin or after it, and the count; or NULL.
    uint32_t* fine  # The same; or NULL.
    int64_t largest_bin

cdef struct BinJob:
    RadixIndex* index
    const void* ordinals
    int64_t count
    int64_t bin_count
    bint fine
    uint32_t* starts


cdef inline void write_fractions(
    const RadixIndex* index, const wide_t[::1] ordinals, uint32_t[::1] fractions
) noexcept nogil:
    """How far through the range each is, in 32 bits."""
    cdef wide_t lowest = <wide_t>index.lowest, span = <wide_t>index.span
    cdef int scale = index.scale
    cdef int64_t i
    for i in range(ordinals.shape[0]):
        fractions[i] = min(<wide_t>(max(ordinals[i], lowest) - lowest), span) << scale >> (8 * sizeof(wide_t) - 32)


cdef inline void to_bins(const RadixIndex* index, bint fine, uint32_t[::1] fractions) noexcept nogil:
    cdef uint32_t[::1] coarse = view(index.coarse, (1 << index.coarse_bits) + 1)
    cdef int bits = index.coarse_bits
    cdef uint32_t bin
    cdef uint64_t within
    cdef int64_t i
    if not fine:
        for i in range(fractions.shape[0]):
            fractions[i] >>= 32 - bits
        return
    for i in range(fractions.shape[0]):
        bin = fractions[i] >> (32 - bits)
        within = <uint32_t>(fractions[i] << bits)
        fractions[i] = coarse[bin] + (within * (coarse[bin + 1] - coarse[bin]) >> 32)


cdef inline uint32_t[::1] bins_of(
    const BinJob* job, int64_t start, int64_t count, uint32_t* buffer, wide_t* _width
) noexcept nogil:
    cdef uint32_t[::1] bins = view(buffer, count)
    write_fractions[wide_t](job.index, view(<wide_t*>job.ordinals + start, count), bins)
    to_bins(job.index, job.fine, bins)
    return bins


cdef inline int64_t start_of_bin(const BinJob* job, int64_t bin, wide_t* _width) noexcept nogil:
    cdef int64_t middle, low = job.count if bin == job.bin_count else 0, high = job.count if bin else 0
    cdef uint32_t buffer[1]
    while low < high:
        middle = (low + high) // 2
        if bins_of[wide_t](job, middle, 1, buffer, NULL)[0] < bin:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline void list_bin_ends(BinJob* job, int64_t first, int64_t last, int _worker, wide_t* _width) noexcept nogil:
    """Of the bins [first, last)."""
    cdef int64_t i, start = start_of_bin[wide_t](job, first, NULL), stop = start_of_bin[wide_t](job, last, NULL)
    cdef uint32_t[::1] bins, ends = view(job.starts + 1, last)
    cdef uint32_t buffer[BLOCK]
    cdef uint32_t fullest, latest = start, first_start = start
    memset(&ends[first], 0, (last - first) * 4)
    while start < stop:
        bins = bins_of[wide_t](job, start, min(BLOCK, stop - start), buffer, NULL)
        for i in range(bins.shape[0]):
            ends[bins[i]] = start + i + 1
        start += BLOCK
    for i in range(first, last):
        ends[i] = latest = max(latest, ends[i])
    fullest = ends[first] - first_start
    for i in range(first + 1, last):
        fullest = max(fullest, ends[i] - ends[i - 1])
    atomic_max(&job.index.largest_bin, fullest)


cdef inline uint32_t* list_bin_starts(
    Call* call, RadixIndex* index, const wide_t[::1] ordinals, int64_t bin_count, bint fine
) noexcept nogil:
    cdef int64_t count = ordinals.shape[0]
    cdef BinJob job = BinJob(index, &ordinals[0], count, bin_count, fine, <uint32_t*>reserve(call, bin_count + 1, 4))
    if job.starts:
        job.starts[0] = index.largest_bin = 0
        for_elements(call, task_of(list_bin_ends[wide_t], &job), bin_count, ceil_div(bin_count * LOOKUP_GRAIN, count))
    return job.starts


cdef inline void build_radix_index(
    Call* call, RadixIndex* index, const wide_t[::1] ordinals, int64_t lookups
) noexcept nogil:
    """It builds none where the lookups are too few to repay it, and no more than leaves a cache line to a bin."""
    cdef int64_t count = ordinals.shape[0], lanes = CACHE_LINE // sizeof(wide_t)
    cdef int64_t outliers = count // 512 + 1  # Infinities, NaN and the like must not stretch the range.
    index[0] = RadixIndex(0, 0, 0, 0, NULL, NULL, count)
    if count <= lanes or lookups * bit_length(count // lanes) < 4 * count + 512:
        return
    index.lowest = ordinals[outliers]
    index.span = ordinals[count - 1 - outliers] - index.lowest
    index.scale = 8 * sizeof(wide_t) - bit_length(index.span | 1)
    index.coarse_bits = min(MAX_COARSE_BITS, bit_length(min(lookups // 16, 32 * count)))
    index.coarse = list_bin_starts[wide_t](call, index, ordinals, 1 << index.coarse_bits, False)
    if index.coarse and index.largest_bin > lanes:
        index.fine = list_bin_starts[wide_t](call, index, ordinals, count + 1, True)


cdef inline void find_starts(const RadixIndex* index, const wide_t[::1] wanted, uint32_t[::1] starts) noexcept nogil:
    """For each, a place that is at most `largest_bin` before where it belongs."""
    cdef uint32_t* bin_starts = index.fine if index.fine else index.coarse
    cdef int64_t i
    write_fractions[wide_t](index, wanted, starts)
    to_bins(index, index.fine != NULL, starts)
    for i in range(starts.shape[0] if index.fine else 0):
        prefetch(bin_starts + starts[i])
    for i in range(starts.shape[0]):
        starts[i] = bin_starts[starts[i]]
