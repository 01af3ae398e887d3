# Sorts many keys on all threads: a sample splits them into parts, and each part is sorted in the cache.

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from contract.call cimport Call
from contract.messages cimport failed
from core.base.parallel cimport for_ranges, task_of, workers_for
from core.base.scratch cimport reserve
from core.base.vector cimport VECTOR_BYTES, bit_length
from core.base.views cimport view, wide_t
from core.passes.gather cimport draw_sample
from core.passes.partition cimport (
    Fragment, Partitions, destination_buffer, fill_partitions, key_buffer, next_fragment, partition_length,
    reserve_partitions, scatter_chunk,
)
from core.sorting.ordinals cimport Order, restore_keys, write_ordinals
from core.sorting.quicksort cimport can_sort_in_vectors, sort_ordinals
from core.sorting.radix_sort cimport SortItems, counter_count, items_from, reserve_sort_items

cdef enum:
    SORT_PARTITION = 4096  # Keys per part: one radix pass then sorts it within the first-level cache.
    SPLIT_SORT_FROM = 8 * SORT_PARTITION  # From here one pass leaves many bins too full for MAX_DISPLACEMENT.
    MAX_SAMPLES = 8192
    FINE_BINS = 1 << 16
    BITS_OF_ONE = 0x3F800000

cdef struct Bins:
    uint64_t lowest
    bint widen  # Whether they grow with the distance from `lowest`, as suits a long tail.
    int shift
    uint64_t last

cdef struct SampleSortJob:
    const void* source
    Order order
    Partitions partitions
    Bins bins
    uint16_t* partition_of_bin
    SortItems out
    SortItems spare  # For each worker, room for a part of ordinary length.
    SortItems large_spare  # Parallel to `out`, if any part is longer than that.
    int64_t ordinary_length
    int64_t* counters


cdef inline bint should_split_sort(const Call* call, int64_t count, size_t width, bint with_indices) noexcept nogil:
    """The wider the vectors of a sort, the more a split adds to it, and the more threads it takes to repay that."""
    cdef int64_t vector_limit = 256 * VECTOR_BYTES * VECTOR_BYTES // (call.max_workers * call.max_workers)
    return count >= max(SPLIT_SORT_FROM, vector_limit if can_sort_in_vectors(width, with_indices) else 0)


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


cdef inline bint choose_splitters(Call* call, SampleSortJob* job, wide_t* _width) noexcept nogil:
    """Cut the range of the keys into fine bins, and deal those out so that parts are about equal.

    Both steps go by a sample, so that neither outliers nor the uneven spacing of floats put most of
    the keys into one part.
    """
    cdef wide_t[::1] source = view(<wide_t*>job.source, job.partitions.size), sample
    cdef int64_t samples = min(MAX_SAMPLES, job.partitions.size // 64)
    cdef SortItems drawn = reserve_sort_items(call, 2 * samples, sizeof(wide_t), False)
    cdef int64_t i, below = 0
    cdef int64_t trim = samples // job.partitions.count // 2, bins = min(FINE_BINS, job.partitions.size // 16)
    cdef uint16_t[::1] partition_of_bin
    job.partition_of_bin = <uint16_t*>reserve(call, bins, 2)
    if failed(call):
        return False
    sample = view(<wide_t*>drawn.keys, samples)
    draw_sample[wide_t](source, call.seed, sample)
    write_ordinals[wide_t, wide_t](sample, job.order, sample)
    sort_ordinals[wide_t](drawn, items_from(drawn, samples, sizeof(wide_t)), samples, job.counters, NULL)
    job.bins = bins_over(sample[trim], sample[samples - 1 - trim], bins, False)
    if job.bins.shift and fine_bin(sample[samples // 2], job.bins) < job.partitions.count:
        job.bins = bins_over(sample[trim], sample[samples - 1 - trim], bins, True)
    partition_of_bin = view(job.partition_of_bin, bins)
    for i in range(<int64_t>job.bins.last + 1):
        partition_of_bin[i] = min(below, samples - 1) * job.partitions.count // samples
        while below < samples and fine_bin(sample[below], job.bins) <= i:
            below += 1
    return True


cdef inline void scatter_by_order(
    SampleSortJob* job, int64_t start, int64_t stop, int worker, wide_t* _width
) noexcept nogil:
    cdef wide_t[::1] ordinals = view(key_buffer[wide_t](&job.partitions, worker, NULL), stop - start)
    cdef uint16_t[::1] destinations = destination_buffer(&job.partitions, worker)
    cdef uint16_t[::1] partition_of_bin = view(job.partition_of_bin, job.bins.last + 1)
    cdef Bins bins = job.bins
    cdef int64_t i
    write_ordinals[wide_t, wide_t](view(<wide_t*>job.source + start, stop - start), job.order, ordinals)
    for i in range(stop - start):
        destinations[i] = <uint16_t>fine_bin(ordinals[i], bins)
    for i in range(stop - start):
        destinations[i] = partition_of_bin[destinations[i]]
    scatter_chunk[wide_t](&job.partitions, start, ordinals, worker)


cdef inline void sort_partition(
    SampleSortJob* job, int64_t partition, int64_t _stop, int worker, wide_t* _width
) noexcept nogil:
    cdef int64_t start = job.partitions.starts[partition], count = partition_length(&job.partitions, partition)
    cdef SortItems items = items_from(job.out, start, sizeof(wide_t)), spare
    cdef int64_t chunk, i, filled = 0
    cdef Fragment fragment
    for chunk in range(job.partitions.chunks):
        fragment = next_fragment(&job.partitions, partition, chunk, sizeof(wide_t))
        memcpy(
            <wide_t*>items.keys + filled, <wide_t*>job.partitions.keys + fragment.start, fragment.count * sizeof(wide_t)
        )
        if items.indices:
            for i in range(fragment.count):
                items.indices[filled + i] = chunk * job.partitions.chunk_length + job.partitions.positions[fragment.start + i]
        filled += fragment.count
    if count > job.ordinary_length:
        spare = items_from(job.large_spare, start, sizeof(wide_t))
    else:
        spare = items_from(job.spare, worker * job.ordinary_length, sizeof(wide_t))
    sort_ordinals[wide_t](items, spare, count, job.counters + worker * counter_count(job.partitions.size), NULL)
    restore_keys[wide_t, wide_t](view(<wide_t*>items.keys, count), job.order, view(<wide_t*>items.keys, count))


cdef inline bint sample_sort(Call* call, SampleSortJob* job, int64_t count, wide_t* _width) noexcept nogil:
    cdef bint with_indices = job.out.indices != NULL
    cdef int workers = workers_for(call, count, 2 * SORT_PARTITION)
    if not reserve_partitions(call, &job.partitions, count, SORT_PARTITION, sizeof(wide_t), with_indices):
        return False
    job.counters = <int64_t*>reserve(call, workers * counter_count(count), 8)
    if not choose_splitters[wide_t](call, job, NULL):
        return False
    fill_partitions(call, &job.partitions, task_of(scatter_by_order[wide_t], job))
    job.ordinary_length = min(job.partitions.largest_length, max(2 * SORT_PARTITION, count // workers // 8))
    job.spare = reserve_sort_items(call, workers * job.ordinary_length, sizeof(wide_t), with_indices)
    if job.partitions.largest_length > job.ordinary_length:
        job.large_spare = reserve_sort_items(call, count, sizeof(wide_t), with_indices)
    if failed(call):
        return False
    for_ranges(call, task_of(sort_partition[wide_t], job), job.partitions.count, 1, workers)
    return True
