# The two ways into ONNX Runtime: as a library of its own, or through onnxruntime-extensions.

cdef extern from * nogil:
    """
    #include <pthread.h>
    #include <stdbool.h>
    static pthread_mutex_t registration_mutex = PTHREAD_MUTEX_INITIALIZER;
    #define lock_registration() pthread_mutex_lock(&registration_mutex)
    #define unlock_registration() pthread_mutex_unlock(&registration_mutex)
    """
    ctypedef bint c_bool "bool"
    void lock_registration()
    void unlock_registration()

ctypedef public c_bool (*AddExternalCustomOp)(const OrtCustomOp*) noexcept nogil

cdef const OrtApi* bound_api
cdef OrtCustomOpDomain* domain  # Shared by all sessions, and kept for the life of the process.
cdef bint added_to_extensions


cdef OrtStatus* early_status(const OrtApiBase* base, const char* message) noexcept nogil:
    """A status from a runtime that we aren't bound to. CreateStatus is first in every version."""
    return (<OrtFunctions*>base.GetApi(1)).CreateStatus(ORT_FAIL, message)


cdef OrtStatus* bind_to_runtime(const OrtApiBase* base) noexcept nogil:
    global bound_api
    cdef const OrtApi* api = base.GetApi(ONNX_OPS_ORT_API_VERSION)
    if api == NULL:
        return early_status(base, "onnx-ops needs a newer ONNX Runtime")
    if not process_is_ready():
        return early_status(base, setup_problem)
    if bound_api == NULL:
        bound_api = api
        copy_functions(api)
        list_host_functions()
        list_variants()
    if api != bound_api:
        return early_status(base, "onnx-ops already serves another copy of ONNX Runtime in this process")
    return NULL


cdef OrtStatus* create_domain() noexcept nogil:
    global domain
    cdef OrtCustomOpDomain* created = NULL
    cdef OrtStatus* status = ort.CreateCustomOpDomain("ai.onnx.contrib", &created)
    cdef int index
    for index in range(variant_count):
        if status == NULL:
            status = ort.CustomOpDomain_Add(created, &variants[index].base)
    if status == NULL:
        domain = created
    elif created:
        ort.ReleaseCustomOpDomain(created)
    return status


cdef public OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) noexcept nogil:
    cdef OrtStatus* status
    lock_registration()
    status = bind_to_runtime(base)
    if status == NULL and domain == NULL:
        status = create_domain()
    unlock_registration()
    return status if status else ort.AddCustomOpDomain(options, domain)


cdef OrtStatus* add_to_extensions(AddExternalCustomOp add) noexcept nogil:
    global added_to_extensions
    cdef int index
    if not added_to_extensions:
        added_to_extensions = True
        for index in range(variant_count):
            if not add(&variants[index].base):
                return ort.CreateStatus(ORT_FAIL, "onnxruntime-extensions refused a kernel of onnx-ops")
    return NULL


cdef public OrtStatus* OnnxOpsAddToExtensions(const OrtApiBase* base, AddExternalCustomOp add) noexcept nogil:
    """Hand our kernels to onnxruntime-extensions, once. `base` may be NULL after RegisterCustomOps."""
    cdef OrtStatus* status = NULL
    lock_registration()
    if base:
        status = bind_to_runtime(base)
    if status == NULL:
        status = add_to_extensions(add)
    unlock_registration()
    return status
