# Describes each op to ONNX Runtime, once for every element type and provider.

cdef enum:
    OPSET_VERSION = 1
    MAX_VARIANTS = 2 * OP_COUNT * BFLOAT16

cdef Variant variants[MAX_VARIANTS]
cdef int variant_count


cdef const char* get_name(const OrtCustomOp* op) noexcept nogil:
    return variant_of(op).op.name


cdef const char* get_provider(const OrtCustomOp* op) noexcept nogil:
    return built_device_kernels().provider if built_device_kernels() and variant_of(op).on_device else NULL


cdef size_t get_input_count(const OrtCustomOp* op) noexcept nogil:
    return least_input_count(variant_of(op).op)


cdef int get_input_type(const OrtCustomOp* op, size_t _index) noexcept nogil:
    return variant_of(op).type


cdef int get_input_kind(const OrtCustomOp* op, size_t _index) noexcept nogil:
    return INPUT_OUTPUT_VARIADIC if variant_of(op).op.inputs == VARIADIC else INPUT_OUTPUT_REQUIRED


cdef int get_input_memory(const OrtCustomOp* _op, size_t _index) noexcept nogil:
    return OrtMemTypeDefault


cdef size_t get_output_count(const OrtCustomOp* op) noexcept nogil:
    return variant_of(op).op.output_count


cdef int get_output_type(const OrtCustomOp* op, size_t index) noexcept nogil:
    return INT64 if index else first_output_type(variant_of(op))


cdef int get_output_kind(const OrtCustomOp* _op, size_t index) noexcept nogil:
    return INPUT_OUTPUT_OPTIONAL if index else INPUT_OUTPUT_REQUIRED


cdef int get_one(const OrtCustomOp* _op) noexcept nogil:
    """Variadic arguments number at least one, and share one type."""
    return 1


cdef int get_opset_version(const OrtCustomOp* _op) noexcept nogil:
    return OPSET_VERSION


cdef void add_variant(const Operator* op, int type, Kernel kernel, bint on_device) noexcept nogil:
    global variant_count
    cdef Variant* variant = &variants[variant_count]
    variant_count += 1
    variant.op = op
    variant.type = type
    variant.kernel = kernel
    variant.on_device = on_device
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
    variant.base.InferOutputShapeFn = infer_shapes


cdef void list_variants() noexcept nogil:
    cdef const DeviceKernels* device = built_device_kernels()
    cdef bint has_device_kernel
    cdef int index, type
    for index in range(OP_COUNT):
        for type in range(BFLOAT16 + 1):
            if not accepts_type(&operators[index], type):
                continue
            has_device_kernel = device != NULL and type != STRING
            if not has_device_kernel or device.provider != NULL:
                add_variant(&operators[index], type, cpu_kernels.run[index], False)
            if has_device_kernel:
                add_variant(&operators[index], type, device.run[index], True)
