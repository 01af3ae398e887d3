# A bitmap: a set of keys from a dense range, with one bit for each value in that range.
#
#   offset   0 1 2 3 ... size-1 | size        offset = key - lowest
#   bit      1 0 0 1 ...    1   |  0
#
# The bit at `size` is always clear. A lookup clamps its offset to `size`, so keys outside the range need no branch.
# Offsets fit 32 bits. find_dense_range finds the range, build_bitmap sets the bits, and test_bits looks keys up.

from libc.stdint cimport UINT32_MAX, UINT64_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from contract.call cimport Call
from contract.keys cimport KeyRule
from contract.messages cimport failed
from core.base.checks cimport invariant
from core.base.parallel cimport STREAM_GRAIN, for_elements, for_ranges, pad_to_cache_lines, task_of, workers_for
from core.base.scratch cimport reserve
from core.base.vector cimport LOOKAHEAD, flag_is_set, prefetch_for_write, prefetch_sequential, set_flag
from core.base.views cimport BLOCK, bits_t, ceil_div, view
from core.passes.key_sequence cimport KeySequence, is_float, read_keys

cdef enum:
    # Any range of 16-bit keys counts as dense, which is why narrow keys never need a hash table.
    NARROW_RANGE = 1 << 16
    PREFETCHED_FROM = 1 << 17  # In 32-bit words. A smaller bitmap stays in L2, where a prefetch doesn't pay.
    BATCH = 64  # Keys that go through the stages of a lookup together.

cdef struct KeyRange:
    uint64_t lowest  # A key's offset is key - lowest, wrapping at the key's width.
    int64_t size

cdef struct Extremes:
    uint64_t low
    uint64_t high

cdef struct RangeJob:
    const KeySequence* sequence
    Extremes* by_worker
    uint64_t limit
    bint exceeded

cdef struct MarkJob:
    const KeySequence* sequence
    KeyRange key_range
    uint64_t* bitmaps
    uint8_t* in_use
    int64_t words
    int workers
    bint stop_at_repeat
    bint repeated


cdef inline uint64_t wrap_point(KeyRule rule) noexcept nogil:
    """Return the bit to flip so that small negative integers lie next to small positive ones."""
    return 0 if is_float(rule) else rule.sign


cdef inline void find_extremes(RangeJob* job, int64_t start, int64_t stop, int worker, bits_t* _width) noexcept nogil:
    cdef bits_t buffer[BLOCK]
    cdef bits_t[::1] keys
    cdef Extremes* seen = &job.by_worker[worker]
    cdef bits_t key, low = <bits_t>seen.low, high = <bits_t>seen.high
    cdef bits_t flip = <bits_t>wrap_point(job.sequence.rule)
    cdef int64_t i
    while start < stop and not flag_is_set(&job.exceeded):
        keys = read_keys(job.sequence, start, min(start + BLOCK, stop), &buffer[0])
        for i in range(keys.shape[0]):
            key = keys[i] ^ flip
            low = min(low, key)
            high = max(high, key)
        if high >= low and <uint64_t>(high - low) >= job.limit:
            set_flag(&job.exceeded)
        start += BLOCK
    seen[0] = Extremes(low, high)


cdef inline bint find_dense_range(
    Call* call, const KeySequence* sequence, int64_t limit, KeyRange* key_range, bits_t* _width
) noexcept nogil:
    """Tell whether the keys span at most `limit` values, and if so write their range.

    Keys of 8 or 16 bits are dense whatever the limit. The search stops once the limit is passed, which for sparse keys
    is in their first block.
    """
    cdef int worker, workers = workers_for(call, sequence.size, STREAM_GRAIN)
    cdef Extremes overall = Extremes(UINT64_MAX, 0)
    cdef RangeJob job = RangeJob(sequence, NULL, NARROW_RANGE if sizeof(bits_t) <= 2 else limit, False)
    if sizeof(bits_t) == 1 and sequence.size > 256:
        key_range[0] = KeyRange(wrap_point(sequence.rule), 256)
        return True
    job.by_worker = <Extremes*>reserve(call, workers, sizeof(Extremes))
    if failed(call):
        return False
    for worker in range(workers):
        job.by_worker[worker] = overall
    for_ranges(call, task_of(find_extremes[bits_t], &job), sequence.size, STREAM_GRAIN, workers)
    for worker in range(workers):
        overall.low = min(overall.low, job.by_worker[worker].low)
        overall.high = max(overall.high, job.by_worker[worker].high)
    if overall.low > overall.high:
        key_range[0] = KeyRange(0, 0)
        return True
    if job.exceeded or overall.high - overall.low >= job.limit:
        return False
    key_range[0] = KeyRange(overall.low ^ wrap_point(sequence.rule), overall.high - overall.low + 1)
    return True


