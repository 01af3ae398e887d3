/* The part of ONNX Runtime's C ABI that we use, as X-macro lists, so that a test can check the same lists against the
 * official header. OrtApi is a table of function pointers that is only appended to. */

/* ONNX Runtime 1.18 is the oldest version that has everything listed here. */
#define ONNX_OPS_ORT_API_VERSION 18

/* SLOT(index, result, name, parameters) */
#define ORT_API_SLOTS(SLOT) \
  SLOT(0, OrtStatus*, CreateStatus, (OrtErrorCode, const char*)) \
  SLOT(2, const char*, GetErrorMessage, (const OrtStatus*)) \
  SLOT(26, OrtStatus*, CreateCustomOpDomain, (const char*, OrtCustomOpDomain**)) \
  SLOT(27, OrtStatus*, CustomOpDomain_Add, (OrtCustomOpDomain*, const OrtCustomOp*)) \
  SLOT(28, OrtStatus*, AddCustomOpDomain, (OrtSessionOptions*, OrtCustomOpDomain*)) \
  SLOT(48, OrtStatus*, CreateTensorAsOrtValue, \
       (OrtAllocator*, const int64_t*, size_t, ONNXTensorElementDataType, OrtValue**)) \
  SLOT(51, OrtStatus*, GetTensorMutableData, (OrtValue*, void**)) \
  SLOT(53, OrtStatus*, GetStringTensorDataLength, (const OrtValue*, size_t*)) \
  SLOT(54, OrtStatus*, GetStringTensorContent, (const OrtValue*, void*, size_t, size_t*, size_t)) \
  SLOT(55, OrtStatus*, CastTypeInfoToTensorInfo, (const OrtTypeInfo*, const OrtTensorTypeAndShapeInfo**)) \
  SLOT(57, OrtStatus*, CreateTensorTypeAndShapeInfo, (OrtTensorTypeAndShapeInfo**)) \
  SLOT(58, OrtStatus*, SetTensorElementType, (OrtTensorTypeAndShapeInfo*, ONNXTensorElementDataType)) \
  SLOT(59, OrtStatus*, SetDimensions, (OrtTensorTypeAndShapeInfo*, const int64_t*, size_t)) \
  SLOT(60, OrtStatus*, GetTensorElementType, (const OrtTensorTypeAndShapeInfo*, ONNXTensorElementDataType*)) \
  SLOT(61, OrtStatus*, GetDimensionsCount, (const OrtTensorTypeAndShapeInfo*, size_t*)) \
  SLOT(62, OrtStatus*, GetDimensions, (const OrtTensorTypeAndShapeInfo*, int64_t*, size_t)) \
  SLOT(63, OrtStatus*, GetSymbolicDimensions, (const OrtTensorTypeAndShapeInfo*, const char**, size_t)) \
  SLOT(65, OrtStatus*, GetTensorTypeAndShape, (const OrtValue*, OrtTensorTypeAndShapeInfo**)) \
  SLOT(75, OrtStatus*, AllocatorAlloc, (OrtAllocator*, size_t, void**)) \
  SLOT(76, OrtStatus*, AllocatorFree, (OrtAllocator*, void*)) \
  SLOT(78, OrtStatus*, GetAllocatorWithDefaultOptions, (OrtAllocator**)) \
  SLOT(86, OrtStatus*, KernelInfoGetAttribute_int64, (const OrtKernelInfo*, const char*, int64_t*)) \
  SLOT(87, OrtStatus*, KernelInfoGetAttribute_string, (const OrtKernelInfo*, const char*, char*, size_t*)) \
  SLOT(90, OrtStatus*, KernelContext_GetInput, (const OrtKernelContext*, size_t, const OrtValue**)) \
  SLOT(91, OrtStatus*, KernelContext_GetOutput, (OrtKernelContext*, size_t, const int64_t*, size_t, OrtValue**)) \
  SLOT(93, void, ReleaseStatus, (OrtStatus*)) \
  SLOT(96, void, ReleaseValue, (OrtValue*)) \
  SLOT(98, void, ReleaseTypeInfo, (OrtTypeInfo*)) \
  SLOT(99, void, ReleaseTensorTypeAndShapeInfo, (OrtTensorTypeAndShapeInfo*)) \
  SLOT(101, void, ReleaseCustomOpDomain, (OrtCustomOpDomain*)) \
  SLOT(132, void, ReleaseAllocator, (OrtAllocator*)) \
  SLOT(163, OrtStatus*, KernelInfoGetAttributeArray_int64, (const OrtKernelInfo*, const char*, int64_t*, size_t*)) \
  SLOT(193, OrtStatus*, KernelContext_GetGPUComputeStream, (const OrtKernelContext*, void**)) \
  SLOT(230, OrtStatus*, KernelInfo_GetInputCount, (const OrtKernelInfo*, size_t*)) \
  SLOT(231, OrtStatus*, KernelInfo_GetOutputCount, (const OrtKernelInfo*, size_t*)) \
  SLOT(232, OrtStatus*, KernelInfo_GetInputName, (const OrtKernelInfo*, size_t, char*, size_t*)) \
  SLOT(233, OrtStatus*, KernelInfo_GetOutputName, (const OrtKernelInfo*, size_t, char*, size_t*)) \
  SLOT(234, OrtStatus*, KernelInfo_GetInputTypeInfo, (const OrtKernelInfo*, size_t, OrtTypeInfo**)) \
  SLOT(245, OrtStatus*, KernelInfo_GetLogger, (const OrtKernelInfo*, const OrtLogger**)) \
  SLOT(249, OrtStatus*, KernelInfoGetConstantInput_tensor, (const OrtKernelInfo*, size_t, int*, const OrtValue**)) \
  SLOT(252, OrtStatus*, GetResizedStringTensorElementBuffer, (OrtValue*, size_t, size_t, char**)) \
  SLOT(268, OrtStatus*, ShapeInferContext_GetInputTypeShape, \
       (const OrtShapeInferContext*, size_t, OrtTensorTypeAndShapeInfo**)) \
  SLOT(269, OrtStatus*, ShapeInferContext_GetAttribute, (const OrtShapeInferContext*, const char*, const OrtOpAttr**)) \
  SLOT(270, OrtStatus*, ShapeInferContext_SetOutputTypeShape, \
       (const OrtShapeInferContext*, size_t, const OrtTensorTypeAndShapeInfo*)) \
  SLOT(271, OrtStatus*, SetSymbolicDimensions, (OrtTensorTypeAndShapeInfo*, const char**, size_t)) \
  SLOT(272, OrtStatus*, ReadOpAttr, (const OrtOpAttr*, OrtOpAttrType, void*, size_t, size_t*)) \
  SLOT(274, OrtStatus*, KernelContext_ParallelFor, \
       (const OrtKernelContext*, void (*)(void*, size_t), size_t, size_t, void*)) \
  SLOT(278, OrtStatus*, KernelInfoGetAllocator, (const OrtKernelInfo*, OrtMemType, OrtAllocator**))

