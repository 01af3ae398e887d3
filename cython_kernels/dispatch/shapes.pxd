# Checks the inputs' shapes against the op's layout, on any host or device. At load time, an unknown length is -1.

from libc.stdint cimport int64_t, uint64_t

from contract.call cimport BAD_INPUT, MAX_ITEMS, Call, Lanes, Tensor, has_input
from contract.messages cimport fail, fail_output, failed
from contract.rows cimport length_from_end, probing_input, searched_input
from core.base.scratch cimport reserve
from dispatch.operators cimport input_port
from generated.names cimport (
    EXTENT_PER_ROW, EXTENT_PER_SEGMENT, LAYOUT_BATCH, LAYOUT_ROWS, LAYOUT_SEGMENTS, LAYOUT_VECTORS,
    LAYOUT_VECTOR_OR_LANES,
)


cdef inline bint check_vector(Call* call, int64_t index) noexcept nogil:
    return call.inputs[index].rank == 1 or fail(
        call, BAD_INPUT, "%s must be a vector (rank 1), but has rank %d", input_port(call.op, index).name,
        <int>call.inputs[index].rank,
    )


cdef inline bint check_axis(Call* call) noexcept nogil:
    """Make the axis non-negative, and set `call.lanes` by splitting the first input's shape around it."""
    cdef const Tensor* x = call.inputs
    cdef int64_t i, axis = call.attributes.axis
    if axis < -x.rank or axis >= x.rank:
        return fail(call, BAD_INPUT, "axis %lld is out of range for an input of rank %d", <long long>axis, <int>x.rank)
    call.attributes.axis = axis = axis + x.rank if axis < 0 else axis
    call.lanes = Lanes(1, x.shape[axis], 1)
    if x.size <= 0:
        # The other lengths of an empty tensor can be too large to multiply.
        call.lanes.outer = call.lanes.inner = 0
        return True
    for i in range(axis):
        call.lanes.outer *= x.shape[i]
    for i in range(axis + 1, x.rank):
        call.lanes.inner *= x.shape[i]
    return True


cdef inline bint check_row_or_column(Call* call) noexcept nogil:
    cdef const Tensor* x = call.inputs
    cdef const char* rule = "without an axis, x must have shape [N], [1, N] or [N, 1]"
    if x.rank != 1 and x.rank != 2:
        return fail(call, BAD_INPUT, "%s, but has rank %d", rule, <int>x.rank)
    if x.rank == 2 and x.shape[0] not in (1, -1) and x.shape[1] not in (1, -1):
        return fail(
            call, BAD_INPUT, "%s, but has shape [%lld, %lld]", rule, <long long>x.shape[0], <long long>x.shape[1]
        )
    return True


cdef inline bint check_not_scalar(Call* call, int64_t index) noexcept nogil:
    return call.inputs[index].rank > 0 or fail(
        call, BAD_INPUT, "%s must have rank 1 or more, but is a scalar", input_port(call.op, index).name
    )


cdef inline bint check_rows(Call* call) noexcept nogil:
    """Check that the axes before the last broadcast, and set `call.broadcast` to the output's shape and size."""
    cdef const Tensor* x = probing_input(call)
    cdef const Tensor* searched = searched_input(call)
    cdef const char* name = input_port(call.op, call.op.prepared_input).name
    cdef int64_t axis, one, other, rank = max(x.rank, searched.rank) if x.rank else 0
    cdef uint64_t size = 1
    if not check_not_scalar(call, call.op.prepared_input):
        return False
    if x.rank == 0 and searched.rank > 1:
        return fail(call, BAD_INPUT, "x can be a scalar only if %s is a vector", name)
    call.broadcast = Tensor(NULL, 0, 0, rank, <int64_t*>reserve(call, rank, 8), 0)
    for axis in range(0 if failed(call) else rank):
        one, other = length_from_end(x, axis), length_from_end(searched, axis) if axis else 1
        if one != other and one not in (1, -1) and other not in (1, -1):
            return fail(
                call, BAD_INPUT, "the rows of x and %s don't broadcast: one axis has lengths %lld and %lld", name,
                <long long>one, <long long>other,
            )
        call.broadcast.shape[rank - 1 - axis] = other if one == 1 else one
        # The product wraps only for an output that is too large to allocate.
        size *= <uint64_t>call.broadcast.shape[rank - 1 - axis]
    call.broadcast.size = <int64_t>size
    return not failed(call)


