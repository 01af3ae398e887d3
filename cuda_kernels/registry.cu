// Hands the device kernels to the library.
#include "device_build.h"
#include "ops.h"

#ifdef ONNX_OPS_STAGED
#include "testing/staged.cuh"
#define KERNEL(op, first_output_width) onnx_ops::staged<onnx_ops::op, first_output_width>
#else
#define KERNEL(op, first_output_width) onnx_ops::op
#endif

namespace {

constexpr int kLikeInput = 0;

const char* why_unusable() {
#ifdef __CUDACC__
  int count = 0;
  cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess) return cudaGetErrorString(status);
  if (count == 0) return "there is no GPU";
#endif
  return nullptr;
}

}  // namespace

extern "C" const DeviceKernels device_kernels = {
#ifdef ONNX_OPS_TEST_DEVICE
    nullptr,
#else
    "CUDAExecutionProvider",
#endif
    ONNX_OPS_ARCHITECTURES,
    // In the order of the ops in call.h.
    {
        KERNEL(list_diff, kLikeInput),
        KERNEL(invert_permutation, kLikeInput),
        KERNEL(hash_code, 8),
        KERNEL(multi_unique, 1),
        KERNEL(is_in, 1),
        KERNEL(unique, kLikeInput),
    },
    why_unusable,
};
