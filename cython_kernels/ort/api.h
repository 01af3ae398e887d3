/* The lists of abi.h as C types. `ort` holds the functions we call, copied out of the host's table. */
#include <stddef.h>
#include <stdint.h>

#include "ort/abi.h"

#define OPAQUE(name) typedef struct name name;
OPAQUE(OrtAllocator) OPAQUE(OrtApi) OPAQUE(OrtCustomOp) OPAQUE(OrtCustomOpDomain) OPAQUE(OrtKernelContext)
OPAQUE(OrtKernelInfo) OPAQUE(OrtLogger) OPAQUE(OrtOpAttr) OPAQUE(OrtSessionOptions)
OPAQUE(OrtShapeInferContext) OPAQUE(OrtStatus) OPAQUE(OrtTensorTypeAndShapeInfo) OPAQUE(OrtTypeInfo)
OPAQUE(OrtValue)

typedef int OrtErrorCode, OrtMemType, OrtOpAttrType, ONNXTensorElementDataType, OrtCustomOpInputOutputCharacteristic;

#define DEFINE_CONSTANT(name, value) name = value,
enum { ORT_CONSTANTS(DEFINE_CONSTANT) };

#define DECLARE_MEMBER(result, name, parameters) result(*name) parameters;
struct OrtCustomOp {
  uint32_t version;
  ORT_CUSTOM_OP_MEMBERS(DECLARE_MEMBER)
};

struct OrtAllocator {
  uint32_t version;
  ORT_ALLOCATOR_MEMBERS(DECLARE_MEMBER)
};

typedef struct OrtApiBase {
  ORT_API_BASE_MEMBERS(DECLARE_MEMBER)
} OrtApiBase;

#define DECLARE_SLOT(index, result, name, parameters) DECLARE_MEMBER(result, name, parameters)
typedef struct OrtFunctions {
  ORT_API_SLOTS(DECLARE_SLOT)
} OrtFunctions;

static OrtFunctions ort;
static const OrtApi* bound_api; /* The table that `ort` was copied from, or NULL. The registration lock guards it. */

static inline void copy_functions(const OrtApi* api) {
#define COPY_SLOT(index, result, name, parameters) ort.name = (result(*) parameters)((void (*const*)(void))api)[index];
  ORT_API_SLOTS(COPY_SLOT)
  bound_api = api;
}

static OrtAllocator* default_allocator; /* Set along with `bound_api`, unless memory had run out. */

/* A status made in advance, for a failure that has no memory left to make its own. */
static OrtStatus* spare_status;
#define has_spare_status() (__atomic_load_n(&spare_status, __ATOMIC_RELAXED) != NULL)
#define exchange_spare_status(status) __atomic_exchange_n(&spare_status, status, __ATOMIC_ACQ_REL)

/* The stride of a string tensor's elements, in bytes, if each starts with a String. If it is 0, strings are copied. */
static size_t string_object_size;

#ifdef ONNX_OPS_COPY_STRINGS
enum { READS_STRINGS_IN_PLACE = 0 };
#else
enum { READS_STRINGS_IN_PLACE = 1 };
#endif
