// As much of the CUDA runtime as ONNX Runtime's provider needs to start, allocate and copy, with no GPU.
//
// A device pointer is a host pointer with a bit set that no address has, so host code that follows one crashes. Work is
// done at once, but counts as queued until its stream is waited for. Any misuse that it sees aborts the process.
#include <cuda_runtime_api.h>

#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

struct CUstream_st {
  int device;
};

struct CUevent_st {
  cudaStream_t stream;
  uint64_t time;
};

namespace {

constexpr uintptr_t kDeviceBit = uintptr_t{1} << 62;
constexpr size_t kMemory = size_t{8} << 30;
constexpr int kDevices = 2;

struct Allocation {
  size_t bytes;
  int device;
};

struct QueuedWrite {
  cudaStream_t stream;
  uint64_t time;
  uintptr_t start, end;

  bool precedes(CUevent_st event) const { return stream == event.stream && time <= event.time; }
};

struct State {
  std::recursive_mutex mutex;
  std::map<uintptr_t, Allocation> allocations;
  std::vector<QueuedWrite> writes;
  uint64_t time = 0;
  std::string trace;
  bool is_tracing = false;
  int64_t count_read_back = 0;
  enum { kOpen, kArmed, kHolding } gate = kOpen;
  std::condition_variable_any gate_moved;
};

State& state = *new State;  // The provider still frees memory while the process exits.
thread_local int current_device;
thread_local cudaError_t last_error;
thread_local cudaLaunchConfig_t pushed_launch;

using Lock = std::unique_lock<std::recursive_mutex>;

void require(bool holds, const char* rule) {
  if (holds) return;
  fprintf(stderr, "CUDA stand-in: %s\n", rule);
  abort();
}

int setting(const char* name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }
int capability() { return setting("CUDA_STAND_IN_CAPABILITY", 90); }

bool is_on_device(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer) & kDeviceBit; }
void* on_host(const void* pointer) { return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(pointer) & ~kDeviceBit); }

bool is_built_in(cudaStream_t stream) { return !stream || stream == cudaStreamLegacy || stream == cudaStreamPerThread; }
int device_of(cudaStream_t stream) { return is_built_in(stream) ? current_device : stream->device; }

int device_of(const void* pointer, size_t bytes) {
  Lock lock(state.mutex);
  uintptr_t start = reinterpret_cast<uintptr_t>(pointer);
  auto found = state.allocations.upper_bound(start);
  require(found-- != state.allocations.begin() && start + bytes <= found->first + found->second.bytes,
          "this is not device memory");
  return found->second.device;
}

void trace(const char* what, cudaStream_t stream) {
  Lock lock(state.mutex);
  if (state.is_tracing) state.trace += what + (" " + std::to_string(reinterpret_cast<uintptr_t>(stream))) + "\n";
}

void* use(cudaStream_t stream, const void* pointer, size_t bytes, bool writes) {
  Lock lock(state.mutex);
  device_of(pointer, bytes);
  uintptr_t start = reinterpret_cast<uintptr_t>(pointer), end = start + bytes;
  for (const QueuedWrite& write : state.writes)
    require(write.stream == stream || write.end <= start || end <= write.start,
            "two streams use the same memory, and neither waits for the other");
  if (writes) state.writes.push_back({stream, ++state.time, start, end});
  return on_host(pointer);
}

cudaError_t finish(cudaStream_t stream, uint64_t time = UINT64_MAX) {
  Lock lock(state.mutex);
  std::erase_if(state.writes, [&](const QueuedWrite& write) { return write.precedes({stream, time}); });
  return cudaSuccess;
}

// Device code can't run here. Outside a trace that is an error, so that no test takes unwritten memory for a result.
cudaError_t launch(dim3 grid, dim3 block, cudaStream_t stream) {
  Lock lock(state.mutex);
  require(device_of(stream) == current_device, "a kernel is launched on a stream of another device");
  if (!grid.x || !block.x) return last_error = cudaErrorInvalidConfiguration;
  if (!state.is_tracing) return last_error = cudaErrorNotSupported;
  trace("launch", stream);
  state.writes.push_back({stream, ++state.time, 0, 0});
  return cudaSuccess;
}

}  // namespace

