# api.h, as Cython sees it, and the checks of what its functions return.
#
# A function that runs out of memory may have none left for its status either, and then returns NULL as if all went
# well. So each result is preset to a value that the function never gives, and `was_set` checks it afterwards.

from libc.stdint cimport int64_t, uint32_t

from contract.call cimport OUT_OF_MEMORY, RUNTIME_FAILURE, STRING, Call, ParallelBody, String
from contract.messages cimport fail
from core.base.platform cimport lock_registration, unlock_registration
from dispatch.process cimport process, process_is_ready

cdef extern from "ort/api.h" nogil:
    enum:
        ONNX_OPS_ORT_API_VERSION
        READS_STRINGS_IN_PLACE
        ORT_FAIL, ORT_INVALID_ARGUMENT, ORT_OP_ATTR_INT
        OrtMemTypeCPUInput, OrtMemTypeDefault
        INPUT_OUTPUT_REQUIRED, INPUT_OUTPUT_OPTIONAL, INPUT_OUTPUT_VARIADIC

    ctypedef struct OrtAllocator
    ctypedef struct OrtApi
    ctypedef struct OrtCustomOpDomain
    ctypedef struct OrtKernelContext
    ctypedef struct OrtKernelInfo
    ctypedef struct OrtLogger
    ctypedef struct OrtOpAttr
    ctypedef struct OrtSessionOptions
    ctypedef struct OrtShapeInferContext
    ctypedef struct OrtStatus
    ctypedef struct OrtTypeInfo
    ctypedef struct OrtValue
    ctypedef struct OrtCustomOp
    ctypedef struct ShapeInfo "OrtTensorTypeAndShapeInfo"

    ctypedef struct OrtAllocator:
        void* (*Alloc)(OrtAllocator*, size_t) noexcept nogil

    ctypedef struct OrtCustomOp:
        uint32_t version
        const char* (*GetName)(const OrtCustomOp*) noexcept nogil
        const char* (*GetExecutionProviderType)(const OrtCustomOp*) noexcept nogil
        int (*GetInputType)(const OrtCustomOp*, size_t) noexcept nogil
        size_t (*GetInputTypeCount)(const OrtCustomOp*) noexcept nogil
        int (*GetOutputType)(const OrtCustomOp*, size_t) noexcept nogil
        size_t (*GetOutputTypeCount)(const OrtCustomOp*) noexcept nogil
        void (*KernelDestroy)(void*) noexcept nogil
        int (*GetInputCharacteristic)(const OrtCustomOp*, size_t) noexcept nogil
        int (*GetOutputCharacteristic)(const OrtCustomOp*, size_t) noexcept nogil
        int (*GetInputMemoryType)(const OrtCustomOp*, size_t) noexcept nogil
        int (*GetVariadicInputMinArity)(const OrtCustomOp*) noexcept nogil
        int (*GetVariadicInputHomogeneity)(const OrtCustomOp*) noexcept nogil
        int (*GetVariadicOutputMinArity)(const OrtCustomOp*) noexcept nogil
        int (*GetVariadicOutputHomogeneity)(const OrtCustomOp*) noexcept nogil
        OrtStatus* (*CreateKernelV2)(const OrtCustomOp*, const OrtApi*, const OrtKernelInfo*, void**) noexcept nogil
        OrtStatus* (*KernelComputeV2)(void*, OrtKernelContext*) noexcept nogil
        OrtStatus* (*InferOutputShapeFn)(const OrtCustomOp*, OrtShapeInferContext*) noexcept nogil
        int (*GetStartVersion)(const OrtCustomOp*) noexcept nogil
        int (*GetEndVersion)(const OrtCustomOp*) noexcept nogil

    ctypedef struct OrtApiBase:
        const OrtApi* (*GetApi)(uint32_t) noexcept nogil
        const char* (*GetVersionString)() noexcept nogil

    ctypedef struct OrtFunctions:
        OrtStatus* (*CreateStatus)(int, const char*) noexcept nogil
        const char* (*GetErrorMessage)(const OrtStatus*) noexcept nogil
        OrtStatus* (*CreateCustomOpDomain)(const char*, OrtCustomOpDomain**) noexcept nogil
        OrtStatus* (*CustomOpDomain_Add)(OrtCustomOpDomain*, const OrtCustomOp*) noexcept nogil
        OrtStatus* (*AddCustomOpDomain)(OrtSessionOptions*, OrtCustomOpDomain*) noexcept nogil
        OrtStatus* (*CreateTensorAsOrtValue)(OrtAllocator*, const int64_t*, size_t, int, OrtValue**) noexcept nogil
        OrtStatus* (*GetTensorMutableData)(OrtValue*, void**) noexcept nogil
        OrtStatus* (*GetStringTensorDataLength)(const OrtValue*, size_t*) noexcept nogil
        OrtStatus* (*GetStringTensorContent)(const OrtValue*, void*, size_t, size_t*, size_t) noexcept nogil
        OrtStatus* (*CastTypeInfoToTensorInfo)(const OrtTypeInfo*, const ShapeInfo**) noexcept nogil
        OrtStatus* (*CreateTensorTypeAndShapeInfo)(ShapeInfo**) noexcept nogil
        OrtStatus* (*SetTensorElementType)(ShapeInfo*, int) noexcept nogil
        OrtStatus* (*SetDimensions)(ShapeInfo*, const int64_t*, size_t) noexcept nogil
        OrtStatus* (*GetTensorElementType)(const ShapeInfo*, int*) noexcept nogil
        OrtStatus* (*GetDimensionsCount)(const ShapeInfo*, size_t*) noexcept nogil
        OrtStatus* (*GetDimensions)(const ShapeInfo*, int64_t*, size_t) noexcept nogil
        OrtStatus* (*GetSymbolicDimensions)(const ShapeInfo*, const char**, size_t) noexcept nogil
        OrtStatus* (*GetTensorTypeAndShape)(const OrtValue*, ShapeInfo**) noexcept nogil
        OrtStatus* (*AllocatorAlloc)(OrtAllocator*, size_t, void**) noexcept nogil
        OrtStatus* (*AllocatorFree)(OrtAllocator*, void*) noexcept nogil
        OrtStatus* (*GetAllocatorWithDefaultOptions)(OrtAllocator**) noexcept nogil
        OrtStatus* (*KernelInfoGetAttribute_int64)(const OrtKernelInfo*, const char*, int64_t*) noexcept nogil
        OrtStatus* (*KernelInfoGetAttribute_string)(const OrtKernelInfo*, const char*, char*, size_t*) noexcept nogil
        OrtStatus* (*KernelContext_GetInput)(const OrtKernelContext*, size_t, const OrtValue**) noexcept nogil
        OrtStatus* (*KernelContext_GetOutput)(
            OrtKernelContext*, size_t, const int64_t*, size_t, OrtValue**
        ) noexcept nogil
        void (*ReleaseStatus)(OrtStatus*) noexcept nogil
        void (*ReleaseValue)(OrtValue*) noexcept nogil
        void (*ReleaseTypeInfo)(OrtTypeInfo*) noexcept nogil
        void (*ReleaseTensorTypeAndShapeInfo)(ShapeInfo*) noexcept nogil
        void (*ReleaseCustomOpDomain)(OrtCustomOpDomain*) noexcept nogil
        void (*ReleaseAllocator)(OrtAllocator*) noexcept nogil
        OrtStatus* (*KernelInfoGetAttributeArray_int64)(
            const OrtKernelInfo*, const char*, int64_t*, size_t*
        ) noexcept nogil
        OrtStatus* (*KernelContext_GetGPUComputeStream)(const OrtKernelContext*, void**) noexcept nogil
        OrtStatus* (*KernelInfo_GetInputCount)(const OrtKernelInfo*, size_t*) noexcept nogil
        OrtStatus* (*KernelInfo_GetOutputCount)(const OrtKernelInfo*, size_t*) noexcept nogil
        OrtStatus* (*KernelInfo_GetInputName)(const OrtKernelInfo*, size_t, char*, size_t*) noexcept nogil
        OrtStatus* (*KernelInfo_GetOutputName)(const OrtKernelInfo*, size_t, char*, size_t*) noexcept nogil
        OrtStatus* (*KernelInfo_GetInputTypeInfo)(const OrtKernelInfo*, size_t, OrtTypeInfo**) noexcept nogil
        OrtStatus* (*KernelInfo_GetLogger)(const OrtKernelInfo*, const OrtLogger**) noexcept nogil
        OrtStatus* (*KernelInfoGetConstantInput_tensor)(
            const OrtKernelInfo*, size_t, int*, const OrtValue**
        ) noexcept nogil
        OrtStatus* (*GetResizedStringTensorElementBuffer)(OrtValue*, size_t, size_t, char**) noexcept nogil
        OrtStatus* (*ShapeInferContext_GetInputTypeShape)(
            const OrtShapeInferContext*, size_t, ShapeInfo**
        ) noexcept nogil
        OrtStatus* (*ShapeInferContext_GetAttribute)(
            const OrtShapeInferContext*, const char*, const OrtOpAttr**
        ) noexcept nogil
        OrtStatus* (*ShapeInferContext_SetOutputTypeShape)(
            const OrtShapeInferContext*, size_t, const ShapeInfo*
        ) noexcept nogil
        OrtStatus* (*SetSymbolicDimensions)(ShapeInfo*, const char**, size_t) noexcept nogil
        OrtStatus* (*ReadOpAttr)(const OrtOpAttr*, int, void*, size_t, size_t*) noexcept nogil
        OrtStatus* (*KernelContext_ParallelFor)(
            const OrtKernelContext*, ParallelBody, size_t, size_t, void*
        ) noexcept nogil
        OrtStatus* (*KernelInfoGetAllocator)(const OrtKernelInfo*, int, OrtAllocator**) noexcept nogil

    OrtFunctions ort
    const OrtApi* bound_api
    OrtAllocator* default_allocator
    size_t string_object_size
    void copy_functions(const OrtApi* api)
    bint has_spare_status()
    OrtStatus* exchange_spare_status(OrtStatus* status)


