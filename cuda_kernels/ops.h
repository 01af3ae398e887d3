// The device kernels, one for each op.
#pragma once

#include "contract/call.h"

namespace onnx_ops {

int list_diff(Call* call);
int invert_permutation(Call* call);
int hash_code(Call* call);
int multi_unique(Call* call);
int is_in(Call* call);
int unique(Call* call);

}  // namespace onnx_ops
