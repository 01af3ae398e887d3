# Partitioning: splits many keys into partitions, each small enough to be worked on in the cache.
#
# The input is cut into chunks, and each chunk is counting-sorted by partition within its own range of `keys`. So one
# parallel pass does it, with no global histogram beforehand. A partition is then one fragment from each chunk:
#
#              chunk 0             chunk 1             chunk 2
#   keys       | p0 | p1 |   p2  | |  p0  | p1 | p2  | | p0 |  p1  | p2 |
#   offsets    0    3    6       9 0      4    7     9 0    2      6    8
#
# Partition 1 is the three fragments p1, in that order. Call reserve_partitions, then fill_partitions, and read a
# partition with next_fragment.
#
# Invariants:
# - A chunk's offsets ascend from 0, and end at the number of keys that it stored.
# - Partitioning is stable: a partition has its keys in the input's order.
# - A position within a chunk fits 16 bits.

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from contract.call cimport RUNTIME_FAILURE, Call
from contract.keys cimport KeyRule, hash_below, is_nan
from contract.messages cimport fail, failed
from core.base.checks cimport invariant
from core.base.parallel cimport Task, for_ranges, workers_for
from core.base.scratch cimport reserve
from core.base.vector cimport CACHE_LINE, prefetch
from core.base.views cimport BLOCK, ceil_div, is_ascending, view, wide_t
from core.passes.hashes cimport hash_keys
from core.passes.key_sequence cimport count_nans, is_float

cdef enum:
    MAX_CHUNK_LENGTH = 1 << 16
    MIN_CHUNK_LENGTH = 1 << 14  # Chunks are shortened to give every thread one, but short fragments are slow to read.
    # With more partitions, the cache lines being filled overflow L1, and fragments get too short to read quickly.
    MAX_PARTITIONS = 1024
    FRAGMENTS_AHEAD = 3  # How far ahead a partition's fragments are prefetched.

cdef struct Partitions:
    void* keys
    uint16_t* positions  # For each key, its position within its chunk of the input; or NULL.
    uint32_t* offsets  # [chunks, count + 1]: where each fragment starts within its chunk.
    int64_t* starts  # [count + 1]: where each partition would start if they were concatenated.
    int64_t largest_length  # The length of the longest partition.
    int64_t size  # The number of input keys.
    int64_t chunks
    int64_t chunk_length
    int count  # The number of partitions.
    int workers
    # Each of these three has room for one chunk for each worker.
    uint16_t* destination_buffers
    uint16_t* rank_buffers
    void* key_buffers

cdef struct Fragment:  # A range of `keys` and of `positions`.
    int64_t start
    int64_t count


cdef inline bint reserve_partitions(
    Call* call, Partitions* partitions, int64_t size, int64_t target_length, size_t width, bint with_positions
) noexcept nogil:
    """Plan to split `size` keys into partitions of about `target_length`, and reserve the memory."""
    partitions.size = size
    partitions.workers = workers_for(call, size, MIN_CHUNK_LENGTH)
    partitions.chunks = ceil_div(size, MAX_CHUNK_LENGTH * partitions.workers) * partitions.workers
    partitions.chunk_length = ceil_div(size, 64 * partitions.chunks) * 64
    partitions.chunks = ceil_div(size, partitions.chunk_length)
    partitions.count = min(ceil_div(size, target_length), MAX_PARTITIONS)
    invariant(partitions.chunk_length <= MAX_CHUNK_LENGTH, "a position within a chunk fits 16 bits")
    partitions.keys = reserve(call, size, width)
    partitions.positions = <uint16_t*>reserve(call, size, 2) if with_positions else NULL
    partitions.offsets = <uint32_t*>reserve(call, partitions.chunks * (partitions.count + 1), 4)
    partitions.starts = <int64_t*>reserve(call, partitions.count + 1, 8)
    partitions.destination_buffers = <uint16_t*>reserve(call, partitions.workers * partitions.chunk_length, 2)
    partitions.rank_buffers = <uint16_t*>reserve(call, partitions.workers * partitions.chunk_length, 2)
    partitions.key_buffers = reserve(call, partitions.workers * partitions.chunk_length, width)
    return not failed(call)


