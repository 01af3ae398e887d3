# call.h, as Cython sees it.

from libc.stdint cimport int64_t, uint64_t

from contract.operator cimport Operator, Port
from generated.names cimport OP_COUNT, Attributes

cdef extern from "contract/call.h" nogil:
    enum:
        FLOAT32, UINT8, INT8, UINT16, INT16, INT32, INT64, STRING
        BOOL, FLOAT16, FLOAT64, UINT32, UINT64, BFLOAT16
        NO_ERROR, BAD_INPUT, OUT_OF_MEMORY, RUNTIME_FAILURE

    const int64_t MAX_ITEMS

    ctypedef struct String:
        const char* bytes
        size_t length

    ctypedef struct Tensor:
        const void* data
        size_t item_size
        int64_t size
        int64_t rank
        int64_t* shape
        int type

    ctypedef struct Lanes:
        int64_t outer
        int64_t length
        int64_t inner

    ctypedef struct Scratch:
        char* next
        char* end
        void* newest_block
        size_t allocated

    ctypedef struct Call

    ctypedef void (*ParallelBody)(void*, size_t) noexcept nogil

    ctypedef struct Host:
        void* (*allocate)(Call*, size_t) noexcept nogil
        void (*release)(Call*, void*) noexcept nogil
        void (*parallel_for)(Call*, ParallelBody, size_t, void*) noexcept nogil
        bint (*make_output)(Call*, int, const int64_t*, int64_t, void**) noexcept nogil
        bint (*copy_string)(Call*, int64_t, void*, int64_t) noexcept nogil
        void* (*allocate_on_device)(Call*, size_t) noexcept nogil
        void (*release_on_device)(Call*, void*) noexcept nogil

    ctypedef struct Call:
        const Host* host
        void* host_state
        const Operator* op
        int type
        Tensor* inputs
        int64_t input_count
        unsigned left_out_inputs
        int64_t length
        Attributes attributes
        Lanes lanes
        Tensor broadcast
        unsigned wanted_outputs
        const void* prepared
        uint64_t seed
        int max_workers
        void* stream
        const Call* loaded
        Scratch scratch
        size_t peak_allocated
        int rehashes
        int error
        char message[384]

    ctypedef bint (*Kernel)(Call*) noexcept nogil

    ctypedef const void* (*Prepare)(Call*, const Tensor*) noexcept nogil

    ctypedef struct KernelSet:
        Kernel run[OP_COUNT]
        Prepare prepare[OP_COUNT]
        bint (*normalise_bools)(Call*, Tensor*) noexcept nogil
        bint (*round_to_halves)(Call*, Tensor*) noexcept nogil

    ctypedef struct DeviceKernels:
        const char* provider
        const char* architectures
        Kernel run[OP_COUNT]
        const char* (*why_unusable)() noexcept nogil
        bint (*copy)(Call*, void*, const void*, size_t) noexcept nogil
        void (*abandon_capture)(void*) noexcept nogil
        Prepare prepare
        void (*unload)(const Call*) noexcept nogil

    int port_type(const Port* port, int common_type)
    bint has_input(const Call* call, int64_t input)
    bint wants(const Call* call, int output)
    bint scalar_output(Call* call, void** data)
    bint vector_output(Call* call, int index, int64_t length, void** data)
    bint optional_output(Call* call, int index, int64_t length, int64_t** data)
    bint output_like_input(Call* call, void** data)
    bint resized_output(Call* call, int index, int64_t length, void** data)
    bint selection_output(Call* call, int64_t count, void** data)
