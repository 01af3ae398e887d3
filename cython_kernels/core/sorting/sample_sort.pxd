# A parallel sample sort. It is stable, and carries indices.
#
# 1. plan_partitions sorts a sample, and from it divides the range of the keys into partitions of about equal length.
# 2. scatter_by_order partitions the keys' ordinals, as passes/partition.pxd describes.
# 3. sort_partition gathers a partition into its range of the output, and sorts it there, in the cache.
#
# A key finds its partition with one table lookup, not by a search among the splitters:
#
#   ordinal --bin_of--> one of up to MAX_BINS bins --partition_of_bin--> partition
#
# Both mappings are monotonic, so each partition's keys come before all of the next one's.

from libc.stdint cimport int64_t, uint16_t, uint64_t
from libc.string cimport memcpy

from contract.call cimport Call
from contract.messages cimport failed
from core.base.checks cimport invariant
from core.base.parallel cimport for_ranges, task_of, workers_for
from core.base.scratch cimport reserve
from core.base.vector cimport bit_length
from core.base.views cimport is_ascending, view, wide_t
from core.methods.sort cimport MAX_PREFIX_SORTED, SORT_PARTITION
from core.passes.gather cimport draw_sample
from core.passes.partition cimport (
    Fragment, Partitions, destination_buffer, fill_partitions, key_buffer, next_fragment, partition_length,
    reserve_partitions, scatter_chunk,
)
from core.sorting.items cimport SortItems, items_from, reserve_sort_items
from core.sorting.ordinals cimport Order, logarithm_of, plain_order, write_ordinals
from core.sorting.prefix_sort cimport Workspace, reserve_workspace
from core.sorting.quicksort cimport quicksort, reserve_for_quicksort
from core.sorting.stable_quicksort cimport stable_quicksort

cdef enum:
    MAX_SAMPLES = 8192
    MAX_BINS = 1 << 16

cdef struct Bins:
    uint64_t lowest
    bint is_logarithmic  # Whether bins grow with their distance from `lowest`, which suits a long tail.
    int shift
    uint64_t last  # The number of the last bin.

cdef struct SampleSortJob:
    const void* source
    Order order
    Partitions partitions
    Bins bins
    uint16_t* partition_of_bin
    SortItems out
    Workspace* workspaces  # One for each worker.
    int64_t capacity  # The items that a workspace holds, if there are indices.
    SortItems spare  # Parallel to `out`, for the partitions that are longer than that.


cdef inline wide_t distance_of(wide_t ordinal, Bins bins) noexcept nogil:
    """Return an ordinal's distance from the lowest, or a scaled logarithm of it."""
    cdef wide_t distance = max(ordinal, <wide_t>bins.lowest) - <wide_t>bins.lowest
    return logarithm_of(distance) if bins.is_logarithmic else distance


cdef inline wide_t bin_of(wide_t ordinal, Bins bins) noexcept nogil:
    return min(distance_of(ordinal, bins) >> bins.shift, <wide_t>bins.last)


cdef inline Bins bins_over(wide_t lowest, wide_t highest, int64_t max_bins, bint is_logarithmic) noexcept nogil:
    """Return at most `max_bins` bins for the ordinals from `lowest` to `highest`."""
    cdef Bins bins = Bins(lowest, is_logarithmic, 0, 0)
    bins.shift = max(0, bit_length(distance_of(highest, bins) | 1) - bit_length(max_bins) + 1)
    bins.last = distance_of(highest, bins) >> bins.shift
    return bins


