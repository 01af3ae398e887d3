# Sorts many keys on all threads: a sample splits them into parts, and each part is sorted in the cache.

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from contract.call cimport Call
from contract.messages cimport failed
from core.base.parallel cimport for_ranges, task_of, workers_for
from core.base.scratch cimport reserve
from core.base.vector cimport VECTOR_BYTES, bit_length
from core.base.views cimport view, wide_t
from core.sorting.ordinals cimport Order, restore_keys, write_ordinals
from core.sorting.quick cimport can_sort_in_vectors, sort_ordinals
from core.sorting.radix cimport Sortable, counter_count, from_place, reserve_sortable
from core.streams.gather cimport draw_sample
from core.streams.partition cimport (
    Partitions, Run, fill_partitions, key_buffer, next_run, part_buffer, part_length, reserve_partitions,
    scatter_chunk,
)

cdef enum:
    SORT_PART = 4096  # Keys per part: one radix pass then sorts it within the first-level cache.
    SPLIT_SORT_FROM = 8 * SORT_PART  # From here one pass leaves many bins too full for REACH.
    MOST_SAMPLES = 8192
    FINE_BINS = 1 << 16
    BITS_OF_ONE = 0x3F800000

cdef struct Bins:
    uint64_t lowest
    bint widen  # Whether they grow with the distance from `lowest`, as suits a long tail.
    int shift
    uint64_t last

cdef struct SortJob:
    const void* source
    Order order
    Partitions split
    Bins bins
    uint16_t* part_of_bin
    Sortable out
    Sortable spare  # For each worker, room for a part of ordinary length.
    Sortable large_spare  # Parallel to `out`, if any part is longer than that.
    int64_t ordinary_length
    int64_t* counters


cdef inline bint should_split_sort(const Call* call, int64_t count, size_t width, bint with_origins) noexcept nogil:
    """The wider the vectors of a sort, the more a split adds to it, and the more threads it takes to repay that."""
    cdef int64_t vector_limit = 256 * VECTOR_BYTES * VECTOR_BYTES // (call.max_workers * call.max_workers)
    return count >= max(SPLIT_SORT_FROM, vector_limit if can_sort_in_vectors(width, with_origins) else 0)


cdef inline wide_t distance_of(wide_t ordinal, Bins bins) noexcept nogil:
    """Widening bins go by the bits of a float, which ascend with its logarithm."""
    cdef wide_t distance = max(ordinal, <wide_t>bins.lowest) - <wide_t>bins.lowest
    cdef float rounded = <float>distance + 1
    cdef uint32_t bits
    memcpy(&bits, &rounded, 4)
    return <uint32_t>(bits - BITS_OF_ONE) if bins.widen else distance


cdef inline wide_t fine_bin(wide_t ordinal, Bins bins) noexcept nogil:
    return min(distance_of(ordinal, bins) >> bins.shift, <wide_t>bins.last)


cdef inline Bins bins_over(wide_t lowest, wide_t highest, int64_t most, bint widen) noexcept nogil:
    cdef Bins bins = Bins(lowest, widen, 0, 0)
    bins.shift = max(0, bit_length(distance_of(highest, bins) | 1) - bit_length(most) + 1)
    bins.last = distance_of(highest, bins) >> bins.shift
    return bins


