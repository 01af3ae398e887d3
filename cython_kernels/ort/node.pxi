# The life of one node in an InferenceSession: made when the model loads, run many times, destroyed.

from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free

# What ONNX Runtime knows as one custom op: an op, for one element type, on one provider.
cdef struct Variant:
    OrtCustomOp base
    const Operator* op
    int type
    Kernel kernel
    bint on_device

cdef struct Node:
    const Variant* variant
    OrtHostState host_state
    # Each run starts from a copy of this call. Its scratch memory holds the constant set, if any.
    Call loaded


cdef inline const Variant* variant_of(const OrtCustomOp* op) noexcept nogil:
    return <const Variant*>op


cdef bint read_arity(Call* call, const OrtKernelInfo* info) noexcept nogil:
    cdef size_t index, inputs, outputs, name_size
    if not (
        succeeds(call, ort.KernelInfo_GetInputCount(info, &inputs))
        and succeeds(call, ort.KernelInfo_GetOutputCount(info, &outputs))
    ):
        return False
    call.input_count = inputs
    for index in range(min(outputs, MAX_OUTPUTS)):
        if not succeeds(call, ort.KernelInfo_GetOutputName(info, index, NULL, &name_size)):
            return False
        call.wanted_outputs |= (name_size > 1) << index
    return True


cdef bint check_declared_shapes(Call* loaded, const Operator* op, const OrtKernelInfo* info) noexcept nogil:
    """Refuse at once a node whose inputs are already known to have the wrong rank."""
    cdef Tensor declared[2]
    cdef Scratch before = loaded.scratch
    cdef Attributes attributes = loaded.attributes
    cdef OrtTypeInfo* type_info
    cdef const ShapeInfo* shape = NULL
    cdef bint ranks_known = op.check_shapes != NULL
    cdef int64_t index
    for index in range(loaded.input_count if ranks_known else 0):
        if not succeeds(loaded, ort.KernelInfo_GetInputTypeInfo(info, index, &type_info)):
            return False
        ranks_known &= (
            succeeds(loaded, ort.CastTypeInfoToTensorInfo(type_info, &shape))
            and shape != NULL
            and read_shape(loaded, shape, &declared[index])
            # The API gives an unknown rank as 0.
            and declared[index].rank > 0
        )
        declared[index].size = -1
        ort.ReleaseTypeInfo(type_info)
    if ranks_known:
        loaded.inputs = declared
        check_shapes(op, loaded)
        loaded.attributes = attributes
    rewind_scratch(loaded, before)
    return not failed(loaded)


cdef bint build_set_if_constant(Call* call, const OrtKernelInfo* info) noexcept nogil:
    """ONNX Runtime doesn't count an initializer as constant if a feed can override it."""
    cdef const OrtValue* value
    cdef Tensor* members
    cdef int is_constant = False
    if not succeeds(call, ort.KernelInfoGetConstantInput_tensor(info, 1, &is_constant, &value)) or not is_constant:
        return not failed(call)
    members = <Tensor*>reserve(call, 1, sizeof(Tensor))
    if not failed(call) and read_value_shape(call, value, members) and read_contents(call, value, members):
        call.constant_set = cpu_kernels.build_constant_set(call, members)
    return not failed(call)


cdef bint load_node(Node* node, const OrtKernelInfo* info) noexcept nogil:
    cdef const Operator* op = node.variant.op
    cdef Call* call = &node.loaded
    call.host = &ort_host
    call.host_state = &node.host_state
    call.op_name = op.name
    call.type = node.variant.type
    call.seed = fresh_seed()
    call.max_workers = 1
    if not (
        succeeds(call, ort.KernelInfoGetAllocator(info, OrtMemTypeCPUInput, &node.host_state.allocator))
        and read_arity(call, info)
        and check_input_count(op, call)
        and read_attributes(call, op, info)
        and check_declared_shapes(call, op, info)
    ):
        return False
    if node.variant.on_device:
        return succeeds(call, ort.KernelInfoGetAllocator(info, OrtMemTypeDefault, &node.host_state.device_allocator))
    return op.inputs != PROBES_AND_SET or build_set_if_constant(call, info)


cdef void destroy_node(void* state) noexcept nogil:
    cdef Node* node = <Node*>state
    if node == NULL:
        return
    rewind_scratch(&node.loaded, Scratch(NULL, NULL, NULL))
    if node.host_state.allocator:
        ort.ReleaseAllocator(node.host_state.allocator)
    if node.host_state.device_allocator:
        ort.ReleaseAllocator(node.host_state.device_allocator)
    free(node)


cdef OrtStatus* create_node(
    const OrtCustomOp* op, const OrtApi* _api, const OrtKernelInfo* info, void** state
) noexcept nogil:
    cdef Node* node = <Node*>calloc(1, sizeof(Node))
    cdef OrtStatus* status
    if node == NULL:
        return ort.CreateStatus(ORT_FAIL, "onnx-ops: out of memory while loading a node")
    node.variant = variant_of(op)
    if load_node(node, info):
        state[0] = node
        return NULL
    status = status_of(&node.loaded)
    destroy_node(node)
    return status


cdef bint read_inputs(Call* call, OrtKernelContext* context) noexcept nogil:
    cdef Tensor* inputs = <Tensor*>reserve(call, call.input_count, sizeof(Tensor))
    cdef const OrtValue* value
    cdef int64_t index
    call.inputs = inputs
    for index in range(call.input_count):
        if failed(call) or not (
            succeeds(call, ort.KernelContext_GetInput(context, index, &value))
            and read_value_shape(call, value, &inputs[index])
        ):
            return False
        if index == 0 or call.constant_set == NULL:
            read_contents(call, value, &inputs[index])
    return not failed(call)


cdef OrtStatus* run_node(void* state, OrtKernelContext* context) noexcept nogil:
    cdef const Node* node = <Node*>state
    cdef char small_scratch[STACK_SCRATCH]
    cdef Scratch empty = Scratch(&small_scratch[0], &small_scratch[0] + sizeof(small_scratch), NULL)
    cdef OrtHostState host_state = node.host_state
    cdef Call call = node.loaded
    host_state.context = context
    call.host_state = &host_state
    call.scratch = empty
    call.seed = fresh_seed()
    call.max_workers = processor_count
    if node.variant.on_device:
        succeeds(&call, ort.KernelContext_GetGPUComputeStream(context, &call.stream))
    if read_inputs(&call, context) and check_shapes(node.variant.op, &call):
        node.variant.kernel(&call)
    rewind_scratch(&call, empty)
    return status_of(&call)
