# A radix index over sorted ordinals. From the high bits of a probe, it gives a position shortly before the probe's
# lower bound, so that a search has only one bin left to look through.
#
# The coarse bins divide the range of the ordinals, rounded up to a power of two, evenly. `coarse` has the position at
# which each bin starts. With four bins over 0 to 15:
#
#   ordinals   0 2 | 4 5 5 5 6 7 | | 13
#   coarse     0     2            8  8   9
#
# If some bin holds more than a cache line, there is a second level. Interpolating between the ends of a coarse bin
# estimates a probe's position, as a learned index does, and that estimate is its fine bin. Fine bins are about equally
# full however the ordinals are spread: floats, for one, crowd into a few exponents.
#
# Invariant: an ordinal's bin never decreases as the ordinal grows. So the starts of the bins ascend, and a probe's
# lower bound is within its own bin or at the end of it.

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

from contract.call cimport Call
from core.base.checks cimport invariant
from core.base.parallel cimport LOOKUP_GRAIN, for_elements, task_of
from core.base.scratch cimport reserve
from core.base.vector cimport CACHE_LINE, atomic_max, bit_length, prefetch
from core.base.views cimport BLOCK, ceil_div, is_ascending, view, wide_t
from core.sorting.ordinals cimport logarithm_of

cdef enum:
    MAX_COARSE_BITS = 12  # Keeps `coarse` in L1.

cdef struct RadixIndex:
    # An ordinal is clamped to [lowest, lowest + extent] before it is binned. That range leaves out a few outliers.
    uint64_t lowest
    uint64_t extent
    bint is_logarithmic  # Whether bins grow with their distance from `lowest`, which suits a long tail.
    int scale  # The left shift that takes the highest bit of `extent`, or of its logarithm, to the top.
    int coarse_bits
    uint32_t* coarse  # The start of each coarse bin, and last the number of ordinals.
    uint32_t* fine  # The same for the fine bins; or NULL.
    int64_t largest_bin  # The most ordinals in one bin of the last level.

cdef struct BinJob:
    RadixIndex* index
    const void* ordinals
    int64_t count
    int64_t bin_count
    bint fine
    uint32_t* starts


cdef inline void write_prefixes(
    const RadixIndex* index, const wide_t[::1] ordinals, uint32_t[::1] prefixes
) noexcept nogil:
    """Write each ordinal's prefix: its offset in the index's range, scaled to a 32-bit fixed-point fraction."""
    cdef wide_t lowest = <wide_t>index.lowest, extent = <wide_t>index.extent
    cdef int scale = index.scale
    cdef int64_t i
    if index.is_logarithmic:
        for i in range(ordinals.shape[0]):
            prefixes[i] = logarithm_of[wide_t](min(<wide_t>(max(ordinals[i], lowest) - lowest), extent)) << scale
        return
    for i in range(ordinals.shape[0]):
        prefixes[i] = min(<wide_t>(max(ordinals[i], lowest) - lowest), extent) << scale >> (8 * sizeof(wide_t) - 32)


cdef inline void to_bins(const RadixIndex* index, bint fine, uint32_t[::1] prefixes) noexcept nogil:
    """Replace each prefix by the number of its coarse or fine bin."""
    cdef uint32_t[::1] coarse = view(index.coarse, (1 << index.coarse_bits) + 1)
    cdef int bits = index.coarse_bits
    cdef uint32_t bin
    cdef uint64_t within
    cdef int64_t i
    if not fine:
        for i in range(prefixes.shape[0]):
            prefixes[i] >>= 32 - bits
        return
    for i in range(prefixes.shape[0]):
        bin = prefixes[i] >> (32 - bits)
        within = <uint32_t>(prefixes[i] << bits)
        prefixes[i] = coarse[bin] + (within * (coarse[bin + 1] - coarse[bin]) >> 32)


cdef inline uint32_t[::1] bins_of(
    const BinJob* job, int64_t start, int64_t count, uint32_t* buffer, wide_t* _width
) noexcept nogil:
    """Return the bins of `count` indexed ordinals from `start` on, in `buffer`."""
    cdef uint32_t[::1] bins = view(buffer, count)
    write_prefixes[wide_t](job.index, view(<wide_t*>job.ordinals + start, count), bins)
    to_bins(job.index, job.fine, bins)
    return bins


