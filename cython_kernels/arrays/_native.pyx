# NumPy as the kernels' host: the extension module behind onnx_ops.arrays.

from time import perf_counter

from cpython.number cimport PyNumber_Index
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memset

from arrays.objects cimport BYTES, TEXT, address_of, copy_if_strings, hold_strings, release_strings
from contract.call cimport (
    BAD_INPUT, NO_ERROR, OUT_OF_MEMORY, STRING, Call, DeviceKernels, Host, ParallelBody, String, Tensor,
)
from contract.keys cimport type_width
from contract.messages cimport fail_allocation, fail_output
from contract.operator cimport Attribute, Operator
from core.base.platform cimport (
    MAX_WORKERS, Processors, Thread, add_allowed_processors, count_usable_processors, join_thread, start_thread,
)
from core.base.vector cimport atomic_add, atomic_max
from dispatch.attributes cimport IS_ABSENT, IS_MALFORMED, WAS_READ, Reading, read_attributes, read_choice
from generated.names cimport ARITY_OPTIONAL

cdef extern from "dispatch/library.h" nogil:
    const Operator* onnx_ops_operator(const char* name)
    bint onnx_ops_run(Call* call)
    const char* onnx_ops_instruction_set(const char** problem)
    const DeviceKernels* onnx_ops_device_kernels()
    const char* ONNX_OPS_LIBRARY_NAME  # From the build.

LIBRARY_NAME = (<bytes>ONNX_OPS_LIBRARY_NAME).decode()

cdef enum:
    SIZE_HEADER = 16  # The bytes before each allocation that hold its size. This many keep malloc's alignment.

cdef struct HostState:
    PyObject* outputs
    PyObject* loop_seconds
    int64_t scratch_bytes
    int64_t peak_scratch_bytes

cdef struct Worker:
    Thread thread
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
    atomic_max(&state.peak_scratch_bytes, atomic_add(&state.scratch_bytes, size) + size)
    return <char*>block + SIZE_HEADER


cdef void release(Call* call, void* memory) noexcept nogil:
    cdef size_t* block = <size_t*>(<char*>memory - SIZE_HEADER)
    atomic_add(&(<HostState*>call.host_state).scratch_bytes, -<int64_t>block[0])
    free(block)


cdef void run_worker(void* argument) noexcept nogil:
    cdef Worker* worker = <Worker*>argument
    worker.body(worker.argument, worker.index)


cdef void parallel_for(Call* _call, ParallelBody body, size_t count, void* argument) noexcept nogil:
    """Run a loop on new threads, which end with it, so that a fork leaves no dead pool behind.

    A thread that can't start does no harm, since any one worker finishes the whole loop.
    """
    cdef Worker workers[MAX_WORKERS]
    cdef size_t index
    for index in range(1, count):
        workers[index].body = body
        workers[index].argument = argument
        workers[index].index = index
        workers[index].started = start_thread(&workers[index].thread, run_worker, &workers[index])
    body(argument, 0)
    for index in range(1, count):
        if workers[index].started:
            join_thread(&workers[index].thread)


cdef void time_loop(Call* call, ParallelBody body, size_t _count, void* argument) noexcept with gil:
    """Run a whole loop on the calling thread, and record its time."""
    started = perf_counter()
    body(argument, 0)
    (<list>(<HostState*>call.host_state).loop_seconds).append(perf_counter() - started)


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


cdef bint note_source(Call* _call, int64_t source, void* output, int64_t target) noexcept nogil:
    """Record a string's position instead of copying it. The caller then indexes its own array of strings."""
    (<int64_t*>output)[target] = source
    return True


cdef Reading read_given_attribute(const void* source, const Attribute* attribute, int64_t* values) noexcept with gil:
    cdef bytes text
    value = (<dict>source).get((<bytes>attribute.name).decode())
    if value is None:
        return IS_ABSENT
    try:
        if attribute.choices:
            text = value.encode()
            return read_choice(attribute, text, len(text), values)
        numbers = tuple(value) if attribute.count > 1 else (value,)
        if len(numbers) != attribute.count:
            return IS_MALFORMED
        for index, number in enumerate(numbers):
            values[index] = PyNumber_Index(number)
    except Exception:
        return IS_MALFORMED
    return WAS_READ