cdef inline bint choose_parts(Call* call, SortJob* job, wide_t* _width) noexcept nogil:
    """Cut the range of the keys into fine bins, and deal those out so that parts are about equal.

    Both steps go by a sample, so that neither outliers nor the uneven spacing of floats put most of
    the keys into one part.
    """
    cdef wide_t[::1] source = view(<wide_t*>job.source, job.split.size), sample
    cdef int64_t samples = min(MOST_SAMPLES, job.split.size // 64)
    cdef Sortable drawn = reserve_sortable(call, 2 * samples, sizeof(wide_t), False)
    cdef int64_t i, below = 0
    cdef int64_t trim = samples // job.split.parts // 2, bins = min(FINE_BINS, job.split.size // 16)
    cdef uint16_t[::1] part_of_bin
    job.part_of_bin = <uint16_t*>reserve(call, bins, 2)
    if failed(call):
        return False
    sample = view(<wide_t*>drawn.keys, samples)
    draw_sample[wide_t](source, call.seed, sample)
    write_ordinals[wide_t, wide_t](sample, job.order, sample)
    sort_ordinals[wide_t](drawn, from_place(drawn, samples, sizeof(wide_t)), samples, job.counters, NULL)
    job.bins = bins_over(sample[trim], sample[samples - 1 - trim], bins, False)
    if job.bins.shift and fine_bin(sample[samples // 2], job.bins) < job.split.parts:
        job.bins = bins_over(sample[trim], sample[samples - 1 - trim], bins, True)
    part_of_bin = view(job.part_of_bin, bins)
    for i in range(<int64_t>job.bins.last + 1):
        part_of_bin[i] = min(below, samples - 1) * job.split.parts // samples
        while below < samples and fine_bin(sample[below], job.bins) <= i:
            below += 1
    return True


cdef inline void scatter_by_order(
    SortJob* job, int64_t start, int64_t stop, int worker, wide_t* _width
) noexcept nogil:
    cdef wide_t[::1] ordinals = view(key_buffer[wide_t](&job.split, worker, NULL), stop - start)
    cdef uint16_t[::1] parts = part_buffer(&job.split, worker)
    cdef uint16_t[::1] part_of_bin = view(job.part_of_bin, job.bins.last + 1)
    cdef Bins bins = job.bins
    cdef int64_t i
    write_ordinals[wide_t, wide_t](view(<wide_t*>job.source + start, stop - start), job.order, ordinals)
    for i in range(stop - start):
        parts[i] = <uint16_t>fine_bin(ordinals[i], bins)
    for i in range(stop - start):
        parts[i] = part_of_bin[parts[i]]
    scatter_chunk[wide_t](&job.split, start, ordinals, worker)


cdef inline void sort_part(SortJob* job, int64_t part, int64_t _stop, int worker, wide_t* _width) noexcept nogil:
    cdef int64_t start = job.split.starts[part], count = part_length(&job.split, part)
    cdef Sortable items = from_place(job.out, start, sizeof(wide_t)), spare
    cdef int64_t chunk, i, filled = 0
    cdef Run run
    for chunk in range(job.split.chunks):
        run = next_run(&job.split, part, chunk, sizeof(wide_t))
        memcpy(<wide_t*>items.keys + filled, <wide_t*>job.split.keys + run.start, run.count * sizeof(wide_t))
        if items.origins:
            for i in range(run.count):
                items.origins[filled + i] = chunk * job.split.chunk_length + job.split.positions[run.start + i]
        filled += run.count
    if count > job.ordinary_length:
        spare = from_place(job.large_spare, start, sizeof(wide_t))
    else:
        spare = from_place(job.spare, worker * job.ordinary_length, sizeof(wide_t))
    sort_ordinals[wide_t](items, spare, count, job.counters + worker * counter_count(job.split.size), NULL)
    restore_keys[wide_t, wide_t](view(<wide_t*>items.keys, count), job.order, view(<wide_t*>items.keys, count))


cdef inline bint sort_in_parts(Call* call, SortJob* job, int64_t count, wide_t* _width) noexcept nogil:
    cdef bint with_origins = job.out.origins != NULL
    cdef int workers = workers_for(call, count, 2 * SORT_PART)
    if not reserve_partitions(call, &job.split, count, SORT_PART, sizeof(wide_t), with_origins):
        return False
    job.counters = <int64_t*>reserve(call, workers * counter_count(count), 8)
    if not choose_parts[wide_t](call, job, NULL):
        return False
    fill_partitions(call, &job.split, task_of(scatter_by_order[wide_t], job))
    job.ordinary_length = min(job.split.largest_part, max(2 * SORT_PART, count // workers // 8))
    job.spare = reserve_sortable(call, workers * job.ordinary_length, sizeof(wide_t), with_origins)
    if job.split.largest_part > job.ordinary_length:
        job.large_spare = reserve_sortable(call, count, sizeof(wide_t), with_origins)
    if failed(call):
        return False
    for_ranges(call, task_of(sort_part[wide_t], job), job.split.parts, 1, workers)
    return True
