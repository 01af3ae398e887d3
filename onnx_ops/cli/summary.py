"""Describes a model to someone who is about to feed and serve it."""

from collections import Counter

from onnx import ModelProto, ValueInfoProto, helper

from onnx_ops.cli.inputs import required_inputs
from onnx_ops.schemas import validation


def count_our_nodes(model: ModelProto) -> str:
    """Return, for example, "1 IsIn, 2 Sort". It is empty if there are none."""
    counts = Counter(node.op_type for node in validation.all_nodes(model) if validation.is_ours(node))
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))


def _describe(port: ValueInfoProto) -> str:
    tensor = port.type.tensor_type
    if tensor.elem_type not in helper.get_all_tensor_dtypes():
        return port.name
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    lengths = ", ".join(str(each.dim_value) if each.HasField("dim_value") else "?" for each in tensor.shape.dim)
    return f"{port.name}: {'string' if dtype.hasobject else dtype}{f'[{lengths}]' * tensor.HasField('shape')}"


def summary_of(model: ModelProto) -> list[str]:
    ours, needs_extensions = count_our_nodes(model), validation.needs_other_libraries(model)
    needs = [f"the onnx-ops library ({ours})"] * bool(ours) + ["onnxruntime-extensions"] * needs_extensions
    return [
        *(f"input {_describe(port)}" for port in required_inputs(model.graph)),
        *(f"output {_describe(port)}" for port in model.graph.output),
        f"needs {' and '.join(needs) or 'only ONNX Runtime'}",
    ]
