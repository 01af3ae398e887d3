# Shape inference inside ONNX Runtime, which takes the outputs' types from the variant's signature.
#
# Only the first output gets a shape. The API doesn't say how many outputs a node has, and writes out
# of bounds when asked to shape one that the node leaves off.

from libc.stdint cimport int64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport calloc, free

cdef struct Symbol:
    char text[32]


cdef bint read_axis(OrtShapeInferContext* context, int64_t* axis) noexcept nogil:
    cdef const OrtOpAttr* attribute
    cdef size_t size
    return (
        succeeds_quietly(ort.ShapeInferContext_GetAttribute(context, "axis", &attribute))
        and succeeds_quietly(ort.ReadOpAttr(attribute, ORT_OP_ATTR_INT, axis, sizeof(int64_t), &size))
    )


cdef void set_first_output(
    const Variant* variant, OrtShapeInferContext* context, const ShapeInfo* like, size_t rank, int64_t unknown_axis
) noexcept nogil:
    """Give it the shape `like`, if that is given, except for the length of `unknown_axis`."""
    cdef int64_t* lengths = <int64_t*>calloc(rank + 1, sizeof(int64_t))
    cdef const char** names = <const char**>calloc(rank + 1, sizeof(char*))
    cdef Symbol* symbols = <Symbol*>calloc(rank + 1, sizeof(Symbol))
    cdef ShapeInfo* shape = NULL
    cdef int64_t i
    if lengths and names and symbols and succeeds_quietly(ort.CreateTensorTypeAndShapeInfo(&shape)):
        if like == NULL or (
            succeeds_quietly(ort.GetDimensions(like, lengths, rank))
            and succeeds_quietly(ort.GetSymbolicDimensions(like, names, rank))
        ):
            for i in range(<int64_t>rank):
                if i == unknown_axis or (lengths[i] < 0 and not names[i][0]):
                    # Equal names promise equal lengths, also in a saved model, so this one is random.
                    snprintf(symbols[i].text, sizeof(Symbol), "length_%016llx", <unsigned long long>fresh_seed())
                    lengths[i] = -1
                    names[i] = symbols[i].text
            if (
                succeeds_quietly(ort.SetTensorElementType(shape, first_output_type(variant)))
                and succeeds_quietly(ort.SetDimensions(shape, lengths, rank))
                and succeeds_quietly(ort.SetSymbolicDimensions(shape, names, rank))
            ):
                succeeds_quietly(ort.ShapeInferContext_SetOutputTypeShape(context, 0, shape))
        ort.ReleaseTensorTypeAndShapeInfo(shape)
    free(lengths)
    free(names)
    free(symbols)


cdef inline int first_output_type(const Variant* variant) noexcept nogil:
    return variant.type if variant.op.output_type == SAME_TYPE else variant.op.output_type


cdef OrtStatus* infer_shapes(const OrtCustomOp* custom_op, OrtShapeInferContext* context) noexcept nogil:
    """Never fails: a shape stays unknown instead, and a faulty node is refused when it is made."""
    cdef Variant variant = variant_of(custom_op)[0]
    cdef OutputShape kind = variant.op.output_shape
    cdef ShapeInfo* x
    cdef size_t rank
    cdef int64_t axis
    # ONNX Runtime asks the first variant of an op, whatever the node's type.
    if not (
        succeeds_quietly(ort.ShapeInferContext_GetInputTypeShape(context, 0, &x))
        and succeeds_quietly(ort.GetTensorElementType(x, &variant.type))
        and succeeds_quietly(ort.GetDimensionsCount(x, &rank))
    ):
        return NULL
    if kind == SCALAR:
        set_first_output(&variant, context, NULL, 0, -1)
    elif kind == LIKE_INPUT:
        # The API gives an unknown rank as 0.
        if rank > 0:
            set_first_output(&variant, context, x, rank, -1)
    elif not (variant.op.attributes & AXIS and read_axis(context, &axis)):
        set_first_output(&variant, context, NULL, 1, 0)
    elif -<int64_t>rank <= axis < <int64_t>rank:
        set_first_output(&variant, context, x, rank, axis + <int64_t>rank if axis < 0 else axis)
    return NULL
