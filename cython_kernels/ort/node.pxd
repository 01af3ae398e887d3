# The life of one node in an InferenceSession: made when the model loads, run many times, destroyed.

from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from contract.call cimport BAD_INPUT, STRING, Call, Host, Kernel, Scratch, Tensor, has_input
from contract.keys cimport absorb
from contract.messages cimport fail, failed
from contract.operator cimport Operator
from core.base.platform cimport STACK_SCRATCH
from core.base.scratch cimport reserve, rewind_scratch, scratch_over
from dispatch.attributes cimport read_attributes
from dispatch.operators cimport check_restrictions, complete_inputs
from dispatch.process cimport built_device_kernels, fresh_seed, prepare_on_cpu, run_on_cpu
from dispatch.shapes cimport check_shapes
from generated.names cimport LAYOUT_ANY_SHAPES, Attributes
from ort.api cimport (
    ORT_FAIL, OrtAllocator, OrtApi, OrtCustomOp, OrtKernelContext, OrtKernelInfo, OrtMemTypeCPUInput, OrtMemTypeDefault,
    OrtStatus, OrtTypeInfo, OrtValue, ShapeInfo, bind_to_runtime, ort, refusal, succeeds, was_set,
)
from ort.attributes cimport read_node_attribute
from ort.cpu_fallback cimport download_input, make_output_on_host, upload_outputs
from ort.failure cimport failure, keep_spare_status, status_of, status_or_throw
from ort.half_precision cimport is_rounded, round_input, was_float16
from ort.host cimport OrtHostState, runtime_as_host
from ort.ports cimport read_arity
from ort.registry cimport Entry, EntryKey, add_entry, leave_entry, use_entry
from ort.session cimport Session, join_session, leave_session, workers_of_run
from ort.tensors cimport read_contents, read_shape, read_value_shape

# A variant is what ONNX Runtime knows as one custom op: one of our ops, for one element type, on one provider.
cdef struct Variant:
    OrtCustomOp base
    const Operator* op
    int type
    Kernel device_kernel  # NULL on the CPU.

cdef struct Node:
    const Variant* variant
    Kernel device_kernel  # The variant's, or NULL if the CPU does the work.
    bint falls_back  # Whether the CPU does the work on tensors that are on a GPU: see cpu_fallback.pxd.
    Host host
    OrtHostState host_state
    Session* session
    # Each run starts from a copy of this call.
    Call loaded
    Tensor constant  # The constant input that `loaded.prepared` was built from.
    # Nodes that read one constant share what the first of them prepared. That node's memory lasts until the last goes.
    Entry* table  # The `own_table` of that node, or NULL.
    Entry own_table
    bint rounds_inputs  # Whether float32 inputs are rounded to float16: see half_precision.pxd.
    bint has_rounded_table  # Whether the first input is a constant that needs no rounding.


cdef inline const Variant* variant_of(const OrtCustomOp* op) noexcept nogil:
    return <const Variant*>op


cdef inline bint check_declared_shapes(Call* loaded, const OrtKernelInfo* info) noexcept nogil:
    """Refuse a node while the model loads, if its inputs are already known to have the wrong shapes."""
    cdef Scratch before = loaded.scratch
    cdef Attributes attributes = loaded.attributes
    cdef OrtTypeInfo* type_info
    cdef const ShapeInfo* shape
    cdef int64_t index
    if loaded.op.layout == LAYOUT_ANY_SHAPES:
        return True
    cdef Tensor* declared = <Tensor*>reserve(loaded, loaded.input_count, sizeof(Tensor))
    cdef bint ranks_known = declared != NULL
    for index in range(loaded.input_count if ranks_known else 0):
        type_info, shape = NULL, NULL
        declared[index] = Tensor(NULL, 0, -1, 0, NULL, 0)
        if index == loaded.op.length_input or not has_input(loaded, index):
            continue
        if not (
            succeeds(loaded, ort.KernelInfo_GetInputTypeInfo(info, index, &type_info))
            and was_set(loaded, type_info != NULL)
        ):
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
        check_shapes(loaded)
        loaded.attributes = attributes
    rewind_scratch(loaded, before)
    return not failed(loaded)


cdef inline const void* prepare_on_device(Call* loaded, const Tensor* constant) noexcept nogil:
    """Prepare a constant on the GPU, with a copy of the call: another node may use this node's host meanwhile."""
    cdef Call call = loaded[0]
    cdef const void* prepared = built_device_kernels().prepare(&call, constant)
    loaded.error = call.error
    memcpy(loaded.message, call.message, sizeof(call.message))
    return prepared