cdef inline bint differ(int64_t one, int64_t other) noexcept nogil:
    return one != other and one >= 0 and other >= 0


cdef inline bint read_length(Call* call, int64_t most) noexcept nogil:
    """Set `call.length` from the op's length input, or to -1 at load time. `most` is -1 if there is no limit."""
    cdef const Tensor* given = &call.inputs[call.op.length_input]
    cdef const char* name = call.op.inputs[call.op.length_input].name
    call.length = -1
    if differ(given.size, 1):
        return fail(call, BAD_INPUT, "%s must have one element, but has %lld", name, <long long>given.size)
    if given.data == NULL:
        return True
    call.length = (<const int64_t*>given.data)[0]
    if most < 0:
        return call.length >= 0 or fail(call, BAD_INPUT, "%s = %lld is negative", name, <long long>call.length)
    return 0 <= call.length <= most or fail(
        call, BAD_INPUT, "%s = %lld is out of range [0, %lld]", name, <long long>call.length, <long long>most
    )


cdef inline bint check_per_row(Call* call, int index, int source) noexcept nogil:
    """Check that an input is a vector with an entry for each slice of the input `source`."""
    return check_vector(call, index) and (
        not differ(call.inputs[index].shape[0], call.inputs[source].shape[0])
        or fail(
            call, BAD_INPUT, "%s has length %lld, but %s has length %lld", call.op.inputs[index].name,
            <long long>call.inputs[index].shape[0], call.op.inputs[source].name,
            <long long>call.inputs[source].shape[0],
        )
    )


cdef inline bint check_per_segment(Call* call, int index) noexcept nogil:
    cdef const Tensor* given = &call.inputs[index]
    cdef const char* name = call.op.inputs[index].name
    cdef int64_t axis, expected
    if given.rank != call.inputs.rank:
        return fail(call, BAD_INPUT, "%s must have rank %d, but has %d", name, <int>call.inputs.rank, <int>given.rank)
    for axis in range(given.rank):
        expected = call.inputs.shape[axis] if axis else call.length
        if differ(given.shape[axis], expected):
            return fail(
                call, BAD_INPUT, "%s must have length %lld along axis %d, but has %lld", name, <long long>expected,
                <int>axis, <long long>given.shape[axis],
            )
    return True


cdef inline bint measure_rows(Call* call) noexcept nogil:
    """Set `call.lanes`, with a width of 0 if the output is empty, and refuse an output that no memory could hold."""
    cdef const Tensor* data = call.inputs
    cdef int64_t axis
    call.lanes = Lanes(1, data.shape[0], call.length > 0)
    for axis in range(1, data.rank):
        call.lanes.inner &= data.shape[axis] > 0
    for axis in range(data.rank if call.lanes.inner else 0):
        # Axis 0 only tests the length itself.
        if (data.shape[axis] if axis else 1) > MAX_ITEMS // call.length // call.lanes.inner:
            return fail_output(call, 0, "it would have more than 2^48 elements")
        call.lanes.inner *= data.shape[axis] if axis else 1
    return True


cdef inline bint check_segments(Call* call) noexcept nogil:
    cdef int index, source = call.op.gather_input if has_input(call, call.op.gather_input) else 0
    if not (check_not_scalar(call, 0) and (source == 0 or check_vector(call, source)) and read_length(call, -1)):
        return False
    for index in range(call.op.input_count):
        if has_input(call, index) and call.op.inputs[index].extent == EXTENT_PER_ROW:
            check_per_row(call, index, source)
        if has_input(call, index) and call.op.inputs[index].extent == EXTENT_PER_SEGMENT:
            check_per_segment(call, index)
    return not failed(call) and measure_rows(call)


cdef inline bint check_shapes(Call* call) noexcept nogil:
    cdef int64_t index
    call.lanes = Lanes(1, call.inputs.size, 1)
    if call.op.layout == LAYOUT_VECTORS:
        for index in range(call.input_count):
            check_vector(call, index)
        return not failed(call)
    if call.op.layout == LAYOUT_ROWS:
        return check_rows(call)
    if call.op.layout == LAYOUT_BATCH:
        return check_not_scalar(call, 0)
    if call.op.layout == LAYOUT_SEGMENTS:
        return check_segments(call)
    if call.attributes.has_axis:
        return check_axis(call) and (call.op.length_input < 0 or read_length(call, call.lanes.length))
    return call.op.layout != LAYOUT_VECTOR_OR_LANES or check_row_or_column(call)
