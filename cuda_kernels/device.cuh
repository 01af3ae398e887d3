// The base of every device kernel: launches on the call's stream, scratch memory, and atomics.
//
// for_each runs one thread per index, and for_each_block one thread block per index.
#pragma once

#include <algorithm>
#include <cuda/atomic>
#include <utility>

#include "capture.h"
#include "contract/messages.h"

namespace onnx_ops {

// Thrown after the reason for a failure has been recorded in the call.
struct Failed {};

inline void require(bool succeeded) {
  if (!succeeded) throw Failed{};
}

template <class T>
__host__ __device__ constexpr T lesser(T one, T other) {
  return other < one ? other : one;
}

__host__ __device__ constexpr int64_t ceil_div(int64_t count, int64_t step) { return (count + step - 1) / step; }

// Runs step(0) to step(kCount - 1) in line, so that an array that the steps index can stay in registers.
template <int kCount, class Step>
__device__ __forceinline__ void unrolled(Step step) {
#pragma unroll
  for (int index = 0; index < kCount; index++) step(index);
}

constexpr int kWarpSize = 32;
constexpr uint32_t kWholeWarp = UINT32_MAX;

// A thread block. Every thread runs the code of a body that is outside `each`, so that code needs barriers of its own
// around memory that changes during the launch, and must call `each` equally often in every thread.
struct Block {
  static constexpr int kThreads = 256;
  int64_t index;

  // Runs step(0) to step(count - 1) in any order, then waits at a barrier for all of them.
  template <class Step>
  __device__ void each(int count, Step step) const {
    for (int item = threadIdx.x; item < count; item += kThreads) step(item);
    __syncthreads();
  }
};

inline int ceil_log2(int64_t count) {
  int bits = 0;
  while (int64_t{1} << bits < count) bits++;
  return bits;
}

inline void check(Call* call, cudaError_t status) {
  require(status == cudaSuccess || fail(call, RUNTIME_FAILURE, "CUDA error: %s", cudaGetErrorString(status)));
}

inline cudaStream_t stream_of(const Call* call) { return static_cast<cudaStream_t>(call->stream); }

inline int device_attribute(Call* call, cudaDeviceAttr attribute) {
  int device, value;
  check(call, cudaGetDevice(&device));
  check(call, cudaDeviceGetAttribute(&value, attribute, device));
  return value;
}

inline void fill_bytes(Call* call, void* memory, int byte, size_t bytes) {
  if (bytes) check(call, cudaMemsetAsync(memory, byte, bytes, stream_of(call)));
}

inline void copy_on_device(Call* call, void* target, const void* source, size_t bytes) {
  check(call, cudaMemcpyAsync(target, source, bytes, cudaMemcpyDeviceToDevice, stream_of(call)));
}

inline void wait_for_stream(Call* call) { check(call, cudaStreamSynchronize(stream_of(call))); }

// Waits for the stream, which stalls the host. Use it only to read a count or an error.
inline void copy_to_host(Call* call, void* target, const void* source, size_t bytes) {
  require(!is_being_captured(stream_of(call)) ||
          fail(call, RUNTIME_FAILURE, "it must read a result back from the GPU, so it can't be part of a CUDA graph"));
  check(call, cudaMemcpyAsync(target, source, bytes, cudaMemcpyDeviceToHost, stream_of(call)));
  wait_for_stream(call);
}

// Gives the call a stream, and makes the constant's device current for the life of this object. While a model loads,
// ONNX Runtime gives a node no stream, and doesn't promise that the node's device is the current one.
class LoadingStream {
 public:
  LoadingStream(Call* call, const void* constant) {
    cudaPointerAttributes memory;
    check(call, cudaPointerGetAttributes(&memory, constant));
    check(call, cudaGetDevice(&before_));
    if ((is_switched_ = memory.device != before_)) check(call, cudaSetDevice(memory.device));
    if (!call->stream) call->stream = cudaStreamPerThread;
  }

  ~LoadingStream() {
    if (is_switched_) cudaSetDevice(before_);
  }

