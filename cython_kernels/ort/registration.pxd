# Registers the ops with ONNX Runtime: directly, as a library of custom ops, or through onnxruntime-extensions.

from generated.names cimport DOMAIN_NAME
from ort.api cimport (
    ONNX_OPS_ORT_API_VERSION, ORT_FAIL, OrtApi, OrtApiBase, OrtCustomOp, OrtCustomOpDomain, OrtStatus, bind_to_runtime,
    ort, refusal,
)
from ort.failure cimport failure, keep_spare_status
from ort.variants cimport Variants

cdef extern from "<stdbool.h>" nogil:
    ctypedef bint c_bool "bool"

ctypedef public c_bool (*AddExternalCustomOp)(const OrtCustomOp*) noexcept nogil

# Shared by all sessions, and kept for the life of the process.
cdef struct Registration:
    Variants variants
    OrtCustomOpDomain* domain
    int added_to_extensions  # The number of variants that onnxruntime-extensions has accepted.


cdef inline bint bind_to_base(const OrtApiBase* base, OrtStatus** status) noexcept nogil:
    """Bind to this runtime, and return whether the library can serve it. If not, `status` says why, memory allowing."""
    cdef const OrtApi* api = base.GetApi(ONNX_OPS_ORT_API_VERSION)
    cdef const char* problem = bind_to_runtime(api) if api else <const char*>"onnx-ops needs a newer ONNX Runtime"
    if problem:
        status[0] = refusal(api if api else base.GetApi(1), problem)
        return False
    keep_spare_status()
    return True


cdef inline OrtStatus* create_domain(Registration* registration) noexcept nogil:
    cdef OrtCustomOpDomain* created = NULL
    cdef OrtStatus* status = ort.CreateCustomOpDomain(DOMAIN_NAME, &created)
    cdef int index
    if created == NULL:
        return status if status else failure(ORT_FAIL, "onnx-ops: out of memory while registering its kernels")
    for index in range(registration.variants.count):
        if status == NULL:
            status = ort.CustomOpDomain_Add(created, &registration.variants.items[index].base)
    if status == NULL:
        registration.domain = created
    else:
        ort.ReleaseCustomOpDomain(created)
    return status


cdef inline bint add_to_extensions(Registration* registration, AddExternalCustomOp add) noexcept nogil:
    """Add the remaining variants to onnxruntime-extensions. Return False if it refuses one; a later call resumes.

    This needs no runtime: the first node that is made binds one.
    """
    while registration.added_to_extensions < registration.variants.count:
        if not add(&registration.variants.items[registration.added_to_extensions].base):
            return False
        registration.added_to_extensions += 1
    return True