cdef inline EntryKey key_of_table(const Node* node, const void* data) noexcept nogil:
    """Return all that a prepared table depends on. No attribute changes one."""
    cdef EntryKey key = EntryKey(node.session, node.variant, data, node.rounds_inputs + 2 * node.constant.rank)
    cdef int64_t axis
    for axis in range(node.constant.rank):
        key.details = absorb(absorb(key.details, 0), node.constant.shape[axis])
    return key


cdef inline bint read_data(Call* call, const Node* node, const OrtValue* value, Tensor* tensor) noexcept nogil:
    return (
        read_contents(call, value, tensor)
        and (not node.falls_back or download_input(call, tensor))
        and (not node.rounds_inputs or round_input(call, tensor))
    )


cdef inline void prepare_or_share(Node* node, const OrtValue* value, EntryKey key) noexcept nogil:
    cdef Call* call = &node.loaded
    cdef const Node* owner
    node.table = use_entry(key)
    if node.table:
        owner = <Node*>node.table.owner
        node.constant, call.prepared, call.seed = owner.constant, owner.loaded.prepared, owner.loaded.seed
    elif read_data(call, node, value, &node.constant):
        if node.device_kernel:
            call.prepared = prepare_on_device(call, &node.constant)
        else:
            call.prepared = prepare_on_cpu(call, &node.constant)
        if not failed(call):
            node.table = &node.own_table
            add_entry(node.table, key, node)


cdef inline const OrtValue* find_constant(
    Call* call, const OrtKernelInfo* info, int index, Tensor* tensor
) noexcept nogil:
    """Return an input's value, with its shape and address in `tensor`, or NULL unless it is constant.

    An initializer that a feed can override is not.
    """
    cdef const OrtValue* value = NULL
    cdef void* data = NULL
    cdef int is_constant = -1
    if not (
        succeeds(call, ort.KernelInfoGetConstantInput_tensor(info, index, &is_constant, &value))
        and was_set(call, is_constant != -1)
        and is_constant
        and read_value_shape(call, index, value, tensor)
        and succeeds(call, ort.GetTensorMutableData(<OrtValue*>value, &data))
        and was_set(call, data != NULL or tensor.size == 0)
    ):
        return NULL
    tensor.data = data
    return value


cdef inline bint prepare_if_constant(Node* node, const OrtKernelInfo* info) noexcept nogil:
    cdef Call* call = &node.loaded
    cdef const OrtValue* value = NULL
    if call.op.prepared_input >= 0:
        value = find_constant(call, info, call.op.prepared_input, &node.constant)
    if value:
        prepare_or_share(node, value, key_of_table(node, node.constant.data))
    return not failed(call)


cdef inline bint get_allocator(Call* call, const OrtKernelInfo* info, int memory, OrtAllocator** result) noexcept nogil:
    return succeeds(call, ort.KernelInfoGetAllocator(info, memory, result)) and was_set(call, result[0] != NULL)


cdef inline bint decide_rounding(Node* node, const OrtKernelInfo* info) noexcept nogil:
    """Set `node.rounds_inputs`, and refuse a node that would have to round on a GPU.

    Only the CPU provider turns float16 nodes into float32, but a model that it has saved can be loaded on a GPU.
    """
    cdef Call* call = &node.loaded
    cdef Tensor table
    node.rounds_inputs = was_float16(call, info)
    if node.rounds_inputs and node.variant.device_kernel and built_device_kernels().provider:
        fail(call, BAD_INPUT, "ONNX Runtime optimized this float16 model for the CPU; load the original on a GPU")
    elif node.rounds_inputs and call.op.gather_input >= 0 and find_constant(call, info, 0, &table):
        node.has_rounded_table = is_rounded(&table)
    return not failed(call)


cdef inline void choose_kernel(Node* node) noexcept nogil:
    node.host = runtime_as_host()
    node.device_kernel = node.variant.device_kernel
    if node.device_kernel and built_device_kernels().provider and built_device_kernels().why_unusable():
        node.device_kernel = NULL
        node.falls_back = True
        node.host.make_output = make_output_on_host


cdef inline bint load_node(Node* node, const OrtKernelInfo* info) noexcept nogil:
    cdef Call* call = &node.loaded
    choose_kernel(node)
    call.host = &node.host
    call.host_state = &node.host_state
    call.loaded = call
    call.op = node.variant.op
    call.type = node.variant.type
    call.seed = fresh_seed()
    call.max_workers = 1
    node.session = join_session(call, info)
    if not (
        node.session != NULL
        and get_allocator(call, info, OrtMemTypeCPUInput, &node.host_state.allocator)
        and read_arity(call, info)
        and complete_inputs(call)
        and read_attributes(call, read_node_attribute, info)
        and check_restrictions(call)
        and check_declared_shapes(call, info)
        and decide_rounding(node, info)
    ):
        return False
    if node.device_kernel and not get_allocator(call, info, OrtMemTypeDefault, &node.host_state.device_allocator):
        return False
    return prepare_if_constant(node, info)


