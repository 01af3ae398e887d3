# Describes each op to ONNX Runtime, once for every element type and provider.

from libc.stdio cimport sscanf

from contract.call cimport BFLOAT16, STRING, DeviceKernels, Kernel, port_type
from contract.operator cimport Operator, Port
from dispatch.operators cimport accepts_type, has_optional_inputs, input_port, operators
from dispatch.process cimport built_device_kernels
from generated.names cimport ARITY_OPTIONAL, ARITY_SINGLE, OPSET_VERSION, OP_COUNT
from ort.api cimport (
    INPUT_OUTPUT_OPTIONAL, INPUT_OUTPUT_REQUIRED, INPUT_OUTPUT_VARIADIC, ONNX_OPS_ORT_API_VERSION, OrtApiBase,
    OrtCustomOp, OrtMemTypeCPUInput, OrtMemTypeDefault,
)
from ort.inference cimport infer_shapes
from ort.node cimport Variant, create_node, destroy_node, run_node, variant_of

cdef enum:
    MAX_VARIANTS = 2 * OP_COUNT * BFLOAT16

cdef struct Variants:
    Variant items[MAX_VARIANTS]
    int count


cdef inline const char* get_name(const OrtCustomOp* op) noexcept nogil:
    return variant_of(op).op.name


cdef inline const char* get_provider(const OrtCustomOp* op) noexcept nogil:
    return built_device_kernels().provider if built_device_kernels() and variant_of(op).device_kernel else NULL


cdef inline size_t get_input_count(const OrtCustomOp* op) noexcept nogil:
    return variant_of(op).op.input_count


cdef inline int kind_of(const Port* port) noexcept nogil:
    if port.arity == ARITY_SINGLE:
        return INPUT_OUTPUT_REQUIRED
    return INPUT_OUTPUT_OPTIONAL if port.arity == ARITY_OPTIONAL else INPUT_OUTPUT_VARIADIC


cdef inline int get_input_type(const OrtCustomOp* op, size_t index) noexcept nogil:
    return port_type(input_port(variant_of(op).op, index), variant_of(op).type)


cdef inline int get_input_kind(const OrtCustomOp* op, size_t index) noexcept nogil:
    return kind_of(input_port(variant_of(op).op, index))


cdef inline int get_input_memory(const OrtCustomOp* op, size_t index) noexcept nogil:
    return OrtMemTypeCPUInput if <int>index == variant_of(op).op.length_input else OrtMemTypeDefault


cdef inline size_t get_output_count(const OrtCustomOp* op) noexcept nogil:
    return variant_of(op).op.output_count


cdef inline int get_output_type(const OrtCustomOp* op, size_t index) noexcept nogil:
    return port_type(&variant_of(op).op.outputs[index], variant_of(op).type)


cdef inline int get_output_kind(const OrtCustomOp* op, size_t index) noexcept nogil:
    return kind_of(&variant_of(op).op.outputs[index])


cdef inline int get_one(const OrtCustomOp* _op) noexcept nogil:
    """Return 1, which serves as both the minimum arity and the homogeneity flag of variadic arguments."""
    return 1


cdef inline int get_opset_version(const OrtCustomOp* _op) noexcept nogil:
    return OPSET_VERSION


cdef inline void add_variant(Variants* variants, const Operator* op, int type, Kernel device_kernel) noexcept nogil:
    cdef Variant* variant = &variants.items[variants.count]
    variants.count += 1
    variant.op = op
    variant.type = type
    variant.device_kernel = device_kernel
    variant.base.version = ONNX_OPS_ORT_API_VERSION
    variant.base.GetName = get_name
    variant.base.GetExecutionProviderType = get_provider
    variant.base.GetInputTypeCount = get_input_count
    variant.base.GetInputType = get_input_type
    variant.base.GetInputCharacteristic = get_input_kind
    variant.base.GetInputMemoryType = get_input_memory
    variant.base.GetOutputTypeCount = get_output_count
    variant.base.GetOutputType = get_output_type
    variant.base.GetOutputCharacteristic = get_output_kind
    variant.base.GetVariadicInputMinArity = variant.base.GetVariadicInputHomogeneity = get_one
    variant.base.GetVariadicOutputMinArity = variant.base.GetVariadicOutputHomogeneity = get_one
    variant.base.GetStartVersion = variant.base.GetEndVersion = get_opset_version
    variant.base.CreateKernelV2 = create_node
    variant.base.KernelComputeV2 = run_node
    variant.base.KernelDestroy = destroy_node


cdef inline void add_variants(Variants* variants) noexcept nogil:
    cdef const DeviceKernels* device = built_device_kernels()
    cdef bint has_device_kernel
    cdef int index, type
    for index in range(OP_COUNT):
        for type in range(BFLOAT16 + 1):
            if not accepts_type(&operators[index], type):
                continue
            has_device_kernel = device != NULL and device.run[index] != NULL and type != STRING
            # A test build's device kernel has no provider, and replaces the CPU kernel.
            if not has_device_kernel or device.provider != NULL:
                add_variant(variants, &operators[index], type, NULL)
            if has_device_kernel:
                add_variant(variants, &operators[index], type, device.run[index])


cdef inline bint survives_left_out_inputs(const OrtApiBase* base) noexcept nogil:
    """Return whether the runtime can infer the shapes of a node that leaves an input out. Version 1.22 crashes."""
    cdef int major = 0, minor = 0
    return base != NULL and sscanf(base.GetVersionString(), "%d.%d", &major, &minor) == 2 and (major > 1 or minor >= 26)


cdef inline void list_variants(Variants* variants, const OrtApiBase* base) noexcept nogil:
    """Fill `variants`, unless it is filled already. `base` is NULL if the runtime is not known yet."""
    cdef bint infers_all = survives_left_out_inputs(base)
    cdef Variant* variant
    cdef int index
    if variants.count == 0:
        add_variants(variants)
    for index in range(variants.count):
        variant = &variants.items[index]
        if variant.base.InferOutputShapeFn == NULL and (infers_all or not has_optional_inputs(variant.op)):
            variant.base.InferOutputShapeFn = infer_shapes
