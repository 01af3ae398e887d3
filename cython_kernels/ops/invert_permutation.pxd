# InvertPermutation: y[x[i]] = i, in each lane.
#
# The steps are to zero the output, scatter into it, and check it once. A lane is a permutation exactly if all its
# values are in range, one zero is left, and x[0] points at that zero. For then every other element wrote a position of
# its own, and none wrote that of the first.
#
# With the input reshaped to [outer, length, inner], a slab is one [length, inner] matrix. Its columns are lanes.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from contract.call cimport BFLOAT16, FLOAT16, FLOAT32, FLOAT64, Call, Lanes, output_like_input
from contract.keys cimport is_float_type, type_width
from contract.messages cimport fail_changed_input, fail_permutation, failed
from contract.numbers cimport can_hold_indices, integer_to_key, key_to_index, load_key
from core.base.parallel cimport LOOKUP_GRAIN, STREAM_GRAIN, for_elements, for_ranges, task_of, workers_for
from core.base.scratch cimport prefer_huge_pages, reserve
from core.base.vector cimport atomic_add, bit_length, flag_is_set, likely, read_once, set_flag, store_relaxed
from core.base.views cimport BLOCK, bits_t, ceil_div, view, wide_t
from core.methods.invert_permutation cimport (
    INVERT_BY_PARTITION, INVERT_BY_SLAB, INVERT_BY_SPAN, InvertMethod, method_for_inverting,
)
from core.passes.partition cimport (
    MAX_CHUNK_LENGTH, MAX_PARTITIONS, Fragment, Partitions, destination_buffer, fill_partitions, for_partitions,
    key_buffer, next_fragment, reserve_partitions, scatter_chunk,
)

cdef enum:
    SCATTER_PARTITION = 1 << 15  # The fewest elements in a partition. They fill at most a quarter of L2.

# One write of a partitioned scatter: [ target's offset within its partition | 16 bits: source's position in its chunk ]
ctypedef fused packed_t:
    uint32_t
    uint64_t

cdef struct InvertJob:
    const void* x
    void* y
    Lanes lanes
    int64_t zeros
    bint invalid

cdef struct SpanJob:
    InvertJob whole
    int64_t span_length
    uint32_t* buffers  # For each worker, a slot for each element of its span, and the spare one; or NULL.

cdef struct PartitionJob:
    InvertJob whole
    Partitions partitions
    int shift  # An index shifted right by this is its partition.
    int packed_width

cdef struct ConvertJob:
    const void* source
    void* target
    int type
    int64_t length


cdef inline void zero_range(InvertJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width) noexcept nogil:
    memset(<bits_t*>job.y + start, 0, (stop - start) * sizeof(bits_t))


cdef inline void store_row(bits_t[::1] y, uint64_t target, int64_t row) noexcept nogil:
    """Store atomically, because two threads may write one element if the input repeats an index.

    Either value will do: some other element then stays zero, and the check fails.
    """
    store_relaxed(&y[target], <bits_t>row)


