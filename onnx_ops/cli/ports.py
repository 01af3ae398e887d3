"""What a model declares of its inputs and outputs."""

import re

from onnx import GraphProto, ValueInfoProto, helper


def required_inputs(graph: GraphProto) -> list[ValueInfoProto]:
    """Return the inputs that have no default."""
    initialised = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in initialised]


def lengths_of(port: ValueInfoProto) -> list[int | None]:
    """Return the length of each axis, or None where it is dynamic."""
    return [
        each.dim_value if each.HasField("dim_value") and each.dim_value >= 0 else None
        for each in port.type.tensor_type.shape.dim
    ]


def form_of(port: ValueInfoProto) -> str:
    """Return the declared type and shape, as in "int64[?, 3]"."""
    tensor = port.type.tensor_type
    if tensor.elem_type not in helper.get_all_tensor_dtypes():
        return "not a tensor"
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    # The names that tf2onnx makes up say nothing.
    names = (re.sub(r"^(unk__\d+)?$", "?", each.dim_param) for each in tensor.shape.dim)
    lengths = ", ".join(name if n is None else str(n) for name, n in zip(names, lengths_of(port), strict=True))
    return f"{'string' if dtype.hasobject else dtype}{f'[{lengths}]' * tensor.HasField('shape')}"
