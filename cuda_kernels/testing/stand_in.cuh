// For tests only: runs the OpenMP build of a kernel for a node on the real CUDA provider, with the stand-in CUDA
// libraries of tests/cuda/provider. Their stand_in_open checks a range of device memory, and returns the address at
// which the host can use it.
#pragma once

#include <cuda_runtime_api.h>

#include <map>
#include <utility>
#include <vector>

#include "contract/keys.h"
#include "ops.h"

extern "C" void* stand_in_open(void* stream, const void* memory, size_t bytes, bool writes);

namespace onnx_ops {

// Replaces the call's host for the life of this object, and opens all device memory that the kernel is given.
class StandInHost : Host {
 public:
  explicit StandInHost(Call* call) : Host(*call->host), call_(call), real_(call->host) {
    make_output = open_output;
    allocate_on_device = open_scratch;
    release_on_device = close_scratch;
    call->host = this;
  }

  ~StandInHost() { call_->host = real_; }

  Tensor open(Tensor tensor) const {
    if (tensor.size) tensor.data = stand_in_open(call_->stream, tensor.data, tensor.size * tensor.item_size, false);
    return tensor;
  }

  const void* on_device(const void* scratch) const { return scratch ? scratch_.at(scratch) : nullptr; }

 private:
  static const StandInHost& of(Call* call) { return *static_cast<const StandInHost*>(call->host); }

  // Calls a function of the real host, with the call's original host and inputs restored meanwhile.
  template <class Function, class... Arguments>
  static auto outside(Call* call, Function Host::*function, Arguments... arguments) {
    struct Restorer {
      Call* call;
      const Host* host;
      Tensor* inputs;
      ~Restorer() { call->host = host, call->inputs = inputs; }
    } restorer{call, call->host, call->inputs};
    call->inputs = of(call).real_inputs_;
    call->host = of(call).real_;
    return (call->host->*function)(call, arguments...);
  }

  static int open_output(Call* call, int index, const int64_t* shape, int64_t rank, void** data) {
    int made = outside(call, &Host::make_output, index, shape, rank, data);
    size_t bytes = type_width(port_type(&call->op->outputs[index], call->type));
    for (int64_t axis = 0; axis < rank; axis++) bytes *= shape[axis];
    if (made && bytes) *data = stand_in_open(call->stream, *data, bytes, true);
    return made;
  }

  static void* open_scratch(Call* call, size_t bytes) {
    void* memory = outside(call, &Host::allocate_on_device, bytes);
    if (!memory) return nullptr;
    void* opened = stand_in_open(call->stream, memory, bytes, true);
    of(call).scratch_[opened] = memory;
    return opened;
  }

  static void close_scratch(Call* call, void* opened) {
    outside(call, &Host::release_on_device, of(call).scratch_.at(opened));
  }

  Call* call_;
  const Host* real_;
  Tensor* real_inputs_ = call_->inputs;
  mutable std::map<const void*, void*> scratch_;
};

template <Kernel kernel>
int run_adapted(Call* call) {
  StandInHost host(call);
  std::vector<Tensor> inputs;
  for (int64_t index = 0; index < call->input_count; index++) inputs.push_back(host.open(call->inputs[index]));
  if (call->prepared) call->prepared = stand_in_open(call->stream, call->prepared, 1, false);
  Tensor* given = std::exchange(call->inputs, inputs.data());
  int succeeded = kernel(call);
  call->inputs = given;
  return succeeded;
}

inline const void* prepare_adapted(Call* call, const Tensor* constant) {
  StandInHost host(call);
  Tensor opened = host.open(*constant);
  const void* prepared = host.on_device(prepare(call, &opened));
  cudaStreamSynchronize(static_cast<cudaStream_t>(call->stream));
  return prepared;
}

}  // namespace onnx_ops