cdef inline int64_t start_of_bin(const BinJob* job, int64_t bin, wide_t* _width) noexcept nogil:
    """Return the position of the first ordinal in this bin or a later one, by binary search."""
    # The first bin starts at 0, and the one past the last at `count`, with no search.
    cdef int64_t middle, low = job.count if bin == job.bin_count else 0, high = job.count if bin else 0
    cdef uint32_t buffer[1]
    while low < high:
        middle = (low + high) // 2
        if bins_of[wide_t](job, middle, 1, buffer, NULL)[0] < bin:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline void list_bin_ends(
    BinJob* job, int64_t first_bin, int64_t stop_bin, int _worker, wide_t* _width
) noexcept nogil:
    """Write where each of the bins [first_bin, stop_bin) ends, and update `largest_bin`."""
    cdef int64_t i, start = start_of_bin[wide_t](job, first_bin, NULL), stop = start_of_bin[wide_t](job, stop_bin, NULL)
    cdef uint32_t[::1] bins, ends = view(job.starts + 1, stop_bin)
    cdef uint32_t buffer[BLOCK]
    cdef uint32_t largest, latest = start, first_start = start
    memset(&ends[first_bin], 0, (stop_bin - first_bin) * 4)
    while start < stop:
        bins = bins_of[wide_t](job, start, min(BLOCK, stop - start), buffer, NULL)
        for i in range(bins.shape[0]):
            ends[bins[i]] = start + i + 1
        start += BLOCK
    # An empty bin ends where the one before it does.
    for i in range(first_bin, stop_bin):
        ends[i] = latest = max(latest, ends[i])
    largest = ends[first_bin] - first_start
    for i in range(first_bin + 1, stop_bin):
        largest = max(largest, ends[i] - ends[i - 1])
    atomic_max(&job.index.largest_bin, largest)


cdef inline uint32_t* list_bin_starts(
    Call* call, RadixIndex* index, const wide_t[::1] ordinals, int64_t bin_count, bint fine
) noexcept nogil:
    """Build one level of the index, and return its array of starts, or NULL on failure."""
    cdef int64_t count = ordinals.shape[0]
    cdef BinJob job = BinJob(index, &ordinals[0], count, bin_count, fine, <uint32_t*>reserve(call, bin_count + 1, 4))
    if job.starts:
        job.starts[0] = index.largest_bin = 0
        # A range has as many bins as hold about LOOKUP_GRAIN ordinals.
        for_elements(call, task_of(list_bin_ends[wide_t], &job), bin_count, ceil_div(bin_count * LOOKUP_GRAIN, count))
        invariant(
            is_ascending(job.starts, bin_count + 1) and job.starts[bin_count] == count,
            "bins ascend, and hold every ordinal",
        )
    return job.starts


cdef inline void build_radix_index(
    Call* call, RadixIndex* index, const wide_t[::1] ordinals, int64_t lookups
) noexcept nogil:
    """Index more than a cache line of ordinals. The more lookups are to come, the more coarse bins it makes."""
    cdef int64_t count = ordinals.shape[0], lanes = CACHE_LINE // sizeof(wide_t)
    cdef int64_t outliers = count // 512 + 1  # Infinities, NaN and the like must not widen the range.
    index.coarse = index.fine = NULL
    index.lowest = ordinals[outliers]
    index.extent = ordinals[count - 1 - outliers] - index.lowest
    index.scale = 8 * sizeof(wide_t) - bit_length(index.extent | 1)
    # The tail is long if most of the ordinals, though not all alike, would fall into the first few bins.
    index.is_logarithmic = index.lowest < ordinals[count * 3 // 4] < index.lowest + (index.extent >> 10)
    if index.is_logarithmic:
        index.scale = 32 - bit_length(logarithm_of[wide_t](<wide_t>index.extent))
    # Filling a bin has a cost, so there is about one for every 16 lookups, and at most about 32 for each ordinal.
    index.coarse_bits = min(MAX_COARSE_BITS, bit_length(min(lookups // 16, 32 * count)))
    index.coarse = list_bin_starts[wide_t](call, index, ordinals, 1 << index.coarse_bits, False)
    if index.coarse and index.largest_bin > lanes:
        # An estimated position can be anything from 0 to `count`.
        index.fine = list_bin_starts[wide_t](call, index, ordinals, count + 1, True)


cdef inline void find_starts(const RadixIndex* index, const wide_t[::1] wanted, uint32_t[::1] starts) noexcept nogil:
    """Write the start of each probe's bin. Its lower bound is at most `largest_bin` positions further on."""
    cdef uint32_t* bin_starts = index.fine if index.fine else index.coarse
    cdef int64_t i
    write_prefixes[wide_t](index, wanted, starts)
    to_bins(index, index.fine != NULL, starts)
    for i in range(starts.shape[0] if index.fine else 0):
        prefetch(bin_starts + starts[i])
    for i in range(starts.shape[0]):
        starts[i] = bin_starts[starts[i]]