cdef inline void free_node(Node* node) noexcept nogil:
    if node == NULL:
        return
    rewind_scratch(&node.loaded, scratch_over(NULL, 0))
    if node.device_kernel and node.loaded.prepared:
        node.host.release_on_device(&node.loaded, <void*>node.loaded.prepared)
    if node.session:
        leave_session(node.session)
    if node.host_state.allocator:
        ort.ReleaseAllocator(node.host_state.allocator)
    if node.host_state.device_allocator:
        ort.ReleaseAllocator(node.host_state.device_allocator)
    free(node)


cdef inline void destroy_node(void* state) noexcept nogil:
    cdef Node* node = <Node*>state
    if node == NULL:
        return
    cdef Entry* table = node.table
    if node.device_kernel and built_device_kernels().unload:
        built_device_kernels().unload(&node.loaded)
    if table == NULL:
        free_node(node)
        return
    if table != &node.own_table:
        node.loaded.prepared = NULL
        free_node(node)
    free_node(<Node*>leave_entry(table))


cdef inline OrtStatus* create_node(
    const OrtCustomOp* op, const OrtApi* api, const OrtKernelInfo* info, void** state
) noexcept nogil:
    cdef const char* problem = bind_to_runtime(api)
    if problem:
        return status_or_throw(refusal(api, problem))
    keep_spare_status()
    cdef Node* node = <Node*>calloc(1, sizeof(Node))
    if node == NULL:
        return status_or_throw(failure(ORT_FAIL, "onnx-ops: out of memory while loading a node"))
    node.variant = variant_of(op)
    if load_node(node, info):
        state[0] = node
        return NULL
    cdef Call failed_call = node.loaded
    destroy_node(node)
    return status_of(&failed_call)


cdef inline bint read_inputs(Call* call, const Node* node, OrtKernelContext* context) noexcept nogil:
    cdef const OrtValue* value
    cdef Tensor* tensor
    cdef bint constant_is_copied = call.type == STRING or node.rounds_inputs or node.falls_back
    cdef int64_t index
    call.inputs = <Tensor*>reserve(call, call.input_count, sizeof(Tensor))
    for index in range(0 if failed(call) else call.input_count):
        tensor = &call.inputs[index]
        if not has_input(call, index):
            memset(tensor, 0, sizeof(Tensor))
            continue
        value = <const OrtValue*>context  # The preset can't be NULL, which stands for a missing input.
        if failed(call) or not (
            succeeds(call, ort.KernelContext_GetInput(context, index, &value))
            and was_set(call, value != <const OrtValue*>context)
        ):
            return False
        if not read_value_shape(call, index, value, tensor):
            return False
        if call.prepared and index == call.op.prepared_input and constant_is_copied:
            # Reuse the copy that was made when the model loaded.
            tensor.data = node.constant.data
            tensor.item_size = node.constant.item_size
        elif index == call.op.length_input or (index == 0 and node.has_rounded_table):
            read_contents(call, value, tensor)
        else:
            read_data(call, node, value, tensor)
    return not failed(call)


cdef inline bint read_stream(Call* call, OrtKernelContext* context) noexcept nogil:
    call.stream = call  # The preset can't be NULL, which is CUDA's default stream.
    return (
        succeeds(call, ort.KernelContext_GetGPUComputeStream(context, &call.stream))
        and was_set(call, call.stream != <void*>call)
    )


cdef inline OrtStatus* run_node(void* state, OrtKernelContext* context) noexcept nogil:
    cdef const Node* node = <Node*>state
    cdef char small_scratch[STACK_SCRATCH]
    cdef Scratch empty = scratch_over(small_scratch, sizeof(small_scratch))
    cdef OrtHostState host_state = node.host_state
    cdef Call call = node.loaded
    keep_spare_status()
    host_state.context = context
    call.host_state = &host_state
    call.scratch = empty
    # A table that was prepared on the device is probed with the call's seed, so that seed must stay.
    if not (node.device_kernel and call.prepared):
        call.seed = fresh_seed()
    if node.variant.device_kernel and not read_stream(&call, context):
        return status_of(&call)
    if read_inputs(&call, node, context) and check_shapes(&call):
        if node.device_kernel:
            node.device_kernel(&call)
        else:
            call.max_workers = workers_of_run(node.session, &call)
            run_on_cpu(&call)
    if node.falls_back:
        upload_outputs(&call)
    if node.device_kernel and failed(&call):
        built_device_kernels().abandon_capture(call.stream)
    rewind_scratch(&call, empty)
    return status_of(&call)
