# Splits many keys into parts small enough to be worked on in the cache.
#
# Each chunk of the input is sorted by part within its own stretch of memory, so one pass does it,
# with no global count beforehand. A part is then one run from each chunk, in the input's order.

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from contract.call cimport RUNTIME_FAILURE, Call
from contract.keys cimport KeyRule, hash_below, is_nan
from contract.messages cimport fail, failed
from core.base.parallel cimport Task, for_ranges, workers_for
from core.base.scratch cimport reserve
from core.base.vector cimport CACHE_LINE, prefetch
from core.base.views cimport BLOCK, ceil_div, view, wide_t
from core.streams.hashes cimport hash_keys
from core.streams.stream cimport count_nans, is_float

cdef enum:
    LONGEST_CHUNK = 1 << 16  # The most whose positions fit 16 bits.
    SHORTEST_CHUNK = 1 << 14  # Chunks are shortened to give every thread one, but short runs are slow to read.
    # With more parts, the lines being filled overflow the first-level cache, and runs get too short
    # to read quickly.
    MAX_PARTS = 1024
    RUNS_AHEAD = 3  # How far ahead a part's runs are prefetched.

cdef struct Partitions:
    void* keys
    uint16_t* positions  # Where in its chunk each key came from; or NULL.
    uint32_t* offsets  # For each chunk, where each part's run starts, and where the last ends.
    int64_t* starts  # Where each part would start if the parts were laid end to end, and the total.
    int64_t largest_part
    int64_t size
    int64_t chunks
    int64_t chunk_length
    int parts
    int workers
    # These three have room for a chunk for each worker.
    uint16_t* part_buffers
    uint16_t* rank_buffers
    void* key_buffers

cdef struct Run:
    int64_t start
    int64_t count


cdef inline bint reserve_partitions(
    Call* call, Partitions* split, int64_t size, int64_t part_size, size_t width, bint with_positions
) noexcept nogil:
    split.size = size
    split.workers = workers_for(call, size, SHORTEST_CHUNK)
    split.chunks = ceil_div(size, LONGEST_CHUNK * split.workers) * split.workers
    split.chunk_length = ceil_div(size, 64 * split.chunks) * 64
    split.chunks = ceil_div(size, split.chunk_length)
    split.parts = min(ceil_div(size, part_size), MAX_PARTS)
    split.keys = reserve(call, size, width)
    split.positions = <uint16_t*>reserve(call, size, 2) if with_positions else NULL
    split.offsets = <uint32_t*>reserve(call, split.chunks * (split.parts + 1), 4)
    split.starts = <int64_t*>reserve(call, split.parts + 1, 8)
    split.part_buffers = <uint16_t*>reserve(call, split.workers * split.chunk_length, 2)
    split.rank_buffers = <uint16_t*>reserve(call, split.workers * split.chunk_length, 2)
    split.key_buffers = reserve(call, split.workers * split.chunk_length, width)
    return not failed(call)


cdef inline uint16_t[::1] part_buffer(const Partitions* split, int worker) noexcept nogil:
    return view(split.part_buffers + worker * split.chunk_length, split.chunk_length)


cdef inline wide_t* key_buffer(const Partitions* split, int worker, wide_t* _width) noexcept nogil:
    return <wide_t*>split.key_buffers + worker * split.chunk_length


cdef inline uint32_t count_one_more(uint32_t[::1] counts, uint32_t bin) noexcept nogil:
    """Returns the count before."""
    cdef uint32_t before = counts[bin]
    counts[bin] = before + 1
    return before


