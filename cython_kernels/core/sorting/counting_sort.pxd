# A parallel counting sort, for keys of few possible values. It is stable, and carries indices.
#
# There is a bin for each value. Each thread takes one span of the keys:
# 1. count_span makes a histogram of its span, in its own row of cursors[spans, bins].
# 2. A prefix sum, by bin and then by span, turns each count into the position where those keys go.
# 3. scatter_span writes the indices, if they are wanted.
# 4. fill_values writes each bin's value over the bin's range of the output. The keys themselves are never moved.

from libc.stdint cimport int64_t, uint16_t, uint64_t
from libc.string cimport memset

from contract.call cimport Call
from contract.keys cimport from_ordinal
from contract.messages cimport failed
from core.base.checks cimport invariant
from core.base.parallel cimport STREAM_GRAIN, for_elements, for_ranges, pad_to_cache_lines, task_of, workers_for
from core.base.scratch cimport reserve
from core.base.vector cimport CACHE_LINE, prefetch_for_write
from core.base.views cimport BLOCK, bits_t, ceil_div, view
from core.passes.key_sequence cimport is_float
from core.sorting.items cimport SortItems
from core.sorting.ordinals cimport Order, ordinal_of
from core.tables.bitmap cimport NARROW_RANGE, KeyRange

cdef struct CountJob:
    const void* source
    Order order
    SortItems out
    uint64_t lowest  # The ordinal of bin 0.
    int64_t bins
    int64_t span_length
    uint16_t* bin_of_key  # NULL if no indices are wanted.
    int64_t* cursors  # For each span and bin: its count, and later where its next key goes.
    int64_t* ends  # Where each bin ends in the output.


cdef inline int64_t* cursors_of(const CountJob* job, int64_t start) noexcept nogil:
    return job.cursors + start // job.span_length * pad_to_cache_lines(job.bins)


cdef inline void count_span(CountJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width) noexcept nogil:
    cdef int64_t[::1] counts = view(cursors_of(job, start), job.bins)
    cdef uint16_t buffer[BLOCK]
    cdef uint16_t[::1] bins
    cdef bits_t[::1] keys
    cdef bits_t lowest = <bits_t>job.lowest, last = <bits_t>(job.bins - 1)
    cdef Order order = job.order
    cdef bits_t flip = <bits_t>(order.flip ^ order.rule.sign)
    cdef int64_t i
    memset(&counts[0], 0, job.bins * 8)
    while start < stop:
        keys = view(<bits_t*>job.source + start, min(BLOCK, stop - start))
        bins = view(job.bin_of_key + start if job.bin_of_key else &buffer[0], keys.shape[0])
        for i in range(keys.shape[0]):
            if sizeof(bits_t) == 2:
                bins[i] = min(<bits_t>(ordinal_of[bits_t](keys[i], order) - lowest), last)
            else:
                bins[i] = <uint16_t>min(<bits_t>((keys[i] ^ flip) - lowest), last)
        for i in range(keys.shape[0]):
            counts[bins[i]] += 1
        start += BLOCK


cdef inline void scatter_span(CountJob* job, int64_t start, int64_t stop, int _worker, void* _width) noexcept nogil:
    cdef int64_t[::1] cursors = view(cursors_of(job, start), job.bins)
    cdef int64_t[::1] indices = view(job.out.indices, job.ends[job.bins - 1])
    cdef uint16_t[::1] bins = view(job.bin_of_key, stop)
    cdef int64_t i, target
    for i in range(start, stop):
        target = cursors[bins[i]]
        cursors[bins[i]] = target + 1
        prefetch_for_write(<char*>&indices[target] + CACHE_LINE)
        indices[target] = i


cdef inline void fill_values(CountJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width) noexcept nogil:
    cdef bits_t[::1] out = view(<bits_t*>job.out.keys, stop)
    cdef int64_t[::1] ends = view(job.ends, job.bins)
    cdef int64_t i, end, bin = 0, step = NARROW_RANGE // 2
    cdef bits_t ordinal, key
    # A binary search finds the bin that holds `start`.
    while step:
        bin += step if bin + step < job.bins and ends[bin + step - 1] <= start else 0
        step //= 2
    while start < stop:
        ordinal = <bits_t>((job.lowest + bin) ^ job.order.flip)
        key = from_ordinal(ordinal, job.order.rule)
        end = min(ends[bin], stop)
        for i in range(start, end):
            out[i] = key
        start = end
        bin += 1


cdef inline bint counting_sort(
    Call* call, bits_t* source, int64_t count, Order order, const KeyRange* dense, SortItems out
) noexcept nogil:
    """Sort `count` keys from `source` into `out`. Integers must lie in `dense`; floats must have 16 bits."""
    cdef CountJob job = CountJob(source, order, out, 0, NARROW_RANGE, 0, NULL, NULL, NULL)
    if not is_float(order.rule):
        job.bins = dense.size
        job.lowest = ordinal_of[bits_t](<bits_t>(dense.lowest + (dense.size - 1 if order.flip else 0)), order)
    invariant(0 < job.bins <= NARROW_RANGE, "a counting sort's bins fit 16 bits")
    cdef int spans = workers_for(call, count, max(STREAM_GRAIN // 2, 8 * job.bins))
    cdef int64_t bin, span, size, total = 0, stride = pad_to_cache_lines(job.bins)
    job.span_length = ceil_div(count, spans)
    spans = ceil_div(count, job.span_length)
    job.bin_of_key = <uint16_t*>reserve(call, count, 2) if job.out.indices else NULL
    job.cursors = <int64_t*>reserve(call, spans * stride, 8)
    job.ends = <int64_t*>reserve(call, job.bins, 8)
    if failed(call):
        return False
    for_ranges(call, task_of(count_span[bits_t], &job), count, job.span_length, spans)
    for bin in range(job.bins):
        for span in range(spans):
            size = job.cursors[span * stride + bin]
            job.cursors[span * stride + bin] = total
            total += size
        job.ends[bin] = total
    invariant(total == count, "a counting sort counts each key once")
    if job.out.indices:
        for_ranges(call, task_of(scatter_span, &job), count, job.span_length, spans)
    for_elements(call, task_of(fill_values[bits_t], &job), count, STREAM_GRAIN)
    return True
