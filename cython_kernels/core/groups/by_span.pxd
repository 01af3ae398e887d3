# Grouping by thread-local aggregation, for keys that are dense or have few distinct values.
#
# Each thread encodes one span of the input with a memo table of its own. One thread then merges the later tables into
# the first, in order, which keeps the groups in their order of first appearance.

from libc.stdint cimport int64_t, uint32_t

from contract.call cimport Call
from contract.keys cimport KeyRule, canonical
from contract.messages cimport failed
from core.base.checks cimport invariant
from core.base.parallel cimport STREAM_GRAIN, for_elements, for_ranges, task_of
from core.base.scratch cimport reserve
from core.base.vector cimport flag_is_set, set_flag
from core.base.views cimport BLOCK, bits_t, ceil_div, is_ascending, view
from core.groups.groups cimport Groups, add_to_histogram, clear_new_sizes
from core.methods.tables cimport span_count
from core.methods.unique cimport MemoPlan
from core.passes.gather cimport remap
from core.passes.key_sequence cimport read_canonical
from core.tables.bitmap cimport KeyRange
from core.tables.memo_table cimport MemoTable, clear_memo_table, encode_keys, reserve_memo_table

cdef struct Span:
    MemoTable memo
    int64_t* sizes
    int64_t* merged_codes  # The group of each of the span's codes; NULL if the codes are the groups.

cdef struct SpanJob:
    const void* keys
    int64_t size
    int64_t span_length
    Span* spans
    int span_count
    int64_t* inverse  # Each key's code within its span, until finish_span_inverse; or NULL.
    bint overflowed


cdef inline void encode_span(SpanJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width) noexcept nogil:
    cdef Span* span = &job.spans[start // job.span_length]
    cdef MemoTable memo = span.memo
    cdef bits_t canonical_keys[BLOCK]
    cdef uint32_t code_buffer[BLOCK]
    cdef bits_t[::1] keys
    cdef uint32_t[::1] codes
    cdef int64_t[::1] inverse
    cdef int64_t i, earlier_count
    clear_memo_table[bits_t](&memo, NULL)
    while start < stop and not flag_is_set(&job.overflowed):
        codes = view(&code_buffer[0], min(BLOCK, stop - start))
        keys = read_canonical(<bits_t*>job.keys + start, codes.shape[0], memo.rule, &canonical_keys[0])
        earlier_count = memo.count
        if not encode_keys[bits_t](&memo, keys, start, codes):
            set_flag(&job.overflowed)
            return
        if span.sizes:
            clear_new_sizes(span.sizes, earlier_count, memo.count)
            add_to_histogram(codes, view(span.sizes, memo.count))
        if job.inverse:
            inverse = view(job.inverse + start, codes.shape[0])
            for i in range(codes.shape[0]):
                inverse[i] = codes[i]
        start += BLOCK
    span.memo = memo


cdef inline bint merge_span(Span* whole, Span* span, const bits_t[::1] source) noexcept nogil:
    """Merge a later span into the first, and return False if the first one's codes run out.

    The later span's `firsts` are no longer needed, so its `merged_codes` take their memory.
    """
    cdef MemoTable* memo = &whole.memo
    cdef int64_t[::1] firsts = view(span.memo.firsts, span.memo.count)
    cdef bits_t keys[BLOCK]
    cdef uint32_t codes[BLOCK]
    cdef int64_t i, count, earlier_count, start = 0
    while start < firsts.shape[0]:
        count = min(BLOCK, firsts.shape[0] - start)
        for i in range(count):
            keys[i] = canonical(source[firsts[start + i]], memo.rule)
        earlier_count = memo.count
        if not encode_keys[bits_t](memo, view(&keys[0], count), start, view(&codes[0], count)):
            return False
        for i in range(earlier_count, memo.count):
            memo.firsts[i] = firsts[memo.firsts[i]]
        if whole.sizes:
            clear_new_sizes(whole.sizes, earlier_count, memo.count)
            for i in range(count):
                whole.sizes[codes[i]] += span.sizes[start + i]
        for i in range(count):
            firsts[start + i] = codes[i]
        start += count
    span.merged_codes = span.memo.firsts
    return True


cdef inline bint group_by_span(
    Call* call, SpanJob* job, KeyRule rule, const KeyRange* dense, MemoPlan plan, bint with_sizes, Groups* groups,
    bits_t* _width,
) noexcept nogil:
    """Group `job.keys`, which must not be empty. Return False on failure, or past the plan's capacity."""
    cdef int index
    job.span_length = ceil_div(job.size, span_count(call, job.size, plan.expected_count or plan.capacity))
    job.span_count = ceil_div(job.size, job.span_length)
    job.spans = <Span*>reserve(call, job.span_count, sizeof(Span))
    job.overflowed = False
    if failed(call):
        return False
    for index in range(job.span_count):
        reserve_memo_table(call, &job.spans[index].memo, plan.capacity, rule, dense, sizeof(bits_t))
        job.spans[index].memo.expected_count = plan.expected_count
        job.spans[index].sizes = <int64_t*>reserve(call, plan.capacity, 8) if with_sizes else NULL
        job.spans[index].merged_codes = NULL
    if failed(call):
        return False
    for_ranges(call, task_of(encode_span[bits_t], job), job.size, job.span_length, job.span_count)
    if job.overflowed:
        return False
    for index in range(1, job.span_count):
        if not merge_span[bits_t](job.spans, &job.spans[index], view(<bits_t*>job.keys, job.size)):
            return False
    groups[0] = Groups(job.spans.memo.count, job.spans.memo.firsts, job.spans.sizes)
    invariant(is_ascending(groups.firsts, groups.count), "groups are in their order of first appearance")
    return True


cdef inline void remap_inverse_range(
    SpanJob* job, int64_t start, int64_t stop, int _worker, void* _width
) noexcept nogil:
    cdef int64_t index, end
    while start < stop:
        index = start // job.span_length
        end = min(stop, (index + 1) * job.span_length)
        if job.spans[index].merged_codes:
            remap(view(job.inverse + start, end - start), job.spans[index].merged_codes)
        start = end


cdef inline void finish_span_inverse(Call* call, SpanJob* job, int64_t* ranks) noexcept nogil:
    """Replace each key's code by its group, or by that group's entry in `ranks`."""
    cdef int index
    if ranks:
        job.spans.merged_codes = ranks
        for index in range(1, job.span_count):
            remap(view(job.spans[index].merged_codes, job.spans[index].memo.count), ranks)
    for_elements(call, task_of(remap_inverse_range, job), job.size, STREAM_GRAIN // 2)