extern "C" {

// For cuda_kernels/testing/stand_in.cuh: the host address of memory that a kernel is about to use.
void* stand_in_open(cudaStream_t stream, const void* pointer, size_t bytes, bool writes) {
  require(device_of(pointer, bytes) == current_device && device_of(stream) == current_device,
          "a kernel's memory and stream must be those of the current device");
  trace("open", stream);
  return use(stream, pointer, bytes, writes);
}

// Since no kernel runs, the next number of 8 bytes that is read back can be given here, unless it is 0.
void stand_in_start_trace(int64_t count_read_back) {
  Lock lock(state.mutex);
  state.trace.clear();
  state.is_tracing = true;
  state.count_read_back = count_read_back;
}

// A line for each call: what it was, and its stream.
const char* stand_in_end_trace() {
  Lock lock(state.mutex);
  state.is_tracing = false;
  return state.trace.c_str();
}

// The next thread that waits for a stream with queued work is held, as by a busy GPU, until stand_in_resume.
void stand_in_hold_next_wait() {
  Lock lock(state.mutex);
  state.gate = State::kArmed;
}

bool stand_in_await_hold() {
  Lock lock(state.mutex);
  return state.gate_moved.wait_for(lock, std::chrono::seconds(60), [] { return state.gate == State::kHolding; });
}

void stand_in_resume() {
  Lock lock(state.mutex);
  state.gate = State::kOpen;
  state.gate_moved.notify_all();
}

// Devices

cudaError_t cudaDriverGetVersion(int* version) { return *version = setting("CUDA_STAND_IN_DRIVER", 13000), cudaSuccess; }
int cuDriverGetVersion(int* version) { return cudaDriverGetVersion(version); }
cudaError_t cudaRuntimeGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count) { return *count = kDevices, cudaSuccess; }
cudaError_t cudaGetDevice(int* device) { return *device = current_device, cudaSuccess; }
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) { return *free = *total = kMemory, cudaSuccess; }

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= kDevices) return cudaErrorInvalidDevice;
  return current_device = device, cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {};
  strcpy(properties->name, "stand-in");
  properties->major = capability() / 10;
  properties->minor = capability() % 10;
  properties->warpSize = 32;
  properties->maxThreadsPerBlock = 1024;
  properties->totalGlobalMem = kMemory;
  return cudaSuccess;
}

// CUDA 12's structure is longer, but has those fields at the same offsets.
cudaError_t cudaGetDeviceProperties_v2(cudaDeviceProp* properties, int device) {
  return cudaGetDeviceProperties(properties, device);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: *value = capability() / 10; break;
    case cudaDevAttrComputeCapabilityMinor: *value = capability() % 10; break;
    case cudaDevAttrMultiProcessorCount: *value = 132; break;
    case cudaDevAttrMaxGridDimX: *value = INT32_MAX; break;
    case cudaDevAttrMaxSharedMemoryPerBlock: *value = 48 << 10; break;
    case cudaDevAttrMaxThreadsPerBlock: *value = 1024; break;
    case cudaDevAttrWarpSize: *value = 32; break;
    default: *value = 0;
  }
  return cudaSuccess;
}

// Errors

cudaError_t cudaPeekAtLastError() { return last_error; }

cudaError_t cudaGetLastError() {
  cudaError_t error = last_error;
  last_error = cudaSuccess;
  return error;
}

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory" : "the stand-in can't do this";
}

const char* cudaGetErrorName(cudaError_t error) { return cudaGetErrorString(error); }

// Memory

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  void* memory = nullptr;
  if (bytes > kMemory || posix_memalign(&memory, 256, bytes + 1)) return cudaErrorMemoryAllocation;
  Lock lock(state.mutex);
  uintptr_t address = reinterpret_cast<uintptr_t>(memory) | kDeviceBit;
  state.allocations[address] = {bytes, current_device};
  return *pointer = reinterpret_cast<void*>(address), cudaSuccess;
}