/* MEMBER(result, name, parameters): the members of OrtCustomOp, in order, after its version. */
#define ORT_CUSTOM_OP_MEMBERS(MEMBER) \
  MEMBER(void*, CreateKernel, (const OrtCustomOp*, const OrtApi*, const OrtKernelInfo*)) \
  MEMBER(const char*, GetName, (const OrtCustomOp*)) \
  MEMBER(const char*, GetExecutionProviderType, (const OrtCustomOp*)) \
  MEMBER(ONNXTensorElementDataType, GetInputType, (const OrtCustomOp*, size_t)) \
  MEMBER(size_t, GetInputTypeCount, (const OrtCustomOp*)) \
  MEMBER(ONNXTensorElementDataType, GetOutputType, (const OrtCustomOp*, size_t)) \
  MEMBER(size_t, GetOutputTypeCount, (const OrtCustomOp*)) \
  MEMBER(void, KernelCompute, (void*, OrtKernelContext*)) \
  MEMBER(void, KernelDestroy, (void*)) \
  MEMBER(OrtCustomOpInputOutputCharacteristic, GetInputCharacteristic, (const OrtCustomOp*, size_t)) \
  MEMBER(OrtCustomOpInputOutputCharacteristic, GetOutputCharacteristic, (const OrtCustomOp*, size_t)) \
  MEMBER(OrtMemType, GetInputMemoryType, (const OrtCustomOp*, size_t)) \
  MEMBER(int, GetVariadicInputMinArity, (const OrtCustomOp*)) \
  MEMBER(int, GetVariadicInputHomogeneity, (const OrtCustomOp*)) \
  MEMBER(int, GetVariadicOutputMinArity, (const OrtCustomOp*)) \
  MEMBER(int, GetVariadicOutputHomogeneity, (const OrtCustomOp*)) \
  MEMBER(OrtStatus*, CreateKernelV2, (const OrtCustomOp*, const OrtApi*, const OrtKernelInfo*, void**)) \
  MEMBER(OrtStatus*, KernelComputeV2, (void*, OrtKernelContext*)) \
  MEMBER(OrtStatus*, InferOutputShapeFn, (const OrtCustomOp*, OrtShapeInferContext*)) \
  MEMBER(int, GetStartVersion, (const OrtCustomOp*)) \
  MEMBER(int, GetEndVersion, (const OrtCustomOp*)) \
  MEMBER(size_t, GetMayInplace, (int**, int**)) \
  MEMBER(void, ReleaseMayInplace, (int*, int*)) \
  MEMBER(size_t, GetAliasMap, (int**, int**)) \
  MEMBER(void, ReleaseAliasMap, (int*, int*))

/* MEMBER(result, name, parameters): the members of OrtApiBase. */
#define ORT_API_BASE_MEMBERS(MEMBER) \
  MEMBER(const OrtApi*, GetApi, (uint32_t)) \
  MEMBER(const char*, GetVersionString, (void))

/* MEMBER(result, name, parameters): the first member of OrtAllocator, after its version. */
#define ORT_ALLOCATOR_MEMBERS(MEMBER) MEMBER(void*, Alloc, (OrtAllocator*, size_t))

/* CONSTANT(name, value) */
#define ORT_CONSTANTS(CONSTANT) \
  CONSTANT(ORT_FAIL, 1) \
  CONSTANT(ORT_INVALID_ARGUMENT, 2) \
  CONSTANT(ORT_OP_ATTR_INT, 1) \
  CONSTANT(OrtMemTypeCPUInput, -2) \
  CONSTANT(OrtMemTypeDefault, 0) \
  CONSTANT(INPUT_OUTPUT_REQUIRED, 0) \
  CONSTANT(INPUT_OUTPUT_OPTIONAL, 1) \
  CONSTANT(INPUT_OUTPUT_VARIADIC, 2)
