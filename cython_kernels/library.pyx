# libonnx_ops, apart from the kernels themselves: their dispatch and the adapter to ONNX Runtime.
# It is linked as plain C and never imported.

include "contract/declarations.pxi"

include "core/vector.pxi"
include "core/scratch.pxi"

include "dispatch/operators.pxi"
include "dispatch/process.pxi"

include "ort/api.pxi"
include "ort/host.pxi"
include "ort/attributes.pxi"
include "ort/node.pxi"
include "ort/inference.pxi"
include "ort/variants.pxi"
include "ort/entry.pxi"
