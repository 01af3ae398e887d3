/* The functions that libonnx_ops exports for the package's own extension module. Other programs must not use them. */
#include "contract/call.h"

/* Returns the op with this name, or NULL. */
const Operator* onnx_ops_operator(const char* name);

/* Runs call->op on the CPU, releases all the scratch memory that it took, and returns whether it succeeded. */
int onnx_ops_run(Call* call);

/* Returns the name of the instruction set in use, or NULL with the reason in `*problem`. */
const char* onnx_ops_instruction_set(const char** problem);

/* Returns the device kernels, or NULL if the library was built without CUDA. */
const DeviceKernels* onnx_ops_device_kernels(void);
