# Shape inference inside ONNX Runtime, which takes the outputs' types from the variant's signature.
#
# Only the first output gets a shape. The API doesn't say how many outputs a node has, and writes out
# of bounds when asked to shape one that the node leaves off.

from libc.stdint cimport INT64_MIN, SIZE_MAX, int64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport calloc, free
from libc.string cimport strcmp

from contract.call cimport port_type
from contract.operator cimport Operator
from dispatch.process cimport fresh_seed
from generated.names cimport (
    EXTENT_LIKE_INPUT, EXTENT_PER_ITEM, EXTENT_PER_LOOKUP, EXTENT_PER_SEGMENT, EXTENT_SCALAR, EXTENT_SELECTION,
    LAYOUT_LANES, PRESENCE_DEFAULTED,
)
from ort.api cimport (
    ORT_OP_ATTR_INT, OrtCustomOp, OrtOpAttr, OrtShapeInferContext, OrtStatus, ShapeInfo, is_bound, ort,
    succeeds_quietly,
)
from ort.node cimport variant_of

cdef struct Shape:
    size_t rank
    int64_t* lengths  # -1 where unknown.
    const char** names  # The symbolic names of the unknown lengths. A name may be empty.

cdef struct Symbol:
    char text[32]


cdef inline bint read_axis(OrtShapeInferContext* context, const Operator* op, int64_t* axis) noexcept nogil:
    """Return whether the node may have an axis, and write it. An unreadable one is out of range for every rank."""
    cdef const OrtOpAttr* attribute = NULL
    cdef size_t size
    cdef int index
    axis[0] = INT64_MIN
    if not succeeds_quietly(ort.ShapeInferContext_GetAttribute(context, "axis", &attribute)):
        for index in range(op.attribute_count):
            if strcmp(op.attributes[index].name, "axis") == 0 and op.attributes[index].presence == PRESENCE_DEFAULTED:
                axis[0] = op.attributes[index].default_value
                return True
        return False
    if attribute:
        succeeds_quietly(ort.ReadOpAttr(attribute, ORT_OP_ATTR_INT, axis, sizeof(int64_t), &size))
    return True


cdef inline bint reserve_shape(Shape* shape, size_t rank) noexcept nogil:
    """Allocate a shape whose lengths are all unknown. Even at rank 0, it has room for one length."""
    shape[0] = Shape(rank, <int64_t*>calloc(rank + 1, sizeof(int64_t)), <const char**>calloc(rank + 1, sizeof(char*)))
    cdef size_t axis
    for axis in range(rank + 1 if shape.lengths and shape.names else 0):
        forget_length(shape, axis)
    return shape.lengths != NULL and shape.names != NULL


cdef inline void forget_length(Shape* shape, size_t axis) noexcept nogil:
    shape.lengths[axis] = -1
    shape.names[axis] = ""


cdef inline void free_shape(Shape* shape) noexcept nogil:
    free(shape.lengths)
    free(shape.names)


cdef inline bint read_info(const ShapeInfo* info, Shape* shape, int* type) noexcept nogil:
    """Read a tensor's shape and type. The API gives an unknown rank as 0."""
    cdef size_t rank = SIZE_MAX
    type[0] = -1
    return (
        succeeds_quietly(ort.GetTensorElementType(info, type))
        and succeeds_quietly(ort.GetDimensionsCount(info, &rank))
        and type[0] != -1
        and rank != SIZE_MAX
        and reserve_shape(shape, rank)
        and succeeds_quietly(ort.GetDimensions(info, shape.lengths, rank))
        and succeeds_quietly(ort.GetSymbolicDimensions(info, shape.names, rank))
    )


cdef inline bint read_input_shape(OrtShapeInferContext* context, size_t index, Shape* shape, int* type) noexcept nogil:
    cdef ShapeInfo* info = NULL
    return (
        succeeds_quietly(ort.ShapeInferContext_GetInputTypeShape(context, index, &info))
        and info != NULL
        and read_info(info, shape, type)
    )


cdef inline bint info_matches(const ShapeInfo* info, int type, const Shape* shape) noexcept nogil:
    """Return whether `info` has this type and shape. Its setters can fail without a status, so it is read back."""
    cdef Shape held = Shape(0, NULL, NULL)
    cdef int held_type
    cdef size_t axis
    cdef bint is_same = read_info(info, &held, &held_type) and held_type == type and held.rank == shape.rank
    for axis in range(shape.rank if is_same else 0):
        is_same &= held.lengths[axis] == shape.lengths[axis] and strcmp(held.names[axis], shape.names[axis]) == 0
    free_shape(&held)
    return is_same


