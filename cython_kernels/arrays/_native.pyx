# NumPy as the kernels' host: the extension module behind onnx_ops.arrays.

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memset

include "contract/declarations.pxi"

cdef extern from "dispatch/library.h" nogil:
    bint onnx_ops_run(Call* call)
    const char* onnx_ops_instruction_set(const char** problem)
    const DeviceKernels* onnx_ops_device_kernels()

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass

    int pthread_create(pthread_t* thread, void* attributes, void* (*start)(void*) noexcept nogil, void* argument)
    int pthread_join(pthread_t thread, void** result)

cdef enum:
    MAX_THREADS = 64
    SIZE_HEADER = 16  # Before each allocation, keeping malloc's alignment.

cdef struct HostState:
    PyObject* outputs
    size_t scratch_bytes
    size_t peak_scratch_bytes

cdef struct Worker:
    pthread_t thread
    bint started
    ParallelBody body
    void* argument
    size_t index


cdef void* allocate(Call* call, size_t size) noexcept nogil:
    cdef HostState* state = <HostState*>call.host_state
    cdef size_t* block = <size_t*>malloc(size + SIZE_HEADER)
    if block == NULL:
        fail_allocation(call, size)
        return NULL
    block[0] = size
    state.scratch_bytes += size
    state.peak_scratch_bytes = max(state.peak_scratch_bytes, state.scratch_bytes)
    return <char*>block + SIZE_HEADER


cdef void release(Call* call, void* memory) noexcept nogil:
    cdef size_t* block = <size_t*>(<char*>memory - SIZE_HEADER)
    (<HostState*>call.host_state).scratch_bytes -= block[0]
    free(block)


cdef void* run_worker(void* argument) noexcept nogil:
    cdef Worker* worker = <Worker*>argument
    worker.body(worker.argument, worker.index)
    return NULL


cdef void parallel_for(Call* _call, ParallelBody body, size_t count, void* argument) noexcept nogil:
    """Threads last for one loop, so none is lost to a fork. One that can't start is not missed:
    any one worker finishes the whole loop."""
    cdef Worker workers[MAX_THREADS]
    cdef size_t index
    for index in range(1, count):
        workers[index].body = body
        workers[index].argument = argument
        workers[index].index = index
        workers[index].started = pthread_create(&workers[index].thread, NULL, run_worker, &workers[index]) == 0
    body(argument, 0)
    for index in range(1, count):
        if workers[index].started:
            pthread_join(workers[index].thread, NULL)


cdef void* address_of(array) except? NULL:
    """Where a contiguous array's data is, for as long as the array lives."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_SIMPLE)
    cdef void* address = buffer.buf
    PyBuffer_Release(&buffer)
    return address


cdef class Outputs:
    cdef object make
    cdef dict arrays
    cdef object error


cdef bint make_output(Call* call, int index, const int64_t* shape, int64_t rank, void** data) noexcept with gil:
    cdef Outputs outputs = <Outputs>(<HostState*>call.host_state).outputs
    cdef int64_t axis
    try:
        outputs.arrays[index] = outputs.make(index, [shape[axis] for axis in range(rank)])
        data[0] = address_of(outputs.arrays[index])
    except BaseException as error:
        outputs.error = error
        return fail_output(call, index, "out of memory")
    return True


cdef bint skip_string(Call* _call, void* _output, int64_t _position, const char* _text, size_t _length) noexcept nogil:
    """The caller picks strings from its own array, by the positions in another output."""
    return True


cdef Host host = Host(allocate, release, parallel_for, make_output, skip_string, NULL, NULL)


cdef int describe(Tensor* tensor, shape, data, offsets) except -1:
    tensor.rank = len(shape)
    tensor.shape = <int64_t*>calloc(tensor.rank + 1, sizeof(int64_t))
    if tensor.shape == NULL:
        raise MemoryError
    tensor.size = 1
    for axis, length in enumerate(shape):
        tensor.shape[axis] = length
        tensor.size *= tensor.shape[axis]
    tensor.data = address_of(data)
    if offsets is not None:
        tensor.offsets = <size_t*>address_of(offsets)
    return 0


def run(
    bytes op_name, int element_type, list inputs, make, unsigned wanted_outputs, int workers,
    axis=None, bint invert=False, bint sorted=False, bint legacy=False, uint64_t seed=0,
):
    """Run a kernel on (shape, data, string offsets) triples, with `make(index, shape)` for outputs.

    Returns the outputs by index, and the most scratch memory that was held at once. Seed 0 is random.
    """
    cdef Outputs outputs = Outputs()
    cdef HostState state = HostState(<PyObject*>outputs, 0, 0)
    cdef Tensor* tensors
    cdef Call call
    cdef Py_ssize_t index
    outputs.make = make
    outputs.arrays = {}
    memset(&call, 0, sizeof(call))
    call.host = &host
    call.host_state = &state
    call.op_name = op_name
    call.type = element_type
    call.input_count = len(inputs)
    call.attributes = Attributes(axis or 0, axis is not None, invert, sorted, legacy)
    call.wanted_outputs = wanted_outputs
    call.seed = seed
    call.max_workers = min(workers, MAX_THREADS)
    call.inputs = tensors = <Tensor*>calloc(call.input_count + 1, sizeof(Tensor))
    if tensors == NULL:
        raise MemoryError
    try:
        for index, (shape, data, offsets) in enumerate(inputs):
            describe(&tensors[index], shape, data, offsets)
        with nogil:
            onnx_ops_run(&call)
    finally:
        for index in range(call.input_count):
            free(tensors[index].shape)
        free(tensors)
    if outputs.error is not None and not isinstance(outputs.error, MemoryError):
        raise outputs.error
    if call.error != NO_ERROR:
        kind = ValueError if call.error == BAD_INPUT else MemoryError if call.error == OUT_OF_MEMORY else RuntimeError
        raise kind((<bytes>call.message).decode(errors="replace"))
    return outputs.arrays, state.peak_scratch_bytes


def instruction_set():
    cdef const char* problem
    cdef const char* name = onnx_ops_instruction_set(&problem)
    if name == NULL:
        raise ValueError((<bytes>problem).decode(errors="replace"))
    return (<bytes>name).decode()


def cuda_architectures():
    """What the CUDA kernels were compiled for, or None in a build without them."""
    cdef const DeviceKernels* kernels = onnx_ops_device_kernels()
    return (<bytes>kernels.architectures).decode() if kernels else None


def why_cuda_is_unusable():
    """None if the CUDA kernels are built and have a GPU to run on."""
    cdef const DeviceKernels* kernels = onnx_ops_device_kernels()
    if kernels == NULL:
        return "not built"
    cdef const char* reason = kernels.why_unusable()
    return (<bytes>reason).decode() if reason else None