 private:
  int before_;
  bool is_switched_;
};

// Without __grid_constant__, each thread would copy a body that indexes an array among its captures.
template <class Body>
__global__ void __launch_bounds__(Block::kThreads)
    run_threads(int64_t first_block, int64_t count, const __grid_constant__ Body body) {
  int64_t index = (first_block + blockIdx.x) * Block::kThreads + threadIdx.x;
  if (index < count) body(index);
}

template <class Shared, class Body>
__global__ void __launch_bounds__(Block::kThreads) run_blocks(int64_t first_block, const __grid_constant__ Body body) {
  __shared__ Shared shared;
  body(Block{first_block + blockIdx.x}, shared);
}

// Calls launch(first_block, block_count) as often as it takes to stay within CUDA's limit on the size of a grid.
template <class Launch>
void launch_grids(Call* call, int64_t blocks, Launch launch) {
  constexpr int64_t kMaxGrid = INT32_MAX;
  for (int64_t first = 0; first < blocks; first += kMaxGrid) {
    launch(first, static_cast<unsigned>(lesser(blocks - first, kMaxGrid)));
    check(call, cudaGetLastError());
  }
}

// Runs body(index) for each index below `count`, in any order.
template <class Body>
void for_each(Call* call, int64_t count, Body body) {
  launch_grids(call, ceil_div(count, Block::kThreads), [&](int64_t first, unsigned blocks) {
    run_threads<<<blocks, Block::kThreads, 0, stream_of(call)>>>(first, count, body);
  });
}

// Runs body(Block, Shared&) for each of `count` blocks. The shared memory starts undefined.
template <class Shared, class Body>
void for_each_block(Call* call, int64_t count, Body body) {
  launch_grids(call, count, [&](int64_t first, unsigned blocks) {
    run_blocks<Shared><<<blocks, Block::kThreads, 0, stream_of(call)>>>(first, body);
  });
}

template <class T>
T read_back(Call* call, const T* address) {
  T value;
  copy_to_host(call, &value, address, sizeof value);
  return value;
}

// An array in device scratch memory. It may be destroyed while kernels that use it are queued: see ordered_scratch.h.
template <class T>
class Buffer {
 public:
  Buffer(Call* call, int64_t count) : call_(call) {
    // An empty tensor can have an axis so long that the size in bytes wraps.
    require(count <= MAX_ITEMS || fail_allocation(call, SIZE_MAX));
    if (count == 0) return;
    data_ = static_cast<T*>(call->host->allocate_on_device(call, count * sizeof(T)));
    require(data_ != nullptr);
  }

  // Sets every byte to `byte`.
  Buffer(Call* call, int64_t count, int byte) : Buffer(call, count) {
    fill_bytes(call, data_, byte, count * sizeof(T));
  }

  Buffer(const Buffer&) = delete;

  ~Buffer() {
    if (data_) call_->host->release_on_device(call_, data_);
  }

  T* data() const { return data_; }

  // Gives up ownership of the memory, for a prepared constant that its node will release.
  const void* keep() { return std::exchange(data_, nullptr); }

 private:
  Call* call_;
  T* data_ = nullptr;
};

// Atomic access to one word. Relaxed order is enough, because no word is used to publish other memory: a thread reads
// another's plain writes only in a later launch, or after the barrier of Block::each.
template <class T, cuda::thread_scope kScope = cuda::thread_scope_device>
struct Atomic {
  __device__ explicit Atomic(T& address) : target_(address) {}

  __device__ T load() const { return target_.load(cuda::memory_order_relaxed); }
  __device__ void store(T value) const { target_.store(value, cuda::memory_order_relaxed); }
  __device__ T add(T amount) const { return target_.fetch_add(amount, cuda::memory_order_relaxed); }

  // Loading first keeps the many threads that have the same frequent key from contending to write.
  __device__ void store_min(T value) const {
    if (value < load()) target_.fetch_min(value, cuda::memory_order_relaxed);
  }

  __device__ void store_max(T value) const {
    if (value > load()) target_.fetch_max(value, cuda::memory_order_relaxed);
  }

  __device__ void clear_bits(T bits) const {
    if (load() & bits) target_.fetch_and(~bits, cuda::memory_order_relaxed);
  }

  // Stores `value` if the word equals `empty` (compare-and-swap). Returns what the word held before.
  __device__ T claim(T empty, T value) const {
    T held = load();
    if (held == empty) target_.compare_exchange_strong(held, value, cuda::memory_order_relaxed);
    return held;
  }

 private:
  cuda::atomic_ref<T, kScope> target_;
};

template <class T>
using SharedAtomic = Atomic<T, cuda::thread_scope_block>;

// A position among the elements that Sort or Unique works on. Using 32 bits halves the memory that those ops move.
using Position = uint32_t;
constexpr Position kNoPosition = UINT32_MAX;

inline void require_positions_for(Call* call, int64_t count) {
  require(count <= kNoPosition || fail(call, BAD_INPUT, "the CUDA kernel takes at most %" PRIu32
                                       " elements, but was given %" PRId64, kNoPosition, count));
}

}  // namespace onnx_ops