cdef inline bint plan_partitions(Call* call, SampleSortJob* job, wide_t* _width) noexcept nogil:
    """Fill `bins` and `partition_of_bin`, so that the partitions are about equal.

    Both come from a sample, so that neither outliers nor the uneven spacing of floats put most keys into one partition.
    """
    cdef wide_t[::1] source = view(<wide_t*>job.source, job.partitions.size), sample
    cdef int64_t samples = min(MAX_SAMPLES, job.partitions.size // 64)
    cdef Workspace workspace = reserve_for_quicksort(call, samples, sizeof(wide_t))
    cdef int64_t i, below = 0
    # Half a partition's share of the sample is left out at each end of the range, as outliers.
    cdef int64_t trim = samples // job.partitions.count // 2, bins = min(MAX_BINS, job.partitions.size // 16)
    cdef uint16_t[::1] partition_of_bin
    job.partition_of_bin = <uint16_t*>reserve(call, bins, 2)
    sample = view(<wide_t*>reserve(call, samples, sizeof(wide_t)), samples)
    if failed(call):
        return False
    draw_sample[wide_t](source, call.seed, sample)
    write_ordinals[wide_t, wide_t](sample, job.order, sample)
    quicksort(&workspace, &sample[0], samples, plain_order())
    job.bins = bins_over(sample[trim], sample[samples - 1 - trim], bins, False)
    # If half of the sample falls into the first few bins, the keys have a long tail.
    if job.bins.shift and bin_of(sample[samples // 2], job.bins) < job.partitions.count:
        job.bins = bins_over(sample[trim], sample[samples - 1 - trim], bins, True)
    partition_of_bin = view(job.partition_of_bin, bins)
    for i in range(<int64_t>job.bins.last + 1):
        partition_of_bin[i] = min(below, samples - 1) * job.partitions.count // samples
        while below < samples and bin_of(sample[below], job.bins) <= i:
            below += 1
    invariant(is_ascending(job.partition_of_bin, job.bins.last + 1), "partitions ascend with their bins")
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
        destinations[i] = <uint16_t>bin_of(ordinals[i], bins)
    for i in range(stop - start):
        destinations[i] = partition_of_bin[destinations[i]]
    scatter_chunk[wide_t](&job.partitions, start, ordinals, worker)


cdef inline void sort_partition(
    SampleSortJob* job, int64_t partition, int64_t _stop, int worker, wide_t* _width
) noexcept nogil:
    cdef int64_t start = job.partitions.starts[partition], count = partition_length(&job.partitions, partition)
    cdef SortItems items = items_from(job.out, start, sizeof(wide_t)), spare = job.spare
    cdef int64_t chunk, chunk_start, i, filled = 0
    cdef Fragment fragment
    for chunk in range(job.partitions.chunks):
        fragment = next_fragment(&job.partitions, partition, chunk, sizeof(wide_t))
        memcpy(
            <wide_t*>items.keys + filled, <wide_t*>job.partitions.keys + fragment.start, fragment.count * sizeof(wide_t)
        )
        if items.indices:
            chunk_start = chunk * job.partitions.chunk_length
            for i in range(fragment.count):
                items.indices[filled + i] = chunk_start + job.partitions.positions[fragment.start + i]
        filled += fragment.count
    invariant(filled == count, "a partition's fragments add up to its length")
    if items.indices:
        if count > job.capacity:
            spare = items_from(spare, start, sizeof(wide_t))
        stable_quicksort[wide_t](&job.workspaces[worker], job.capacity, items, spare, count, job.order, NULL)
    else:
        quicksort(&job.workspaces[worker], <wide_t*>items.keys, count, job.order)


cdef inline bint sample_sort(Call* call, wide_t* source, int64_t count, Order order, SortItems out) noexcept nogil:
    cdef bint with_indices = out.indices != NULL
    cdef SampleSortJob job
    job.source, job.order, job.out = source, order, out
    cdef int worker, workers = workers_for(call, count, 2 * SORT_PARTITION)
    if not reserve_partitions(call, &job.partitions, count, SORT_PARTITION, sizeof(wide_t), with_indices):
        return False
    if not plan_partitions[wide_t](call, &job, NULL):
        return False
    fill_partitions(call, &job.partitions, task_of(scatter_by_order[wide_t], &job))
    # Repeats can make a few partitions very long. Sizing every workspace for those would waste memory.
    job.capacity = min(job.partitions.largest_length, 4 * count // job.partitions.count, MAX_PREFIX_SORTED)
    job.spare = SortItems(NULL, NULL)
    if with_indices and job.partitions.largest_length > job.capacity:
        job.spare = reserve_sort_items(call, count, sizeof(wide_t), True)
    job.workspaces = <Workspace*>reserve(call, workers, sizeof(Workspace))
    for worker in range(0 if failed(call) else workers):
        if with_indices:
            job.workspaces[worker] = reserve_workspace(call, job.capacity, sizeof(wide_t), True)
        else:
            job.workspaces[worker] = reserve_for_quicksort(call, job.partitions.largest_length, sizeof(wide_t))
    if failed(call):
        return False
    for_ranges(call, task_of(sort_partition[wide_t], &job), job.partitions.count, 1, workers)
    return True