cdef inline int64_t bitmap_words(KeyRange key_range) noexcept nogil:
    """Return the number of 64-bit words for a range, with its one extra bit."""
    return key_range.size // 64 + 1


cdef inline uint32_t offset_within(bits_t key, KeyRange key_range) noexcept nogil:
    """Return the offset of a key that is in the range. The clamp matters only if the caller has changed the key."""
    return min(<uint32_t><bits_t>(key - <bits_t>key_range.lowest), <uint32_t>max(key_range.size - 1, 0))


cdef inline bint set_bits(const bits_t[::1] keys, KeyRange key_range, uint32_t[::1] bitmap) noexcept nogil:
    """Set the bits of up to BLOCK keys, and tell whether any was set before."""
    cdef uint32_t word_indices[BLOCK + LOOKAHEAD]
    cdef uint32_t bits[BLOCK]
    cdef uint32_t offset, word, repeats = 0
    cdef int64_t i, j, count = keys.shape[0], padded = ceil_div(count, 8) * 8
    invariant(count <= BLOCK, "a block fits its buffers")
    for i in range(count):
        offset = offset_within[bits_t](keys[i], key_range)
        word_indices[i] = offset >> 5
        bits[i] = <uint32_t>1 << (offset & 31)
    for i in range(LOOKAHEAD):
        word_indices[count + i] = 0
    for i in range(count, padded):
        bits[i] = 0
    for i in range(padded // 8):
        prefetch_sequential(&keys[8 * i])
        for j in range(8):
            if bitmap.shape[0] > PREFETCHED_FROM:
                prefetch_for_write(&bitmap[word_indices[8 * i + j + LOOKAHEAD // 2]])
            word = bitmap[word_indices[8 * i + j]]
            repeats |= word & bits[8 * i + j]
            bitmap[word_indices[8 * i + j]] = word | bits[8 * i + j]
    return repeats != 0


cdef inline void mark_keys(MarkJob* job, int64_t start, int64_t stop, int worker, bits_t* _width) noexcept nogil:
    cdef bits_t buffer[BLOCK]
    cdef bits_t[::1] keys
    cdef uint64_t* bitmap = job.bitmaps + worker * job.words
    if not job.in_use[worker]:
        job.in_use[worker] = True
        memset(bitmap, 0, job.words * 8)
    while start < stop and not (job.stop_at_repeat and flag_is_set(&job.repeated)):
        keys = read_keys(job.sequence, start, min(start + BLOCK, stop), &buffer[0])
        if set_bits[bits_t](keys, job.key_range, view(<uint32_t*>bitmap, 2 * job.words)):
            if job.stop_at_repeat:
                set_flag(&job.repeated)
        start += BLOCK


cdef inline void merge_bitmaps(MarkJob* job, int64_t start, int64_t stop, int _worker, void* _width) noexcept nogil:
    """OR a range of each worker's words into the first worker's, and flag any bit that two of them have."""
    cdef uint64_t[::1] other, merged = view(job.bitmaps + start, stop - start)
    cdef uint64_t overlap = 0
    cdef int64_t i
    cdef int worker
    for worker in range(1, job.workers):
        if job.in_use[worker]:
            other = view(job.bitmaps + worker * job.words + start, stop - start)
            for i in range(stop - start):
                overlap |= merged[i] & other[i]
                merged[i] |= other[i]
    if overlap:
        set_flag(&job.repeated)


cdef inline uint64_t* build_bitmap(
    Call* call, const KeySequence* sequence, KeyRange key_range, bint* repeated, bits_t* _width
) noexcept nogil:
    """Return a bitmap of the keys, or NULL on failure.

    If `repeated` is given, it is set to whether a key came twice, and the bitmap is left incomplete if one did. Each
    worker fills a bitmap of its own, which is much faster than atomic updates of a shared one.
    """
    cdef int64_t words = pad_to_cache_lines(bitmap_words(key_range))
    # Another worker pays only if it takes more bytes of keys than its bitmap has to clear and merge.
    cdef int workers = workers_for(call, sequence.size, max(STREAM_GRAIN // 2, words * 8 // sizeof(bits_t)))
    cdef MarkJob job = MarkJob(sequence, key_range, NULL, NULL, words, workers, repeated != NULL, False)
    invariant(key_range.size <= UINT32_MAX, "a bitmap's offsets fit 32 bits")
    job.bitmaps = <uint64_t*>reserve(call, workers * words, 8)
    job.in_use = <uint8_t*>reserve(call, workers, 1)
    if failed(call):
        return NULL
    memset(job.in_use, 0, workers)
    for_ranges(call, task_of(mark_keys[bits_t], &job), sequence.size, STREAM_GRAIN // 2, workers)
    if not job.in_use[0]:
        memset(job.bitmaps, 0, words * 8)
    if workers > 1 and not job.repeated:
        for_elements(call, task_of(merge_bitmaps, &job), words, STREAM_GRAIN // 4)
    if repeated != NULL:
        repeated[0] = job.repeated
    return job.bitmaps


cdef inline void test_batch(
    const bits_t[::1] keys, KeyRange key_range, const uint32_t[::1] bitmap, uint8_t[::1] found
) noexcept nogil:
    """Look up to BATCH keys up. The loads have a loop of their own, so that the other loops are vectorised."""
    cdef uint32_t offsets[BATCH]
    cdef uint32_t words[BATCH]
    cdef bits_t lowest = <bits_t>key_range.lowest
    cdef uint32_t outside = key_range.size
    cdef int64_t i, j, count = keys.shape[0]
    for i in range(count):
        if sizeof(bits_t) == 8:
            offsets[i] = min(<uint64_t>(keys[i] - lowest), <uint64_t>outside)
        else:
            offsets[i] = min(<uint32_t><bits_t>(keys[i] - lowest), outside)
            # Shifting here keeps GCC from doing it in the next loop, in AVX-512's slow mask registers.
            words[i] = offsets[i] >> 5
    for i in range(count // 16):
        prefetch_sequential(&keys[16 * i + 8])
        for j in range(16):
            words[16 * i + j] = bitmap[offsets[16 * i + j] >> 5 if sizeof(bits_t) == 8 else words[16 * i + j]]
    for i in range(count - count % 16, count):
        words[i] = bitmap[offsets[i] >> 5]
    for i in range(count):
        found[i] = (words[i] >> (offsets[i] & 31)) & 1


cdef inline void test_bits(bits_t* keys, KeyRange key_range, uint64_t* words, uint8_t[::1] found) noexcept nogil:
    """Set found[i] to whether keys[i] is in the bitmap. Short batches keep prefetches in flight in each stage."""
    cdef uint32_t[::1] bitmap = view(<uint32_t*>words, 2 * bitmap_words(key_range))
    cdef int64_t i, rest, start = 0
    invariant(not words[key_range.size // 64] >> key_range.size % 64 & 1, "the bit past a bitmap's range is clear")
    while start + BATCH <= found.shape[0]:
        for i in range(BATCH // 16):
            prefetch_sequential(keys + start + 16 * i)
        test_batch[bits_t](view(keys + start, BATCH), key_range, bitmap, view(&found[start], BATCH))
        start += BATCH
    rest = found.shape[0] - start
    if rest:
        test_batch[bits_t](view(keys + start, rest), key_range, bitmap, view(&found[start], rest))
