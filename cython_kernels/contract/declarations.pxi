# The headers of this folder, as Cython sees them.

from libc.stdint cimport int64_t, uint32_t, uint64_t

cdef extern from "contract/call.h" nogil:
    enum:
        FLOAT32, UINT8, INT8, UINT16, INT16, INT32, INT64, STRING
        BOOL, FLOAT16, FLOAT64, UINT32, UINT64, BFLOAT16
        LIST_DIFF, INVERT_PERMUTATION, HASH_CODE, MULTI_UNIQUE, IS_IN, UNIQUE, OP_COUNT
        LIST_DIFF_INDEX, UNIQUE_INDICES, UNIQUE_INVERSE, UNIQUE_COUNTS, MAX_OUTPUTS
        NO_ERROR, BAD_INPUT, OUT_OF_MEMORY, RUNTIME_FAILURE

    const int64_t MOST_ITEMS

    ctypedef struct Tensor:
        const void* data
        const size_t* offsets
        int64_t size
        int64_t rank
        int64_t* shape

    ctypedef struct Attributes:
        int64_t axis
        bint has_axis
        bint invert
        bint sorted
        bint legacy

    ctypedef struct Lanes:
        int64_t outer
        int64_t length
        int64_t inner

    ctypedef struct Scratch:
        char* next
        char* end
        void* newest_block

    ctypedef struct Call

    ctypedef void (*ParallelBody)(void*, size_t) noexcept nogil

    ctypedef struct Host:
        void* (*allocate)(Call*, size_t) noexcept nogil
        void (*release)(Call*, void*) noexcept nogil
        void (*parallel_for)(Call*, ParallelBody, size_t, void*) noexcept nogil
        bint (*make_output)(Call*, int, const int64_t*, int64_t, void**) noexcept nogil
        bint (*set_string)(Call*, void*, int64_t, const char*, size_t) noexcept nogil
        void* (*allocate_on_device)(Call*, size_t) noexcept nogil
        void (*release_on_device)(Call*, void*) noexcept nogil

    ctypedef struct Call:
        const Host* host
        void* host_state
        const char* op_name
        int type
        const Tensor* inputs
        int64_t input_count
        Attributes attributes
        Lanes lanes
        unsigned wanted_outputs
        const void* constant_set
        uint64_t seed
        int max_workers
        void* stream
        Scratch scratch
        int error
        char message[384]

    ctypedef bint (*Kernel)(Call*) noexcept nogil

    ctypedef struct KernelSet:
        Kernel run[OP_COUNT]
        const void* (*build_constant_set)(Call*, const Tensor*) noexcept nogil

    ctypedef struct DeviceKernels:
        const char* provider
        const char* architectures
        Kernel run[OP_COUNT]
        const char* (*why_unusable)() noexcept nogil

    bint wants(const Call* call, int output)
    bint scalar_output(Call* call, void** data)
    bint vector_output(Call* call, int index, int64_t length, void** data)
    bint optional_output(Call* call, int index, int64_t length, int64_t** data)
    bint output_like_input(Call* call, void** data)
    bint selection_output(Call* call, int64_t count, void** data)

cdef extern from "contract/keys.h" nogil:
    ctypedef struct KeyRule:
        uint64_t sign
        uint64_t reversed

    int type_width(int type)
    bint is_float_type(int type)
    KeyRule key_rule(int type)
    uint64_t mix64(uint64_t key, uint64_t seed)
    uint64_t next_seed(uint64_t seed)
    uint64_t absorb(uint64_t hash, uint64_t word)

    # Macros that work at the width of the variable they are given.
    bint is_nan(uint64_t key, KeyRule rule)
    uint64_t canonical(uint64_t key, KeyRule rule)
    uint64_t to_ordinal(uint64_t key, KeyRule rule)
    uint64_t from_ordinal(uint64_t ordinal, KeyRule rule)
    uint32_t hash_below(uint64_t key, uint64_t seed, uint32_t range)

cdef extern from "contract/numbers.h" nogil:
    enum:
        FOLD_START, FOLD_RUN

    uint64_t integer_to_key(int64_t value, int type)
    int64_t key_to_index(uint64_t key, int type, int64_t length)
    bint can_hold_indices(int type, int64_t length)
    uint64_t load_key(const void* data, int64_t position, int width)
    uint64_t hash_word(uint64_t key, int type)
    uint64_t fold(uint64_t hash, uint64_t word)
    int64_t run_count(int64_t length)
    uint64_t legacy_hash(const void* data, int64_t length, int type)

cdef extern from "contract/messages.h" nogil:
    bint fail(Call* call, int error, const char* format, ...)
    bint fail_allocation(Call* call, size_t bytes)
    bint fail_output(Call* call, int index, const char* reason)
    bint fail_permutation(Call* call, int64_t position, uint64_t key)
