# Sorted Unique of dense integers, by a bitmap with a rank directory.
#
# The set bits are the distinct values, already in order. A key's position in the result is its rank: the number of set
# bits before its own. One load gives that, since each 32 bits of the bitmap are stored with the count before them:
#
#   counted_words[w]   [ 32 bits: set bits in words 0 to w - 1 | 32 bits: word w of the bitmap ]

from libc.stdint cimport INT64_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from contract.call cimport Call, Tensor, optional_output
from contract.keys cimport key_rule
from contract.messages cimport failed
from core.base.parallel cimport for_ranges, pad_to_cache_lines, task_of
from core.base.scratch cimport reserve
from core.base.vector cimport popcount
from core.base.views cimport BLOCK, bits_t, ceil_div, view
from core.groups.groups cimport add_to_histogram
from core.methods.tables cimport span_count
from core.passes.key_sequence cimport KeySequence, sequence_of
from core.passes.selection cimport Selection, count_selected, write_positions
from core.tables.bitmap cimport KeyRange, bitmap_words, build_bitmap, offset_within
from generated.names cimport UNIQUE_COUNTS, UNIQUE_INDICES
from ops.unique_outputs cimport Values, allocate_values

cdef struct RankJob:
    const Tensor* x
    KeyRange key_range
    uint64_t* counted_words
    int64_t value_count
    int64_t* inverse
    int64_t span_length
    # These two are NULL, or have `value_count` entries for each span of the input. Spans are `stride` entries apart.
    int64_t* firsts
    int64_t* sizes
    int64_t stride


cdef inline void count_words(const uint32_t[::1] bitmap, uint64_t[::1] counted_words) noexcept nogil:
    cdef uint64_t before = 0
    cdef int64_t i
    for i in range(bitmap.shape[0]):
        counted_words[i] = before << 32 | bitmap[i]
        before += popcount(bitmap[i])


cdef inline void rank_keys(const RankJob* job, const bits_t[::1] keys, uint32_t[::1] ranks) noexcept nogil:
    cdef uint64_t[::1] counted_words = view(job.counted_words, 2 * bitmap_words(job.key_range))
    cdef uint32_t offset, last_rank = job.value_count - 1
    cdef uint64_t word
    cdef int64_t i
    for i in range(keys.shape[0]):
        ranks[i] = offset_within[bits_t](keys[i], job.key_range)
    for i in range(keys.shape[0]):
        offset = ranks[i]
        word = counted_words[offset >> 5]
        ranks[i] = (word >> 32) + popcount(word & ((<uint64_t>1 << (offset & 31)) - 1))
    # Only a key that was changed after the bitmap was filled can rank past the last.
    for i in range(keys.shape[0]):
        ranks[i] = min(ranks[i], last_rank)


cdef inline void rank_span(RankJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width) noexcept nogil:
    """Rank one span of the keys, and write its range of the inverse, and its own firsts and sizes."""
    cdef int64_t i, own = start // job.span_length * job.stride
    cdef int64_t[::1] inverse, firsts
    cdef uint32_t buffer[BLOCK]
    cdef uint32_t[::1] ranks
    if job.sizes:
        memset(job.sizes + own, 0, job.value_count * 8)
    if job.firsts:
        firsts = view(job.firsts + own, job.value_count)
        for i in range(firsts.shape[0]):
            firsts[i] = INT64_MAX
    while start < stop:
        ranks = view(&buffer[0], min(BLOCK, stop - start))
        rank_keys[bits_t](job, view(<bits_t*>job.x.data + start, ranks.shape[0]), ranks)
        if job.inverse:
            inverse = view(job.inverse + start, ranks.shape[0])
            for i in range(ranks.shape[0]):
                inverse[i] = ranks[i]
        if job.sizes:
            add_to_histogram(ranks, view(job.sizes + own, job.value_count))
        if job.firsts:
            for i in range(ranks.shape[0]):
                firsts[ranks[i]] = min(firsts[ranks[i]], start + i)
        start += BLOCK


cdef inline void merge_spans(const RankJob* job, int spans, int64_t* indices, int64_t* counts) noexcept nogil:
    """Combine the spans' firsts into `indices`, and their sizes into `counts`."""
    cdef int64_t[::1] own, merged
    cdef int64_t span, i
    for span in range(spans):
        if indices:
            own, merged = view(job.firsts + span * job.stride, job.value_count), view(indices, job.value_count)
            for i in range(own.shape[0]):
                merged[i] = min(merged[i], own[i]) if span else own[i]
        if counts:
            own, merged = view(job.sizes + span * job.stride, job.value_count), view(counts, job.value_count)
            for i in range(own.shape[0]):
                merged[i] = merged[i] + own[i] if span else own[i]


cdef inline bint write_ranks(Call* call, RankJob* job, uint64_t* bitmap, bits_t* _width) noexcept nogil:
    """Write the optional outputs, which all come from the keys' ranks."""
    cdef int64_t words = 2 * bitmap_words(job.key_range), size = job.x.size
    cdef int64_t* indices
    cdef int64_t* counts
    cdef int spans
    job.counted_words = <uint64_t*>reserve(call, words, 8)
    if failed(call) or not (
        optional_output(call, UNIQUE_INDICES, job.value_count, &indices)
        and optional_output(call, UNIQUE_COUNTS, job.value_count, &counts)
    ):
        return False
    count_words(view(<uint32_t*>bitmap, words), view(job.counted_words, words))
    job.span_length = ceil_div(size, span_count(call, size, job.value_count if indices or counts else 0))
    spans = ceil_div(size, job.span_length)
    job.stride = pad_to_cache_lines(job.value_count)
    job.firsts = <int64_t*>reserve(call, spans * job.stride, 8) if indices and spans > 1 else indices
    job.sizes = <int64_t*>reserve(call, spans * job.stride, 8) if counts and spans > 1 else counts
    if failed(call):
        return False
    for_ranges(call, task_of(rank_span[bits_t], job), size, job.span_length, spans)
    if spans > 1:
        merge_spans(job, spans, indices, counts)
    return True


cdef inline bint unique_by_bitmap(
    Call* call, Values* values, KeyRange dense, int64_t* inverse, bits_t* _width
) noexcept nogil:
    cdef KeySequence keys = sequence_of(values.x, key_rule(values.x.type))
    cdef Selection present = Selection(build_bitmap[bits_t](call, &keys, dense, NULL, NULL), dense.size, NULL, 0)
    cdef RankJob job
    if failed(call) or not (count_selected(call, &present) and allocate_values(call, values, present.count)):
        return False
    write_positions(call, &present, dense.lowest, <bits_t*>values.data)
    job = RankJob(values.x, dense, NULL, present.count, inverse, 0, NULL, NULL, 0)
    return call.wanted_outputs == 1 or write_ranks[bits_t](call, &job, present.mask, NULL)
