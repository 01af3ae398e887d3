"""Describes a model to someone who is about to feed and serve it."""

from collections import Counter

from onnx import ModelProto

from onnx_ops.cli.ports import form_of, required_inputs
from onnx_ops.schemas import validation


def count_our_nodes(model: ModelProto) -> str:
    """Return, for example, "1 IsIn, 2 Sort". It is empty if there are none."""
    counts = Counter(node.op_type for node in validation.all_nodes(model) if validation.is_ours(node))
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))


def summary_of(model: ModelProto) -> list[str]:
    ours, needs_extensions = count_our_nodes(model), validation.needs_other_libraries(model)
    needs = [f"the onnx-ops library ({ours})"] * bool(ours) + ["onnxruntime-extensions"] * needs_extensions
    return [
        *(f"input {port.name}: {form_of(port)}" for port in required_inputs(model.graph)),
        *(f"output {port.name}: {form_of(port)}" for port in model.graph.output),
        f"needs {' and '.join(needs) or 'only ONNX Runtime'}",
    ]