cdef inline void scatter_chunk(
    const Partitions* split, int64_t start, const wide_t[::1] keys, int worker
) noexcept nogil:
    """Store the chunk that begins at `start`, each key in the part that the worker's part_buffer gives for it.

    Counting also ranks each key within its part. The loop that stores then loads nothing that it has changed, which
    the processor would often misjudge.
    """
    cdef uint32_t counters[MAX_PARTS + 1]
    cdef uint32_t[::1] offsets = view(&counters[0], split.parts + 1)
    cdef int64_t i, line, count = keys.shape[0], lanes = CACHE_LINE // sizeof(wide_t)
    cdef uint16_t[::1] parts = part_buffer(split, worker)
    cdef uint16_t[::1] ranks = view(split.rank_buffers + worker * split.chunk_length, count)
    cdef wide_t[::1] out = view(<wide_t*>split.keys + start, count)
    cdef uint16_t* positions = split.positions + start if split.positions else NULL
    cdef uint32_t place, total = 0
    memset(counters, 0, (split.parts + 1) * 4)
    for line in range(count // lanes):
        # Fetched in order now, the target is cached when it is written in no order below.
        prefetch(&out[line * lanes])
        if positions:
            prefetch(positions + line * lanes)
        for i in range(lanes):
            ranks[line * lanes + i] = count_one_more(offsets, parts[line * lanes + i])
    for i in range(count - count % lanes, count):
        ranks[i] = count_one_more(offsets, parts[i])
    for i in range(offsets.shape[0]):
        offsets[i], total = total, total + offsets[i]
    memcpy(split.offsets + start // split.chunk_length * offsets.shape[0], counters, offsets.shape[0] * 4)
    for i in range(count):
        place = offsets[parts[i]] + ranks[i]
        out[place] = keys[i]
        if positions:
            positions[place] = <uint16_t>i


cdef inline void scatter_by_hash(
    const Partitions* split, int64_t start, const wide_t[::1] keys, KeyRule rule, uint64_t seed, int worker
) noexcept nogil:
    """scatter_chunk, with equal keys in one part. Parts ascend with the hash, as buckets do."""
    cdef uint16_t[::1] parts = part_buffer(split, worker)
    cdef uint32_t hashes[BLOCK]
    cdef int64_t i, count, first = 0
    while first < keys.shape[0]:
        count = min(BLOCK, keys.shape[0] - first)
        hash_keys[wide_t](view(<wide_t*>&keys[first], count), seed, split.parts, view(&hashes[0], count), True)
        for i in range(count):
            parts[first + i] = <uint16_t>hashes[i]
        if is_float(rule) and count_nans[wide_t](view(<wide_t*>&keys[first], count), rule):
            # Each NaN is a value of its own, so they are spread by position.
            for i in range(first, first + count):
                if is_nan(keys[i], rule):
                    parts[i] = hash_below(start + i, seed, split.parts)
        first += count
    scatter_chunk[wide_t](split, start, keys, worker)


cdef inline void fill_partitions(Call* call, Partitions* split, Task scatter) noexcept nogil:
    """Run `scatter`, which ends in scatter_chunk, on each chunk, and measure the parts."""
    cdef int64_t[::1] starts = view(split.starts, split.parts + 1)
    cdef uint32_t[::1] offsets
    cdef int64_t chunk, part
    for_ranges(call, scatter, split.size, split.chunk_length, split.workers)
    memset(split.starts, 0, (split.parts + 1) * 8)
    for chunk in range(split.chunks):
        offsets = view(split.offsets + chunk * (split.parts + 1), split.parts + 1)
        for part in range(starts.shape[0]):
            starts[part] += offsets[part]
    split.largest_part = 0
    for part in range(split.parts):
        split.largest_part = max(split.largest_part, starts[part + 1] - starts[part])


cdef inline void for_parts(Call* call, const Partitions* split, Task task) noexcept nogil:
    for_ranges(call, task, split.parts, 1, split.workers)


cdef inline int64_t part_length(const Partitions* split, int64_t part) noexcept nogil:
    return split.starts[part + 1] - split.starts[part]


cdef inline Run run_of(const Partitions* split, int64_t part, int64_t chunk) noexcept nogil:
    cdef const uint32_t* offsets = split.offsets + chunk * (split.parts + 1) + part
    return Run(chunk * split.chunk_length + offsets[0], offsets[1] - offsets[0])


cdef inline void prefetch_run(const Partitions* split, Run run, size_t width, size_t used_width) noexcept nogil:
    """The start of it, if it is long. Its keys may have been written over by something narrower."""
    cdef int64_t line
    for line in range(min(run.count * used_width // CACHE_LINE + 1, 32)):
        prefetch(<char*>split.keys + run.start * width + line * CACHE_LINE)
    if split.positions:
        for line in range(min(run.count * 2 // CACHE_LINE + 1, 8)):
            prefetch(<char*>(split.positions + run.start) + line * CACHE_LINE)


cdef inline Run next_run(const Partitions* split, int64_t part, int64_t chunk, size_t width) noexcept nogil:
    """run_of, for a loop over a part's runs: they lie far apart, so this prefetches a later one."""
    if chunk + RUNS_AHEAD < split.chunks:
        prefetch_run(split, run_of(split, part, chunk + RUNS_AHEAD), width, width)
    return run_of(split, part, chunk)


cdef inline int64_t most_distinct_in_a_part(const Partitions* split) noexcept nogil:
    """Repeats can make a part of any length, but a seeded hash spreads distinct keys evenly."""
    return min(split.largest_part, 2 * ceil_div(split.size, split.parts))


cdef inline bint fail_uneven_parts(Call* call) noexcept nogil:
    return fail(call, RUNTIME_FAILURE, "the hash spread the keys unevenly; another run uses another seed")