cdef inline OrtStatus* refusal(const OrtApi* api, const char* message) noexcept nogil:
    """Make an error status with a runtime that we may not be bound to. CreateStatus is first in every version."""
    return (<OrtFunctions*>api).CreateStatus(ORT_FAIL, message)


cdef inline size_t probe_string_objects() noexcept nogil:
    """Return the size of the runtime's string objects if they can be read in place, or else 0.

    The C API gives strings only as a copy, which takes longer than any op. A tensor holds them as std::string, which in
    GCC's library starts with a pointer and a length. This writes a few strings to a tensor, and looks for that layout.
    """
    cdef int64_t count = 64  # Enough that the reads below stay within the tensor, whatever the objects' size.
    cdef size_t index, length, size = 2 * sizeof(String)
    cdef OrtValue* value = NULL
    cdef const String* seen
    cdef char* objects = NULL
    cdef char* text
    if not (
        default_allocator != NULL
        and succeeds_quietly(ort.CreateTensorAsOrtValue(default_allocator, &count, 1, STRING, &value))
        and value != NULL
    ):
        return 0
    cdef bint matches = succeeds_quietly(ort.GetTensorMutableData(value, <void**>&objects)) and objects != NULL
    for index in range(8 if matches else 0):
        length = index * index * index  # This covers short strings, which lie within their object, and long ones.
        seen = <const String*>(objects + index * size)
        text = NULL
        matches &= (
            succeeds_quietly(ort.GetResizedStringTensorElementBuffer(value, index, length, &text))
            and text != NULL
            and seen.bytes == text
            and seen.length == length
        )
    ort.ReleaseValue(value)
    return size if matches else 0