cudaError_t cudaFree(void* pointer) {
  if (!pointer) return cudaSuccess;
  Lock lock(state.mutex);
  require(state.allocations.erase(reinterpret_cast<uintptr_t>(pointer)), "this was not allocated");
  free(on_host(pointer));
  return cudaDeviceSynchronize();
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  return posix_memalign(pointer, 4096, bytes) ? cudaErrorMemoryAllocation : cudaSuccess;
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned) { return cudaMallocHost(pointer, bytes); }
cudaError_t cudaFreeHost(void* pointer) { return free(pointer), cudaSuccess; }

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  *attributes = {};
  attributes->type = is_on_device(pointer) ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered;
  attributes->device = is_on_device(pointer) ? device_of(pointer, 0) : cudaInvalidDeviceId;
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* target, int byte, size_t bytes, cudaStream_t stream) {
  trace("fill", stream);
  if (bytes) memset(use(stream, target, bytes, true), byte, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  if (bytes == 0) return cudaSuccess;
  bool from_device = is_on_device(source), to_device = is_on_device(target);
  require(kind == cudaMemcpyDefault || kind == 2 * from_device + to_device, "a copy is given the wrong direction");
  trace(!to_device ? "download" : from_device ? "copy" : "upload", stream);
  memmove(to_device ? use(stream, target, bytes, true) : target, from_device ? use(stream, source, bytes, false) : source,
          bytes);
  Lock lock(state.mutex);
  if (state.is_tracing && state.count_read_back && !to_device && bytes == sizeof(int64_t))
    *static_cast<int64_t*>(target) = state.count_read_back;
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* target, const void* source, size_t bytes, cudaMemcpyKind kind) {
  cudaMemcpyAsync(target, source, bytes, kind, nullptr);
  return finish(nullptr);
}

// Streams and events

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return *stream = new CUstream_st{current_device}, cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) { return finish(stream), delete stream, cudaSuccess; }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  Lock lock(state.mutex);
  trace("wait", stream);
  for (const QueuedWrite& write : state.writes) {
    if (state.gate != State::kArmed || write.stream != stream) continue;
    state.gate = State::kHolding;
    state.gate_moved.notify_all();
    state.gate_moved.wait(lock, [] { return state.gate == State::kOpen; });
    break;
  }
  return finish(stream);
}

cudaError_t cudaDeviceSynchronize() {
  Lock lock(state.mutex);
  trace("wait", nullptr);
  state.writes.clear();
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  bool is_capturing = setting("CUDA_STAND_IN_CAPTURING", 0);
  return *status = is_capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone, cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return *event = new CUevent_st{}, cudaSuccess; }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  Lock lock(state.mutex);
  return *event = {stream, state.time}, cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  Lock lock(state.mutex);
  for (const QueuedWrite& write : state.writes)
    if (write.precedes(*event)) return last_error = cudaErrorNotReady;
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  trace("wait", event->stream);
  return finish(event->stream, event->time);
}

// The work before the event becomes that of the stream that waits for it.
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  Lock lock(state.mutex);
  for (QueuedWrite& write : state.writes)
    if (write.precedes(*event)) write.stream = stream;
  return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t, cudaHostFn_t function, void* argument) {
  return function(argument), cudaSuccess;
}

// Kernels: what the code that nvcc writes calls.

void** __cudaRegisterFatBinary(void*) { return nullptr; }
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterFunction() {}
void __cudaRegisterVar() {}
char __cudaInitModule() { return true; }
cudaError_t __cudaGetKernel(const void** kernel, const void* function) { return *kernel = function, cudaSuccess; }

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  return pushed_launch = {grid, block, shared, stream}, 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, cudaStream_t* stream) {
  *grid = pushed_launch.gridDim, *block = pushed_launch.blockDim;
  *shared = pushed_launch.dynamicSmemBytes, *stream = pushed_launch.stream;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(void*, dim3 grid, dim3 block, void**, size_t, cudaStream_t stream) {
  return launch(grid, block, stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void*, void**) {
  return launch(config->gridDim, config->blockDim, config->stream);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  *attributes = {};
  attributes->ptxVersion = attributes->binaryVersion = capability();
  attributes->maxThreadsPerBlock = 1024;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int, size_t, unsigned) {
  return *blocks = 4, cudaSuccess;
}

}  // extern "C"