cdef inline bint scatter_rows(
    const bits_t[::1] x, int64_t first_row, int64_t columns, uint64_t length, bits_t[::1] y
) noexcept nogil:
    """Scatter whole rows of a slab, from row `first_row` on. Return False at an index that is out of range."""
    cdef int64_t row, column
    cdef uint64_t index
    for row in range(x.shape[0] // columns):
        for column in range(columns):
            index = read_once(x[row * columns + column])
            if not likely(index < length):
                return False
            store_row[bits_t](y, index * columns + column, first_row + row)
    return True


cdef inline void scatter_range(InvertJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width) noexcept nogil:
    """Scatter the rows [start, stop), counted through all slabs."""
    cdef int64_t length = job.lanes.length, columns = job.lanes.inner
    cdef int64_t row, rows, slab_start = start - start % length
    cdef bits_t[::1] x, y
    while start < stop:
        row = start - slab_start
        rows = min(stop - start, length - row)
        x = view(<bits_t*>job.x + start * columns, rows * columns)
        y = view(<bits_t*>job.y + slab_start * columns, length * columns)
        # A vector is spelt out, so that its loop is compiled for one column.
        if not (scatter_rows(x, row, 1, length, y) if columns == 1 else scatter_rows(x, row, columns, length, y)):
            set_flag(&job.invalid)
            return
        start += rows
        slab_start += length


cdef inline void count_zeros(InvertJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width) noexcept nogil:
    cdef bits_t[::1] y = view(<bits_t*>job.y + start, stop - start)
    cdef uint32_t zeros = 0
    cdef int64_t i
    for i in range(stop - start):
        zeros += y[i] == 0
    atomic_add(&job.zeros, zeros)


cdef inline void check_first_rows(
    InvertJob* job, int64_t start, int64_t stop, int _worker, bits_t* _width
) noexcept nogil:
    """Check that the first element of each lane, in the slabs [start, stop), points at a zero."""
    cdef int64_t slab, column, columns = job.lanes.inner, slab_size = job.lanes.length * columns
    cdef bits_t[::1] x, y
    cdef uint64_t index
    for slab in range(start, stop):
        x = view(<bits_t*>job.x + slab * slab_size, columns)
        y = view(<bits_t*>job.y + slab * slab_size, slab_size)
        for column in range(columns):
            index = read_once(x[column])
            if index >= <uint64_t>job.lanes.length or y[index * columns + column] != 0:
                set_flag(&job.invalid)


cdef inline void invert_slabs(InvertJob* job, int64_t start, int64_t stop, int worker, bits_t* _width) noexcept nogil:
    """Take the slabs [start, stop) through all the steps."""
    cdef int64_t length = job.lanes.length, slab_size = length * job.lanes.inner
    zero_range[bits_t](job, start * slab_size, stop * slab_size, worker, NULL)
    scatter_range[bits_t](job, start * length, stop * length, worker, NULL)
    if not flag_is_set(&job.invalid):
        count_zeros[bits_t](job, start * slab_size, stop * slab_size, worker, NULL)
        check_first_rows[bits_t](job, start, stop, worker, NULL)


cdef inline void invert_span(SpanJob* job, int64_t start, int64_t stop, int worker, wide_t* _width) noexcept nogil:
    """Fill one span of a vector's output. It reads all the indices, and those outside the span go to a spare slot.

    So no two threads write to one cache line. The positions are scattered as 32 bits, to touch fewer lines, and then
    copied out. An index that is out of range leaves some span with a zero too many.
    """
    cdef int64_t i, count, done = 0, length = stop - start
    cdef wide_t[::1] x = view(<wide_t*>job.whole.x, job.whole.lanes.length), y
    cdef uint32_t* slots = job.buffers + worker * (job.span_length + 1) if job.buffers else NULL
    cdef uint32_t position, zeros = 0
    if slots == NULL:
        # A 64-bit span has room for them at its end, and widening overwrites only those that it has read.
        slots = <uint32_t*>job.whole.y + start + stop - 1
    cdef uint32_t[::1] scattered = view(slots, length + 1)
    memset(slots, 0, (length + 1) * 4)
    for i in range(x.shape[0]):
        scattered[min(read_once(x[i]) - <uint64_t>start, <uint64_t>length)] = i
    while done < length:
        count = min(BLOCK, length - done)
        y = view(<wide_t*>job.whole.y + start + done, count)
        for i in range(count):
            memcpy(&position, slots + done + i, 4)  # Tells the compiler that `y` may overlap it.
            zeros += position == 0
            y[i] = position
        done += count
    atomic_add(&job.whole.zeros, zeros)


cdef inline bint invert_by_span(Call* call, InvertJob whole, wide_t* _width) noexcept nogil:
    cdef int spans = workers_for(call, whole.lanes.length, STREAM_GRAIN)
    cdef SpanJob job = SpanJob(whole, ceil_div(whole.lanes.length, spans), NULL)
    if wide_t is uint32_t:
        job.buffers = <uint32_t*>reserve(call, spans * (job.span_length + 1), 4)
    if failed(call):
        return False
    for_ranges(call, task_of(invert_span[wide_t], &job), whole.lanes.length, job.span_length, spans)
    check_first_rows[wide_t](&job.whole, 0, 1, 0, NULL)
    return not job.whole.invalid and job.whole.zeros == 1


cdef inline void scatter_packed(
    PartitionJob* job, wide_t[::1] x, int64_t start, int worker, packed_t* _width
) noexcept nogil:
    """Partition a chunk's writes by their target, each packed into one word."""
    cdef packed_t[::1] packed = view(key_buffer[packed_t](&job.partitions, worker, NULL), x.shape[0])
    cdef uint16_t[::1] destinations = destination_buffer(&job.partitions, worker)
    cdef wide_t beyond = 0, last = <wide_t>(job.partitions.size - 1)
    cdef packed_t index, last_index = <packed_t>last, within_partition = (<packed_t>1 << job.shift) - 1
    cdef int shift = job.shift
    cdef int64_t i
    for i in range(x.shape[0]):
        beyond |= x[i] > last
        index = min(<packed_t>x[i], last_index)
        destinations[i] = <uint16_t>(index >> shift)
        packed[i] = (index & within_partition) * MAX_CHUNK_LENGTH + <packed_t>i
    if beyond:
        set_flag(&job.whole.invalid)
    scatter_chunk[packed_t](&job.partitions, start, packed, worker)


cdef inline void scatter_by_index(
    PartitionJob* job, int64_t start, int64_t stop, int worker, wide_t* _width
) noexcept nogil:
    if job.packed_width == 4:
        scatter_packed(job, view(<wide_t*>job.whole.x + start, stop - start), start, worker, <uint32_t*>NULL)
    else:
        scatter_packed(job, view(<wide_t*>job.whole.x + start, stop - start), start, worker, <uint64_t*>NULL)


cdef inline void write_packed(
    const PartitionJob* job, int64_t partition, wide_t[::1] y, packed_t* writes
) noexcept nogil:
    """Do the writes of one partition. `y` is that partition's range of the output."""
    cdef packed_t[::1] packed = view(writes, job.partitions.size)
    cdef int64_t chunk, chunk_start, i
    cdef Fragment fragment
    for chunk in range(job.partitions.chunks):
        chunk_start = chunk * job.partitions.chunk_length
        fragment = next_fragment(&job.partitions, partition, chunk, sizeof(packed_t))
        for i in range(fragment.start, fragment.start + fragment.count):
            y[packed[i] // MAX_CHUNK_LENGTH] = <wide_t>(chunk_start + packed[i] % MAX_CHUNK_LENGTH)


cdef inline void invert_partition(
    PartitionJob* job, int64_t partition, int64_t _stop, int worker, wide_t* _width
) noexcept nogil:
    cdef int64_t start = partition << job.shift, stop = min((partition + 1) << job.shift, job.partitions.size)
    cdef wide_t[::1] y = view(<wide_t*>job.whole.y + start, stop - start)
    zero_range[wide_t](&job.whole, start, stop, worker, NULL)
    if job.packed_width == 4:
        write_packed(job, partition, y, <uint32_t*>job.partitions.keys)
    else:
        write_packed(job, partition, y, <uint64_t*>job.partitions.keys)
    count_zeros[wide_t](&job.whole, start, stop, worker, NULL)


cdef inline bint invert_by_partition(Call* call, InvertJob whole, wide_t* _width) noexcept nogil:
    """Invert one long lane. Its writes are partitioned by target, so each range is filled in the cache."""
    cdef int64_t size = whole.lanes.length
    cdef PartitionJob job
    job.whole = whole
    job.shift = bit_length(max(SCATTER_PARTITION, ceil_div(size, MAX_PARTITIONS)) - 1)
    # A write is packed into 32 bits if its two fields fit.
    job.packed_width = 4 if <int64_t>MAX_CHUNK_LENGTH << job.shift <= <int64_t>1 << 32 else 8
    if not reserve_partitions(call, &job.partitions, size, <int64_t>1 << job.shift, job.packed_width, False):
        return False
    fill_partitions(call, &job.partitions, task_of(scatter_by_index[wide_t], &job))
    if job.whole.invalid:
        return False
    for_partitions(call, &job.partitions, task_of(invert_partition[wide_t], &job))
    check_first_rows[wide_t](&job.whole, 0, 1, 0, NULL)
    return not job.whole.invalid and job.whole.zeros == 1


cdef inline bint invert_indices(Call* call, bits_t* x, bits_t* y) noexcept nogil:
    """Invert unsigned indices, and tell whether they were permutations."""
    cdef Lanes lanes = call.lanes
    cdef InvertJob job = InvertJob(x, y, lanes, 0, False)
    cdef int64_t size = call.inputs.size, slab_size = lanes.length * lanes.inner
    cdef InvertMethod method = method_for_inverting(call, sizeof(bits_t))
    if bits_t in wide_t:
        if method == INVERT_BY_PARTITION:
            return invert_by_partition[bits_t](call, job, NULL)
        if method == INVERT_BY_SPAN:
            return invert_by_span[bits_t](call, job, NULL)
    if method == INVERT_BY_SLAB:
        for_elements(call, task_of(invert_slabs[bits_t], &job), lanes.outer, ceil_div(LOOKUP_GRAIN, slab_size))
    else:
        for_elements(call, task_of(zero_range[bits_t], &job), size, STREAM_GRAIN)
        for_elements(
            call, task_of(scatter_range[bits_t], &job), lanes.outer * lanes.length, ceil_div(LOOKUP_GRAIN, lanes.inner)
        )
        if not job.invalid:
            for_elements(call, task_of(count_zeros[bits_t], &job), size, STREAM_GRAIN)
            check_first_rows[bits_t](&job, 0, lanes.outer, 0, NULL)
    # Each lane was seen to have a zero, so the total shows whether any has two.
    return not job.invalid and job.zeros == lanes.outer * lanes.inner


cdef inline void convert_floats(
    const ConvertJob* job, int64_t start, int64_t stop, bint to_indices, int type, bits_t* _width
) noexcept nogil:
    cdef bits_t[::1] source = view(<bits_t*>job.source + start, stop - start)
    cdef bits_t[::1] out = view(<bits_t*>job.target + start, stop - start)
    cdef int64_t i, length = job.length
    for i in range(stop - start):
        out[i] = <bits_t>(key_to_index(source[i], type, length) if to_indices else integer_to_key(source[i], type))


cdef inline void convert_range(const ConvertJob* job, int64_t start, int64_t stop, bint to_indices) noexcept nogil:
    # The type is spelt out, so that each loop is compiled for it.
    if job.type == FLOAT16:
        convert_floats[uint16_t](job, start, stop, to_indices, FLOAT16, NULL)
    elif job.type == BFLOAT16:
        convert_floats[uint16_t](job, start, stop, to_indices, BFLOAT16, NULL)
    elif job.type == FLOAT32:
        convert_floats[uint32_t](job, start, stop, to_indices, FLOAT32, NULL)
    else:
        convert_floats[uint64_t](job, start, stop, to_indices, FLOAT64, NULL)


cdef inline void floats_to_indices(
    ConvertJob* job, int64_t start, int64_t stop, int _worker, void* _width
) noexcept nogil:
    convert_range(job, start, stop, True)


cdef inline void indices_to_floats(
    ConvertJob* job, int64_t start, int64_t stop, int _worker, void* _width
) noexcept nogil:
    convert_range(job, start, stop, False)


cdef inline bint invert(Call* call, bits_t* y) noexcept nogil:
    """Invert the input, and tell whether it was valid and nothing failed. Floats are converted both ways."""
    cdef int64_t size = call.inputs.size
    cdef ConvertJob job = ConvertJob(call.inputs.data, NULL, call.type, call.lanes.length)
    if not is_float_type(call.type):
        return invert_indices(call, <bits_t*>call.inputs.data, y)
    job.target = reserve(call, size, sizeof(bits_t))
    if failed(call):
        return False
    for_elements(call, task_of(floats_to_indices, &job), size, 2 * LOOKUP_GRAIN)
    if not invert_indices(call, <bits_t*>job.target, y):
        return False
    job.source = job.target = y
    for_elements(call, task_of(indices_to_floats, &job), size, 2 * LOOKUP_GRAIN)
    return True


cdef inline bint report_first_fault(Call* call) noexcept nogil:
    """Fail with the first element that is out of range or repeated, which one serial pass finds."""
    cdef int64_t length = call.lanes.length, columns = call.lanes.inner, size = call.inputs.size
    cdef uint8_t[::1] taken = view(<uint8_t*>reserve(call, size, 1), size)
    cdef int64_t position, index, target
    cdef uint64_t key = 0
    if failed(call):
        return False
    memset(&taken[0], 0, size)
    for position in range(size):
        key = load_key(call.inputs.data, position, type_width(call.type))
        index = key_to_index(key, call.type, length)
        # An invalid key has the index `length`. A valid one points at this flat position of the output.
        target = position + (index - position // columns % length) * columns
        if index == length or taken[target]:
            return fail_permutation(call, position, key)
        taken[target] = True
    # The fault is gone, so the caller must have changed the input.
    return fail_changed_input(call)


cdef inline bint run_invert_permutation(Call* call) noexcept nogil:
    cdef int width = type_width(call.type)
    cdef bint valid
    cdef void* y
    if not output_like_input(call, &y):
        return False
    if call.inputs.size == 0:
        return True
    prefer_huge_pages(y, call.inputs.size * width)
    if not can_hold_indices(call.type, call.lanes.length):
        valid = False
    elif width == 1:
        valid = invert(call, <uint8_t*>y)
    elif width == 2:
        valid = invert(call, <uint16_t*>y)
    elif width == 4:
        valid = invert(call, <uint32_t*>y)
    else:
        valid = invert(call, <uint64_t*>y)
    return valid or report_first_fault(call)
