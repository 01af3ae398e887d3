# Checks the inputs' shapes against the op's layout, on any host or device. At load time, an unknown length is -1.

from libc.stdint cimport int64_t, uint64_t

from contract.call cimport BAD_INPUT, Call, Lanes, Tensor
from contract.messages cimport fail, failed
from contract.rows cimport length_from_end, probing_input, searched_input
from core.base.scratch cimport reserve
from dispatch.operators cimport input_port
from generated.names cimport LAYOUT_BATCH, LAYOUT_ROWS, LAYOUT_VECTORS, LAYOUT_VECTOR_OR_LANES


cdef inline bint check_vectors(Call* call) noexcept nogil:
    cdef int64_t i
    for i in range(call.input_count):
        if call.inputs[i].rank != 1:
            return fail(
                call, BAD_INPUT, "%s must be a vector (rank 1), but has rank %d", input_port(call.op, i).name,
                <int>call.inputs[i].rank,
            )
    return True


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


cdef inline bint check_shapes(Call* call) noexcept nogil:
    call.lanes = Lanes(1, call.inputs.size, 1)
    if call.op.layout == LAYOUT_VECTORS:
        return check_vectors(call)
    if call.op.layout == LAYOUT_ROWS:
        return check_rows(call)
    if call.op.layout == LAYOUT_BATCH:
        return check_not_scalar(call, 0)
    if call.attributes.has_axis:
        return check_axis(call)
    return call.op.layout != LAYOUT_VECTOR_OR_LANES or check_row_or_column(call)
