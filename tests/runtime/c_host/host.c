/* Runs a model from C, with no Python: host LIBRARY MODEL [1,2,3 ...]
 *
 * Each list is one run's value for the int64 input "x". The int64 output "out", or the error, is printed.
 * EXTENSIONS=path    also loads onnxruntime-extensions, except on Windows.
 * STARVE=null|throw  runs without inputs, failing the first allocation, then the second, and so on: by
 *                    returning NULL, or by throwing as ONNX Runtime's own allocators do. */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "onnxruntime_c_api.h"

/* On Windows, ONNX Runtime takes paths as wide strings. */
#ifdef _WIN32
#include <wchar.h>
#define main wmain
#define strtoll wcstoll
#define aligned_alloc(alignment, size) _aligned_malloc(size, alignment)
#define free _aligned_free
#else
#include <dlfcn.h>
#endif

static const OrtApi* ort;
static OrtMemoryInfo* cpu;
static _Atomic long allocations_until_failure = -1, live_allocations;

static void must(OrtStatus* status) {
  if (status == NULL) return;
  fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
  exit(1);
}

#ifndef _WIN32
static void* symbol(const char* path, const char* name) {
  void* library = dlopen(path, RTLD_NOW);
  void* address = library ? dlsym(library, name) : NULL;
  if (address == NULL) must(ort->CreateStatus(ORT_FAIL, dlerror()));
  return address;
}

static void register_with_extensions(OrtSessionOptions* options, const char* onnx_ops, const char* extensions) {
  OrtStatus* (*add_to_extensions)(const OrtApiBase*, bool (*)(const OrtCustomOp*));
  add_to_extensions = symbol(onnx_ops, "OnnxOpsAddToExtensions");
  must(add_to_extensions(OrtGetApiBase(), symbol(extensions, "AddExternalCustomOp")));
  must(ort->RegisterCustomOpsLibrary_V2(options, extensions));
}
#endif

static void* allocate(OrtAllocator* self, size_t size) {
  if (allocations_until_failure-- == 0) {
    OrtAllocator* standard;
    must(ort->GetAllocatorWithDefaultOptions(&standard));
    return strcmp(getenv("STARVE"), "throw") == 0 ? standard->Alloc(standard, SIZE_MAX / 2) : NULL;
  }
  live_allocations++;
  return aligned_alloc(64, size / 64 * 64 + 64);
}

static void release(OrtAllocator* self, void* memory) {
  live_allocations -= memory != NULL;
  free(memory);
}

static const OrtMemoryInfo* describe(const OrtAllocator* self) { return cpu; }

static void run(OrtSession* session, const OrtValue* x) {
  const char *input = "x", *output = "out";
  OrtValue* out = NULL;
  OrtStatus* status = ort->Run(session, NULL, &input, &x, x != NULL, &output, 1, &out);
  if (status) {
    printf("error: %s\n", ort->GetErrorMessage(status));
    ort->ReleaseStatus(status);
    return;
  }
  int64_t* values;
  size_t bytes;
  must(ort->GetTensorMutableData(out, (void**)&values));
  must(ort->GetTensorSizeInBytes(out, &bytes));
  for (size_t i = 0; i < bytes / sizeof *values; i++) printf("%" PRId64 " ", values[i]);
  printf("\n");
  ort->ReleaseValue(out);
}

static void run_on_list(OrtSession* session, ORTCHAR_T* list) {
  int64_t values[64], count = 0;
  for (; *list && count < 64; list += *list == ',') values[count++] = strtoll(list, &list, 10);
  OrtValue* x;
  must(ort->CreateTensorWithDataAsOrtValue(cpu, values, sizeof values, &count, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, &x));
  run(session, x);
  ort->ReleaseValue(x);
}

static void starve(OrtSession* session) {
  long live_before = live_allocations;
  for (long turn = 0; allocations_until_failure < 0; turn++) {
    allocations_until_failure = turn;
    run(session, NULL);
    if (live_allocations != live_before) must(ort->CreateStatus(ORT_FAIL, "a run kept memory"));
  }
  allocations_until_failure = -1;
}

int main(int count, ORTCHAR_T** arguments) {
  OrtEnv* environment;
  OrtSessionOptions* options;
  OrtSession* session;
  OrtAllocator allocator = {ORT_API_VERSION, allocate, release, describe};
  ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  must(ort->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "host", &environment));
  must(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &cpu));
  must(ort->CreateSessionOptions(&options));
#ifndef _WIN32
  if (getenv("EXTENSIONS"))
    register_with_extensions(options, arguments[1], getenv("EXTENSIONS"));
  else
#endif
    must(ort->RegisterCustomOpsLibrary_V2(options, arguments[1]));
  if (getenv("STARVE")) {
    must(ort->RegisterAllocator(environment, &allocator));
    must(ort->AddSessionConfigEntry(options, "session.use_env_allocators", "1"));
    must(ort->DisableMemPattern(options));
  }
  must(ort->CreateSession(environment, arguments[2], options, &session));
  if (getenv("STARVE")) starve(session);
  for (int i = 3; i < count; i++) run_on_list(session, arguments[i]);
  ort->ReleaseSession(session);
  ort->ReleaseSessionOptions(options);
  ort->ReleaseEnv(environment);
  ort->ReleaseMemoryInfo(cpu);
  return 0;
}
