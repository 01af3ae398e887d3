# ONNX Runtime as the kernels' host: its tensors, its allocators and its thread pool.

from libc.stdint cimport int64_t
from libc.string cimport memcpy

cdef struct OrtHostState:
    OrtKernelContext* context  # NULL while the model loads.
    OrtAllocator* allocator
    OrtAllocator* device_allocator

cdef Host ort_host


cdef inline OrtHostState* state_of(const Call* call) noexcept nogil:
    return <OrtHostState*>call.host_state


cdef void* allocate(Call* call, size_t bytes) noexcept nogil:
    cdef void* memory = NULL
    # An allocator's own Alloc throws a C++ exception when it fails. This entry point catches it.
    if not succeeds_quietly(ort.AllocatorAlloc(state_of(call).allocator, bytes, &memory)) or memory == NULL:
        fail_allocation(call, bytes)
        return NULL
    return memory


cdef void release(Call* call, void* memory) noexcept nogil:
    succeeds(call, ort.AllocatorFree(state_of(call).allocator, memory))


cdef void* allocate_on_device(Call* call, size_t bytes) noexcept nogil:
    cdef const OrtMemoryInfo* device
    cdef void* memory = NULL
    if not (
        succeeds(call, ort.AllocatorGetInfo(state_of(call).device_allocator, &device))
        and succeeds_quietly(ort.KernelContext_GetScratchBuffer(state_of(call).context, device, bytes, &memory))
        and memory != NULL
    ):
        fail_allocation(call, bytes)
        return NULL
    return memory


cdef void release_on_device(Call* call, void* memory) noexcept nogil:
    succeeds(call, ort.AllocatorFree(state_of(call).device_allocator, memory))


cdef void parallel_for(Call* call, ParallelBody body, size_t count, void* argument) noexcept nogil:
    # Any one worker finishes the whole loop, so the work gets done even if the pool refuses it.
    if not succeeds_quietly(ort.KernelContext_ParallelFor(state_of(call).context, body, count, 0, argument)):
        body(argument, 0)


cdef bint make_output(Call* call, int index, const int64_t* shape, int64_t rank, void** data) noexcept nogil:
    cdef OrtValue* value = NULL
    cdef bint is_empty = False
    cdef int64_t axis
    cdef OrtStatus* status = ort.KernelContext_GetOutput(state_of(call).context, index, shape, rank, &value)
    if status != NULL:
        fail_output(call, index, ort.GetErrorMessage(status))
        ort.ReleaseStatus(status)
        return False
    if value == NULL:
        return fail_output(call, index, "the node leaves it unnamed")
    if not succeeds(call, ort.GetTensorMutableData(value, data)):
        return False
    # A host's own allocator may fail by returning NULL, which ONNX Runtime can pass on.
    for axis in range(rank):
        is_empty |= shape[axis] == 0
    if data[0] == NULL and not is_empty:
        return fail_output(call, index, "out of memory")
    if call.type == STRING and index == 0 and operator_named(call.op_name).output_type == SAME_TYPE:
        data[0] = value
    return True


cdef bint set_string(Call* call, void* output, int64_t position, const char* text, size_t length) noexcept nogil:
    cdef char* buffer
    if not succeeds(call, ort.GetResizedStringTensorElementBuffer(<OrtValue*>output, position, length, &buffer)):
        return False
    memcpy(buffer, text, length)
    return True


cdef void list_host_functions() noexcept nogil:
    global ort_host
    ort_host = Host(allocate, release, parallel_for, make_output, set_string, allocate_on_device, release_on_device)


cdef bint read_shape(Call* call, const ShapeInfo* info, Tensor* tensor) noexcept nogil:
    """Fill in all but the data. The size is -1 if any length is unknown."""
    cdef size_t i, rank, size = 1
    cdef bint unknown = False
    if not succeeds(call, ort.GetDimensionsCount(info, &rank)):
        return False
    tensor[0] = Tensor(NULL, NULL, 0, rank, <int64_t*>reserve(call, rank, 8))
    if failed(call) or not succeeds(call, ort.GetDimensions(info, tensor.shape, rank)):
        return False
    for i in range(rank):
        size *= <size_t>tensor.shape[i]
        unknown |= tensor.shape[i] < 0
    tensor.size = -1 if unknown else <int64_t>size
    return True


cdef bint read_value_shape(Call* call, const OrtValue* value, Tensor* tensor) noexcept nogil:
    cdef ShapeInfo* info
    cdef int element_type
    if value == NULL:
        return fail(call, BAD_INPUT, "an input is missing")
    if not succeeds(call, ort.GetTensorTypeAndShape(value, &info)):
        return False
    # A saved .ort model is not type-checked again, and a wrong width would be read out of bounds.
    if succeeds(call, ort.GetTensorElementType(info, &element_type)) and element_type != call.type:
        fail(call, BAD_INPUT, "the inputs must have one type, but have ONNX types %d and %d", call.type, element_type)
    read_shape(call, info, tensor)
    ort.ReleaseTensorTypeAndShapeInfo(info)
    return not failed(call)


cdef bint read_contents(Call* call, const OrtValue* value, Tensor* tensor) noexcept nogil:
    """Numbers are read in place. The C API gives strings only as a copy."""
    cdef size_t length
    cdef size_t* offsets
    if call.type != STRING:
        return succeeds(call, ort.GetTensorMutableData(<OrtValue*>value, <void**>&tensor.data))
    if not succeeds(call, ort.GetStringTensorDataLength(value, &length)):
        return False
    tensor.data = reserve(call, length, 1)
    tensor.offsets = offsets = <size_t*>reserve(call, tensor.size + 1, sizeof(size_t))
    if failed(call):
        return False
    offsets[tensor.size] = length
    return succeeds(call, ort.GetStringTensorContent(value, <void*>tensor.data, length, offsets, tensor.size))
