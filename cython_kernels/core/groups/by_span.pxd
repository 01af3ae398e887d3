# Grouping when the distinct keys are few or dense: each thread numbers one span of the input by
# itself, and the numberings are then merged in order.

from libc.stdint cimport int64_t, uint32_t

from contract.call cimport Call
from contract.keys cimport KeyRule, canonical
from contract.messages cimport failed
from core.base.parallel cimport STREAM_GRAIN, for_elements, for_ranges, task_of
from core.base.scratch cimport reserve
from core.base.vector cimport flag_is_set, set_flag
from core.base.views cimport BLOCK, bits_t, ceil_div, view
from core.groups.groups cimport Groups, clear_new_sizes, tally
from core.methods cimport span_count
from core.streams.gather cimport renumber
from core.streams.stream cimport read_canonical
from core.tables.bitmap cimport KeyRange
from core.tables.numbering cimport Numbering, number_keys, reserve_numbering, restart_numbering

cdef struct Span:
    Numbering numbering
    int64_t* sizes
    int64_t* merged_numbers  # What each of the span's numbers became; NULL if they stay as they are.

cdef struct SpanJob:
    const void* keys
    int64_t size
    int64_t span_length
    Span* spans
    int span_count
    int64_t* inverse  # Takes each key's number within its span; or NULL.
    bint ran_out


cdef inline void number_span(SpanJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width) noexcept nogil:
    cdef Span* span = &job.spans[start // job.span_length]
    cdef Numbering numbering = span.numbering
    cdef bits_t key_buffer[BLOCK]
    cdef uint32_t number_buffer[BLOCK]
    cdef bits_t[::1] keys
    cdef uint32_t[::1] numbers
    cdef int64_t[::1] inverse
    cdef int64_t i, earlier_count
    restart_numbering[bits_t](&numbering, 0, NULL)
    while start < stop and not flag_is_set(&job.ran_out):
        numbers = view(&number_buffer[0], min(BLOCK, stop - start))
        keys = read_canonical(<bits_t*>job.keys + start, numbers.shape[0], numbering.rule, &key_buffer[0])
        earlier_count = numbering.count
        if not number_keys[bits_t](&numbering, keys, start, numbers):
            set_flag(&job.ran_out)
            return
        if span.sizes:
            clear_new_sizes(span.sizes, earlier_count, numbering.count)
            tally(numbers, view(span.sizes, numbering.count))
        if job.inverse:
            inverse = view(job.inverse + start, numbers.shape[0])
            for i in range(numbers.shape[0]):
                inverse[i] = numbers[i]
        start += BLOCK
    span.numbering = numbering


cdef inline bint merge_span(Span* whole, Span* span, const bits_t[::1] source) noexcept nogil:
    """Add a later span's groups to the first's, and write over its firsts what they became there."""
    cdef Numbering* numbering = &whole.numbering
    cdef int64_t[::1] firsts = view(span.numbering.firsts, span.numbering.count)
    cdef bits_t keys[BLOCK]
    cdef uint32_t numbers[BLOCK]
    cdef int64_t i, count, earlier_count, start = 0
    while start < firsts.shape[0]:
        count = min(BLOCK, firsts.shape[0] - start)
        for i in range(count):
            keys[i] = canonical(source[firsts[start + i]], numbering.rule)
        earlier_count = numbering.count
        if not number_keys[bits_t](numbering, view(&keys[0], count), start, view(&numbers[0], count)):
            return False
        for i in range(earlier_count, numbering.count):
            numbering.firsts[i] = firsts[numbering.firsts[i]]
        if whole.sizes:
            clear_new_sizes(whole.sizes, earlier_count, numbering.count)
            for i in range(count):
                whole.sizes[numbers[i]] += span.sizes[start + i]
        for i in range(count):
            firsts[start + i] = numbers[i]
        start += count
    span.merged_numbers = span.numbering.firsts
    return True


cdef inline bint group_by_span(
    Call* call, SpanJob* job, KeyRule rule, const KeyRange* dense, int64_t capacity, bint with_sizes,
    Groups* groups, bits_t* _width,
) noexcept nogil:
    """Group `job.keys`, of which there are some. False on failure, or past `capacity` groups."""
    cdef int index
    job.span_length = ceil_div(job.size, span_count(call, job.size, capacity))
    job.span_count = ceil_div(job.size, job.span_length)
    job.spans = <Span*>reserve(call, job.span_count, sizeof(Span))
    job.ran_out = False
    if failed(call):
        return False
    for index in range(job.span_count):
        reserve_numbering(call, &job.spans[index].numbering, capacity, rule, dense, sizeof(bits_t))
        job.spans[index].sizes = <int64_t*>reserve(call, capacity, 8) if with_sizes else NULL
        job.spans[index].merged_numbers = NULL
    if failed(call):
        return False
    for_ranges(call, task_of(number_span[bits_t], job), job.size, job.span_length, job.span_count)
    if job.ran_out:
        return False
    for index in range(1, job.span_count):
        if not merge_span[bits_t](job.spans, &job.spans[index], view(<bits_t*>job.keys, job.size)):
            return False
    groups[0] = Groups(job.spans.numbering.count, job.spans.numbering.firsts, job.spans.sizes)
    return True


cdef inline void renumber_range(SpanJob* job, int64_t start, int64_t stop, int _worker, void* _width) noexcept nogil:
    cdef int64_t index, end
    while start < stop:
        index = start // job.span_length
        end = min(stop, (index + 1) * job.span_length)
        if job.spans[index].merged_numbers:
            renumber(view(job.inverse + start, end - start), job.spans[index].merged_numbers)
        start = end


cdef inline void finish_span_inverse(Call* call, SpanJob* job, int64_t* ranks) noexcept nogil:
    """Turn each key's number into its group's, or into that group's entry in `ranks`."""
    cdef int index
    if ranks:
        job.spans.merged_numbers = ranks
        for index in range(1, job.span_count):
            renumber(view(job.spans[index].merged_numbers, job.spans[index].numbering.count), ranks)
    for_elements(call, task_of(renumber_range, job), job.size, STREAM_GRAIN // 2)