cdef inline uint16_t[::1] destination_buffer(const Partitions* partitions, int worker) noexcept nogil:
    return view(partitions.destination_buffers + worker * partitions.chunk_length, partitions.chunk_length)


cdef inline wide_t* key_buffer(const Partitions* partitions, int worker, wide_t* _width) noexcept nogil:
    return <wide_t*>partitions.key_buffers + worker * partitions.chunk_length


cdef inline uint32_t count_one_more(uint32_t[::1] counts, uint32_t bin) noexcept nogil:
    """Increment a count, and return its old value."""
    cdef uint32_t before = counts[bin]
    counts[bin] = before + 1
    return before


cdef inline void scatter_chunk(
    const Partitions* partitions, int64_t start, const wide_t[::1] keys, int worker
) noexcept nogil:
    """Store the chunk that begins at `start`. The worker's destination_buffer gives each key's partition.

    The counting loop also records each key's rank within its fragment. The storing loop then need not increment an
    offset that it will load again, a dependency that processors often mispredict.
    """
    cdef uint32_t counters[MAX_PARTITIONS + 1]
    cdef uint32_t[::1] offsets = view(&counters[0], partitions.count + 1)
    cdef int64_t i, line, count = keys.shape[0], lanes = CACHE_LINE // sizeof(wide_t)
    cdef uint16_t[::1] destinations = destination_buffer(partitions, worker)
    cdef uint16_t[::1] ranks = view(partitions.rank_buffers + worker * partitions.chunk_length, count)
    cdef wide_t[::1] out = view(<wide_t*>partitions.keys + start, count)
    cdef uint16_t* positions = partitions.positions + start if partitions.positions else NULL
    cdef uint32_t target, total = 0
    invariant(start % partitions.chunk_length == 0 and count <= partitions.chunk_length, "keys are one chunk")
    memset(counters, 0, (partitions.count + 1) * 4)
    for line in range(count // lanes):
        # Prefetching the output in order brings it into the cache before the random writes below.
        prefetch(&out[line * lanes])
        if positions:
            prefetch(positions + line * lanes)
        for i in range(lanes):
            ranks[line * lanes + i] = count_one_more(offsets, destinations[line * lanes + i])
    for i in range(count - count % lanes, count):
        ranks[i] = count_one_more(offsets, destinations[i])
    # The view's own bounds check catches any higher destination.
    invariant(offsets[partitions.count] == 0, "each key's destination is a partition")
    for i in range(offsets.shape[0]):
        offsets[i], total = total, total + offsets[i]
    memcpy(partitions.offsets + start // partitions.chunk_length * offsets.shape[0], counters, offsets.shape[0] * 4)
    for i in range(count):
        target = offsets[destinations[i]] + ranks[i]
        out[target] = keys[i]
        if positions:
            positions[target] = <uint16_t>i


cdef inline void scatter_by_hash(
    const Partitions* partitions, int64_t start, const wide_t[::1] keys, KeyRule rule, uint64_t seed, int worker
) noexcept nogil:
    """Store a chunk by hash, so that equal keys share a partition. Partitions ascend with the hash, as buckets do."""
    cdef uint16_t[::1] destinations = destination_buffer(partitions, worker)
    cdef uint32_t hashes[BLOCK]
    cdef int64_t i, count, first = 0
    while first < keys.shape[0]:
        count = min(BLOCK, keys.shape[0] - first)
        hash_keys[wide_t](view(<wide_t*>&keys[first], count), seed, partitions.count, view(&hashes[0], count), True)
        for i in range(count):
            destinations[first + i] = <uint16_t>hashes[i]
        if is_float(rule) and count_nans[wide_t](view(<wide_t*>&keys[first], count), rule):
            # No two NaNs are equal, so they are spread by position, or they would all fill one partition.
            for i in range(first, first + count):
                if is_nan(keys[i], rule):
                    destinations[i] = hash_below(start + i, seed, partitions.count)
        first += count
    scatter_chunk[wide_t](partitions, start, keys, worker)


cdef inline void fill_partitions(Call* call, Partitions* partitions, Task scatter) noexcept nogil:
    """Run `scatter`, which must end in scatter_chunk, on each chunk. Then fill `starts` and `largest_length`."""
    cdef int64_t[::1] starts = view(partitions.starts, partitions.count + 1)
    cdef uint32_t[::1] offsets
    cdef int64_t chunk, partition
    for_ranges(call, scatter, partitions.size, partitions.chunk_length, partitions.workers)
    memset(partitions.starts, 0, (partitions.count + 1) * 8)
    for chunk in range(partitions.chunks):
        offsets = view(partitions.offsets + chunk * (partitions.count + 1), partitions.count + 1)
        invariant(offsets[0] == 0 and is_ascending(&offsets[0], offsets.shape[0]), "a chunk's offsets ascend from 0")
        for partition in range(starts.shape[0]):
            starts[partition] += offsets[partition]
    partitions.largest_length = 0
    for partition in range(partitions.count):
        partitions.largest_length = max(partitions.largest_length, starts[partition + 1] - starts[partition])


cdef inline void for_partitions(Call* call, const Partitions* partitions, Task task) noexcept nogil:
    for_ranges(call, task, partitions.count, 1, partitions.workers)


cdef inline int64_t partition_length(const Partitions* partitions, int64_t partition) noexcept nogil:
    return partitions.starts[partition + 1] - partitions.starts[partition]


cdef inline Fragment fragment_of(const Partitions* partitions, int64_t partition, int64_t chunk) noexcept nogil:
    cdef const uint32_t* offsets = partitions.offsets + chunk * (partitions.count + 1) + partition
    return Fragment(chunk * partitions.chunk_length + offsets[0], offsets[1] - offsets[0])


cdef inline void prefetch_fragment(
    const Partitions* partitions, Fragment fragment, size_t width, size_t used_width
) noexcept nogil:
    """Prefetch the start of a fragment. `used_width` is less than `width` if its keys were replaced by codes."""
    cdef int64_t line
    for line in range(min(fragment.count * used_width // CACHE_LINE + 1, 32)):
        prefetch(<char*>partitions.keys + fragment.start * width + line * CACHE_LINE)
    if partitions.positions:
        for line in range(min(fragment.count * 2 // CACHE_LINE + 1, 8)):
            prefetch(<char*>(partitions.positions + fragment.start) + line * CACHE_LINE)


cdef inline Fragment next_fragment(
    const Partitions* partitions, int64_t partition, int64_t chunk, size_t width
) noexcept nogil:
    """Return a partition's fragment in one chunk, and prefetch its fragment in a later chunk."""
    if chunk + FRAGMENTS_AHEAD < partitions.chunks:
        prefetch_fragment(partitions, fragment_of(partitions, partition, chunk + FRAGMENTS_AHEAD), width, width)
    return fragment_of(partitions, partition, chunk)


cdef inline int64_t max_distinct_per_partition(const Partitions* partitions) noexcept nogil:
    """Return a bound on the distinct keys in a hash partition. It holds all but surely, so callers check it.

    Repeats can make a partition of any length, but a seeded hash spreads the distinct keys evenly.
    """
    return min(partitions.largest_length, 2 * ceil_div(partitions.size, partitions.count))


cdef inline bint fail_uneven_partitions(Call* call) noexcept nogil:
    return fail(call, RUNTIME_FAILURE, "the hash spread the keys unevenly; another run uses another seed")