cdef inline void set_first_output(OrtShapeInferContext* context, int type, Shape* shape) noexcept nogil:
    cdef Symbol* symbols = <Symbol*>calloc(shape.rank + 1, sizeof(Symbol))
    cdef ShapeInfo* info = NULL
    cdef size_t axis
    if symbols and succeeds_quietly(ort.CreateTensorTypeAndShapeInfo(&info)) and info:
        for axis in range(shape.rank):
            if shape.lengths[axis] < 0 and not shape.names[axis][0]:
                # Equal names promise equal lengths, also in a saved model, so this one is random.
                snprintf(symbols[axis].text, sizeof(Symbol), "length_%016llx", <unsigned long long>fresh_seed())
                shape.names[axis] = symbols[axis].text
        if (
            succeeds_quietly(ort.SetTensorElementType(info, type))
            and succeeds_quietly(ort.SetDimensions(info, shape.lengths, shape.rank))
            and succeeds_quietly(ort.SetSymbolicDimensions(info, shape.names, shape.rank))
            and info_matches(info, type, shape)
        ):
            succeeds_quietly(ort.ShapeInferContext_SetOutputTypeShape(context, 0, info))
        ort.ReleaseTensorTypeAndShapeInfo(info)
    free(symbols)


cdef inline Shape* broadcast_rows(Shape* x, Shape* searched) noexcept nogil:
    """Overwrite the shape of higher rank with a lookup's output shape, and return it. Return NULL if a rank is 0."""
    cdef Shape* longer = x if x.rank >= searched.rank else searched
    cdef Shape* shorter = searched if longer == x else x
    cdef size_t axis, to
    if shorter.rank == 0:
        return NULL
    for axis in range(shorter.rank):
        to = axis + longer.rank - shorter.rank
        if axis + 1 == shorter.rank and shorter == searched:
            continue
        if axis + 1 == shorter.rank or longer.lengths[to] == 1 or shorter.lengths[axis] not in (1, -1):
            longer.lengths[to], longer.names[to] = shorter.lengths[axis], shorter.names[axis]
        elif shorter.lengths[axis] == longer.lengths[to] == -1 and strcmp(shorter.names[axis], longer.names[to]):
            forget_length(longer, to)
    return longer


cdef inline Shape* first_output_shape(OrtShapeInferContext* context, const Operator* op, Shape* inputs) noexcept nogil:
    """Overwrite one of `inputs` with the first output's shape, and return it. Return NULL if that is unknown."""
    cdef int64_t axis, rank = inputs.rank
    cdef int type
    if op.outputs[0].extent == EXTENT_LIKE_INPUT:
        return inputs if rank else NULL
    if op.outputs[0].extent == EXTENT_PER_SEGMENT:
        forget_length(inputs, 0)
        return inputs if rank else NULL
    if op.outputs[0].extent == EXTENT_PER_LOOKUP:
        if not read_input_shape(context, 1, &inputs[1], &type):
            return NULL
        return broadcast_rows(&inputs[1 - op.prepared_input], &inputs[op.prepared_input])
    if op.outputs[0].extent == EXTENT_SELECTION and op.layout == LAYOUT_LANES and read_axis(context, op, &axis):
        if not -rank <= axis < rank:
            return NULL
        forget_length(inputs, axis + rank if axis < 0 else axis)
        return inputs
    inputs.rank = op.outputs[0].extent != EXTENT_SCALAR
    if op.outputs[0].extent != EXTENT_PER_ITEM:
        forget_length(inputs, 0)
    return inputs


cdef inline OrtStatus* infer_shapes(const OrtCustomOp* custom_op, OrtShapeInferContext* context) noexcept nogil:
    """Set the first output's shape, if it can be told. This never fails: create_node refuses a faulty node."""
    cdef const Operator* op = variant_of(custom_op).op
    cdef Shape inputs[2]
    cdef Shape* output
    cdef int index, type
    inputs[0] = inputs[1] = Shape(0, NULL, NULL)
    # ONNX Runtime asks the first variant of an op, whatever the node's type.
    if is_bound() and read_input_shape(context, 0, inputs, &type):
        output = first_output_shape(context, op, inputs)
        if output:
            set_first_output(context, port_type(op.outputs, type), output)
    for index in range(2):
        free_shape(&inputs[index])
    return NULL