cdef int describe(Tensor* tensor, shape) except -1:
    tensor.rank = len(shape)
    tensor.shape = <int64_t*>calloc(tensor.rank + 1, sizeof(int64_t))
    if tensor.shape == NULL:
        raise MemoryError
    tensor.size = 1
    for axis, length in enumerate(shape):
        tensor.shape[axis] = length
        tensor.size *= tensor.shape[axis]
    return 0


class MixedObjectsError(TypeError):
    """The elements of the inputs are neither all str nor all bytes."""


def run(
    bytes op_name, int element_type, list inputs, make, unsigned wanted_outputs, int workers,
    dict attributes not None, uint64_t seed=0, list loop_seconds=None,
):
    """Run a kernel on (shape, ONNX type, contiguous array) triples, with `make(index, shape)` for outputs.

    An optional input may be None. An array of strings has objects, or else the address and the length of each.
    Returns the outputs by index, the peak bytes of scratch memory, and the number of rehashes. Seed 0 is random.
    """
    cdef Outputs outputs = Outputs()
    cdef HostState state = HostState(<PyObject*>outputs, <PyObject*>loop_seconds, 0, 0)
    cdef Host host = Host(allocate, release, parallel_for, make_output, note_source, NULL, NULL)
    cdef Tensor* tensors
    cdef Call call
    cdef Py_ssize_t index
    cdef int kinds = 0
    outputs.make = make
    outputs.arrays = {}
    memset(&call, 0, sizeof(call))
    if loop_seconds is not None:
        host.parallel_for = time_loop
    call.host = &host
    call.host_state = &state
    call.op = onnx_ops_operator(op_name)
    if call.op == NULL:
        raise ValueError(f"there is no op {op_name!r}")
    call.type = element_type
    call.input_count = len(inputs)
    call.wanted_outputs = wanted_outputs
    call.seed = seed
    call.max_workers = min(workers, MAX_WORKERS)
    call.inputs = tensors = <Tensor*>calloc(call.input_count + call.op.input_count, sizeof(Tensor))
    if tensors == NULL:
        raise MemoryError
    try:
        for index, given in enumerate(inputs):
            if given is None and index < call.op.input_count and call.op.inputs[index].arity == ARITY_OPTIONAL:
                call.left_out_inputs |= 1 << index
                continue
            shape, tensors[index].type, data = given
            describe(&tensors[index], shape)
            if tensors[index].type != STRING:
                tensors[index].data, tensors[index].item_size = address_of(data), type_width(tensors[index].type)
            elif data.dtype.hasobject:
                kinds |= hold_strings(&tensors[index], data)
            else:
                kinds |= TEXT
                tensors[index].data, tensors[index].item_size = address_of(data), sizeof(String)
        if kinds == TEXT | BYTES:
            raise MixedObjectsError
        if read_attributes(&call, read_given_attribute, <PyObject*>attributes):
            started = 0 if loop_seconds is None else perf_counter()
            with nogil:
                onnx_ops_run(&call)
            if loop_seconds is not None:
                loop_seconds.append(perf_counter() - started)
    finally:
        for index in range(call.input_count):
            free(tensors[index].shape)
            release_strings(&tensors[index])
        free(tensors)
    if outputs.error is not None and not isinstance(outputs.error, MemoryError):
        raise outputs.error
    if call.error != NO_ERROR:
        kind = ValueError if call.error == BAD_INPUT else MemoryError if call.error == OUT_OF_MEMORY else RuntimeError
        raise kind((<bytes>call.message).decode(errors="replace"))
    return outputs.arrays, state.peak_scratch_bytes, call.rehashes


def collect_strings(items, out):
    """Fill an array of as many objects with the items, if each is str or bytes."""
    return copy_if_strings(items, <PyObject**>address_of(out), len(out))


def usable_processors():
    """How many processors this thread, and those that it starts, can keep busy."""
    cdef Processors allowed
    memset(&allowed, 0, sizeof(allowed))
    add_allowed_processors(&allowed)
    return count_usable_processors(&allowed)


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
