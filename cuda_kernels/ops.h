// The device kernels, one for each op that has one. On failure they record the reason in the call and throw Failed.
#pragma once

#include "contract/call.h"

namespace onnx_ops {

#define DECLARE_KERNEL(name) void name(Call* call);
LIST_DEVICE_KERNELS(DECLARE_KERNEL, )

// These two build what a lookup or SearchSorted keeps of a constant input, which must not be empty.
const void* prepare_keys(Call* call, const Tensor& keys);
const void* prepare_sorted(Call* call, const Tensor& sorted);

// Calls whichever of the two the op needs. See DeviceKernels.prepare.
const void* prepare(Call* call, const Tensor* constant) noexcept;

// Runs a kernel and returns whether it succeeded. The caller is C code, so no exception escapes.
int run_kernel(Call* call, void (*kernel)(Call*)) noexcept;

template <void (*kernel)(Call*)>
int for_host(Call* call) {
  return run_kernel(call, kernel);
}

}  // namespace onnx_ops