cdef inline const char* bind_to_runtime(const OrtApi* api) noexcept nogil:
    """Bind the library to this runtime, if it has none yet. Return why it can't serve this runtime, or NULL."""
    lock_registration()
    if bound_api == NULL:
        copy_functions(api)
        succeeds_quietly(ort.GetAllocatorWithDefaultOptions(&default_allocator))
        (&string_object_size)[0] = probe_string_objects() if READS_STRINGS_IN_PLACE else 0
    cdef bint is_ours = api == bound_api
    unlock_registration()
    if not is_ours:
        return "onnx-ops already serves another copy of ONNX Runtime in this process"
    if not process_is_ready():
        return process.problem
    return NULL


cdef inline bint is_bound() noexcept nogil:
    lock_registration()
    cdef bint bound = bound_api != NULL
    unlock_registration()
    return bound


cdef inline bint succeeds(Call* call, OrtStatus* status) noexcept nogil:
    """Return whether an API call succeeded. If not, fail the call with the status's message, and release the status."""
    if status == NULL:
        return True
    fail(call, RUNTIME_FAILURE, "%s", ort.GetErrorMessage(status))
    ort.ReleaseStatus(status)
    return False


cdef inline bint succeeds_quietly(OrtStatus* status) noexcept nogil:
    if status != NULL:
        ort.ReleaseStatus(status)
    return status == NULL


cdef inline bint was_set(Call* call, bint has_result) noexcept nogil:
    """Fail the call if an API function that returned no status gave no result either."""
    return has_result or fail(call, OUT_OF_MEMORY, "out of memory inside ONNX Runtime")
