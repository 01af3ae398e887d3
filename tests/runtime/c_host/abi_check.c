/* Compiles only if our lists of ONNX Runtime's ABI agree with the official header. */
#include <stddef.h>

#include "onnxruntime_c_api.h"
#include "ort/abi.h"

#define SAME_TYPE(owner, result, name, parameters) \
  _Static_assert(__builtin_types_compatible_p(__typeof__(((owner*)0)->name), result(*) parameters), "type of " #name);

#define CHECK_SLOT(index, result, name, parameters) \
  _Static_assert(offsetof(OrtApi, name) == index * sizeof(void*), "slot of " #name); \
  SAME_TYPE(OrtApi, result, name, parameters)
ORT_API_SLOTS(CHECK_SLOT)

#define DECLARE(result, name, parameters) result(*name) parameters;
#define CHECK_MEMBER(owner, result, name, parameters) \
  _Static_assert(offsetof(owner, name) == offsetof(struct Our##owner, name), "offset of " #name); \
  SAME_TYPE(owner, result, name, parameters)

struct OurOrtCustomOp {
  uint32_t version;
  ORT_CUSTOM_OP_MEMBERS(DECLARE)
};
#define CHECK_OP_MEMBER(...) CHECK_MEMBER(OrtCustomOp, __VA_ARGS__)
ORT_CUSTOM_OP_MEMBERS(CHECK_OP_MEMBER)

struct OurOrtApiBase {
  ORT_API_BASE_MEMBERS(DECLARE)
};
#define CHECK_BASE_MEMBER(...) CHECK_MEMBER(OrtApiBase, __VA_ARGS__)
ORT_API_BASE_MEMBERS(CHECK_BASE_MEMBER)

struct OurOrtAllocator {
  uint32_t version;
  ORT_ALLOCATOR_MEMBERS(DECLARE)
};
#define CHECK_ALLOCATOR_MEMBER(...) CHECK_MEMBER(OrtAllocator, __VA_ARGS__)
ORT_ALLOCATOR_MEMBERS(CHECK_ALLOCATOR_MEMBER)

#define CHECK_CONSTANT(name, value) _Static_assert(name == value && sizeof(name) == sizeof(int), #name);
ORT_CONSTANTS(CHECK_CONSTANT)
