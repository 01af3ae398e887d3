# The entry points of libonnx_ops. This unit also holds everything but the kernels: their dispatch, and the adapter to
# ONNX Runtime. It is linked as plain C and never imported. dispatch/library.h describes the onnx_ops_* functions.

from libc.stdint cimport int64_t

from contract.call cimport BAD_INPUT, Call, DeviceKernels, Scratch, has_input
from contract.messages cimport fail, failed
from contract.operator cimport Operator
from core.base.platform cimport lock_registration, unlock_registration
from core.base.scratch cimport rewind_scratch
from dispatch.operators cimport accepts_type, check_input_type, check_restrictions, complete_inputs, operator_named
from dispatch.process cimport built_device_kernels, fresh_seed, process, process_is_ready, run_on_cpu
from dispatch.shapes cimport check_shapes
from ort.api cimport ORT_FAIL, OrtApiBase, OrtCustomOpDomain, OrtSessionOptions, OrtStatus, is_bound, ort
from ort.failure cimport failure
from ort.registration cimport AddExternalCustomOp, Registration, add_to_extensions, bind_to_base, create_domain
from ort.variants cimport list_variants

cdef Registration registration


cdef public OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) noexcept nogil:
    """Add our domain to a session's options. ONNX Runtime calls this when it loads a library of custom ops."""
    cdef OrtStatus* status = NULL
    if not bind_to_base(base, &status):
        return status
    lock_registration()
    list_variants(&registration.variants, base)
    if registration.domain == NULL:
        status = create_domain(&registration)
    cdef OrtCustomOpDomain* domain = registration.domain
    unlock_registration()
    return ort.AddCustomOpDomain(options, domain) if domain else status


cdef public OrtStatus* OnnxOpsAddToExtensions(const OrtApiBase* base, AddExternalCustomOp add) noexcept nogil:
    """Register our kernels with onnxruntime-extensions, unless that is done already. `base` may be NULL."""
    cdef OrtStatus* status = NULL
    if base and not bind_to_base(base, &status):
        return status
    lock_registration()
    list_variants(&registration.variants, base)
    cdef bint added = add_to_extensions(&registration, add)
    unlock_registration()
    if added or not is_bound():
        return NULL
    return failure(ORT_FAIL, "onnxruntime-extensions refused a kernel of onnx-ops")


cdef public const Operator* onnx_ops_operator(const char* name) noexcept nogil:
    return operator_named(name)


cdef public bint onnx_ops_run(Call* call) noexcept nogil:
    cdef Scratch before = call.scratch
    cdef int64_t index
    if not process_is_ready():
        return fail(call, BAD_INPUT, "%s", process.problem)
    if call.seed == 0:
        call.seed = fresh_seed()
    if not accepts_type(call.op, call.type):
        return fail(call, BAD_INPUT, "there is no such kernel for ONNX type %d", call.type)
    for index in range(call.input_count if complete_inputs(call) else 0):
        if has_input(call, index):
            check_input_type(call, index, call.inputs[index].type)
    if not failed(call) and check_restrictions(call) and check_shapes(call):
        run_on_cpu(call)
    rewind_scratch(call, before)
    return not failed(call)


cdef public const char* onnx_ops_instruction_set(const char** problem) noexcept nogil:
    problem[0] = process.problem
    return process.instruction_set if process_is_ready() else NULL


cdef public const DeviceKernels* onnx_ops_device_kernels() noexcept nogil:
    return built_device_kernels()
