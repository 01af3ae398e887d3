/* A library that stands between ONNX Runtime and ours, and has the runtime's API act as it does with no memory left:
 * a function does nothing, and returns a NULL status. */
#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ort/api.h"

/* The test sets the first three of these variables. */
const char* library_path;
long calls_until_loss = -1; /* One call is lost, when this reaches 0. */
int has_no_statuses; /* CreateStatus gives NULL. */
const char* lost_function;

/* Each function takes at most six integers or pointers, which the processors pass in the same registers. */
typedef void* (*Function)(void*, void*, void*, void*, void*, void*);

static int is_lost(const char* name, const char* result) {
  if (strcmp(name, "CreateStatus") == 0) return has_no_statuses;
  /* Freeing needs no memory, so it is never lost. */
  if (strcmp(result, "OrtStatus*") || strcmp(name, "AllocatorFree") == 0) return 0;
  if (__atomic_fetch_sub(&calls_until_loss, 1, __ATOMIC_RELAXED) != 0) return 0;
  lost_function = name;
  return 1;
}

#define DEFINE_LOSSY(index, result, name, parameters) \
  static void* lossy_##name(void* a, void* b, void* c, void* d, void* e, void* f) { \
    return is_lost(#name, #result) ? NULL : ((Function)ort.name)(a, b, c, d, e, f); \
  }
ORT_API_SLOTS(DEFINE_LOSSY)

/* Our library copies the functions when it is first registered, so the runtime's table is patched only for that. */
OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  OrtStatus* (*register_ours)(OrtSessionOptions*, const OrtApiBase*);
  register_ours = dlsym(dlopen(library_path, RTLD_NOW), "RegisterCustomOps");
  const OrtApi* api = base->GetApi(ONNX_OPS_ORT_API_VERSION);
  Function* table = (Function*)api;
  uintptr_t page = sysconf(_SC_PAGESIZE);
  copy_functions(api);
#define REPLACE(index, result, name, parameters) \
  mprotect((void*)((uintptr_t)&table[index] / page * page), page, PROT_READ | PROT_WRITE); \
  table[index] = lossy_##name;
  ORT_API_SLOTS(REPLACE)
  OrtStatus* status = register_ours(options, base);
#define RESTORE(index, result, name, parameters) table[index] = (Function)ort.name;
  ORT_API_SLOTS(RESTORE)
  return status;
}
