# The ops as the native library knows them, and the shapes they accept on any host or device.
# A test holds this table to onnx_ops/domain.py.

from libc.stdint cimport int64_t
from libc.string cimport strcmp

cdef enum TypeFamily:
    NUMERIC
    NUMERIC_OR_BOOL
    ANY_TYPE

cdef enum Inputs:
    ONE_INPUT
    PROBES_AND_SET
    VARIADIC

cdef enum OutputShape:
    SCALAR
    LIKE_INPUT
    SELECTION  # As selection_output makes it.

cdef enum:
    SAME_TYPE = 0
    # The attributes that an op takes.
    AXIS = 1
    INVERT = 2
    SORTED = 4
    ALGORITHM = 8

cdef struct Operator:
    const char* name
    TypeFamily types
    Inputs inputs
    int attributes
    int output_type  # Of the first output. Those after it are optional int64 vectors.
    OutputShape output_shape
    int output_count
    Kernel check_shapes  # Or NULL. When a model loads, a length that is not yet known is -1.


cdef bint check_vectors(Call* call) noexcept nogil:
    cdef int64_t i
    for i in range(call.input_count):
        if call.inputs[i].rank != 1:
            return fail(
                call, BAD_INPUT, "%c must be a vector (rank 1), but has rank %d", c"y" if i else c"x",
                <int>call.inputs[i].rank,
            )
    return True


cdef bint check_axis(Call* call) noexcept nogil:
    """Make the axis non-negative, and split the first input's shape around it."""
    cdef const Tensor* x = call.inputs
    cdef int64_t i, axis = call.attributes.axis
    if not call.attributes.has_axis:
        return True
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


cdef bint check_permutation_shape(Call* call) noexcept nogil:
    cdef const Tensor* x = call.inputs
    cdef const char* rule = "without an axis, x must have shape [N], [1, N] or [N, 1]"
    if call.attributes.has_axis:
        return check_axis(call)
    if x.rank != 1 and x.rank != 2:
        return fail(call, BAD_INPUT, "%s, but has rank %d", rule, <int>x.rank)
    if x.rank == 2 and x.shape[0] not in (1, -1) and x.shape[1] not in (1, -1):
        return fail(
            call, BAD_INPUT, "%s, but has shape [%lld, %lld]", rule, <long long>x.shape[0], <long long>x.shape[1]
        )
    return True


cdef Operator operators[OP_COUNT]


cdef void list_operators() noexcept nogil:
    operators[<int>LIST_DIFF] = Operator(
        "ListDiff", ANY_TYPE, PROBES_AND_SET, 0, SAME_TYPE, SELECTION, 2, check_vectors
    )
    operators[<int>INVERT_PERMUTATION] = Operator(
        "InvertPermutation", NUMERIC, ONE_INPUT, AXIS, SAME_TYPE, LIKE_INPUT, 1, check_permutation_shape
    )
    operators[<int>HASH_CODE] = Operator(
        "HashCode", NUMERIC_OR_BOOL, ONE_INPUT, ALGORITHM, INT64, SCALAR, 1, NULL
    )
    operators[<int>MULTI_UNIQUE] = Operator(
        "MultiUnique", ANY_TYPE, VARIADIC, 0, BOOL, SCALAR, 1, NULL
    )
    operators[<int>IS_IN] = Operator(
        "IsIn", ANY_TYPE, PROBES_AND_SET, INVERT, BOOL, LIKE_INPUT, 1, NULL
    )
    operators[<int>UNIQUE] = Operator(
        "Unique", ANY_TYPE, ONE_INPUT, AXIS | SORTED, SAME_TYPE, SELECTION, 4, check_axis
    )


cdef const Operator* operator_named(const char* name) noexcept nogil:
    cdef int index
    for index in range(OP_COUNT):
        if strcmp(operators[index].name, name) == 0:
            return &operators[index]
    return NULL


cdef inline int least_input_count(const Operator* op) noexcept nogil:
    return 2 if op.inputs == PROBES_AND_SET else 1


cdef bint check_input_count(const Operator* op, Call* call) noexcept nogil:
    cdef int least = least_input_count(op)
    if call.input_count < least or (call.input_count > least and op.inputs != VARIADIC):
        return fail(call, BAD_INPUT, "cannot take %lld inputs", <long long>call.input_count)
    return True


cdef bint accepts_type(const Operator* op, int type) noexcept nogil:
    if type == STRING:
        return op.types == ANY_TYPE
    if type == BOOL:
        return op.types != NUMERIC
    return FLOAT32 <= type <= UINT64 or type == BFLOAT16


cdef bint check_shapes(const Operator* op, Call* call) noexcept nogil:
    call.lanes = Lanes(1, call.inputs.size, 1)
    return op.check_shapes == NULL or op.check_shapes(call)
