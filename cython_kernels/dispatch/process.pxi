# What is decided once for the process: the instruction set and the secret behind the hash seeds.

from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.stdio cimport snprintf
from libc.stdlib cimport getenv
from libc.string cimport strcmp

cdef extern from "dispatch/platform.h" nogil:
    enum:
        STACK_SCRATCH
        _SC_NPROCESSORS_ONLN

    void list_kernels_baseline(KernelSet*)
    void list_kernels_avx2(KernelSet*)
    void list_kernels_avx512(KernelSet*)
    bint has_avx2()
    bint has_avx512()
    const DeviceKernels* built_device_kernels()
    void run_once(void (*setup)() noexcept nogil)
    int getentropy(void* buffer, size_t length)
    long sysconf(int name)

cdef enum:
    MAX_WORKERS = 64  # Memory bandwidth runs out long before this.

cdef KernelSet cpu_kernels
cdef const char* instruction_set
cdef char setup_problem[160]
cdef int processor_count
cdef uint64_t secret
cdef int64_t calls_started


cdef bint offer_instruction_set(
    const char* name, bint supported, void (*list_kernels)(KernelSet*) noexcept nogil
) noexcept nogil:
    global instruction_set
    cdef const char* forced = getenv("ONNX_OPS_ISA")
    if not supported or (forced and forced[0] and strcmp(forced, name)):
        return False
    instruction_set = name
    list_kernels(&cpu_kernels)
    return True


cdef void set_up_process() noexcept nogil:
    global processor_count, secret
    list_operators()
    processor_count = max(1, min(sysconf(_SC_NPROCESSORS_ONLN), MAX_WORKERS))
    if getentropy(&secret, sizeof(secret)):
        # A sandbox may forbid the call. The library's randomised address is still hard to guess.
        secret = <uintptr_t>&secret
    if not (
        offer_instruction_set("avx512", has_avx512(), list_kernels_avx512)
        or offer_instruction_set("avx2", has_avx2(), list_kernels_avx2)
        or offer_instruction_set("baseline", True, list_kernels_baseline)
    ):
        snprintf(
            setup_problem, sizeof(setup_problem), "ONNX_OPS_ISA is '%.40s', but this processor offers: baseline%s%s",
            getenv("ONNX_OPS_ISA"), <const char*>", avx2" if has_avx2() else <const char*>"",
            <const char*>", avx512" if has_avx512() else <const char*>"",
        )


cdef inline bint process_is_ready() noexcept nogil:
    """If not, `setup_problem` says why."""
    run_once(set_up_process)
    return instruction_set != NULL


cdef inline uint64_t fresh_seed() noexcept nogil:
    return next_seed(secret + atomic_add(&calls_started, 1))


cdef public bint onnx_ops_run(Call* call) noexcept nogil:
    cdef Scratch before = call.scratch
    cdef const Operator* op
    if not process_is_ready():
        return fail(call, BAD_INPUT, "%s", setup_problem)
    if call.seed == 0:
        call.seed = fresh_seed()
    op = operator_named(call.op_name)
    if op == NULL or not accepts_type(op, call.type):
        return fail(call, BAD_INPUT, "there is no such kernel for ONNX type %d", call.type)
    if check_input_count(op, call) and check_shapes(op, call):
        cpu_kernels.run[op - &operators[0]](call)
    rewind_scratch(call, before)
    return not failed(call)


cdef public const char* onnx_ops_instruction_set(const char** problem) noexcept nogil:
    problem[0] = setup_problem
    return instruction_set if process_is_ready() else NULL


cdef public const DeviceKernels* onnx_ops_device_kernels() noexcept nogil:
    return built_device_kernels()
