# A stable radix sort, from the most significant bits down, that adapts to the range of the keys.

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

cdef enum:
    INSERTION_LIMIT = 24  # Below this, counting costs more than shuffling.
    MAX_RADIX_BITS = 12  # Keeps the counters in the first-level cache.
    # A radix pass leaves about two keys to a bin. Those are placed by comparing each key with this
    # many neighbours on either side, which is vectorised and has no branch to mispredict.
    REACH = 7
    SORT_PART = 4096  # Keys per part: one radix pass then sorts it within the first-level cache.
    SPLIT_SORT_FROM = 8 * SORT_PART  # From here one pass leaves many bins too full for REACH.
    MOST_SAMPLES = 8192
    FINE_BINS = 1 << 16

# Keys, and optionally a number that moves with each.
cdef struct Sortable:
    void* keys
    int64_t* origins

cdef struct SortJob:
    const void* source
    KeyRule rule
    Partitions split
    uint64_t lowest
    uint64_t last_bin
    int shift
    uint16_t* part_of_bin
    Sortable out
    Sortable spare  # For each worker, room for a part of ordinary length.
    Sortable large_spare  # Parallel to `out`, if any part is longer than that.
    int64_t ordinary_length
    int64_t* counters


cdef inline int64_t counter_count(int64_t keys) noexcept nogil:
    """Nested radix passes share 64 bits of key, and none has more bins than keys."""
    return (64 // MAX_RADIX_BITS + 1) * min(keys * 4, 1 << MAX_RADIX_BITS)


cdef inline Sortable reserve_sortable(
    Call* call, int64_t count, size_t width, bint with_origins
) noexcept nogil:
    cdef int64_t* origins = <int64_t*>reserve(call, count, 8) if with_origins else NULL
    return Sortable(reserve(call, count, width), origins)


cdef inline Sortable from_place(Sortable items, int64_t start, size_t width) noexcept nogil:
    cdef int64_t* origins = items.origins + start if items.origins else NULL
    return Sortable(<char*>items.keys + start * width, origins)


cdef void insertion_sort(wide_t[::1] keys, int64_t* origins) noexcept nogil:
    cdef int64_t i, place, origin = 0
    cdef wide_t key
    for i in range(1, keys.shape[0]):
        key = keys[i]
        if origins:
            origin = origins[i]
        place = i
        while place > 0 and keys[place - 1] > key:
            keys[place] = keys[place - 1]
            if origins:
                origins[place] = origins[place - 1]
            place -= 1
        keys[place] = key
        if origins:
            origins[place] = origin


cdef inline wide_t displacement(
    const wide_t[::1] keys, int64_t i, int64_t before, int64_t after
) noexcept nogil:
    """REACH plus the distance from key i to its sorted place, judged by its neighbours."""
    cdef wide_t distance = REACH
    cdef int64_t step
    for step in range(1, before + 1):
        distance -= keys[i - step] > keys[i]
    for step in range(1, after + 1):
        distance += keys[i + step] < keys[i]
    return distance


cdef void settle(Sortable source, Sortable target, int64_t count, wide_t* _width) noexcept nogil:
    """Sort keys that are out of order only with neighbours within REACH."""
    cdef wide_t[::1] keys = view(<wide_t*>source.keys, count), out = view(<wide_t*>target.keys, count)
    cdef wide_t distances[BLOCK]
    cdef int64_t i, stop, start = 0
    while start < count:
        stop = min(start + BLOCK, count)
        for i in range(start, min(stop, REACH)):
            distances[i - start] = displacement[wide_t](keys, i, i, REACH)
        for i in range(max(start, REACH), min(stop, count - REACH)):
            distances[i - start] = displacement[wide_t](keys, i, REACH, REACH)
        for i in range(max(start, count - REACH), stop):
            distances[i - start] = displacement[wide_t](keys, i, REACH, count - 1 - i)
        for i in range(start, stop):
            out[i + <int64_t>distances[i - start] - REACH] = keys[i]
        if source.origins:
            for i in range(start, stop):
                target.origins[i + <int64_t>distances[i - start] - REACH] = source.origins[i]
        start = stop


cdef void radix_sort(
    Sortable items, Sortable spare, int64_t count, int64_t* counters, wide_t* _width
) noexcept nogil:
    """Sort unsigned keys in place, on one thread."""
    cdef wide_t[::1] keys = view(<wide_t*>items.keys, count), binned = view(<wide_t*>spare.keys, count)
    cdef int64_t[::1] ends
    cdef wide_t low = <wide_t>-1, high = 0
    cdef int64_t i, bins, place, size, total = 0, largest = 0
    cdef int shift
    if count <= INSERTION_LIMIT:
        insertion_sort(keys, items.origins)
        return
    for i in range(count):
        low = min(low, keys[i])
        high = max(high, keys[i])
    if low == high:
        return
    shift = max(0, bit_length(high - low) - min(bit_length(count - 1), MAX_RADIX_BITS))
    bins = ((high - low) >> shift) + 1
    ends = view(counters, bins)
    memset(counters, 0, bins * 8)
    for i in range(count):
        ends[(keys[i] - low) >> shift] += 1
    for i in range(bins):
        size = ends[i]
        ends[i] = total
        total += size
        largest = max(largest, size)
    for i in range(count):
        place = ends[(keys[i] - low) >> shift]
        ends[(keys[i] - low) >> shift] = place + 1
        binned[place] = keys[i]
        if items.origins:
            spare.origins[place] = items.origins[i]
    if shift > 0 and largest > REACH + 1:
        place = 0
        for i in range(bins):
            if ends[i] - place > REACH + 1:
                radix_sort[wide_t](
                    from_place(spare, place, sizeof(wide_t)), from_place(items, place, sizeof(wide_t)),
                    ends[i] - place, counters + bins, NULL,
                )
            place = ends[i]
    settle[wide_t](spare, items, count, NULL)


cdef void write_ordinals(const wide_t[::1] keys, KeyRule rule, wide_t[::1] ordinals) noexcept nogil:
    cdef wide_t key
    cdef int64_t i
    for i in range(keys.shape[0]):
        key = keys[i]
        key = canonical(key, rule)
        ordinals[i] = to_ordinal(key, rule)


cdef void restore_keys(wide_t[::1] ordinals, KeyRule rule) noexcept nogil:
    cdef wide_t ordinal
    cdef int64_t i
    if rule.sign:
        for i in range(ordinals.shape[0]):
            ordinal = ordinals[i]
            ordinals[i] = from_ordinal(ordinal, rule)


cdef inline wide_t fine_bin(wide_t ordinal, wide_t lowest, int shift, wide_t last) noexcept nogil:
    return min((max(ordinal, lowest) - lowest) >> shift, last)


cdef bint choose_parts(Call* call, SortJob* job, wide_t* _width) noexcept nogil:
    """Cut the range of the keys into fine bins, and deal those out so that parts are about equal.

    Both steps go by a sample, so that neither outliers nor the uneven spacing of floats put most of
    the keys into one part.
    """
    cdef wide_t[::1] source = view(<wide_t*>job.source, job.split.size), sample
    cdef int64_t samples = min(MOST_SAMPLES, job.split.size // 64)
    cdef Sortable drawn = reserve_sortable(call, 2 * samples, sizeof(wide_t), False)
    cdef int64_t i, below = 0, stride = job.split.size // samples
    cdef int64_t trim = samples // job.split.parts // 2, bins = min(FINE_BINS, job.split.size // 16)
    cdef uint16_t[::1] part_of_bin
    job.part_of_bin = <uint16_t*>reserve(call, bins, 2)
    if failed(call):
        return False
    sample = view(<wide_t*>drawn.keys, samples)
    for i in range(samples):
        sample[i] = source[i * stride + (mix64(i, call.seed) >> 32) * stride // (<uint64_t>1 << 32)]
    write_ordinals[wide_t](sample, job.rule, sample)
    radix_sort[wide_t](drawn, from_place(drawn, samples, sizeof(wide_t)), samples, job.counters, NULL)
    job.lowest = sample[trim]
    job.shift = max(0, bit_length((sample[samples - 1 - trim] - job.lowest) | 1) - bit_length(bins) + 1)
    job.last_bin = (sample[samples - 1 - trim] - job.lowest) >> job.shift
    part_of_bin = view(job.part_of_bin, bins)
    for i in range(<int64_t>job.last_bin + 1):
        part_of_bin[i] = min(below, samples - 1) * job.split.parts // samples
        while below < samples and fine_bin[wide_t](sample[below], job.lowest, job.shift, job.last_bin) <= i:
            below += 1
    return True


cdef void scatter_by_order(
    SortJob* job, int64_t start, int64_t stop, int worker, wide_t* _width
) noexcept nogil:
    cdef wide_t[::1] ordinals = view(key_buffer[wide_t](&job.split, worker, NULL), stop - start)
    cdef uint16_t[::1] parts = part_buffer(&job.split, worker)
    cdef uint16_t[::1] part_of_bin = view(job.part_of_bin, job.last_bin + 1)
    cdef wide_t lowest = job.lowest, last_bin = job.last_bin
    cdef int shift = job.shift
    cdef int64_t i
    write_ordinals[wide_t](view(<wide_t*>job.source + start, stop - start), job.rule, ordinals)
    for i in range(stop - start):
        parts[i] = <uint16_t>fine_bin[wide_t](ordinals[i], lowest, shift, last_bin)
    for i in range(stop - start):
        parts[i] = part_of_bin[parts[i]]
    scatter_chunk[wide_t](&job.split, start, ordinals, parts)


cdef void sort_part(SortJob* job, int64_t part, int64_t _stop, int worker, wide_t* _width) noexcept nogil:
    cdef int64_t start = job.split.starts[part], count = part_length(&job.split, part)
    cdef Sortable items = from_place(job.out, start, sizeof(wide_t)), spare
    cdef int64_t chunk, i, filled = 0
    cdef Run run
    for chunk in range(job.split.chunks):
        run = next_run(&job.split, part, chunk, sizeof(wide_t))
        memcpy(<wide_t*>items.keys + filled, <wide_t*>job.split.keys + run.start, run.count * sizeof(wide_t))
        if items.origins:
            for i in range(run.count):
                items.origins[filled + i] = chunk * CHUNK + job.split.positions[run.start + i]
        filled += run.count
    if count > job.ordinary_length:
        spare = from_place(job.large_spare, start, sizeof(wide_t))
    else:
        spare = from_place(job.spare, worker * job.ordinary_length, sizeof(wide_t))
    radix_sort[wide_t](items, spare, count, job.counters + worker * counter_count(job.split.size), NULL)
    restore_keys(view(<wide_t*>items.keys, count), job.rule)


cdef bint sort_in_parts(Call* call, SortJob* job, int64_t count, wide_t* _width) noexcept nogil:
    cdef bint with_origins = job.out.origins != NULL
    cdef int workers = workers_for(call, count, 2 * SORT_PART)
    if not reserve_partitions(call, &job.split, count, SORT_PART, sizeof(wide_t), with_origins):
        return False
    job.counters = <int64_t*>reserve(call, workers * counter_count(count), 8)
    if not choose_parts[wide_t](call, job, NULL):
        return False
    fill_partitions(call, &job.split, <Task>scatter_by_order[wide_t], job)
    job.ordinary_length = min(job.split.largest_part, max(2 * SORT_PART, count // workers // 8))
    job.spare = reserve_sortable(call, workers * job.ordinary_length, sizeof(wide_t), with_origins)
    if job.split.largest_part > job.ordinary_length:
        job.large_spare = reserve_sortable(call, count, sizeof(wide_t), with_origins)
    if failed(call):
        return False
    for_ranges(call, <Task>sort_part[wide_t], job, job.split.parts, 1, workers)
    return True


cdef bint sort_keys(Call* call, wide_t* source, int64_t count, KeyRule rule, Sortable out) noexcept nogil:
    """Write the keys in order, in canonical form, and where each came from if `out` has origins.

    `out.keys` may be `source`.
    """
    cdef Scratch before = call.scratch
    cdef wide_t[::1] keys = view(<wide_t*>out.keys, count)
    cdef SortJob job
    cdef int64_t i
    job.source = source
    job.rule = rule
    job.out = out
    if count >= SPLIT_SORT_FROM:
        sort_in_parts[wide_t](call, &job, count, NULL)
    else:
        job.spare = reserve_sortable(call, count, sizeof(wide_t), out.origins != NULL)
        job.counters = <int64_t*>reserve(call, counter_count(count), 8)
        if failed(call):
            return False
        write_ordinals[wide_t](view(source, count), rule, keys)
        if out.origins:
            for i in range(count):
                out.origins[i] = i
        radix_sort[wide_t](out, job.spare, count, job.counters, NULL)
        restore_keys(keys, rule)
    rewind_scratch(call, before)
    return not failed(call)
