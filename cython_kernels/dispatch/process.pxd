# Chooses the instruction set and the secret behind the hash seeds, once for the process, and calls the CPU kernels.

from libc.stdint cimport int64_t, uint64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport getenv
from libc.string cimport strcmp

from contract.call cimport BOOL, Call, DeviceKernels, KernelSet, Tensor
from contract.keys cimport next_seed
from core.base.checks cimport invariant
from core.base.platform cimport MAX_WORKERS, count_processors, keep_library_loaded, random_secret, run_once
from core.base.vector cimport atomic_add

cdef extern from "dispatch/process.h" nogil:
    ctypedef struct Process:
        KernelSet cpu_kernels
        const char* instruction_set
        char problem[160]
        int processor_count
        uint64_t secret
        int64_t calls_started

    Process process

    void list_kernels_baseline(KernelSet*)
    void list_kernels_avx2(KernelSet*)
    void list_kernels_avx512(KernelSet*)
    void list_kernels_neon(KernelSet*)
    bint has_neon()
    bint has_avx2()
    bint has_avx512()
    const DeviceKernels* built_device_kernels()


cdef inline bint try_instruction_set(
    const char* name, bint supported, void (*list_kernels)(KernelSet*) noexcept nogil
) noexcept nogil:
    """Select this instruction set, and return True, if it is supported and ONNX_OPS_ISA doesn't name another."""
    cdef const char* forced = getenv("ONNX_OPS_ISA")
    if not supported or (forced and forced[0] and strcmp(forced, name)):
        return False
    process.instruction_set = name
    list_kernels(&process.cpu_kernels)
    return True


cdef inline void set_up_process() noexcept nogil:
    keep_library_loaded()
    process.processor_count = min(count_processors(), MAX_WORKERS)
    process.secret = random_secret()
    if not (
        try_instruction_set("avx512", has_avx512(), list_kernels_avx512)
        or try_instruction_set("avx2", has_avx2(), list_kernels_avx2)
        or try_instruction_set("neon", has_neon(), list_kernels_neon)
        or try_instruction_set("baseline", True, list_kernels_baseline)
    ):
        snprintf(
            process.problem, sizeof(process.problem),
            "ONNX_OPS_ISA is '%.40s', but this processor offers: baseline%s%s%s", getenv("ONNX_OPS_ISA"),
            <const char*>", neon" if has_neon() else <const char*>"",
            <const char*>", avx2" if has_avx2() else <const char*>"",
            <const char*>", avx512" if has_avx512() else <const char*>"",
        )


cdef inline bint process_is_ready() noexcept nogil:
    """Set up the process on the first call, and return whether kernels can run. If not, `process.problem` says why."""
    run_once(set_up_process)
    return process.instruction_set != NULL


cdef inline uint64_t fresh_seed() noexcept nogil:
    return next_seed(process.secret + atomic_add(&process.calls_started, 1))


cdef inline bint run_on_cpu(Call* call) noexcept nogil:
    cdef int64_t index
    for index in range(call.input_count):
        if call.inputs[index].type == BOOL and not process.cpu_kernels.normalise_bools(call, &call.inputs[index]):
            return False
    return process.cpu_kernels.run[call.op.number](call)


cdef inline const void* prepare_on_cpu(Call* call, Tensor* constant) noexcept nogil:
    invariant(call.max_workers == 1, "a table that runs share has no copies to fill on first use")
    if constant.type == BOOL and not process.cpu_kernels.normalise_bools(call, constant):
        return NULL
    return process.cpu_kernels.prepare[call.op.number](call, constant)
